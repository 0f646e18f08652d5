import Foundation

/// One call of a callback by the library.
struct Request: Sendable {
    let id: Int
    let input: JSON
    let cancelled: Signal

    /// Sends a command about this request.
    @discardableResult
    func call(_ name: String, _ fields: Fields = [:]) async throws -> JSON {
        try await Channel.shared.call(name, fields.adding(["request": id]))
    }
}

/// A function of the app's that the library may call.
struct Callback: Sendable {
    typealias Body = @Sendable (Request) async throws -> WireValue
    typealias Report = @Sendable (Error) -> Fields

    /// Whether its task is cancelled once the answer is no longer awaited.
    let isInterruptible: Bool
    let report: Report
    let body: Body

    static func failed(_ error: Error) -> Fields { ["kind": "failed", "message": explain(error)] }
}

/// The callbacks and models of one runner, which are let go of together.
final class Scope: Sendable {
    private let callbacks = Locked<[Int]>([])
    private let models = Locked<[Slot]>([])

    func add(_ callback: Callback) -> Int {
        let id = Channel.shared.register(callback)
        callbacks.update { (ids: inout [Int]) -> Void in ids.append(id) }
        return id
    }

    func function(_ body: @escaping Callback.Body) -> Int {
        add(Callback(isInterruptible: true, report: { Callback.failed($0) }, body: body))
    }

    /// A model that lost its last reference would close before the run had opened.
    func keep(_ model: Slot) {
        models.update { (kept: inout [Slot]) -> Void in kept.append(model) }
    }

    func free() {
        Channel.shared.unregister(callbacks.replace(with: []))
        models.set([])
    }
}
