package dev.agentlib

import java.io.File
import java.util.concurrent.atomic.AtomicBoolean
import kotlin.time.Duration

/** What answers a run's turns: a [LocalModel], a [CloudModel] or a [PlatformModel]. */
public sealed interface Model

internal fun Model.register(callbacks: Callbacks): Fields = when (this) {
    is LocalModel -> fields("local" to number())
    is CloudModel -> fields("cloud" to settings(callbacks))
    is PlatformModel -> fields("platform" to settings(callbacks))
}

/** What runs a local model. [AUTO] takes the fastest. */
public enum class Engine { AUTO, LLAMA, CANDLE, VULKAN, OPENCL, NNAPI }

/** A GGUF file that runs on the device. [name] is its name in events. */
public class LocalModel private constructor(private val number: Long, public val name: String) : Model {
    private val closed = AtomicBoolean()

    internal fun number(): Long = if (closed.get()) throw closedError("model") else number

    /** Lets go of it. Open runs that list it keep it, and a second call does nothing. */
    public suspend fun close() {
        if (!closed.getAndSet(true)) Link.call("model.close", fields("model" to number))
    }

    public companion object {
        /**
         * Checks [file], whose weights are loaded at the first turn. What is null has the library's default.
         *
         * @param context The most tokens in a prompt and its answer.
         * @param memoryBudget The most bytes of memory that it may take.
         * @param cacheLimit The most bytes of saved caches in a store.
         * @param reserved The place from [reserve] that it takes, and that is returned.
         * @param calibrationDir Where it keeps its measurements. Without one it does not calibrate itself.
         */
        public suspend fun open(
            file: File,
            name: String? = null,
            context: Int? = null,
            engine: Engine? = null,
            threads: Int? = null,
            thinking: Boolean? = null,
            thinkingBudget: Int? = null,
            steering: Boolean? = null,
            speculation: Boolean? = null,
            memoryBudget: Long? = null,
            cacheLimit: Long? = null,
            reserved: LocalModel? = null,
            calibrationDir: File? = null,
        ): LocalModel {
            val number = reserved?.number() ?: Link.nextNumber()
            val settings = fields(
                "model" to number, "path" to file, "name" to name, "context" to context, "engine" to engine,
                "threads" to threads, "thinking" to thinking, "thinking_budget" to thinkingBudget,
                "steering" to steering, "speculation" to speculation, "memory_budget" to memoryBudget,
                "cache_limit" to cacheLimit, "calibration_dir" to calibrationDir,
            )
            val opened = Link.open("model.open", settings) { if (reserved == null) LocalModel(number, "").close() }
            return reserved ?: LocalModel(number, opened as String)
        }

        /** Holds a place in routes for a model that is still downloading, until [open] is given it. */
        public suspend fun reserve(name: String): LocalModel = LocalModel(Link.nextNumber(), name).apply {
            Link.open("model.reserve", fields("model" to number, "name" to name)) { close() }
        }
    }
}

/**
 * A model behind a vendor's API or the app's own proxy.
 *
 * @param spec `anthropic:MODEL`, `openai:MODEL`, `openai-chat:MODEL` or `gemini:MODEL`.
 * @param name Its name in events.
 * @param apiKey A fixed key, which anyone can read out of a shipped app.
 * @param fields Anything else for the body of a request.
 * @param images Whether it takes images.
 * @param context The most tokens in a prompt and its answer.
 * @param credentials Is asked before each request, and once more if the server turns its answer down.
 */
public class CloudModel(
    private val spec: String,
    private val name: String? = null,
    private val baseUrl: String? = null,
    private val apiKey: String? = null,
    private val headers: Map<String, String> = emptyMap(),
    private val fields: Map<String, Any?> = emptyMap(),
    private val thinking: Boolean? = null,
    private val images: Boolean? = null,
    private val context: Int? = null,
    private val retries: Int? = null,
    private val idleTimeout: Duration? = null,
    private val credentials: (suspend () -> Credential)? = null,
) : Model {
    internal fun settings(callbacks: Callbacks): Fields = fields(
        "spec" to spec, "name" to name, "base_url" to baseUrl, "api_key" to apiKey,
        "credentials" to callbacks.addCredentials(credentials), "headers" to headers, "fields" to fields,
        "thinking" to thinking, "images" to images, "context" to context, "retries" to retries,
        "idle_timeout_ms" to idleTimeout,
    )
}

/** A secret for one request to a cloud model or an MCP server. */
public class Credential private constructor(internal val secret: Fields) {
    public companion object {
        /** A token for the `Authorization` header. */
        public fun bearer(token: String): Credential = Credential(fields("bearer" to token))

        /** A key, which is sent as the vendor wants it. */
        public fun apiKey(key: String): Credential = Credential(fields("api_key" to key))
    }
}

internal fun Callbacks.addCredentials(ask: (suspend () -> Credential)?): Long? = ask?.let { add { ask().secret } }
