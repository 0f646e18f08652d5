package dev.agentlib

/** Something that happened in a run. Later releases may add more, so a `when` needs an `else`. */
public open class RunEvent internal constructor(json: Fields) : JsonRecord(json) {
    /** The place just after it for [Runner.events], if it came from a flow. */
    public val cursor: String? get() = json["cursor"] as String?

    /** Whether the run now waits for the app: it finished, failed, paused or moved. */
    public val isFinal: Boolean get() = this is Finished || this is Failed || this is Paused || this is HandedOver

    /** All its fields. */
    public fun toJson(): Map<String, Any?> = json

    /** The user said something. */
    public class UserMessage internal constructor(json: Fields) : RunEvent(json) {
        /** The message's text. */
        public val text: String get() = json.string("text")
    }

    /** A model was chosen for a turn. */
    public class Routed internal constructor(json: Fields) : RunEvent(json) {
        /** The model's name. */
        public val provider: String get() = json.string("provider")

        /** Why it was chosen. */
        public val reason: String get() = json.string("reason")
    }

    /** No model can serve the turn now, and [Paused] follows. */
    public class NoProvider internal constructor(json: Fields) : RunEvent(json) {
        /** What stands in the way of each. */
        public val reasons: List<Obstacle> get() = json["reasons"].asListOf { Obstacle(it) }
    }

    /** More of the answer. */
    public class TextDelta internal constructor(json: Fields) : RunEvent(json) {
        /** The new text. */
        public val text: String get() = json.string("text")
    }

    /** More of the model's thinking. */
    public class ReasoningDelta internal constructor(json: Fields) : RunEvent(json) {
        /** The new text. */
        public val text: String get() = json.string("text")
    }

    /** Discard the deltas of the turn in progress. */
    public class TurnReset internal constructor(json: Fields) : RunEvent(json)

    /** The model is shown less of the conversation from now on. */
    public class Compacted internal constructor(json: Fields) : RunEvent(json) {
        /** How many of the transcript's first messages [summary] stands for. */
        public val summarized: Int get() = json.int("summarized")

        /** What the model reads in their place. */
        public val summary: String get() = json.string("summary")

        /** The model that has just written it, if one has. */
        public val provider: String? get() = json["provider"] as String?

        /** What asking for it cost. */
        public val usage: Usage get() = Usage(json.obj("usage"))
    }

    /** The model or a tool made a call, and exactly one [ToolResult] follows. */
    public class ToolCalled internal constructor(json: Fields) : RunEvent(json) {
        /** The call. */
        public val call: ToolCall get() = ToolCall(json)
    }

    /** The model made a call that was not run. It has no id, and gets no result. */
    public class Doubted internal constructor(json: Fields) : RunEvent(json) {
        /** The call, and what speaks against it. */
        public val doubt: Doubt get() = Doubt(json)
    }

    /** What came of a call. Messages and hooks carry it too. */
    public class ToolResult internal constructor(json: Fields) : RunEvent(json) {
        /** The call's id. */
        public val id: String get() = json.string("id")

        /** What the model reads. */
        public val output: String get() = json.string("output")

        /** Whether it failed, was refused, or has an unknown outcome. */
        public val isError: Boolean get() = json.flag("is_error")
    }

    /** A call waits for [Runner.answer], or if it has a [form] for [Runner.answerForm]. */
    public class Question internal constructor(json: Fields) : RunEvent(json) {
        /** The call. */
        public val call: ToolCall get() = ToolCall(json)

        /** What to ask the user. */
        public val text: String get() = json.string("question")

        /** The call may repeat an effect, or its tool asks, so only the user may say yes, and no rule of the app's. */
        public val needsUser: Boolean get() = json.flag("needs_user")

        /** The JSON Schema of the values that the tool asks for, which is a flat object. */
        public val form: Map<String, Any?>? get() = json["form"]?.asFields()

        /** A page to visit. Show it, open it only if the user agrees, and say yes once they are back. */
        public val url: String? get() = json["url"] as String?
    }

    /** A call waits for [Runner.supplyResult] or a push. */
    public class ToolDeferred internal constructor(json: Fields) : RunEvent(json) {
        /** The call's id. */
        public val id: String get() = json.string("id")
    }

