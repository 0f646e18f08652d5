package dev.agentlib

import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds

/** Where a run stands. Later releases may add more. */
@JvmInline
public value class RunStatus(public val name: String) {
    public companion object {
        /** It waits for a message. */
        public val IDLE: RunStatus = RunStatus("idle")

        /** It has work to do, now or when it is woken. */
        public val WORKING: RunStatus = RunStatus("working")

        /** It waits for an answer, a deferred result, a model or a network. */
        public val PAUSED: RunStatus = RunStatus("paused")

        /** It belongs to another device. */
        public val HANDED_OVER: RunStatus = RunStatus("handed_over")
    }
}

/** Why a request ended. Later releases may add more. */
@JvmInline
public value class Stop(public val name: String) {
    public companion object {
        /** The model was done. */
        public val END_TURN: Stop = Stop("end_turn")

        /** The turn reached its token limit or the end of the context. */
        public val MAX_TOKENS: Stop = Stop("max_tokens")

        /** The request reached its limit of turns. */
        public val MAX_TURNS: Stop = Stop("max_turns")

        /** The request used up its token budget. */
        public val TOKEN_BUDGET: Stop = Stop("token_budget")

        /** The model kept making the same calls for the same results. */
        public val REPEATED_CALLS: Stop = Stop("repeated_calls")

        /** The app cancelled it. */
        public val CANCELLED: Stop = Stop("cancelled")
    }
}

/** Why a request failed, where an app can act on that. Later releases may add more. */
@JvmInline
public value class FailureKind(public val name: String) {
    public companion object {
        /** The key or token is missing, wrong or not allowed this model. */
        public val BAD_CREDENTIALS: FailureKind = FailureKind("bad_credentials")

        /** The account has no credit or quota left. */
        public val QUOTA_SPENT: FailureKind = FailureKind("quota_spent")

        /** The conversation does not fit the model's context. */
        public val CONTEXT_OVERFLOW: FailureKind = FailureKind("context_overflow")

        /** The model or its filter declined. */
        public val REFUSED: FailureKind = FailureKind("refused")

        /** Anything else. */
        public val OTHER: FailureKind = FailureKind("other")
    }
}

/** Token counts. */
public class Usage internal constructor(json: Fields) : JsonRecord(json) {
    /** Prompt tokens, the cached ones included. */
    public val inputTokens: Long get() = json.long("input_tokens")

    /** Prompt tokens that were not computed again. */
    public val cachedTokens: Long get() = json.long("cached_tokens")

    /** Generated tokens. */
    public val outputTokens: Long get() = json.long("output_tokens")
}

/** Why a model cannot serve a turn. */
public class Obstacle internal constructor(json: Fields) : JsonRecord(json) {
    /** The model's name. */
    public val provider: String get() = json.string("provider")

    /** The cause, for a person. */
    public val reason: String get() = json.string("reason")

    /** How the request fails, if waiting cannot help. */
    public val lasting: FailureKind? get() = (json["lasting"] as String?)?.let(::FailureKind)
}

/** A point that a run can be reverted to. */
public class Snapshot internal constructor(json: Fields) : JsonRecord(json) {
    /** Its number, for [Runner.revert]. */
    public val id: Long get() = json.long("id")

    /** What it is called. */
    public val label: String get() = json.string("label")

    /** The id of the call that it was taken for, unless the app took it. */
    public val beforeCall: String? get() = json["before_call"] as String?

    /** The length of the transcript at that point. */
    public val messageCount: Int get() = json.int("message_count")
}

/** What a revert could not undo. */
public class Reversal internal constructor(json: Fields) : JsonRecord(json) {
    /** The calls whose outside effects remain. */
    public val standingEffects: List<ToolCall> get() = json["standing_effects"].asListOf { ToolCall(it) }

    /** The files that were left, because someone else has changed them. */
    public val keptFiles: List<String> get() = json["kept_files"].asStrings()
}

/** How a suspension went. */
public class Suspension internal constructor(json: Fields) : JsonRecord(json) {
    /** How long it took until the run was safe. */
    public val committedIn: Duration get() = json.long("committed_in_ms").milliseconds

    /** Whether the `OnSuspend` hooks ended in time. */
    public val hooksFinished: Boolean get() = json.flag("hooks_finished")

    /** Whether the engine stopped in time. */
    public val engineIdle: Boolean get() = json.flag("engine_idle")
}
