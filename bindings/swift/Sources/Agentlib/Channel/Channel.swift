import AgentlibBridge
import Foundation

/// The process's one bridge. Its tables and all encoding belong to one queue, which also keeps commands in order.
final class Channel: @unchecked Sendable {
    typealias Listener = @Sendable (JSON) -> Void
    typealias Completion = @Sendable (Result<JSON, Error>) -> Void

    static let shared = Channel()

    private struct Command {
        let onItem: Listener?
        let onEnd: Completion?
    }

    private struct Answering {
        let callback: Int
        let cancel: () -> Void
    }

    private let queue = DispatchQueue(label: "dev.agentlib.channel", qos: .userInitiated)
    private let lastNumber = Locked<Int>(0)
    private var bridge: Bridge?
    private var commands: [Int: Command] = [:]
    private var callbacks: [Int: Callback] = [:]
    private var answering: [Int: Answering] = [:]

    private init() {}

    /// A number for a command, a callback, a runner or a model.
    func number() -> Int {
        lastNumber.update { (last: inout Int) -> Int in
            last += 1
            return last
        }
    }

    // MARK: Commands

    /// Queues a command and returns at once.
    func post(_ name: String, _ fields: Fields, onEnd: Completion? = nil) {
        start(number(), name, fields, Command(onItem: nil, onEnd: onEnd))
    }

    /// Waits for a command's reply. Cancelling the task aborts the command.
    @discardableResult
    func call(_ name: String, _ fields: Fields, onItem: Listener? = nil) async throws -> JSON {
        let id = number()
        return try await withTaskCancellationHandler(
            operation: { () async throws -> JSON in
                try await withCheckedThrowingContinuation { (waiter: CheckedContinuation<JSON, Error>) in
                    self.start(id, name, fields, Command(onItem: onItem, onEnd: { waiter.resume(with: $0) }))
                    // The handler may have run before there was anything to abort.
                    if Task.isCancelled { self.abort(id) }
                }
            },
            onCancel: { self.abort(id) }
        )
    }

    /// A command's items. Dropping the stream aborts the command.
    func stream(_ name: String, _ fields: Fields) -> AsyncThrowingStream<JSON, Error> {
        let id = number()
        return AsyncThrowingStream<JSON, Error> { (items: AsyncThrowingStream<JSON, Error>.Continuation) in
            items.onTermination = { @Sendable _ in self.abort(id) }
            let onItem: Listener = { item in _ = items.yield(item) }
            let onEnd: Completion = { reply in
                switch reply {
                case .success: items.finish()
                case .failure(let error): items.finish(throwing: error)
                }
            }
            self.start(id, name, fields, Command(onItem: onItem, onEnd: onEnd))
        }
    }

    private func start(_ id: Int, _ name: String, _ fields: Fields, _ command: Command) {
        queue.async {
            do {
                try self.write(nested(["id": id, "do": name]).adding(fields))
                self.commands[id] = command
            } catch {
                command.onEnd?(.failure(error))
            }
        }
    }

    private func abort(_ id: Int) {
        queue.async {
            guard let command = self.commands.removeValue(forKey: id) else { return }
            try? self.write(["abort": id])
            command.onEnd?(.failure(CancellationError()))
        }
    }

    // MARK: Callbacks

    func register(_ callback: Callback) -> Int {
        let id = number()
        queue.async { self.callbacks[id] = callback }
        return id
    }

    func unregister(_ ids: [Int]) {
        queue.async {
            for id in ids { self.callbacks[id] = nil }
            for request in self.answering.values where ids.contains(request.callback) { request.cancel() }
        }
    }

    /// Sends a part of an answer.
    func emit(_ item: WireValue, to request: Int) {
        queue.async { try? self.write(["answer": request, "item": item]) }
    }

    private func serve(_ id: Int, callback number: Int, input: JSON) {
        guard let callback = callbacks[number] else {
            return answer(id, failure: ["kind": "failed", "message": "its runner is closed"])
        }
        let request = Request(id: id, input: input, cancelled: Signal())
        let task = Task<Void, Never>.detached {
            do {
                let output = try await callback.body(request)
                self.queue.async { self.answer(id, output: output) }
            } catch {
                let failure = callback.report(error)
                self.queue.async { self.answer(id, failure: failure) }
            }
        }
        let cancel: () -> Void = {
            request.cancelled.set()
            if callback.isInterruptible { task.cancel() }
        }
        answering[id] = Answering(callback: number, cancel: cancel)
    }

    private func answer(_ id: Int, output: WireValue) {
        answering[id] = nil
        do {
            try write(["answer": id, "ok": output])
        } catch {
            // As with a broken connection, the work was done and its result is lost.
            answer(id, failure: ["kind": "unknown_outcome", "message": explain(error)])
        }
    }

    private func answer(_ id: Int, failure: Fields) {
        answering[id] = nil
        try? write(["answer": id, "error": failure])
    }

    // MARK: The bridge

    private func write(_ message: Fields) throws {
        do {
            try opened().send(message: message.wire)
        } catch BridgeError.TooLarge {
            throw AgentlibError(.invalid, .app, "a message is over 512 MiB; send less")
        } catch BridgeError.Closed {
            throw AgentlibError.bridgeClosed
        } catch {
            throw AgentlibError(.system, .device, explain(error))
        }
    }

    private func opened() throws -> Bridge {
        if let existing = bridge { return existing }
        let fresh = try Bridge()
        bridge = fresh
        Task<Void, Never>.detached(priority: .userInitiated) {
            while let batch = await fresh.pull() {
                // Skipping a batch would lose replies, and their commands would wait for ever.
                guard let messages = (try? JSON.parse(batch))?.asArray else { break }
                self.queue.async { for message in messages { self.receive(message) } }
            }
            fresh.shutdown()
            self.queue.async { self.failAll() }
        }
        return fresh
    }

    private func receive(_ message: JSON) {
        if let request = message["request"].asInt, let callback = message["callback"].asInt {
            serve(request, callback: callback, input: message["input"])
        } else if let request = message["cancel"].asInt {
            answering[request]?.cancel()
        } else if let id = message["id"].asInt {
            if let item = message.asObject?["item"] {
                commands[id]?.onItem?(item)
            } else if let failure = message.asObject?["error"] {
                commands.removeValue(forKey: id)?.onEnd?(.failure(AgentlibError(json: failure)))
            } else {
                commands.removeValue(forKey: id)?.onEnd?(.success(message["ok"]))
            }
        }
    }

    private func failAll() {
        let waiting = commands
        commands = [:]
        for command in waiting.values { command.onEnd?(.failure(AgentlibError.bridgeClosed)) }
        for request in answering.values { request.cancel() }
    }
}
