package dev.agentlib

import dev.agentlib.ffi.Bridge
import dev.agentlib.ffi.BridgeException
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicLong
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.launch

/** The process's one bridge. A command takes its place in the queue before its caller first suspends. */
internal object Link {
    private class Command(val id: Long, val message: Fields) {
        // Unbounded, since a pump that waited for one collector would hold up every reply.
        val items = Channel<Fields>(Channel.UNLIMITED)
        val reply = CompletableDeferred<Any?>()
    }

    val scope = CoroutineScope(SupervisorJob() + Dispatchers.IO)

    /** Is shown each command that has succeeded, for the test of coverage. */
    @Volatile
    var observer: ((Fields) -> Unit)? = null

    private val numbers = AtomicLong()
    private val commands = ConcurrentHashMap<Long, Command>()
    private val outbox = Channel<Fields>(Channel.UNLIMITED)
    private val bridge: Bridge by lazy { Bridge().also { scope.launch { pump(it) } } }

    init {
        // Loading the library and encoding both take time, which the caller's thread may not have.
        scope.launch {
            for (message in outbox) {
                runCatching { send(message) }.onFailure { finish(message["id"], Result.failure(unsent(it))) }
            }
        }
    }

    fun nextNumber(): Long = numbers.incrementAndGet()

    /** Runs a short command, which takes effect even if its caller is cancelled. */
    suspend fun call(name: String, fields: Fields = emptyMap()): Any? = begin(name, fields).reply.await()

    /** Runs a long command, which ends with its caller. */
    suspend fun follow(name: String, fields: Fields, onItem: suspend (Fields) -> Unit = {}): Any? {
        val command = begin(name, fields)
        try {
            for (item in command.items) onItem(item)
            return command.reply.await()
        } finally {
            abort(command)
        }
    }

    /** Runs a command that opens something. If its caller goes first, `undo` follows its reply. */
    suspend fun open(name: String, fields: Fields, undo: suspend () -> Unit): Any? {
        val command = begin(name, fields)
        try {
            return command.reply.await()
        } catch (cancelled: CancellationException) {
            abort(command)
            scope.launch {
                command.reply.join()
                runCatching { undo() }
            }
            throw cancelled
        }
    }

    fun send(message: Fields) = bridge.send(encode(message))

    fun shutdown() = bridge.shutdown()

    private fun begin(name: String, fields: Fields): Command {
        val id = nextNumber()
        val command = Command(id, mapOf("id" to id, "do" to name) + fields)
        commands[id] = command
        outbox.trySend(command.message)
        return command
    }

    private fun abort(command: Command) {
        command.items.cancel()
        if (!command.reply.isCompleted) outbox.trySend(mapOf("abort" to command.id))
    }

    private fun finish(id: Any?, result: Result<Any?>) {
        val command = commands.remove((id as? Number ?: return).toLong()) ?: return
        if (result.isSuccess) observer?.invoke(command.message)
        result.fold(command.reply::complete, command.reply::completeExceptionally)
        command.items.close()
    }

    private suspend fun pump(bridge: Bridge) {
        val cause = runCatching {
            while (true) decode(bridge.pull() ?: break).asListOf(::receive)
        }.exceptionOrNull()
        // First, so that no command can begin to wait after the others have failed.
        bridge.shutdown()
        val closed = closedError("bridge", cause)
        for (id in commands.keys) finish(id, Result.failure(closed))
        Callbacks.stopAll()
    }

    private fun receive(message: Fields) {
        when {
            "request" in message -> Callbacks.serve(message.long("request"), message.long("callback"), message["input"])
            "cancel" in message -> Callbacks.cancel(message.long("cancel"))
            "item" in message -> commands[message.long("id")]?.items?.trySend(message.obj("item"))
            "ok" in message -> finish(message["id"], Result.success(message["ok"]))
            "error" in message -> finish(message["id"], Result.failure(readError(message.obj("error"))))
        }
    }

    private fun unsent(cause: Throwable): AgentlibException = when (cause) {
        is BridgeException.Closed -> closedError("bridge", cause)
        is LinkageError -> {
            val message = "cannot load the native library; bundle it with the app: ${cause.describe()}"
            AgentlibException(ErrorKind.SYSTEM, Actor.APP, message, cause)
        }
        is BridgeException.System, is Error ->
            AgentlibException(ErrorKind.SYSTEM, Actor.DEVICE, cause.describe(), cause)
        else -> AgentlibException(ErrorKind.INVALID, Actor.APP, cause.describe(), cause)
    }
}