    /** A call never left the device, and runs when the network changes or on [Runner.retry]. */
    public class ToolParked internal constructor(json: Fields) : RunEvent(json) {
        /** The call's id. */
        public val id: String get() = json.string("id")

        /** What stood in its way. */
        public val reason: String get() = json.string("reason")
    }

    /** A server's tools or some skills could not be listed, and the run goes on without them. */
    public class ToolSourceFailed internal constructor(json: Fields) : RunEvent(json) {
        /** Its name. */
        public val source: String get() = json.string("source")

        /** The cause. */
        public val error: String get() = json.string("error")
    }

    /** A call was cut off, and may or may not have taken effect. */
    public class OutcomeUnknown internal constructor(json: Fields) : RunEvent(json) {
        /** The call's id. */
        public val id: String get() = json.string("id")

        /** Its tool. */
        public val name: String get() = json.string("name")
    }

    /** A call whose outcome was unknown has its true result. */
    public class OutcomeSettled internal constructor(json: Fields) : RunEvent(json) {
        /** That result. */
        public val result: ToolResult get() = ToolResult(json)
    }

    /** A hook threw or timed out. */
    public class HookFailed internal constructor(json: Fields) : RunEvent(json) {
        /** Its kind, such as `PreToolUse`. */
        public val hook: String get() = json.string("hook")

        /** The cause. */
        public val error: String get() = json.string("error")
    }

    /** The transcript was reverted or imported, so read it again. */
    public class TranscriptReplaced internal constructor(json: Fields) : RunEvent(json)

    /** What follows comes from a new process, which took up unfinished work. */
    public class Resumed internal constructor(json: Fields) : RunEvent(json)

    /** Nothing more happens until a question is answered, a result supplied, or a model or a network found. */
    public class Paused internal constructor(json: Fields) : RunEvent(json)

    /** The run now belongs to another device. */
    public class HandedOver internal constructor(json: Fields) : RunEvent(json)

    /** The user's message has been dealt with. */
    public class Finished internal constructor(json: Fields) : RunEvent(json) {
        /** Why it ended. */
        public val stop: Stop get() = Stop(json.string("stop"))

        /** The text of the last turn. */
        public val text: String get() = json.string("text")

        /** All model calls since the user's message. */
        public val usage: Usage get() = Usage(json.obj("usage"))
    }

    /** The user's message could not be dealt with. */
    public class Failed internal constructor(json: Fields) : RunEvent(json) {
        /** The cause. */
        public val error: String get() = json.string("error")

        /** Its kind. */
        public val kind: FailureKind get() = FailureKind(json.string("kind"))

        /** Who must act. */
        public val actor: Actor get() = Actor(json.string("actor"))
    }
}

internal fun readEvent(json: Fields): RunEvent = when (json["type"]) {
    "user_message" -> RunEvent.UserMessage(json)
    "routed" -> RunEvent.Routed(json)
    "no_provider" -> RunEvent.NoProvider(json)
    "text_delta" -> RunEvent.TextDelta(json)
    "reasoning_delta" -> RunEvent.ReasoningDelta(json)
    "turn_reset" -> RunEvent.TurnReset(json)
    "compacted" -> RunEvent.Compacted(json)
    "tool_called" -> RunEvent.ToolCalled(json)
    "doubted" -> RunEvent.Doubted(json)
    "tool_result" -> RunEvent.ToolResult(json)
    "question" -> RunEvent.Question(json)
    "tool_deferred" -> RunEvent.ToolDeferred(json)
    "tool_parked" -> RunEvent.ToolParked(json)
    "tool_source_failed" -> RunEvent.ToolSourceFailed(json)
    "outcome_unknown" -> RunEvent.OutcomeUnknown(json)
    "outcome_settled" -> RunEvent.OutcomeSettled(json)
    "hook_failed" -> RunEvent.HookFailed(json)
    "transcript_replaced" -> RunEvent.TranscriptReplaced(json)
    "resumed" -> RunEvent.Resumed(json)
    "paused" -> RunEvent.Paused(json)
    "handed_over" -> RunEvent.HandedOver(json)
    "finished" -> RunEvent.Finished(json)
    "failed" -> RunEvent.Failed(json)
    else -> RunEvent(json)
}
