package dev.agentlib

/** The device that this process runs on. */
public object Device {
    /** Tells all runs and downloads, and later ones. A reading that is null stays as it was. */
    public suspend fun update(state: DeviceState) {
        Link.call("device.update", fields("state" to state.toFields()))
    }
}

/**
 * The readings that routes and hooks go by. Null means unknown.
 *
 * @property batteryPercent The charge, from 0 to 100.
 * @property freeMemoryBytes The memory that the app may still take.
 * @property background Whether the app is out of sight.
 */
public data class DeviceState(
    val batteryPercent: Int? = null,
    val charging: Boolean? = null,
    val powerSaving: Boolean? = null,
    val thermal: Thermal? = null,
    val freeMemoryBytes: Long? = null,
    val network: Network? = null,
    val background: Boolean? = null,
) {
    internal fun toFields() = fields(
        "battery_percent" to batteryPercent, "charging" to charging, "power_saving" to powerSaving,
        "thermal" to thermal?.name, "free_memory_bytes" to freeMemoryBytes, "network" to network?.name,
        "background" to background,
    )
}

/** A device's connection. Later releases may add more. */
@JvmInline
public value class Network(public val name: String) {
    public companion object {
        /** There is none. */
        public val OFFLINE: Network = Network("offline")

        /** Data costs the user, as on a mobile network. */
        public val METERED: Network = Network("metered")

        /** Data is free, as on most Wi-Fi. */
        public val UNMETERED: Network = Network("unmetered")
    }
}

/** How hot a device is. Later releases may add more. */
@JvmInline
public value class Thermal(public val name: String) {
    public companion object {
        /** As usual. */
        public val NOMINAL: Thermal = Thermal("nominal")

        /** Warm. */
        public val FAIR: Thermal = Thermal("fair")

        /** So hot that it slows down. */
        public val SERIOUS: Thermal = Thermal("serious")

        /** So hot that work should stop. */
        public val CRITICAL: Thermal = Thermal("critical")
    }
}
