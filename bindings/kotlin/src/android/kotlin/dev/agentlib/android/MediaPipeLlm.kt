// Google has deprecated all of this API in favour of LiteRT-LM.
@file:Suppress("DEPRECATION")

package dev.agentlib.android

import android.content.Context
import com.google.mediapipe.tasks.genai.llminference.LlmInference
import com.google.mediapipe.tasks.genai.llminference.LlmInferenceSession
import dev.agentlib.PlatformEvent
import dev.agentlib.PlatformModel
import dev.agentlib.PlatformModelException
import dev.agentlib.PlatformModelException.Kind
import dev.agentlib.PlatformProfile
import dev.agentlib.PlatformRequest
import java.io.File
import kotlinx.coroutines.channels.SendChannel
import kotlinx.coroutines.flow.Flow

/**
 * A `.task` model in MediaPipe LLM Inference. The app adds `com.google.mediapipe:tasks-genai`.
 *
 * @param contextTokens At most the size of the KV cache that the file was made with.
 */
public class MediaPipeLlm(
    context: Context,
    file: File,
    contextTokens: Int,
    gpu: Boolean = false,
    override val name: String = file.nameWithoutExtension,
) : PlatformModel, AutoCloseable {
    override val profile: PlatformProfile = PlatformProfile(contextTokens = contextTokens, background = true)

    private val app = context.applicationContext
    private val engine = VendorEngine(app, file) {
        val options = LlmInference.LlmInferenceOptions.builder()
            .setModelPath(file.path)
            .setMaxTokens(contextTokens)
            .setPreferredBackend(if (gpu) LlmInference.Backend.GPU else LlmInference.Backend.CPU)
        LlmInference.createFromOptions(app, options.build())
    }

    override suspend fun availability(): String? = engine.availability()

    override fun generate(request: PlatformRequest): Flow<PlatformEvent> =
        engine.generate(request) { Turn(it as LlmInference, request) }

    /** Frees the engine, and fails a turn in progress. */
    override fun close(): Unit = engine.close()

    private inner class Turn(inference: LlmInference, private val request: PlatformRequest) : VendorTurn {
        private val session = LlmInferenceSession.createFromOptions(
            inference,
            LlmInferenceSession.LlmInferenceSessionOptions.builder().setTemperature(request.temperature).build(),
        )

        override fun start(chunks: SendChannel<String>) {
            // Too long a prompt can end the process. The margin is for the markers of the model's template.
            val tokens = session.sizeInTokens(request.prompt)
            if (tokens + 32 > profile.contextTokens) {
                throw PlatformModelException(Kind.CONTEXT_OVERFLOW, "the prompt has $tokens tokens")
            }
            session.addQueryChunk(request.prompt)
            session.generateResponseAsync { text, done ->
                chunks.trySend(text)
                if (done) chunks.close()
            }
        }

        override fun cancel() = session.cancelGenerateResponseAsync()

        override fun close() = session.close()
    }
}
