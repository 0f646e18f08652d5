import Foundation

/// A run's events, for one `for try await`. Dropping them stops the listening, and not the run.
public struct RunEvents: AsyncSequence, @unchecked Sendable {
    public typealias Element = RunEvent

    /// Held so that the run stays open while someone listens.
    let runner: Runner
    let stream: AsyncThrowingStream<JSON, Error>

    /// Gives them one by one.
    public struct AsyncIterator: AsyncIteratorProtocol {
        public typealias Element = RunEvent

        let owner: RunEvents
        var items: AsyncThrowingStream<JSON, Error>.Iterator

        /// The next event, or nil after the last.
        public mutating func next() async throws -> RunEvent? {
            guard let item = try await items.next() else { return nil }
            var fields: [String: JSON] = item["event"].asObject ?? [:]
            fields["cursor"] = item["cursor"]
            return RunEvent.read(JSON.object(fields))
        }
    }

    /// For `for try await`.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(owner: self, items: stream.makeAsyncIterator()) }
}
