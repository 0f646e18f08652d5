package dev.agentlib

import java.io.IOException
import java.util.concurrent.ConcurrentHashMap
import kotlinx.coroutines.Job
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.async

/** One call of a callback. */
internal class Request(val number: Long, val input: Any?) {
    /** Completes when the answer is no longer awaited. */
    val abandoned = Job()

    fun send(part: String, value: Any?) {
        try {
            Link.send(mapOf("answer" to number, part to value))
        } catch (cause: Exception) {
            // As with a broken connection, the work was done and its result is lost.
            throw IOException("the answer could not be sent: ${cause.describe()}", cause)
        }
    }
}

/** The app's functions that one runner may call. */
internal class Callbacks {
    private class Callback(
        val owner: Callbacks,
        val runsOn: Boolean,
        val report: (Throwable) -> Fields,
        val body: suspend (Request) -> Any?,
    )

    private val calls = SupervisorJob()

    /** Gives `body` its number. With `runsOn`, a call goes on when its answer is no longer awaited. */
    fun add(runsOn: Boolean = false, report: (Throwable) -> Fields = ::failure, body: suspend (Request) -> Any?): Long =
        Link.nextNumber().also { registered[it] = Callback(this, runsOn, report, body) }

    fun free() {
        registered.values.removeAll { it.owner === this }
        calls.cancel()
    }

    companion object {
        private val registered = ConcurrentHashMap<Long, Callback>()
        private val open = ConcurrentHashMap<Long, Request>()

        val count: Int get() = registered.size + open.size

        fun serve(number: Long, callbackNumber: Long, input: Any?) {
            val request = Request(number, input)
            val callback = registered[callbackNumber]
            if (callback == null) {
                runCatching { request.send("error", failure(closedError("runner"))) }
                return
            }
            open[number] = request
            val work = Link.scope.async(callback.owner.calls) { request.send("ok", callback.body(request)) }
            if (!callback.runsOn) request.abandoned.invokeOnCompletion { work.cancel() }
            // Not a `catch`, since work that is cancelled early never starts.
            work.invokeOnCompletion { error ->
                open.remove(number)
                if (error != null) runCatching { request.send("error", callback.report(error)) }
            }
        }

        fun cancel(number: Long) {
            open[number]?.abandoned?.complete()
        }

        fun stopAll() = registered.values.map { it.owner }.toSet().forEach { it.free() }
    }
}

internal fun failure(error: Throwable, kind: String = "failed"): Fields =
    fields("kind" to kind, "message" to error.describe())

internal fun Throwable.describe(): String = message?.ifEmpty { null } ?: toString()
