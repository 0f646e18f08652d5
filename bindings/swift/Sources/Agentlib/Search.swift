import Foundation

/// Finds the files of a real folder by their meaning and by their exact words.
public struct FolderIndex: Sendable {
    private let store: Store
    private let place: Fields

    /// `embedder` is the file of one, such as `minilm-multilingual`. With `english`, such as `mpnet-base`, more is
    /// found in English. The index lies among the caches of `store`.
    public init(folder: URL, embedder: URL, english: URL? = nil, store: Store) {
        self.store = store
        place = store.encoded.adding(["folder": folder.path, "embedder": embedder.path, "english": english?.path])
    }

    /// Follows the changes to the files, and gives way to any model that is answering. A cancelled one goes on later.
    @discardableResult
    public func update() async throws -> IndexUpdate { IndexUpdate(json: try await call("index.update", [:])) }

    /// The best piece of each file that fits, as of the last `update`.
    public func query(_ text: String, limit: Int = 10) async throws -> [Hit] {
        try await call("index.query", ["query": text, "limit": limit]).list.map { Hit(json: $0) }
    }

    /// The same, after an `update`.
    public func search(_ text: String, limit: Int = 10) async throws -> [Hit] {
        try await call("index.search", ["query": text, "limit": limit]).list.map { Hit(json: $0) }
    }

    private func call(_ name: String, _ fields: Fields) async throws -> JSON {
        try Folders.prepare(store.folder)
        return try await Channel.shared.call(name, fields.adding(["index": place]))
    }
}

/// The tool `search`, over a run's files.
public struct Search: Sendable {
    let encoded: Fields

    /// The embedders are those of a `FolderIndex`. The `folder` is `/workspace` by default.
    public init(embedder: URL, english: URL? = nil, folder: String? = nil) {
        encoded = ["embedder": embedder.path, "english": english?.path, "folder": folder]
    }
}
