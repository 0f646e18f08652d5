import Foundation

/// The downloaded models in a folder.
public struct ModelLibrary: Sendable {
    /// How far a pull has come.
    public struct PullProgress: Sendable {
        /// `download`, and then `convert` for a model that is not published as GGUF.
        public let stage: String
        /// How much of the stage is done.
        public let done: Int
        /// How much there is in all, if that is known.
        public let total: Int?
    }

    /// A model that is ready for `LocalModel.open`.
    public struct Pulled: Sendable {
        /// Its name.
        public let name: String
        /// Its file.
        public let file: URL
        /// The better models that could not be had, and why.
        public let missed: [(name: String, reason: String)]
    }

    /// A model in the folder.
    public struct Entry: Sendable {
        /// Its name.
        public let name: String
        /// Its file.
        public let file: URL
        /// The file's size.
        public let bytes: Int
    }

    private let folder: URL?
    private let hub: Fields

    /// The default folder stays out of backups. `endpoint` and `token` are for a mirror or a gated model.
    public init(folder: URL? = nil, endpoint: URL? = nil, token: String? = nil) {
        self.folder = folder
        hub = ["endpoint": endpoint?.absoluteString, "token": token]
    }

    /// Downloads a model unless it is there. Cancelling the task stops it.
    ///
    /// - Parameters:
    ///   - spec: A name from the catalogue, or `hf:OWNER/REPO`. With nil, the best that suits the device.
    ///   - quant: Such as `q4_0`.
    ///   - onlyUnmetered: Waits for an unmetered network.
    ///   - memoryBytes: The memory to choose by, in place of the device's.
    ///   - onProgress: Called on the main actor.
    public func pull(
        _ spec: String? = nil,
        quant: String? = nil,
        onlyUnmetered: Bool = false,
        memoryBytes: Int? = nil,
        onProgress: (@MainActor @Sendable (PullProgress) -> Void)? = nil
    ) async throws -> Pulled {
        let path = try folderPath(folder, orDefault: "models")
        // A network that no one has reported counts as metered.
        if onlyUnmetered { DispatchQueue.main.async { AppLifecycle.shared.startReading() } }
        let fields: Fields = [
            "folder": path, "spec": spec, "quant": quant, "only_unmetered": onlyUnmetered, "memory_bytes": memoryBytes,
        ]
        let onItem: Channel.Listener = { item in
            guard let onProgress = onProgress else { return }
            let step = PullProgress(stage: item["stage"].text, done: item["done"].number, total: item["total"].asInt)
            DispatchQueue.main.async { onProgress(step) }
        }
        let reply = try await Channel.shared.call("models.pull", fields.adding(hub), onItem: onItem)
        var missed: [(name: String, reason: String)] = []
        for miss in reply["missed"].list { missed.append((name: miss["name"].text, reason: miss["reason"].text)) }
        return Pulled(name: reply["name"].text, file: URL(fileURLWithPath: reply["path"].text), missed: missed)
    }

    /// The models that are there.
    public func list() async throws -> [Entry] {
        let path = try folderPath(folder, orDefault: "models")
        let reply = try await Channel.shared.call("models.list", ["folder": path])
        return reply.list.map { (json: JSON) -> Entry in
            Entry(name: json["name"].text, file: URL(fileURLWithPath: json["path"].text), bytes: json["bytes"].number)
        }
    }

    /// Deletes a model, and says whether it was there.
    @discardableResult
    public func remove(_ spec: String) async throws -> Bool {
        let path = try folderPath(folder, orDefault: "models")
        let reply = try await Channel.shared.call("models.remove", ["folder": path, "spec": spec])
        return reply.flag
    }
}
