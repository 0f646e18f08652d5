package dev.agentlib

/** The device that this process runs on. */
public object Device {
    /** Tells all runs and downloads, and later ones. A reading that is null stays as it was. */
    public suspend fun update(state: DeviceState) {
        Link.call("device.update", fields("state" to state.toFields()))
    }
}

/** The readings that routes and hooks go by. Null means unknown. */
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
        "thermal" to thermal, "free_memory_bytes" to freeMemoryBytes, "network" to network, "background" to background,
    )
}

/** How hot the device is. From [SERIOUS] on it is being slowed down. */
public enum class Thermal { NOMINAL, FAIR, SERIOUS, CRITICAL }

/** How the device is connected. */
public enum class Network { OFFLINE, METERED, UNMETERED }
