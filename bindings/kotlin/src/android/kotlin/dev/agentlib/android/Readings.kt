package dev.agentlib.android

import android.app.ActivityManager
import android.content.BroadcastReceiver
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import android.net.ConnectivityManager
import android.net.NetworkCapabilities
import android.os.BatteryManager
import android.os.Build
import android.os.PowerManager
import dev.agentlib.DeviceState
import dev.agentlib.Network
import dev.agentlib.Thermal
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.callbackFlow
import kotlinx.coroutines.flow.catch
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.conflate
import kotlinx.coroutines.flow.distinctUntilChanged
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.flow.onEmpty

/** The device's state, at once and then at each change. */
internal fun deviceStates(app: Context): Flow<DeviceState> = combine(
    power(app).orUnknown(),
    heat(app).orUnknown(),
    freeMemory(app).orUnknown(),
    network(app).orUnknown(),
    Background.of(app),
) { power, heat, memory, network, background ->
    DeviceState(
        batteryPercent = power?.percent,
        charging = power?.charging,
        powerSaving = power?.saving,
        thermal = heat,
        freeMemoryBytes = memory,
        network = network,
        background = background,
    )
}.flowOn(Dispatchers.IO)

// A reading that the system refuses or lacks must not hold up the others.
private fun <T> Flow<T?>.orUnknown() = conflate().catch { warn(it) }.onEmpty { emit(null) }.distinctUntilChanged()

private data class Power(val percent: Int?, val charging: Boolean?, val saving: Boolean)

private fun power(app: Context): Flow<Power> = callbackFlow {
    val receiver = object : BroadcastReceiver() {
        override fun onReceive(context: Context, intent: Intent) {
            trySend(Unit)
        }
    }
    val filter = IntentFilter(Intent.ACTION_BATTERY_CHANGED)
    filter.addAction(PowerManager.ACTION_POWER_SAVE_MODE_CHANGED)
    app.registerReceiver(receiver, filter)
    trySend(Unit)
    awaitClose { app.unregisterReceiver(receiver) }
}.conflate().map {
    // The broadcast is sticky, so this reads the last one.
    val battery = app.registerReceiver(null, IntentFilter(Intent.ACTION_BATTERY_CHANGED))
    fun extra(name: String) = battery?.getIntExtra(name, -1)?.takeIf { it >= 0 }
    val scale = extra(BatteryManager.EXTRA_SCALE)?.takeIf { it > 0 }
    Power(
        percent = scale?.let { extra(BatteryManager.EXTRA_LEVEL)?.times(100)?.div(it)?.coerceAtMost(100) },
        charging = extra(BatteryManager.EXTRA_PLUGGED)?.let { it != 0 },
        saving = app.getSystemService(PowerManager::class.java).isPowerSaveMode,
    )
}

private fun heat(app: Context): Flow<Thermal> = callbackFlow<Int> {
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.Q) {
        val manager = app.getSystemService(PowerManager::class.java)
        val listener = PowerManager.OnThermalStatusChangedListener { trySend(it) }
        trySend(manager.currentThermalStatus)
        manager.addThermalStatusListener(listener)
        awaitClose { manager.removeThermalStatusListener(listener) }
    } else {
        close()
    }
}.map { status ->
    when {
        status <= PowerManager.THERMAL_STATUS_NONE -> Thermal.NOMINAL
        status < PowerManager.THERMAL_STATUS_SEVERE -> Thermal.FAIR
        status == PowerManager.THERMAL_STATUS_SEVERE -> Thermal.SERIOUS
        else -> Thermal.CRITICAL
    }
}

// Nothing announces that memory has come free, and a paused run may be waiting for it.
private fun freeMemory(app: Context): Flow<Long> = flow {
    val memory = ActivityManager.MemoryInfo()
    while (true) {
        app.getSystemService(ActivityManager::class.java).getMemoryInfo(memory)
        // Below the threshold the system starts to kill.
        emit((memory.availMem - memory.threshold).coerceAtLeast(0))
        delay(15.seconds)
    }
}

private fun network(app: Context): Flow<Network> = callbackFlow<NetworkCapabilities?> {
    val manager = app.getSystemService(ConnectivityManager::class.java)
    val callback = object : ConnectivityManager.NetworkCallback() {
        override fun onCapabilitiesChanged(network: android.net.Network, networkCapabilities: NetworkCapabilities) {
            trySend(networkCapabilities)
        }

        override fun onLost(network: android.net.Network) {
            trySend(null)
        }
    }
    // The callback says nothing while there is no network.
    trySend(manager.getNetworkCapabilities(manager.activeNetwork))
    manager.registerDefaultNetworkCallback(callback)
    awaitClose { manager.unregisterNetworkCallback(callback) }
}.conflate().map { link ->
    // Validation is not demanded, as a network that fails the system's probe may still reach the app's server.
    when {
        link == null || link.hasCapability(NetworkCapabilities.NET_CAPABILITY_CAPTIVE_PORTAL) -> Network.OFFLINE
        link.hasCapability(NetworkCapabilities.NET_CAPABILITY_NOT_METERED) -> Network.UNMETERED
        else -> Network.METERED
    }
}
