package dev.agentlib

/** What a hook is told. Each says which outcomes it heeds, and ignores the others. Later releases may add more. */
public abstract class HookEvent internal constructor(json: Fields) : JsonRecord(json) {
    /** A Runner has opened a run. */
    public class OnRunStart internal constructor(json: Fields) : HookEvent(json) {
        /** Whether the run is not new. */
        public val resumed: Boolean get() = json.flag("resumed")
    }

    /** The user's message is about to be committed. Heeds `deny` and `replace`. */
    public class OnUserMessage internal constructor(json: Fields) : HookEvent(json) {
        /** The message. */
        public val message: Message get() = Message(json.obj("message"))
    }

    /** A request has ended. */
    public class OnRunEnd internal constructor(json: Fields) : HookEvent(json) {
        /** [RunEvent.Finished] or [RunEvent.Failed]. */
        public val event: RunEvent get() = readEvent(json.obj("event"))
    }

    /** A model was chosen for a turn. Heeds `deny`, on which another is chosen. */
    public class OnRoute internal constructor(json: Fields) : HookEvent(json) {
        /** The model's name. */
        public val provider: String get() = json.string("provider")

        /** Why it was chosen. */
        public val reason: String get() = json.string("reason")
    }

    /** A model is about to be asked for a turn. Heeds `deny`, on which the request fails, and `onlyTools`. */
    public class PreModelCall internal constructor(json: Fields) : HookEvent(json) {
        /** The model's name. */
        public val provider: String get() = json.string("provider")
    }

    /** The model has produced a message, whose calls have not run. Heeds `deny` and `reject`. */
    public class PostModelCall internal constructor(json: Fields) : HookEvent(json) {
        /** The message. */
        public val message: Message get() = Message(json.obj("message"))
    }

    /** A call was doubted, and does not run. */
    public class OnDoubt internal constructor(json: Fields) : HookEvent(json) {
        /** The call, and what speaks against it. */
        public val doubt: Doubt get() = Doubt(json.obj("doubt"))
    }

    /** The model is about to be shown less. Heeds `deny`, and `replace` with a summary. */
    public class PreCompact internal constructor(json: Fields) : HookEvent(json) {
        /** What the summary will stand for. */
        public val messages: List<Message> get() = json["messages"].asListOf { Message(it) }
    }

    /** A valid call is about to run. Heeds `deny`, `rewrite` and `ask`; a hook that fails denies the call. */
    public class PreToolUse internal constructor(json: Fields) : HookEvent(json) {
        /** The call. */
        public val call: ToolCall get() = ToolCall(json.obj("call"))

        /** Whether its tool is marked so. */
        public val highImpact: Boolean get() = json.flag("high_impact")
    }

    /** A call has succeeded. Heeds `replace`. */
    public class PostToolUse internal constructor(json: Fields) : HookEvent(json) {
        /** The call. */
        public val call: ToolCall get() = ToolCall(json.obj("call"))

        /** Its result. */
        public val result: RunEvent.ToolResult get() = RunEvent.ToolResult(json.obj("result"))
    }

    /** A call failed, was refused, or was left unknown. Heeds `replace`. */
    public class OnToolError internal constructor(json: Fields) : HookEvent(json) {
        /** The call. */
        public val call: ToolCall get() = ToolCall(json.obj("call"))

        /** Its result. */
        public val result: RunEvent.ToolResult get() = RunEvent.ToolResult(json.obj("result"))
    }

    /** A call that is not idempotent was cut off. Heeds `succeeded` and `failed`. */
    public class OnUnknownOutcome internal constructor(json: Fields) : HookEvent(json) {
        /** The call. */
        public val call: ToolCall get() = ToolCall(json.obj("call"))

        /** The key that its tool was given. */
        public val idempotencyKey: String get() = json.string("idempotency_key")

        /** What cut it off. */
        public val reason: String get() = json.string("reason")
    }

