package dev.agentlib

/** Something that happened in a run. Give a `when` an `else`, since later releases add more. */
public sealed interface RunEvent {
    /** The user said something. */
    public data class UserMessage(val text: String) : RunEvent

    /** A model was chosen for a turn. */
    public data class Routed(val provider: String, val reason: String) : RunEvent

    /** No model can serve the turn now. [Paused] follows. */
    public data class NoProvider(val reasons: List<Obstacle>) : RunEvent

    /** More of the answer. */
    public data class TextDelta(val text: String) : RunEvent

    /** More of the model's thinking. */
    public data class ReasoningDelta(val text: String) : RunEvent

    /** Discard the deltas of the turn in progress. */
    public data object TurnReset : RunEvent

    /** From now on the model reads [summary] in place of the first [summarized] messages. */
    public data class Compacted(val summarized: Int, val summary: String, val provider: String?, val usage: Usage) :
        RunEvent

    /** The model or a tool made a call. Exactly one result follows. */
    public data class ToolCalled(val call: ToolCall) : RunEvent

    /** A call has its result. */
    public data class ToolResult(val result: dev.agentlib.ToolResult) : RunEvent

    /** A [call] waits for the user's yes or no to [text], which [Runner.answer] gives. */
    public data class Question(val call: ToolCall, val text: String) : RunEvent

    /** A call waits for [Runner.supplyResult] or a push. */
    public data class ToolDeferred(val id: String) : RunEvent

    /** A call never left the device. It runs when the network changes, or on [Runner.retry]. */
    public data class ToolParked(val id: String, val reason: String) : RunEvent

    /** A server's tools could not be listed, so the run goes on with those that it knows. */
    public data class ToolSourceFailed(val source: String, val error: String) : RunEvent

    /** A call was cut off, and may or may not have taken effect. */
    public data class OutcomeUnknown(val id: String, val name: String) : RunEvent

    /** The true result of a call that the model was told is unknown. */
    public data class OutcomeSettled(val result: dev.agentlib.ToolResult) : RunEvent

    /** A hook, such as `PreToolUse`, threw or timed out. */
    public data class HookFailed(val hook: String, val error: String) : RunEvent

    /** The transcript was reverted or imported. Read it again. */
    public data object TranscriptReplaced : RunEvent

    /** What follows comes from a new process, which took up unfinished work. */
    public data object Resumed : RunEvent

    /** Nothing more happens until a question is answered, a result supplied, or a model or a network found. */
    public data object Paused : RunEvent

    /** The run now belongs to another device. */
    public data object HandedOver : RunEvent

    /** The user's message has been dealt with. [text] is that of the last turn, and [usage] covers all turns. */
    public data class Finished(val stop: Stop, val text: String, val usage: Usage) : RunEvent

    /** The user's message could not be dealt with. */
    public data class Failed(val error: String, val kind: FailureKind) : RunEvent

    /** An event that this release of the package cannot read. */
    public data class Unknown(val type: String, val fields: Map<String, Any?>) : RunEvent
}

/** An [event], and the [cursor] from which [Runner.subscribe] gives those after it. */
public data class PlacedEvent(val event: RunEvent, val cursor: String)

/** Why a model cannot serve a turn. [lasting] is how the request fails, if waiting cannot help. */
public data class Obstacle(val provider: String, val reason: String, val lasting: FailureKind?)

/** Token counts. The input includes the cached ones. */
public data class Usage(val inputTokens: Long, val cachedTokens: Long, val outputTokens: Long)

/** Why a request ended. */
public enum class Stop { END_TURN, MAX_TOKENS, MAX_TURNS, TOKEN_BUDGET, REPEATED_CALLS, CANCELLED, OTHER }

/** Why a request failed, where an app can act on that. */
public enum class FailureKind { BAD_CREDENTIALS, QUOTA_SPENT, CONTEXT_OVERFLOW, REFUSED, OTHER }

internal fun readUsage(json: Fields) =
    Usage(json.long("input_tokens"), json.long("cached_tokens"), json.long("output_tokens"))

internal fun readQuestion(json: Fields) = RunEvent.Question(readCall(json), json.string("question"))

internal fun readEvent(json: Fields): RunEvent =
    runCatching { json.knownEvent() }.getOrNull() ?: RunEvent.Unknown(json["type"].toString(), json)

private fun Fields.knownEvent(): RunEvent? = when (this["type"]) {
    "user_message" -> RunEvent.UserMessage(string("text"))
    "routed" -> RunEvent.Routed(string("provider"), string("reason"))
    "no_provider" -> RunEvent.NoProvider(this["reasons"].asListOf(::readObstacle))
    "text_delta" -> RunEvent.TextDelta(string("text"))
    "reasoning_delta" -> RunEvent.ReasoningDelta(string("text"))
    "turn_reset" -> RunEvent.TurnReset
    "compacted" ->
        RunEvent.Compacted(int("summarized"), string("summary"), this["provider"] as String?, readUsage(obj("usage")))
    "tool_called" -> RunEvent.ToolCalled(readCall(this))
    "tool_result" -> RunEvent.ToolResult(readResult(this))
    "question" -> readQuestion(this)
    "tool_deferred" -> RunEvent.ToolDeferred(string("id"))
    "tool_parked" -> RunEvent.ToolParked(string("id"), string("reason"))
    "tool_source_failed" -> RunEvent.ToolSourceFailed(string("source"), string("error"))
    "outcome_unknown" -> RunEvent.OutcomeUnknown(string("id"), string("name"))
    "outcome_settled" -> RunEvent.OutcomeSettled(readResult(this))
    "hook_failed" -> RunEvent.HookFailed(string("hook"), string("error"))
    "transcript_replaced" -> RunEvent.TranscriptReplaced
    "resumed" -> RunEvent.Resumed
    "paused" -> RunEvent.Paused
    "handed_over" -> RunEvent.HandedOver
    "finished" -> RunEvent.Finished(this["stop"].asEnum(Stop.OTHER), string("text"), readUsage(obj("usage")))
    "failed" -> RunEvent.Failed(string("error"), this["kind"].asEnum(FailureKind.OTHER))
    else -> null
}

private fun readObstacle(json: Fields) =
    Obstacle(json.string("provider"), json.string("reason"), json["lasting"]?.asEnum(FailureKind.OTHER))
