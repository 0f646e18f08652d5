package dev.agentlib

/** A call that a model made, and that was not run. It is not in the transcript. */
public class Doubt internal constructor(within: Fields) : JsonRecord(within - eventFields) {
    /** The model that made it. */
    public val provider: String get() = json.string("provider")

    /** The tool's name. */
    public val name: String get() = json.string("name")

    /** Its arguments, which are empty if the model wrote anything but an object. */
    public val arguments: Map<String, Any?> get() = json.obj("arguments")

    /** What speaks against it. */
    public val kind: DoubtKind get() = DoubtKind(json.string("kind"))

    /** The name of the argument that is in doubt, if it is one. */
    public val argument: String? get() = json["argument"] as String?

    /** What speaks against it in a sentence, as the model is told. */
    public val reason: String get() = json.string("reason")

    /** How sure the model was, if it says. */
    public val confidence: Confidence? get() = json["confidence"]?.let { Confidence(it.asFields()) }
}

// Without them, one doubt is equal in its event and in its hook.
private val eventFields = setOf("type", "cursor")

/** What can speak against a call. Later releases may add more. */
@JvmInline
public value class DoubtKind(public val name: String) {
    public companion object {
        /** The user said not to. */
        public val FORBIDDEN: DoubtKind = DoubtKind("forbidden")

        /** The user asked for no action. */
        public val NOT_ASKED: DoubtKind = DoubtKind("not_asked")

        /** What the user asked for is done, or only a tool's result asked for this. */
        public val SURPLUS: DoubtKind = DoubtKind("surplus")

        /** It waits for a lookup whose result the model has not seen. */
        public val EARLY: DoubtKind = DoubtKind("early")

        /** A value stands nowhere in the conversation, and a lookup may find it. */
        public val INVENTED: DoubtKind = DoubtKind("invented")

        /** A lookup has not found what it needs. */
        public val NOT_FOUND: DoubtKind = DoubtKind("not_found")

        /** Only the user can give a value that it needs. */
        public val MISSING: DoubtKind = DoubtKind("missing")

        /** The conversation has a value that fits better, or several that fit as well. */
        public val UNCLEAR: DoubtKind = DoubtKind("unclear")

        /** The model was not sure of it. */
        public val UNSURE: DoubtKind = DoubtKind("unsure")

        /** A hook rejected it. */
        public val REJECTED: DoubtKind = DoubtKind("rejected")
    }
}

/** How sure a local model was of a call. Each figure is a probability, from 0 to 1. */
public class Confidence internal constructor(json: Fields) : JsonRecord(json) {
    /** That of making a call, as against answering in words. */
    public val call: Double get() = (json["call"] as Number).toDouble()

    /** That of this tool, as against all the others. */
    public val name: Double get() = (json["name"] as Number).toDouble()

    /** That of the least likely token of its arguments. */
    public val argument: Double get() = (json["argument"] as Number).toDouble()
}
