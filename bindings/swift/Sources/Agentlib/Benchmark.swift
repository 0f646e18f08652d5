import Foundation

/// Measures a model on each engine, beside a bare llama.cpp loop, and returns the figures.
///
/// It needs a library with the `bench` feature, and takes minutes, for which the app must stay in the foreground.
///
/// - Parameters:
///   - folder: For temporary files.
///   - engines: Such as `candle` and `llama-metal`. With nil, all that the library has.
///   - pairs: How often each side runs, each time after a `rest` of so many seconds.
///   - onProgress: Called on the main actor, with the runs that are done and their total.
public func benchmark(
    _ model: URL,
    folder: URL,
    engines: [String]? = nil,
    threads: Int? = nil,
    pairs: Int? = nil,
    rest: TimeInterval = 0,
    onProgress: (@MainActor @Sendable (Int, Int) -> Void)? = nil
) async throws -> JSON {
    let restSeconds: Int = (milliseconds(rest) ?? 0) / 1000
    let fields: Fields = [
        "path": model.path, "folder": folder.path, "engines": engines,
        "threads": threads, "pairs": pairs, "rest_seconds": restSeconds,
    ]
    let onItem: Channel.Listener = { item in
        guard let onProgress = onProgress else { return }
        let (done, total) = (item["done"].number, item["total"].number)
        DispatchQueue.main.async { onProgress(done, total) }
    }
    return try await Channel.shared.call("bench.compare", fields, onItem: onItem)
}
