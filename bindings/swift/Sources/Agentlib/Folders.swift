import Foundation

/// The usual places for the library's files, all of them private and outside backups.
public struct Folders: Sendable {
    let root: URL

    /// The folders of this app. They are in Application Support, since the system may empty Caches.
    public static func open() throws -> Folders {
        let files = FileManager.default
        do {
            let support = try files.url(
                for: .applicationSupportDirectory, in: .userDomainMask, appropriateFor: nil, create: true
            )
            var root = support.appendingPathComponent("agentlib", isDirectory: true)
            try files.createDirectory(at: root, withIntermediateDirectories: true)
            var values = URLResourceValues()
            values.isExcludedFromBackup = true
            try root.setResourceValues(values)
            return Folders(root: root)
        } catch {
            throw AgentlibError(.files, .device, "cannot ready the app's folder; free some space: \(explain(error))")
        }
    }

    /// Runs and their KV caches.
    public var store: Store { Store(folder: root.appendingPathComponent("runs", isDirectory: true)) }

    /// Downloaded models.
    public var models: Models { Models(folder: root.appendingPathComponent("models", isDirectory: true)) }

    /// The `calibrationDir` of a local model.
    public var calibration: URL { root.appendingPathComponent("calibration", isDirectory: true) }
}
