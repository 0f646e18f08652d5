package dev.agentlib

import kotlin.time.Duration

/** Where a run stands. [PAUSED] waits for an answer, a deferred result, a model or a network. */
public enum class RunStatus { IDLE, WORKING, PAUSED, HANDED_OVER }

/** A point that a run can be reverted to. [beforeCall] is null if the app asked for it. */
public data class Snapshot(val id: Long, val label: String, val beforeCall: String?, val messageCount: Int)

/** What a revert could not undo: calls whose outside effects remain, and files that someone else has changed. */
public data class Reversal(val standingEffects: List<ToolCall>, val keptFiles: List<String>)

/** What a suspension got done within its deadline. */
public data class Suspension(val committedIn: Duration, val hooksFinished: Boolean, val engineIdle: Boolean)

internal fun readSnapshot(json: Fields) =
    Snapshot(json.long("id"), json.string("label"), json["before_call"] as String?, json.int("message_count"))
