import Foundation

/// When a hook runs. `HookEvent` says what each is told, and which outcomes it heeds.
public enum HookKind: String, CaseIterable, Sendable {
    case onRunStart = "OnRunStart", onUserMessage = "OnUserMessage", onRunEnd = "OnRunEnd"
    case onRoute = "OnRoute", preModelCall = "PreModelCall", postModelCall = "PostModelCall", preCompact = "PreCompact"
    case preToolUse = "PreToolUse", postToolUse = "PostToolUse", onToolError = "OnToolError"
    case onUnknownOutcome = "OnUnknownOutcome", onSnapshot = "OnSnapshot"
    case onSubagentStart = "OnSubagentStart", onSubagentEnd = "OnSubagentEnd"
    case onSuspend = "OnSuspend", onResume = "OnResume", onLowBattery = "OnLowBattery"
    case onNetworkChange = "OnNetworkChange", onMemoryPressure = "OnMemoryPressure"
    case onThermalChange = "OnThermalChange", onPush = "OnPush"
}

/// What a hook is told.
public enum HookEvent: Sendable {
    /// A Runner has opened a run.
    case onRunStart(resumed: Bool)
    /// The user's message is about to be committed. Heeds `deny` and `replace`.
    case onUserMessage(Message)
    /// A request has ended, with `finished` or `failed`.
    case onRunEnd(RunEvent)
    /// A provider was chosen for a turn. Heeds `deny`.
    case onRoute(provider: String, reason: String)
    /// The provider is about to be asked. Heeds `deny`.
    case preModelCall(provider: String)
    /// The model has produced a message, whose calls have not run. Heeds `deny`.
    case postModelCall(Message)
    /// A summary is about to stand for these messages. Heeds `deny` and `replace`.
    case preCompact([Message])
    /// A valid call is about to run. Heeds `deny`, `rewrite` and `ask`; a hook that throws denies it.
    case preToolUse(call: ToolCall, highImpact: Bool)
    /// A success is about to be committed. Heeds `replace`.
    case postToolUse(call: ToolCall, result: ToolResult)
    /// An error result is about to be committed. Heeds `replace`.
    case onToolError(call: ToolCall, result: ToolResult)
    /// A call that is not idempotent was cut off. Heeds `succeeded` and `failed`.
    case onUnknownOutcome(call: ToolCall, idempotencyKey: String, reason: String)
    /// A snapshot was taken.
    case onSnapshot(Snapshot)
    /// A sub-agent has taken up a call.
    case onSubagentStart(name: String, call: ToolCall)
    /// A sub-agent has ended its call.
    case onSubagentEnd(name: String, call: ToolCall, result: ToolResult, usage: Usage)
    /// The run is suspended and its state is committed.
    case onSuspend
    /// The run is back from a suspension in the same process.
    case onResume
    /// The battery has fallen to the threshold.
    case onLowBattery(percent: Int)
    /// The device is on another network.
    case onNetworkChange(DeviceState.Connection)
    /// The system wants memory back, and the model has been unloaded.
    case onMemoryPressure
    /// The device's heat has changed.
    case onThermalChange(DeviceState.Thermal)
    /// A verified push has taken effect.
    case onPush(id: String)

    static func read(_ json: JSON, as kind: HookKind) -> HookEvent {
        let call = ToolCall(json: json["call"])
        let result = ToolResult(json: json["result"])
        let (name, provider, reason) = (json["name"].text, json["provider"].text, json["reason"].text)
        switch kind {
        case .onRunStart: return .onRunStart(resumed: json["resumed"].flag)
        case .onUserMessage: return .onUserMessage(Message(json: json["message"]))
        case .onRunEnd: return .onRunEnd(RunEvent.read(json["event"]))
        case .onRoute: return .onRoute(provider: provider, reason: reason)
        case .preModelCall: return .preModelCall(provider: provider)
        case .postModelCall: return .postModelCall(Message(json: json["message"]))
        case .preCompact: return .preCompact(json["messages"].list.map { Message(json: $0) })
        case .preToolUse: return .preToolUse(call: call, highImpact: json["high_impact"].flag)
        case .postToolUse: return .postToolUse(call: call, result: result)
        case .onToolError: return .onToolError(call: call, result: result)
        case .onUnknownOutcome:
            return .onUnknownOutcome(call: call, idempotencyKey: json["idempotency_key"].text, reason: reason)
        case .onSnapshot: return .onSnapshot(Snapshot(json: json["snapshot"]))
        case .onSubagentStart: return .onSubagentStart(name: name, call: call)
        case .onSubagentEnd:
            return .onSubagentEnd(name: name, call: call, result: result, usage: Usage(json: json["usage"]))
        case .onSuspend: return .onSuspend
        case .onResume: return .onResume
        case .onLowBattery: return .onLowBattery(percent: json["percent"].number)
        case .onNetworkChange:
            return .onNetworkChange(DeviceState.Connection(rawValue: json["network"].text) ?? .metered)
        case .onMemoryPressure: return .onMemoryPressure
        case .onThermalChange: return .onThermalChange(DeviceState.Thermal(rawValue: json["thermal"].text) ?? .nominal)
        case .onPush: return .onPush(id: json["id"].text)
        }
    }
}

