import Foundation

/// The stored runs in a folder.
public struct RunStore: Sendable {
    /// A stored run.
    public struct Entry: Identifiable, Sendable {
        /// For `Runner.reopen`.
        public let id: String
        /// When it last changed.
        public let updated: Date
    }

    /// The default, which stays out of backups.
    public static let standard = RunStore(chosen: nil)

    private let chosen: URL?

    private init(chosen: URL?) { self.chosen = chosen }

    /// A store in a folder of the app's own.
    public init(folder: URL) { chosen = folder }

    /// All its runs.
    public func runs() async throws -> [Entry] {
        let reply = try await call("runs.list", [:])
        return reply.list.map { (json: JSON) -> Entry in
            Entry(id: json["id"].text, updated: Date(timeIntervalSince1970: Double(json["updated_ms"].number) / 1000))
        }
    }

    /// Reads a run's messages without opening it.
    public func transcript(of runID: String, offset: Int = 0, limit: Int = 100) async throws -> TranscriptPage {
        let reply = try await call("runs.transcript", ["run": runID, "offset": offset, "limit": limit])
        return TranscriptPage(json: reply)
    }

    /// A run's whole state.
    public func export(_ runID: String) async throws -> RunState {
        let reply = try await call("runs.export", ["run": runID])
        return RunState.fromJSON(reply.text)
    }

    /// Overwrites a run's records and removes its cache.
    public func delete(_ runID: String) async throws {
        _ = try await call("runs.delete", ["run": runID])
    }

    func path() throws -> String { try folderPath(chosen, orDefault: "runs") }

    private func call(_ name: String, _ fields: Fields) async throws -> JSON {
        let folder = try path()
        return try await Channel.shared.call(name, fields.adding(["store": folder]))
    }
}
