package dev.agentlib

import java.io.File
import kotlin.time.Duration

/**
 * Measures [model] on each engine, beside a bare llama.cpp loop, and returns the figures. It needs a
 * library with the `bench` feature, and takes minutes.
 *
 * @param folder For temporary files.
 * @param engines Such as `candle` and `vulkan`. With null, all that the library has.
 * @param pairs How often each side runs, each time after a [rest].
 * @param onProgress Runs in the caller's coroutine.
 */
public suspend fun benchmark(
    model: File,
    folder: File,
    engines: List<String>? = null,
    threads: Int? = null,
    pairs: Int? = null,
    rest: Duration = Duration.ZERO,
    onProgress: suspend (done: Int, total: Int) -> Unit = { _, _ -> },
): Map<String, Any?> {
    val settings = fields(
        "path" to model, "folder" to folder, "engines" to engines, "threads" to threads,
        "pairs" to pairs, "rest_seconds" to rest.inWholeSeconds,
    )
    return Link.follow("bench.compare", settings) { onProgress(it.long("done").toInt(), it.long("total").toInt()) }
        .asFields()
}
