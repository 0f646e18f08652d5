package dev.agentlib.android

import android.app.Activity
import android.app.ActivityManager
import android.app.Application
import android.content.ComponentCallbacks2
import android.content.Context
import android.content.res.Configuration
import android.os.Bundle
import android.util.Log
import java.util.Collections
import java.util.WeakHashMap
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.callbackFlow
import kotlinx.coroutines.flow.conflate

internal fun warn(error: Throwable) {
    Log.w("agentlib", error)
}

/** For work that no caller awaits, whose failure would otherwise end the app. */
internal val processScope =
    CoroutineScope(SupervisorJob() + Dispatchers.IO + CoroutineExceptionHandler { _, error -> warn(error) })

/** Whether none of the app's activities is on the screen. */
internal object Background : Application.ActivityLifecycleCallbacks {
    private val state = MutableStateFlow(false)
    private val shown = Collections.newSetFromMap(WeakHashMap<Activity, Boolean>())
    private var registered = false

    @Synchronized
    fun of(context: Context): StateFlow<Boolean> {
        if (!registered) {
            // Activities may have started before now, so the first answer is the system's.
            val process = ActivityManager.RunningAppProcessInfo().also { ActivityManager.getMyMemoryState(it) }
            state.value = process.importance != ActivityManager.RunningAppProcessInfo.IMPORTANCE_FOREGROUND
            (context.applicationContext as Application).registerActivityLifecycleCallbacks(this)
            registered = true
        }
        return state
    }

    override fun onActivityStarted(activity: Activity) {
        shown += activity
        state.value = false
    }

    // Finds an activity that had started before the registration.
    override fun onActivityResumed(activity: Activity) = onActivityStarted(activity)

    override fun onActivityStopped(activity: Activity) {
        shown -= activity
        if (shown.isEmpty() && !activity.isChangingConfigurations) state.value = true
    }

    override fun onActivityCreated(activity: Activity, savedInstanceState: Bundle?) = Unit

    override fun onActivityPaused(activity: Activity) = Unit

    override fun onActivitySaveInstanceState(activity: Activity, outState: Bundle) = Unit

    override fun onActivityDestroyed(activity: Activity) = Unit
}

/** Emits when the system wants memory back. From Android 14 that is only when the app becomes cached. */
@Suppress("DEPRECATION", "OVERRIDE_DEPRECATION")
internal fun memoryWarnings(app: Context): Flow<Unit> = callbackFlow {
    val callbacks = object : ComponentCallbacks2 {
        override fun onTrimMemory(level: Int) {
            val isShort = level >= ComponentCallbacks2.TRIM_MEMORY_RUNNING_LOW
            if (isShort && level != ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN) trySend(Unit)
        }

        override fun onLowMemory() {
            trySend(Unit)
        }

        override fun onConfigurationChanged(newConfig: Configuration) = Unit
    }
    app.registerComponentCallbacks(callbacks)
    awaitClose { app.unregisterComponentCallbacks(callbacks) }
}.conflate()
