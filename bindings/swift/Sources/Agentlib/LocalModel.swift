import Foundation

/// A GGUF model on the device, which any number of runs can share.
public final class LocalModel: Sendable {
    /// How it runs. What is left unset has the library's default.
    public struct Options: Sendable {
        /// The name in events.
        public var name: String?
        /// Its context, in tokens.
        public var context: Int?
        /// An engine's name, such as `candle`, in place of the fastest by calibration.
        public var engine: String?
        /// How many threads compute.
        public var threads: Int?
        /// Lets the model think first.
        public var thinking: Bool?
        /// The most tokens of thinking in a turn.
        public var thinkingBudget: Int?
        /// Steers a model that was not trained on tools.
        public var steering: Bool?
        /// Guesses tokens ahead.
        public var speculation: Bool?
        /// The most bytes of memory that it may take.
        public var memoryBudget: Int?
        /// The most bytes of a saved KV cache.
        public var cacheLimit: Int?
        /// Where calibrations are kept, in place of the default folder.
        public var calibrationFolder: URL?

        public init() {}
    }

    let number = Channel.shared.number()
    private let knownName = Locked<String>("")

    private init() {}

    deinit { close() }

    /// The name in events.
    public var name: String { knownName.value }

    /// Opens a file that was pulled, or that the app bundles.
    public static func open(_ file: URL, options: Options = Options()) async throws -> LocalModel {
        let model = LocalModel()
        try await model.open(file, options: options)
        return model
    }

    /// Holds a place in routes for a model that is still downloading.
    public static func reserve(name: String) async throws -> LocalModel {
        let model = LocalModel()
        try await Channel.shared.call("model.reserve", ["model": model.number, "name": name])
        model.knownName.set(name)
        return model
    }

    /// Fills a reserved place.
    public func open(_ file: URL, options: Options = Options()) async throws {
        let calibration = try folderPath(options.calibrationFolder, orDefault: "calibration")
        let fields: Fields = [
            "model": number, "path": file.path, "name": options.name, "context": options.context,
            "engine": options.engine, "threads": options.threads, "thinking": options.thinking,
            "thinking_budget": options.thinkingBudget, "steering": options.steering,
            "speculation": options.speculation, "memory_budget": options.memoryBudget,
            "cache_limit": options.cacheLimit, "calibration_dir": calibration,
        ]
        let reply = try await Channel.shared.call("model.open", fields)
        knownName.set(reply.text)
    }

    /// Lets go of it, as dropping the last reference does. Runs that list it keep it.
    public func close() { Channel.shared.post("model.close", ["model": number]) }
}
