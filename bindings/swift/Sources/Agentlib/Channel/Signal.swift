import Foundation

/// A flag that is set once, and that tasks can wait for.
final class Signal: Sendable {
    private typealias Waiter = AsyncStream<Void>.Continuation

    /// Nil once it is set.
    private let waiters = Locked<[Waiter]?>([])

    var isSet: Bool { waiters.value == nil }

    func set() {
        let waiting: [Waiter] = waiters.replace(with: nil) ?? []
        for waiter in waiting { waiter.finish() }
    }

    /// Through a stream, which also ends when the task is cancelled.
    func wait() async {
        let stream = AsyncStream<Void> { (waiter: Waiter) in
            let waits = self.waiters.update { (all: inout [Waiter]?) -> Bool in
                all?.append(waiter)
                return all != nil
            }
            if !waits { waiter.finish() }
        }
        for await _ in stream {}
    }
}
