package dev.agentlib

/** What a hook is told. Each says which outcomes it heeds; it ignores the others. */
public sealed interface HookEvent {
    /** A runner has opened a run, which is new or was [resumed]. */
    public data class OnRunStart(val resumed: Boolean) : HookEvent

    /** The user's message is about to be committed. Heeds `deny` and `replace`. */
    public data class OnUserMessage(val message: Message) : HookEvent

    /** A request has ended with [RunEvent.Finished] or [RunEvent.Failed]. */
    public data class OnRunEnd(val event: RunEvent) : HookEvent

    /** A model was chosen for a turn. Heeds `deny`, and another is chosen. */
    public data class OnRoute(val provider: String, val reason: String) : HookEvent

    /** A model is about to be asked for a turn. Heeds `deny`. */
    public data class PreModelCall(val provider: String) : HookEvent

    /** The model has produced a message, whose calls have not run. Heeds `deny`. */
    public data class PostModelCall(val message: Message) : HookEvent

    /** A summary is about to stand for these messages. Heeds `deny`, and `replace` with a summary. */
    public data class PreCompact(val messages: List<Message>) : HookEvent

    /** A valid call is about to run. Heeds `deny`, `rewrite` and `ask`; a hook that fails denies the call. */
    public data class PreToolUse(val call: ToolCall, val highImpact: Boolean) : HookEvent

    /** A call has succeeded. Heeds `replace`. */
    public data class PostToolUse(val call: ToolCall, val result: ToolResult) : HookEvent

    /** A call failed, was refused, or was left unknown. Heeds `replace`. */
    public data class OnToolError(val call: ToolCall, val result: ToolResult) : HookEvent

    /** A call that is not idempotent was cut off. Heeds `succeeded` and `failed`. */
    public data class OnUnknownOutcome(val call: ToolCall, val idempotencyKey: String, val reason: String) : HookEvent

    /** A snapshot was taken. */
    public data class OnSnapshot(val snapshot: Snapshot) : HookEvent

    /** A sub-agent has taken up a call. */
    public data class OnSubagentStart(val name: String, val call: ToolCall) : HookEvent

    /** A sub-agent has ended its call. */
    public data class OnSubagentEnd(val name: String, val call: ToolCall, val result: ToolResult, val usage: Usage) :
        HookEvent

    /** The run is suspended and its state is committed. */
    public data object OnSuspend : HookEvent

    /** The run is back from a suspension in the same process. */
    public data object OnResume : HookEvent

    /** The battery has fallen to the threshold. */
    public data class OnLowBattery(val percent: Int) : HookEvent

    /** The device is on another network. */
    public data class OnNetworkChange(val network: Network) : HookEvent

    /** The system wants memory back, and the model has been unloaded. */
    public data object OnMemoryPressure : HookEvent

    /** The device has become hotter or cooler. */
    public data class OnThermalChange(val thermal: Thermal) : HookEvent

    /** The push of this [id] has taken effect. */
    public data class OnPush(val id: String) : HookEvent
}

internal class HookKind(val name: String, val type: Class<out HookEvent>, val read: (Fields) -> HookEvent)

// The names are spelled out, since R8 renames classes.
private inline fun <reified E : HookEvent> kind(name: String, noinline read: Fields.() -> E) =
    HookKind(name, E::class.java, read)

private val Fields.call get() = readCall(obj("call"))
private val Fields.result get() = readResult(obj("result"))

internal val hookKinds = listOf(
    kind("OnRunStart") { HookEvent.OnRunStart(flag("resumed")) },
    kind("OnUserMessage") { HookEvent.OnUserMessage(readMessage(obj("message"))) },
    kind("OnRunEnd") { HookEvent.OnRunEnd(readEvent(obj("event"))) },
    kind("OnRoute") { HookEvent.OnRoute(string("provider"), string("reason")) },
    kind("PreModelCall") { HookEvent.PreModelCall(string("provider")) },
    kind("PostModelCall") { HookEvent.PostModelCall(readMessage(obj("message"))) },
    kind("PreCompact") { HookEvent.PreCompact(this["messages"].asListOf(::readMessage)) },
    kind("PreToolUse") { HookEvent.PreToolUse(call, flag("high_impact")) },
    kind("PostToolUse") { HookEvent.PostToolUse(call, result) },
    kind("OnToolError") { HookEvent.OnToolError(call, result) },
    kind("OnUnknownOutcome") { HookEvent.OnUnknownOutcome(call, string("idempotency_key"), string("reason")) },
    kind("OnSnapshot") { HookEvent.OnSnapshot(readSnapshot(obj("snapshot"))) },
    kind("OnSubagentStart") { HookEvent.OnSubagentStart(string("name"), call) },
    kind("OnSubagentEnd") { HookEvent.OnSubagentEnd(string("name"), call, result, readUsage(obj("usage"))) },
    kind("OnSuspend") { HookEvent.OnSuspend },
    kind("OnResume") { HookEvent.OnResume },
    kind("OnLowBattery") { HookEvent.OnLowBattery(int("percent")) },
    kind("OnNetworkChange") { HookEvent.OnNetworkChange(this["network"].asEnum(Network.METERED)) },
    kind("OnMemoryPressure") { HookEvent.OnMemoryPressure },
    kind("OnThermalChange") { HookEvent.OnThermalChange(this["thermal"].asEnum(Thermal.NOMINAL)) },
    kind("OnPush") { HookEvent.OnPush(string("id")) },
)
