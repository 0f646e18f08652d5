package dev.agentlib

import kotlin.time.Duration

/** A function that the model may call. [tool] makes one. */
public class Tool internal constructor(public val name: String, internal val register: (Callbacks) -> Fields)

/**
 * Makes a tool. The model reads a string from [execute] as it is, and a map, list, number or boolean as JSON.
 *
 * @param idempotent It is safe to run twice, so it is run again after a kill.
 * @param highImpact The user is asked first.
 * @param localOnly Its results stay on the device.
 * @param remote Its arguments leave the device, so a local-only run does not have it.
 * @param scriptsOnly Only scripts and other tools can call it.
 * @param timeout Replaces the run's time limit for a call.
 * @param examples Help to choose the tool, and teach a model that was not trained on tools.
 * @param repeatable A request may call it again with the same arguments, though it is not idempotent.
 * @param readOnly Whether it only reads, so that its calls are not doubted. By default the verb of its name says.
 * @param unchecked The arguments whose values need not stand in the conversation, and are left as written.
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
    repeatable: Boolean = false,
    readOnly: Boolean? = null,
    unchecked: List<String> = emptyList(),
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
        "repeatable" to repeatable, "read_only" to readOnly, "unchecked" to unchecked,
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
