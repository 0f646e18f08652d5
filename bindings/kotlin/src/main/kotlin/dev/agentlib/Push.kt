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

/** The key that opens the pushes which are sealed for this device. */
public class DeviceKey private constructor(private val json: Fields) {
    /** The half to give to the backend. */
    public val publicKey: String get() = json.string("public_key")

    /** The secret, to keep under a key of the system's key store. */
    public fun reveal(): String = json.string("secret")

    public companion object {
        /** A new random key. */
        public suspend fun generate(): DeviceKey = DeviceKey(Link.call("push.device_key").asFields())

        /** Takes what [reveal] gave. */
        public suspend fun parse(secret: String): DeviceKey =
            DeviceKey(Link.call("push.device_key", fields("secret" to secret)).asFields())
    }
}

/**
 * Whose pushes a run accepts, and the keys that open them.
 *
 * @param keys The backend's public keys.
 * @param audience Names this user or device.
 * @param deviceKeys Open sealed pushes. Give two while one replaces the other.
 * @param pending Gets the payloads of all unexpired pushes for this device from the backend, oldest first.
 * @param fetch Gets content that is too large for a push.
 */
public class PushTrust(
    private val keys: List<String>,
    private val audience: String,
    private val deviceKeys: List<DeviceKey> = emptyList(),
    private val pending: (suspend () -> List<String>)? = null,
    private val fetch: (suspend (location: String) -> ByteArray)? = null,
) {
    internal fun register(callbacks: Callbacks): Fields = fields(
        "keys" to keys, "audience" to audience, "device_keys" to deviceKeys.map { it.reveal() },
        "fetch" to fetch?.let { fetch -> callbacks.add { fetch(it.input as String) } },
        "pending" to pending?.let { pending -> callbacks.add { pending() } },
    )
}

/** What [Runner.catchUp] has done. */
public class CatchUp internal constructor(json: Fields) : JsonRecord(json) {
    /** The runs that it has opened for their pushes. */
    public val runs: List<String> get() = json["runs"].asStrings()

    /** Those that were still at work when the time was up. Reopen them to go on. */
    public val unfinished: List<String> get() = json["unfinished"].asStrings()

    /** Why the list could not be had, a push was turned down, or a run could not be opened. */
    public val problems: List<String> get() = json["problems"].asStrings()
}
