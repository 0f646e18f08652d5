import Foundation

/// Drives one run. Any task may use it, and dropping the last reference closes it.
public final class Runner: Identifiable, Sendable {
    /// The run's id, for `reopen`.
    public let id: String

    let number: Int
    private let scope: Scope
    private let place: Place?

    private init(id: String, number: Int, scope: Scope, place: Place?) {
        self.id = id
        self.number = number
        self.scope = scope
        self.place = place
    }

    deinit { Runner.letGo(number, scope, then: {}) }

    // MARK: Opening and closing

    /// Starts a new run.
    public static func start(_ config: RunConfig) async throws -> Runner {
        try await opened("run.start", [:], config)
    }

    /// Goes on with a run from the configuration's store.
    public static func reopen(_ runID: String, config: RunConfig) async throws -> Runner {
        try await opened("run.reopen", ["run": runID], config)
    }

    /// Goes on from a state, or from the store's journal if that knows more.
    public static func resume(_ state: RunState, config: RunConfig) async throws -> Runner {
        try await opened("run.resume", ["state": state.json], config)
    }

    /// Works on a push for at most `deadline` seconds. It returns the Runner suspended, or nil if the push must wait.
    public static func resumeFromPush(
        _ payload: PushPayload, config: RunConfig, deadline: TimeInterval = 25
    ) async throws -> Runner? {
        let fields: Fields = ["payload": payload.signed, "deadline_ms": milliseconds(deadline)]
        return try await openIfAny("run.resume_from_push", fields, config)
    }

    /// Lets go of the run and its callbacks. Calls in progress count as after a kill, and a second close does nothing.
    public func close() async {
        await withCheckedContinuation { (waiter: CheckedContinuation<Void, Never>) in
            Runner.letGo(self.number, self.scope, then: { waiter.resume() })
        }
    }

    private static func opened(_ name: String, _ fields: Fields, _ config: RunConfig) async throws -> Runner {
        guard let runner = try await openIfAny(name, fields, config) else {
            throw AgentError(kind: .fault, message: "the run has no id")
        }
        return runner
    }

    private static func openIfAny(_ name: String, _ fields: Fields, _ config: RunConfig) async throws -> Runner? {
        let number = Channel.shared.number()
        let scope = Scope()
        do {
            let encoded = try config.encoded(in: scope)
            let reply = try await Channel.shared.call(name, fields.adding(["runner": number, "config": encoded]))
            if let id = reply.asString { return Runner(id: id, number: number, scope: scope, place: config.place) }
            scope.free()
            return nil
        } catch {
            // The run may have opened just as the task was cancelled.
            Runner.letGo(number, scope, then: {})
            throw error
        }
    }

    private static func letGo(_ number: Int, _ scope: Scope, then done: @escaping @Sendable () -> Void) {
        let onEnd: Channel.Completion = { _ in
            scope.free()
            done()
        }
        Channel.shared.post("run.close", ["runner": number], onEnd: onEnd)
    }

    // MARK: The conversation

    /// Sends a message, and gives the events of that request. A refusal is thrown from them.
    public func send(_ text: String, images: [ImageFile] = [], place: Place? = nil) -> RunEvents {
        listen("run.send", message(text, images, place))
    }

    /// Sends a message, and gives only the answer.
    public func ask(_ text: String, images: [ImageFile] = [], place: Place? = nil) async throws -> String {
        let reply = try await call("run.ask", message(text, images, place))
        return reply.text
    }

    /// The events of the whole run: those after `cursor`, if there is one, and then the live ones.
    public func events(after cursor: String? = nil) -> RunEvents { listen("run.events", ["cursor": cursor]) }

    /// Where the run stands.
    public func status() async throws -> RunStatus {
        let reply = try await call("run.status")
        return RunStatus(rawValue: reply.text) ?? .working
    }

    /// Waits until the run has no work that it can do.
    @discardableResult
    public func wait() async throws -> RunStatus {
        let reply = try await call("run.wait")
        return RunStatus(rawValue: reply.text) ?? .working
    }

    /// The questions that wait for `answer`, also from before a kill.
    public func questions() async throws -> [Question] {
        let reply = try await call("run.questions")
        return reply.list.map { Question(json: $0) }
    }

