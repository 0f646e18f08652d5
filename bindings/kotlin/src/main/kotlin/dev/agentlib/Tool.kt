package dev.agentlib

import java.io.FileNotFoundException
import java.io.IOException
import java.net.ConnectException
import java.net.UnknownHostException
import java.util.concurrent.TimeoutException
import kotlin.time.Duration
import kotlinx.coroutines.CancellationException

/** A function that the model may call. [tool] makes one. */
public class Tool internal constructor(public val name: String, internal val register: (Callbacks) -> Fields)

/**
 * Makes a tool. The model reads a string from [execute] as it is, and a map, list, number or boolean as JSON.
 *
 * @param idempotent It is safe to run twice, so it is run again after a kill.
 * @param highImpact The consent hook asks the user first.
 * @param localOnly Its results stay on the device.
 * @param remote Its arguments leave the device, so a local-only run does not have it.
 * @param scriptsOnly Only scripts and other tools can call it.
 * @param timeout Replaces the run's time limit for a call.
 * @param examples Help to choose the tool, and teach a model that was not trained on tools.
 */
public fun tool(
    name: String,
    description: String,
    schema: Schema,
    idempotent: Boolean = false,
    highImpact: Boolean = false,
    localOnly: Boolean = false,
    remote: Boolean = false,
    scriptsOnly: Boolean = false,
    timeout: Duration? = null,
    examples: List<Example> = emptyList(),
    execute: suspend (arguments: Map<String, Any?>, context: ToolContext) -> Any?,
): Tool = Tool(name) { callbacks ->
    // A late result settles an unknown outcome, which only a tool that is not idempotent can have.
    val callback = callbacks.add(runsOn = !idempotent, ::toolFailure) {
        execute(it.input.asFields().obj("arguments"), ToolContext(it))
    }
    fields(
        "name" to name, "description" to description, "schema" to schema.json, "execute" to callback,
        "idempotent" to idempotent, "high_impact" to highImpact, "local_only" to localOnly, "remote" to remote,
        "scripts_only" to scriptsOnly, "timeout_ms" to timeout, "examples" to examples.map { it.toFields() },
    )
}

/** A [prompt] and the [arguments] that suit it, and perhaps the tool's [output] with the model's [answer] to that. */
public data class Example(
    val prompt: String,
    val arguments: Map<String, Any?>,
    val output: String? = null,
    val answer: String? = null,
) {
    internal fun toFields() =
        fields("prompt" to prompt, "arguments" to arguments, "output" to output, "answer" to answer)
}

/** What a tool throws to say more than that it failed. */
public class ToolException private constructor(kind: String, message: String) : AgentlibException(kind, message) {
    public companion object {
        /** The call had no effect, whatever the cause was. */
        public fun failed(message: String): ToolException = ToolException("failed", message)

        /** The call may or may not have taken effect. */
        public fun unknownOutcome(message: String): ToolException = ToolException("unknown_outcome", message)

        /** The work goes on elsewhere, and [Runner.supplyResult] or a push brings its result. */
        public fun deferred(): ToolException = ToolException("deferred", "the result comes later")

        /** Nothing left the device, so the call runs again when the network changes. */
        public fun notSent(message: String): ToolException = ToolException("not_sent", message)
    }
}

private val toolKinds = setOf("failed", "unknown_outcome", "deferred", "not_sent", "diverged")

private fun toolFailure(error: Throwable): Fields = when {
    error is AgentlibException && error.kind in toolKinds -> failure(error, error.kind)
    generateSequence(error) { it.cause }.take(32).any(::cutsOff) -> failure(error, "unknown_outcome")
    else -> failure(error)
}

private fun cutsOff(error: Throwable) = when (error) {
    is FileNotFoundException, is ConnectException, is UnknownHostException -> false
    else -> error is IOException || error is TimeoutException || error is CancellationException || error is Error
}