    /** A snapshot was taken. */
    public class OnSnapshot internal constructor(json: Fields) : HookEvent(json) {
        /** The snapshot. */
        public val snapshot: Snapshot get() = Snapshot(json.obj("snapshot"))
    }

    /** A sub-agent has taken up a call. */
    public class OnSubagentStart internal constructor(json: Fields) : HookEvent(json) {
        /** The sub-agent's name. */
        public val name: String get() = json.string("name")

        /** The call. */
        public val call: ToolCall get() = ToolCall(json.obj("call"))
    }

    /** A sub-agent has ended its call. */
    public class OnSubagentEnd internal constructor(json: Fields) : HookEvent(json) {
        /** The sub-agent's name. */
        public val name: String get() = json.string("name")

        /** The call. */
        public val call: ToolCall get() = ToolCall(json.obj("call"))

        /** Its result. */
        public val result: RunEvent.ToolResult get() = RunEvent.ToolResult(json.obj("result"))

        /** What its own turns cost. */
        public val usage: Usage get() = Usage(json.obj("usage"))
    }

    /** The run is suspended and its state is committed. */
    public class OnSuspend internal constructor(json: Fields) : HookEvent(json)

    /** The run is back from a suspension in the same process. */
    public class OnResume internal constructor(json: Fields) : HookEvent(json)

    /** The battery has fallen to the threshold. */
    public class OnLowBattery internal constructor(json: Fields) : HookEvent(json) {
        /** The charge. */
        public val percent: Int get() = json.int("percent")
    }

    /** The device is on another network. */
    public class OnNetworkChange internal constructor(json: Fields) : HookEvent(json) {
        /** The new connection. */
        public val network: Network get() = Network(json.string("network"))
    }

    /** The system wants memory back, and the model has been unloaded. */
    public class OnMemoryPressure internal constructor(json: Fields) : HookEvent(json)

    /** The device has become hotter or cooler. */
    public class OnThermalChange internal constructor(json: Fields) : HookEvent(json) {
        /** The new state. */
        public val thermal: Thermal get() = Thermal(json.string("thermal"))
    }

    /** A push has taken effect. */
    public class OnPush internal constructor(json: Fields) : HookEvent(json) {
        /** The push's id. */
        public val id: String get() = json.string("id")
    }
}

internal class HookKind(val name: String, val type: Class<out HookEvent>, val read: (Fields) -> HookEvent)

// The names are spelled out, since R8 renames classes.
private inline fun <reified E : HookEvent> kind(name: String, noinline read: (Fields) -> E) =
    HookKind(name, E::class.java, read)

internal val hookKinds = listOf(
    kind("OnRunStart", HookEvent::OnRunStart),
    kind("OnUserMessage", HookEvent::OnUserMessage),
    kind("OnRunEnd", HookEvent::OnRunEnd),
    kind("OnRoute", HookEvent::OnRoute),
    kind("PreModelCall", HookEvent::PreModelCall),
    kind("PostModelCall", HookEvent::PostModelCall),
    kind("OnDoubt", HookEvent::OnDoubt),
    kind("PreCompact", HookEvent::PreCompact),
    kind("PreToolUse", HookEvent::PreToolUse),
    kind("PostToolUse", HookEvent::PostToolUse),
    kind("OnToolError", HookEvent::OnToolError),
    kind("OnUnknownOutcome", HookEvent::OnUnknownOutcome),
    kind("OnSnapshot", HookEvent::OnSnapshot),
    kind("OnSubagentStart", HookEvent::OnSubagentStart),
    kind("OnSubagentEnd", HookEvent::OnSubagentEnd),
    kind("OnSuspend", HookEvent::OnSuspend),
    kind("OnResume", HookEvent::OnResume),
    kind("OnLowBattery", HookEvent::OnLowBattery),
    kind("OnNetworkChange", HookEvent::OnNetworkChange),
    kind("OnMemoryPressure", HookEvent::OnMemoryPressure),
    kind("OnThermalChange", HookEvent::OnThermalChange),
    kind("OnPush", HookEvent::OnPush),
)