    /// Gives the user's yes or no to a call.
    public func answer(_ callID: String, approve: Bool) async throws {
        try await call("run.answer", ["call": callID, "approve": approve])
    }

    /// Gives the result of a call that was deferred, or whose outcome is unknown.
    public func supplyResult(_ callID: String, output: String, isError: Bool = false) async throws {
        try await call("run.supply_result", ["call": callID, "output": output, "is_error": isError])
    }

    /// Ends the request in progress.
    public func cancel() async throws { try await call("run.cancel") }

    /// Tries parked calls, and a turn that found no provider, again.
    public func retry() async throws { try await call("run.retry") }

    /// Readies a local model. Call it when the user starts to type.
    public func prewarm() async throws { try await call("run.prewarm") }

    /// Applies a push, and says whether it took effect at once.
    @discardableResult
    public func receivePush(_ payload: PushPayload) async throws -> Bool {
        let reply = try await call("run.receive_push", ["payload": payload.signed])
        return reply.flag
    }

    // MARK: History

    /// A part of the transcript.
    public func transcript(offset: Int = 0, limit: Int = 100) async throws -> TranscriptPage {
        let reply = try await call("run.transcript", ["offset": offset, "limit": limit])
        return TranscriptPage(json: reply)
    }

    /// The whole run as it stands.
    public func serializeState() async throws -> RunState {
        let reply = try await call("run.serialize_state")
        return RunState.fromJSON(reply.text)
    }

    /// Gives the run up, and returns the state for another device.
    public func handOver() async throws -> RunState {
        let reply = try await call("run.hand_over")
        return RunState.fromJSON(reply.text)
    }

    /// Marks a point to go back to.
    @discardableResult
    public func snapshot(_ label: String) async throws -> Snapshot {
        let reply = try await call("run.snapshot", ["label": label])
        return Snapshot(json: reply)
    }

    /// All such points.
    public func snapshots() async throws -> [Snapshot] {
        let reply = try await call("run.snapshots")
        return reply.list.map { Snapshot(json: $0) }
    }

    /// Goes back to a snapshot, and drops the later ones.
    @discardableResult
    public func revert(to snapshotID: Int) async throws -> Reversal {
        let reply = try await call("run.revert", ["snapshot": snapshotID])
        let effects: [ToolCall] = reply["standing_effects"].list.map { ToolCall(json: $0) }
        return Reversal(standingEffects: effects, keptFiles: reply["kept_files"].list.map { $0.text })
    }

    // MARK: The app's lifecycle

    /// From now on suspends and wakes the run with the app, and reports its memory warnings and the device's state.
    ///
    /// - Parameter onError: Told on the main actor if one of these fails, as `wake` does after a take-over.
    public func followApp(onError: (@MainActor @Sendable (Error) -> Void)? = nil) {
        DispatchQueue.main.async { AppLifecycle.shared.follow(self, onError: onError) }
    }

    /// Stops the model and commits the run, within `deadline` seconds.
    @discardableResult
    public func suspend(deadline: TimeInterval = 4) async throws -> SuspendReport {
        let reply = try await call("run.suspend", ["deadline_ms": milliseconds(deadline)])
        return SuspendReport(
            committedIn: (reply["committed_in_ms"].asDouble ?? 0) / 1000,
            hooksFinished: reply["hooks_finished"].flag,
            engineIdle: reply["engine_idle"].flag
        )
    }

    /// Goes on after a suspension.
    public func wake() async throws { try await call("run.wake") }

    /// Frees the model, which the next turn loads again.
    public func memoryPressure() async throws { try await call("run.memory_pressure") }

    // MARK: Commands

    private func message(_ text: String, _ images: [ImageFile], _ given: Place?) -> Fields {
        let current: Place? = given ?? place
        return ["text": text, "images": images.nonEmpty, "place": current?.encoded]
    }

    private func listen(_ name: String, _ fields: Fields) -> RunEvents {
        RunEvents(runner: self, stream: Channel.shared.stream(name, fields.adding(["runner": number])))
    }

    @discardableResult
    private func call(_ name: String, _ fields: Fields = [:]) async throws -> JSON {
        // The caller's reference may be its last, and `deinit` would close the run under the command.
        defer { withExtendedLifetime(self) {} }
        return try await Channel.shared.call(name, fields.adding(["runner": number]))
    }
}
