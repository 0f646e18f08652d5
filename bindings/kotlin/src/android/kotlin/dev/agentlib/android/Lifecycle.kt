package dev.agentlib.android

import android.content.Context
import dev.agentlib.AgentlibException
import dev.agentlib.Device
import dev.agentlib.Runner
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch

/** Reports the battery, power saving, heat, memory and network from now on, and returns after the first report. */
public suspend fun Device.follow(context: Context): Unit = Reporter.start(context.applicationContext).join()

/**
 * Wires this runner to the app and the device until it closes, or the returned job is cancelled.
 *
 * @param suspendInBackground False for a run that a foreground service keeps going.
 * @param deadline How long a suspension may take.
 * @param onError Gets a failure to suspend, wake or free memory. After one to wake, reopen the run.
 */
public suspend fun Runner.followApp(
    context: Context,
    suspendInBackground: Boolean = true,
    deadline: Duration = 3.seconds,
    onError: (AgentlibException) -> Unit = ::warn,
): Job {
    val app = context.applicationContext
    val background = Background.of(app)
    // Only a change counts, since a run that a push has opened in the background is meant to work there.
    var wasBackground = background.value
    Device.follow(app)

    suspend fun attempt(step: suspend () -> Unit) {
        try {
            step()
        } catch (error: AgentlibException) {
            if (!isClosed) runCatching { onError(error) }.onFailure(::warn)
        }
    }
    return processScope.launch {
        launch { memoryWarnings(app).collect { attempt { memoryPressure() } } }
        if (suspendInBackground) {
            launch {
                // One at a time, so that a wake cannot overtake a suspension.
                background.collect { isBackground ->
                    if (isBackground == wasBackground) return@collect
                    wasBackground = isBackground
                    attempt { if (isBackground) this@followApp.suspend(deadline) else wake() }
                }
            }
        }
        while (!isClosed) delay(15.seconds)
        coroutineContext.cancelChildren()
    }
}

/** The readings hold for all runs, so one collector serves the process. */
private object Reporter {
    private var reported: Job? = null

    @Synchronized
    fun start(app: Context): Job = reported ?: CompletableDeferred<Unit>().also { first ->
        reported = first
        processScope.launch {
            deviceStates(app).collect { state ->
                try {
                    Device.update(state)
                } catch (error: AgentlibException) {
                    warn(error)
                }
                first.complete(Unit)
            }
        }.invokeOnCompletion { first.complete(Unit) }
    }
}
