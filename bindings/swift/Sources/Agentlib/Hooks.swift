import Foundation

/// A run's hooks. Those of one kind run in the order of their registration.
public struct Hooks: Sendable {
    private var all: [Hook] = []

    public init() {}

    /// Adds a hook of the library's.
    public mutating func register(_ hook: Hook) { all.append(hook) }

    /// Adds a hook for one kind of event, or for all 22 with `HookEvent.self`. One that can deny or replace fails
    /// closed: if it throws or times out, what it guards does not go through.
    ///
    /// - Parameters:
    ///   - tools: Limits it to calls of these tools, such as `message.*`.
    ///   - timeout: Replaces its ten seconds.
    ///   - watchOnly: Its outcome is ignored, and its failure passed over.
    public mutating func register<Event: HookEvent>(
        _ type: Event.Type,
        tools: [String] = [],
        timeout: TimeInterval? = nil,
        watchOnly: Bool = false,
        handle: @escaping @Sendable (Event, HookContext) async throws -> HookOutcome
    ) {
        for candidate in HookEvent.kinds {
            guard let kind = candidate as? Event.Type else { continue }
            let name = String(describing: candidate)
            let fields: Fields = [
                "on": name, "tools": tools, "timeout_ms": milliseconds(timeout), "watch_only": watchOnly,
            ]
            let body: Callback.Body = { (request: Request) async throws -> WireValue in
                let outcome = try await handle(kind.init(json: request.input["event"]), HookContext(request: request))
                return outcome.encoded
            }
            let hook = Hook(encode: { (scope: Scope) -> WireValue in
                nested(["host": fields.adding(["handle": scope.function(body)])])
            })
            all.append(hook)
        }
    }

    func encoded(in scope: Scope) -> [RawJSON] { all.map { RawJSON(wire: $0.encode(scope).wire) } }
}

/// A hook that comes with the library.
public struct Hook: Sendable {
    let encode: @Sendable (Scope) -> WireValue

    /// Asks the user before each high-impact call, as a run does by default.
    public static func consent() -> Hook { Hook(encode: { (_: Scope) -> WireValue in JSON.string("consent") }) }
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

/// What a hook decides.
public struct HookOutcome: Sendable {
    let encoded: WireValue

    /// Changes nothing.
    public static func carryOn() -> HookOutcome { HookOutcome(encoded: JSON.string("carry_on")) }

    /// Stops the message, turn or call. Later hooks do not run.
    public static func deny(_ reason: String) -> HookOutcome { HookOutcome(encoded: nested(["deny": reason])) }

    /// Offers the model only these tools in this turn, by name or as `notes.*`.
    public static func onlyTools(_ patterns: [String]) -> HookOutcome {
        HookOutcome(encoded: nested(["only_tools": patterns]))
    }

    /// Takes back a turn that has calls, as if they were doubted. The model tries once more with this feedback.
    public static func reject(_ feedback: String) -> HookOutcome { HookOutcome(encoded: nested(["reject": feedback])) }

    /// Runs the call on these arguments, which are validated again.
    public static func rewrite(_ arguments: JSON) -> HookOutcome {
        HookOutcome(encoded: nested(["rewrite": arguments]))
    }

    /// Runs the call only if the user says yes to this question.
    public static func ask(_ question: String) -> HookOutcome { HookOutcome(encoded: nested(["ask": question])) }

    /// Commits this in place of the message's text, the tool's output or a model's summary.
    public static func replace(_ text: String) -> HookOutcome { HookOutcome(encoded: nested(["replace": text])) }

    /// Settles an unknown outcome: the effect happened, with this output.
    public static func succeeded(_ output: String) -> HookOutcome {
        HookOutcome(encoded: nested(["succeeded": output]))
    }

    /// Settles an unknown outcome: the effect did not happen, so the call may be made again.
    public static func failed(_ reason: String) -> HookOutcome { HookOutcome(encoded: nested(["failed": reason])) }
}
