package dev.agentlib

/** The part of a notification that is for agentlib. A runner checks its signature. */
public class PushPayload private constructor(internal val text: String) {
    public companion object {
        /** Finds `agentlib.resume` in a notification, in its `data` or in its `message.data`, or else gives null. */
        public fun tryParse(notification: Map<String, Any?>): PushPayload? =
            listOf(notification, notification.obj("data"), notification.obj("message").obj("data"))
                .firstNotNullOfOrNull { it["agentlib.resume"] as? String }
                ?.let(::PushPayload)

        /** Likewise for a notification in JSON. */
        public fun tryParse(json: String): PushPayload? = tryParse(runCatching { decode(json) }.getOrNull().asFields())
    }
}

/** The public [keys] and the [audience] of the pushes to accept. [fetch] gets content too large for a push. */
public class PushTrust(
    private val keys: List<String>,
    private val audience: String,
    private val fetch: (suspend (location: String) -> ByteArray)? = null,
) {
    internal fun register(callbacks: Callbacks): Fields = fields(
        "keys" to keys, "audience" to audience,
        "fetch" to fetch?.let { fetch -> callbacks.add { fetch(it.input as String) } },
    )
}
