package dev.agentlib

import java.io.File

/** The models in [folder], or in the user's cache if it is null. [endpoint] and [token] are those of the hub. */
public class Models(
    public val folder: File? = null,
    private val endpoint: String? = null,
    private val token: String? = null,
) {
    /** How far a pull has come in its [stage], which is `download` or `convert`. */
    public data class Progress(val stage: String, val done: Long, val total: Long)

    /** A model on the device. [missed] has the better ones that could not be had, by name, with the reason. */
    public data class Pulled(val name: String, val file: File, val missed: Map<String, String>)

    /** A model in the folder. */
    public data class Installed(val name: String, val file: File, val bytes: Long)

    /**
     * Fetches a model unless it is there. A pull that was cancelled goes on from where it was.
     *
     * @param spec A catalogue name, `hf:OWNER/REPO` or a path. Null chooses by the device's memory.
     * @param quant Such as `q4_0`.
     * @param onlyUnmetered Waits until [Device.update] reports an unmetered network.
     * @param memoryBytes The device's total memory, where the library's own reading is not wanted.
     * @param onProgress Runs in the caller's coroutine.
     */
    public suspend fun pull(
        spec: String? = null,
        quant: String? = null,
        onlyUnmetered: Boolean = false,
        memoryBytes: Long? = null,
        onProgress: suspend (Progress) -> Unit = {},
    ): Pulled {
        val settings = fields(
            "folder" to folder, "spec" to spec, "quant" to quant, "endpoint" to endpoint, "token" to token,
            "only_unmetered" to onlyUnmetered, "memory_bytes" to memoryBytes,
        )
        val reply = Link.follow("models.pull", settings) {
            onProgress(Progress(it.string("stage"), it.long("done"), it.long("total")))
        }.asFields()
        val missed = reply["missed"].asListOf { it.string("name") to it.string("reason") }
        return Pulled(reply.string("name"), File(reply.string("path")), missed.toMap())
    }

    /** The models that are there. */
    public suspend fun list(): List<Installed> = Link.call("models.list", fields("folder" to folder))
        .asListOf { Installed(it.string("name"), File(it.string("path")), it.long("bytes")) }

    /** Deletes a model, and says whether it was there. */
    public suspend fun remove(spec: String): Boolean =
        Link.call("models.remove", fields("folder" to folder, "spec" to spec)) == true
}
