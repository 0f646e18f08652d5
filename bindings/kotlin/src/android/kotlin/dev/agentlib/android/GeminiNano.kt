package dev.agentlib.android

import com.google.mlkit.genai.common.DownloadStatus
import com.google.mlkit.genai.common.FeatureStatus
import com.google.mlkit.genai.common.GenAiException
import com.google.mlkit.genai.common.GenAiException.ErrorCode
import com.google.mlkit.genai.prompt.Candidate
import com.google.mlkit.genai.prompt.Generation
import com.google.mlkit.genai.prompt.TextPart
import com.google.mlkit.genai.prompt.generateContentRequest
import dev.agentlib.PlatformErrorKind as Kind
import dev.agentlib.PlatformEvent
import dev.agentlib.PlatformModel
import dev.agentlib.PlatformModelException
import dev.agentlib.PlatformProfile
import dev.agentlib.PlatformRequest
import kotlin.time.toKotlinDuration
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.catch
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn

/** The phone's Gemini Nano, which serves only the app on top. The app adds `com.google.mlkit:genai-prompt`. */
public object GeminiNano : PlatformModel() {
    override val name: String = "gemini_nano"
    override val profile: PlatformProfile = PlatformProfile(contextTokens = 4096, background = false)

    private val client by lazy { Generation.getClient() }

    override suspend fun availability(): String? = flow {
        emit(
            when (client.checkStatus()) {
                FeatureStatus.AVAILABLE -> null
                FeatureStatus.DOWNLOADABLE -> "it has not been downloaded"
                FeatureStatus.DOWNLOADING -> "it is still downloading"
                else -> "this phone does not have it"
            },
        )
    }.mapped().catch { emit(it.message.orEmpty()) }.first()

    // ML Kit stops when its flow is cancelled.
    override fun generate(request: PlatformRequest): Flow<PlatformEvent> = flow<PlatformEvent> {
        val content = generateContentRequest(TextPart(request.prompt)) {
            temperature = request.temperature.toFloat().coerceIn(0f, 1f)
            // Some versions refuse a higher limit, so above it their own holds.
            maxOutputTokens = request.maxTokens?.takeIf { it in 1..256 }
        }
        client.generateContentStream(content).collect { response ->
            val candidate = response.candidates.firstOrNull() ?: return@collect
            emit(PlatformEvent.delta(candidate.text))
            if (candidate.finishReason == Candidate.FinishReason.MAX_TOKENS) emit(PlatformEvent.truncated())
        }
    }.mapped()

    /** Has the system fetch the model, and then lets the runs that wait for it go on. */
    public suspend fun download() {
        fetch()
        PlatformModel.changed()
    }

    internal suspend fun fetch() = flow<Unit> {
        client.download().collect { if (it is DownloadStatus.DownloadFailed) throw it.e }
    }.mapped().collect {}

    private fun <T> Flow<T>.mapped() = catch { error ->
        // Without the library, even naming its exception would throw.
        throw if (error !is LinkageError && error is GenAiException) classify(error) else vendorFailure(error)
    }.flowOn(Dispatchers.IO)

    private fun classify(error: GenAiException): PlatformModelException {
        val kind = when (error.errorCode) {
            ErrorCode.BACKGROUND_USE_BLOCKED -> Kind.BACKGROUND_USE_BLOCKED
            ErrorCode.BUSY, ErrorCode.CANCELLED -> Kind.BUSY
            ErrorCode.PER_APP_BATTERY_USE_QUOTA_EXCEEDED -> Kind.QUOTA_EXCEEDED
            ErrorCode.NOT_AVAILABLE, ErrorCode.NOT_ENOUGH_DISK_SPACE -> Kind.NOT_AVAILABLE
            ErrorCode.AICORE_INCOMPATIBLE, ErrorCode.NEEDS_SYSTEM_UPDATE -> Kind.UNSUPPORTED
            ErrorCode.REQUEST_TOO_LARGE -> Kind.CONTEXT_OVERFLOW
            // Despite their names, these are the policy checks.
            ErrorCode.REQUEST_PROCESSING_ERROR,
            ErrorCode.RESPONSE_GENERATION_ERROR,
            ErrorCode.RESPONSE_PROCESSING_ERROR,
            -> Kind.REFUSED
            else -> Kind.FAILED
        }
        val wait = error.retryDelay.toKotlinDuration().takeIf { it.isPositive() }
        return PlatformModelException(kind, error.message ?: "ML Kit's error ${error.errorCode}", wait)
    }
}
