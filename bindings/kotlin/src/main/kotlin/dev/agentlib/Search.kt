package dev.agentlib

import java.io.File

/**
 * Finds the files of a real folder by their meaning and by their exact words.
 *
 * @param embedder The file of one, such as `minilm-multilingual`.
 * @param store The index lies among its caches.
 * @param english The file of a second one, such as `mpnet-base`, with which more is found in English.
 */
public class FolderIndex(folder: File, embedder: File, store: Store, english: File? = null) {
    private val place = fields(
        "folder" to folder, "embedder" to embedder, "english" to english,
        "store" to store.folder, "store_key" to store.key,
    )

    /** Follows the changes to the files, and gives way to any model that is answering. A cancelled one goes on later. */
    public suspend fun update(): IndexUpdate =
        IndexUpdate(Link.follow("index.update", fields("index" to place)).asFields())

    /** The best piece of each file that fits, as of the last [update]. */
    public suspend fun query(text: String, limit: Int = 10): List<Hit> = find("index.query", text, limit)

    /** The same, after an [update]. */
    public suspend fun search(text: String, limit: Int = 10): List<Hit> = find("index.search", text, limit)

    private suspend fun find(name: String, text: String, limit: Int) =
        Link.follow(name, fields("index" to place, "query" to text, "limit" to limit)).asListOf(::Hit)
}

/** The tool `search`, with embedders as of a [FolderIndex], over a folder of a run's files that is `/workspace` by default. */
public class Search(embedder: File, folder: String? = null, english: File? = null) {
    internal val settings = fields("embedder" to embedder, "english" to english, "folder" to folder)
}