/// What a hook decides.
public enum HookOutcome: Sendable {
    /// Changes nothing.
    case carryOn
    /// Stops the message, turn or call, for this reason.
    case deny(String)
    /// Runs the call on these arguments, which are validated again.
    case rewrite(JSON)
    /// Runs the call only if the user says yes to this question.
    case ask(String)
    /// Commits this in place of the message's text, the tool's output or a model's summary.
    case replace(String)
    /// Settles an unknown outcome: the effect happened, with this output.
    case succeeded(String)
    /// Settles an unknown outcome: the effect did not happen, for this reason.
    case failed(String)

    var encoded: WireValue {
        switch self {
        case .carryOn: return JSON.string("carry_on")
        case .deny(let reason): return nested(["deny": reason])
        case .rewrite(let arguments): return nested(["rewrite": arguments])
        case .ask(let question): return nested(["ask": question])
        case .replace(let text): return nested(["replace": text])
        case .succeeded(let output): return nested(["succeeded": output])
        case .failed(let reason): return nested(["failed": reason])
        }
    }
}

/// The run, as a hook sees it.
public struct HookContext: Sendable {
    let request: Request

    /// The run's id.
    public var runID: String { request.input["run"].text }

    /// The agent or sub-agent that the event is about.
    public var agent: String { request.input["agent"].text }

    /// How many turns the model has finished.
    public var turnIndex: Int { request.input["turn_index"].number }

    /// How many messages the transcript has.
    public var messageCount: Int { request.input["message_count"].number }

    /// The oldest call that has started and has no result yet.
    public var inflightTool: ToolCall? {
        let json = request.input["inflight_tool"]
        return json.asObject == nil ? nil : ToolCall(json: json)
    }

    /// The whole run as it stands. It throws once the hook has returned.
    public func serializeState() async throws -> RunState {
        let reply = try await request.call("hook.serialize_state")
        return RunState.fromJSON(reply.text)
    }
}

/// A function that watches or steers a run.
public struct Hook: Sendable {
    let encode: @Sendable (Scope) -> WireValue

    private init(encode: @escaping @Sendable (Scope) -> WireValue) { self.encode = encode }

    /// `tools` limits it to calls of these names, such as `message.*`. It has ten seconds, or `timeLimit`.
    public init(
        _ kind: HookKind,
        tools: [String] = [],
        timeLimit: TimeInterval? = nil,
        handle: @escaping @Sendable (HookEvent, HookContext) async throws -> HookOutcome
    ) {
        let fields: Fields = ["on": kind.rawValue, "tools": tools, "time_limit_ms": milliseconds(timeLimit)]
        let body: Callback.Body = { (request: Request) async throws -> WireValue in
            let event = HookEvent.read(request.input["event"], as: kind)
            let outcome = try await handle(event, HookContext(request: request))
            return outcome.encoded
        }
        encode = { (scope: Scope) -> WireValue in nested(["host": fields.adding(["handle": scope.function(body)])]) }
    }

    /// Asks the user before each high-impact call.
    public static func consent() -> Hook { Hook(encode: { (_: Scope) -> WireValue in JSON.string("consent") }) }
}

/// A run's hooks. Those of one kind run in the order of their registration.
public struct Hooks: Sendable {
    private var all: [Hook] = []

    public init() {}

    /// Adds a hook.
    public mutating func register(_ hook: Hook) { all.append(hook) }

    func encoded(in scope: Scope) -> [RawJSON] { all.map { RawJSON(wire: $0.encode(scope).wire) } }
}
