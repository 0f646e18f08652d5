package dev.agentlib.flutter

import android.content.Context
import dev.agentlib.Fields
import dev.agentlib.PlatformErrorKind
import dev.agentlib.PlatformEvent
import dev.agentlib.PlatformModel
import dev.agentlib.PlatformModelException
import dev.agentlib.PlatformRequest
import dev.agentlib.android.GeminiNano
import dev.agentlib.android.LiteRtLm
import dev.agentlib.android.MediaPipeLlm
import dev.agentlib.asFields
import dev.agentlib.decode
import dev.agentlib.encode
import dev.agentlib.fields
import io.flutter.plugin.common.MethodCall
import java.io.File
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.job
import kotlinx.coroutines.withContext

/** The platform models that Dart has named, and their turns. Only the main thread calls it. */
internal class NativeModels(private val app: Context, private val sendItem: (Fields) -> Unit) {
    // Kept by their settings, so that a hot restart finds the engine that is already loaded.
    private val opened = HashMap<List<Any?>, PlatformModel>()
    private val turns = HashMap<Long, Job>()

    fun profile(call: MethodCall): Fields = model(call).profile.toFields()

    suspend fun availability(call: MethodCall): String? = model(call).availability()

    suspend fun generate(call: MethodCall) {
        val model = model(call)
        val turn = turn(call)
        turns[turn] = currentCoroutineContext().job
        try {
            val request = withContext(Dispatchers.Default) { decode(call.required("request")).asFields() }
            model.generate(PlatformRequest(request)).collect { sendItem(fields("turn" to turn, "item" to item(it))) }
        } finally {
            turns.remove(turn)
        }
    }

    fun cancel(call: MethodCall) {
        turns[turn(call)]?.cancel()
    }

    fun close(call: MethodCall) {
        (opened.remove(settings(call)) as? AutoCloseable)?.close()
    }

    fun closeAll() = opened.values.filterIsInstance<AutoCloseable>().forEach { it.close() }

    private fun turn(call: MethodCall) = call.required<Number>("turn").toLong()

    private fun settings(call: MethodCall) =
        listOf("model", "path", "context_tokens", "gpu").map { call.argument<Any>(it) }

    private fun model(call: MethodCall): PlatformModel = opened.getOrPut(settings(call)) {
        fun file() = File(call.required<String>("path"))
        when (val kind = call.required<String>("model")) {
            "gemini_nano" -> GeminiNano
            "litert_lm" -> LiteRtLm(app, file(), call.required("context_tokens"), call.required("gpu"))
            "mediapipe" -> MediaPipeLlm(app, file(), call.required("context_tokens"), call.required("gpu"))
            else -> throw PlatformModelException(PlatformErrorKind.UNSUPPORTED, "Android has no $kind")
        }
    }

    // The writer takes only objects at the top.
    private fun item(event: PlatformEvent): String =
        if (event.item is String) "\"${event.item}\"" else encode(event.item.asFields())
}
