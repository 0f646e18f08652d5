package dev.agentlib

/** One entry of a transcript. */
public data class Message(val role: Role, val parts: List<Part>) {
    /** Its text parts, joined. */
    val text: String get() = parts.filterIsInstance<Part.Text>().joinToString("") { it.text }

    /** The calls that it makes. */
    val calls: List<ToolCall> get() = parts.filterIsInstance<ToolCall>()

    /** The results that it carries. */
    val results: List<ToolResult> get() = parts.filterIsInstance<ToolResult>()
}

/** The author of a message. */
public enum class Role { USER, ASSISTANT, TOOL }

/** A piece of a message: one of those below, an [Image], a [ToolCall] or a [ToolResult]. */
public sealed interface Part {
    /** Text. */
    public data class Text(val text: String) : Part

    /** The model's thinking. */
    public data class Reasoning(val text: String) : Part

    /** When and where the user wrote. */
    public data class Moment(val text: String) : Part
}

/** A picture: the [data] of a file of a [mediaType] such as `image/png`. */
public class Image(public val mediaType: String, public val data: ByteArray) : Part {
    override fun equals(other: Any?): Boolean =
        other is Image && mediaType == other.mediaType && data.contentEquals(other.data)

    override fun hashCode(): Int = data.contentHashCode()
}

/** A request to run a tool. [arguments] is empty if the model wrote something other than an object. */
public data class ToolCall(val id: String, val name: String, val arguments: Map<String, Any?>) : Part

/** What came of the call of this [id]. The model reads [output]. */
public data class ToolResult(val id: String, val output: String, val isError: Boolean = false) : Part

/** A page of a transcript that has [count] messages in all. */
public data class Transcript(val count: Int, val messages: List<Message>)

internal fun readTranscript(json: Fields) = Transcript(json.int("count"), json["messages"].asListOf(::readMessage))

internal fun readMessage(json: Fields) =
    Message(json["role"].asEnum(Role.USER), json["parts"].asListOf(::readPart).filterNotNull())

internal fun readCall(json: Fields) = ToolCall(json.string("id"), json.string("name"), json.obj("arguments"))

internal fun readResult(json: Fields) = ToolResult(json.string("id"), json.string("output"), json.flag("is_error"))

private fun readPart(json: Fields): Part? = when (val kind = json.keys.firstOrNull()) {
    "text" -> Part.Text(json.string(kind))
    "reasoning" -> Part.Reasoning(json.string(kind))
    "moment" -> Part.Moment(json.string(kind))
    "call" -> readCall(json.obj(kind))
    "result" -> readResult(json.obj(kind))
    "image" -> json.obj(kind).let { Image(it.string("media_type"), it["data"].asBytes()) }
    else -> null
}
