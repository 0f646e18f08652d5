package dev.agentlib

import java.util.WeakHashMap
import kotlin.time.Duration
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock

/** A model that the app or the system runs, such as Gemini Nano. It gets one request at a time. */
public interface PlatformModel : Model {
    /** Its name in events. */
    public val name: String

    /** What it can do. */
    public val profile: PlatformProfile

    /** Null if it can serve now, or else why not. It is asked before each turn. */
    public suspend fun availability(): String?

    /** Streams one turn, and stops when the flow is cancelled. It fails with a [PlatformModelException]. */
    public fun generate(request: PlatformRequest): Flow<PlatformEvent>

    public companion object {
        /** Says that a platform model may have become available, so that paused runs try again. */
        public suspend fun changed() {
            Link.call("platform.changed")
        }
    }
}

/**
 * What a platform model can do.
 *
 * @property contextTokens The most tokens in a prompt and its answer.
 * @property background It may run while the app is in the background.
 * @property tools It calls tools by its own means. Otherwise they are described in the instructions.
 * @property structuredOutput It keeps to a schema by its own means.
 */
public data class PlatformProfile(
    val contextTokens: Int,
    val background: Boolean = false,
    val images: Boolean = false,
    val tools: Boolean = false,
    val structuredOutput: Boolean = false,
)

/**
 * One turn for a platform model, which should keep nothing between turns.
 *
 * @property prompt The whole turn as one text, for a model that takes nothing else.
 * @property tools Empty without [PlatformProfile.tools].
 * @property outputSchema Null without [PlatformProfile.structuredOutput].
 */
public data class PlatformRequest(
    val prompt: String,
    val instructions: String = "",
    val messages: List<Message> = emptyList(),
    val temperature: Float = 0f,
    val maxTokens: Int? = null,
    val tools: List<ToolSpec> = emptyList(),
    val outputSchema: Schema? = null,
)

/** A tool as a model is told of it. */
public data class ToolSpec(val name: String, val description: String, val schema: Schema)

/** A piece of a platform model's turn. */
public sealed interface PlatformEvent {
    /** More text. */
    public data class Delta(val text: String) : PlatformEvent

    /** All the text so far. */
    public data class Snapshot(val text: String) : PlatformEvent

    /** The model wants a tool. It must not run it: the turn ends, and the next request has the result. */
    public data class Call(val name: String, val arguments: Map<String, Any?>) : PlatformEvent

    /** The token limit has cut the turn short. */
    public data object Truncated : PlatformEvent
}

/** Why a platform model could not finish a turn. [retryAfter] is how long the route should let it rest. */
public class PlatformModelException(
    public val kind: Kind,
    override val message: String,
    public val retryAfter: Duration? = null,
) : Exception(message) {
    /** The route takes another model or pauses after the first five, and compacts after [CONTEXT_OVERFLOW]. */
    public enum class Kind {
        BACKGROUND_USE_BLOCKED, BUSY, RATE_LIMITED, NOT_AVAILABLE, QUOTA_EXCEEDED,
        CONTEXT_OVERFLOW, REFUSED, UNSUPPORTED, FAILED,
    }
}

// A cancelled turn may still be cleaning up as the next one begins.
private val turns = WeakHashMap<PlatformModel, Mutex>()

internal fun PlatformModel.settings(callbacks: Callbacks): Fields {
    val turn = synchronized(turns) { turns.getOrPut(this) { Mutex() } }
    val generate = callbacks.add(report = ::platformFailure) { request ->
        turn.withLock { generate(readRequest(request.input.asFields())).collect { request.send("item", it.toJson()) } }
    }
    return fields(
        "name" to name, "context_tokens" to profile.contextTokens, "availability" to callbacks.add { availability() },
        "generate" to generate, "background" to profile.background, "images" to profile.images,
        "tools" to profile.tools, "structured_output" to profile.structuredOutput,
    )
}

private fun readRequest(json: Fields) = PlatformRequest(
    json.string("prompt"),
    json.string("instructions"),
    json["messages"].asListOf(::readMessage),
    (json["temperature"] as Number).toFloat(),
    (json["max_tokens"] as Number?)?.toInt(),
    json["tools"].asListOf { ToolSpec(it.string("name"), it.string("description"), Schema.fromJson(it.obj("schema"))) },
    json["output_schema"]?.let { Schema.fromJson(it.asFields()) },
)

private fun PlatformEvent.toJson(): Any = when (this) {
    is PlatformEvent.Delta -> fields("delta" to text)
    is PlatformEvent.Snapshot -> fields("snapshot" to text)
    is PlatformEvent.Call -> fields("call" to fields("name" to name, "arguments" to arguments))
    PlatformEvent.Truncated -> "truncated"
}

private fun platformFailure(error: Throwable): Fields = when (error) {
    is PlatformModelException ->
        fields("kind" to error.kind, "message" to error.message, "retry_after_ms" to error.retryAfter)
    else -> failure(error)
}
