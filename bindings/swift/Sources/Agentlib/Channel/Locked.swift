import Foundation

/// A value that any thread may use.
final class Locked<Value>: @unchecked Sendable {
    private let lock = NSLock()
    private var stored: Value

    init(_ value: Value) { stored = value }

    var value: Value { update { (current: inout Value) -> Value in current } }

    func set(_ value: Value) { _ = replace(with: value) }

    func replace(with value: Value) -> Value {
        update { (current: inout Value) -> Value in
            let old = current
            current = value
            return old
        }
    }

    func update<Output>(_ change: (inout Value) -> Output) -> Output {
        lock.lock()
        defer { lock.unlock() }
        return change(&stored)
    }
}
