import Foundation

/// What a hook is told. Each says which outcomes it heeds, and ignores the others. Later releases may add more.
public class HookEvent: @unchecked Sendable {
    let json: JSON

    required init(json: JSON) { self.json = json }

    /// Each is named as the protocol names its hook.
    static var kinds: [HookEvent.Type] {
        [
            OnRunStart.self, OnUserMessage.self, OnRunEnd.self, OnRoute.self,
            PreModelCall.self, PostModelCall.self, OnDoubt.self, PreCompact.self, PreToolUse.self,
            PostToolUse.self, OnToolError.self, OnUnknownOutcome.self, OnSnapshot.self,
            OnSubagentStart.self, OnSubagentEnd.self, OnSuspend.self, OnResume.self,
            OnLowBattery.self, OnNetworkChange.self, OnMemoryPressure.self, OnThermalChange.self,
            OnPush.self,
        ]
    }

    /// A Runner has opened a run.
    public final class OnRunStart: HookEvent, @unchecked Sendable {
        /// Whether the run is not new.
        public var resumed: Bool { json["resumed"].flag }
    }

    /// The user's message is about to be committed. Heeds `deny` and `replace`.
    public final class OnUserMessage: HookEvent, @unchecked Sendable {
        /// The message.
        public var message: Message { Message(json: json["message"]) }
    }

    /// A request has ended.
    public final class OnRunEnd: HookEvent, @unchecked Sendable {
        /// `RunEvent.Finished` or `RunEvent.Failed`.
        public var event: RunEvent { RunEvent.read(json["event"]) }
    }

    /// A model was chosen for a turn. Heeds `deny`, on which another is chosen.
    public final class OnRoute: HookEvent, @unchecked Sendable {
        /// The model's name.
        public var provider: String { json["provider"].text }

        /// Why it was chosen.
        public var reason: String { json["reason"].text }
    }

    /// A model is about to be asked for a turn. Heeds `deny`, on which the request fails, and `onlyTools`.
    public final class PreModelCall: HookEvent, @unchecked Sendable {
        /// The model's name.
        public var provider: String { json["provider"].text }
    }

    /// The model has produced a message, whose calls have not run. Heeds `deny` and `reject`.
    public final class PostModelCall: HookEvent, @unchecked Sendable {
        /// The message.
        public var message: Message { Message(json: json["message"]) }
    }

    /// A call was doubted, and does not run.
    public final class OnDoubt: HookEvent, @unchecked Sendable {
        /// The call, and what speaks against it.
        public var doubt: Doubt { Doubt(json: json["doubt"]) }
    }

    /// The model is about to be shown less. Heeds `deny`, and `replace` with a summary.
    public final class PreCompact: HookEvent, @unchecked Sendable {
        /// What the summary will stand for.
        public var messages: [Message] { json["messages"].list.map { Message(json: $0) } }
    }

    /// A valid call is about to run. Heeds `deny`, `rewrite` and `ask`; a hook that fails denies the call.
    public final class PreToolUse: HookEvent, @unchecked Sendable {
        /// The call.
        public var call: ToolCall { ToolCall(json: json["call"]) }

        /// Whether its tool is marked so.
        public var highImpact: Bool { json["high_impact"].flag }
    }

    /// A call has succeeded. Heeds `replace`.
    public final class PostToolUse: HookEvent, @unchecked Sendable {
        /// The call.
        public var call: ToolCall { ToolCall(json: json["call"]) }

        /// Its result.
        public var result: RunEvent.ToolResult { RunEvent.ToolResult(json: json["result"]) }
    }

    /// A call failed, was refused, or was left unknown. Heeds `replace`.
    public final class OnToolError: HookEvent, @unchecked Sendable {
        /// The call.
        public var call: ToolCall { ToolCall(json: json["call"]) }

        /// Its result.
        public var result: RunEvent.ToolResult { RunEvent.ToolResult(json: json["result"]) }
    }

    /// A call that is not idempotent was cut off. Heeds `succeeded` and `failed`.
    public final class OnUnknownOutcome: HookEvent, @unchecked Sendable {
        /// The call.
        public var call: ToolCall { ToolCall(json: json["call"]) }

        /// The key that its tool was given.
        public var idempotencyKey: String { json["idempotency_key"].text }

        /// What cut it off.
        public var reason: String { json["reason"].text }
    }

    /// A snapshot was taken.
    public final class OnSnapshot: HookEvent, @unchecked Sendable {
        /// The snapshot.
        public var snapshot: Snapshot { Snapshot(json: json["snapshot"]) }
    }

    /// A sub-agent has taken up a call.
    public final class OnSubagentStart: HookEvent, @unchecked Sendable {
        /// The sub-agent's name.
        public var name: String { json["name"].text }

        /// The call.
        public var call: ToolCall { ToolCall(json: json["call"]) }
    }

    /// A sub-agent has ended its call.
    public final class OnSubagentEnd: HookEvent, @unchecked Sendable {
        /// The sub-agent's name.
        public var name: String { json["name"].text }

        /// The call.
        public var call: ToolCall { ToolCall(json: json["call"]) }

        /// Its result.
        public var result: RunEvent.ToolResult { RunEvent.ToolResult(json: json["result"]) }

        /// What its own turns cost.
        public var usage: Usage { Usage(json: json["usage"]) }
    }

    /// The run is suspended and its state is committed.
    public final class OnSuspend: HookEvent, @unchecked Sendable {}

    /// The run is back from a suspension in the same process.
    public final class OnResume: HookEvent, @unchecked Sendable {}

    /// The battery has fallen to the threshold.
    public final class OnLowBattery: HookEvent, @unchecked Sendable {
        /// The charge.
        public var percent: Int { json["percent"].number }
    }

    /// The device is on another network.
    public final class OnNetworkChange: HookEvent, @unchecked Sendable {
        /// The new connection.
        public var network: DeviceState.Network { DeviceState.Network(rawValue: json["network"].text) }
    }

    /// The system wants memory back, and the model has been unloaded.
    public final class OnMemoryPressure: HookEvent, @unchecked Sendable {}

    /// The device has become hotter or cooler.
    public final class OnThermalChange: HookEvent, @unchecked Sendable {
        /// The new state.
        public var thermal: DeviceState.Thermal { DeviceState.Thermal(rawValue: json["thermal"].text) }
    }

    /// A push has taken effect.
    public final class OnPush: HookEvent, @unchecked Sendable {
        /// The push's id.
        public var id: String { json["id"].text }
    }
}
