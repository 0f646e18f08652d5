package dev.agentlib

/** One entry of a transcript. */
public class Message internal constructor(json: Fields) : JsonRecord(json) {
    /** Who it is from. */
    public val role: Role get() = Role(json.string("role"))

    /** Its text parts, joined. */
    public val text: String get() = parts("text").joinToString("")

    /** The model's thinking, joined. */
    public val reasoning: String get() = parts("reasoning").joinToString("")

    /** When and where the user wrote, as the model is told it. */
    public val moment: String? get() = parts("moment").firstOrNull() as String?

    /** The calls that it makes. */
    public val calls: List<ToolCall> get() = parts("call").asListOf(::ToolCall)

    /** The results that it carries. */
    public val results: List<RunEvent.ToolResult> get() = parts("result").asListOf(RunEvent::ToolResult)

    /** Its pictures. */
    public val images: List<ImagePart>
        get() = parts("image").asListOf { ImagePart(it.string("media_type"), it["data"].asBytes()) }

    private fun parts(kind: String): List<Any> = json["parts"].asListOf { it[kind] }.filterNotNull()
}

/** The author of a message. Later releases may add more. */
@JvmInline
public value class Role(public val name: String) {
    public companion object {
        /** The user. */
        public val USER: Role = Role("user")

        /** The model. */
        public val ASSISTANT: Role = Role("assistant")

        /** The tools, with one result for each call of the message before. */
        public val TOOL: Role = Role("tool")
    }
}

/** A picture: the [data] of a file of a [mediaType] such as `image/png`. */
public class ImagePart(public val mediaType: String, public val data: ByteArray)

/** A request to run a tool. */
public class ToolCall internal constructor(within: Fields) : JsonRecord(within.filterKeys(callFields::contains)) {
    /** Unique within the run. */
    public val id: String get() = json.string("id")

    /** The tool's name. */
    public val name: String get() = json.string("name")

    /** Its arguments, which are empty if the model wrote anything but an object. */
    public val arguments: Map<String, Any?> get() = json.obj("arguments")

    /** How sure the model was of it, if it says. */
    public val confidence: Confidence? get() = json["confidence"]?.let { Confidence(it.asFields()) }
}

// An event has them among its own, and one call is equal wherever it appears.
private val callFields = setOf("id", "name", "arguments", "confidence")

/** A page of a transcript. */
public class TranscriptPage internal constructor(json: Fields) : JsonRecord(json) {
    /** The length of the whole transcript. */
    public val count: Int get() = json.int("count")

    /** The messages of this page. */
    public val messages: List<Message> get() = json["messages"].asListOf { Message(it) }
}
