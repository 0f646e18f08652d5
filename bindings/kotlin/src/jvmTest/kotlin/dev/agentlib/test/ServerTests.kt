package dev.agentlib.test

import com.sun.net.httpserver.HttpExchange
import com.sun.net.httpserver.HttpServer
import dev.agentlib.*
import java.net.InetSocketAddress
import java.security.MessageDigest
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.atomic.AtomicInteger
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.*
import kotlinx.coroutines.flow.*

/** A server on loopback, which records the `Authorization` of each request. */
class Mock(handle: HttpExchange.() -> Unit) : AutoCloseable {
    val tokens = CopyOnWriteArrayList<String?>()
    private val server = HttpServer.create(InetSocketAddress("127.0.0.1", 0), 0).apply {
        createContext("/") { exchange ->
            tokens += exchange.header("authorization")
            exchange.use(handle)
        }
        start()
    }
    val url = "http://127.0.0.1:${server.address.port}"

    override fun close() = server.stop(0)
}

fun HttpExchange.header(name: String): String? = requestHeaders.getFirst(name)

fun HttpExchange.reply(status: Int, body: String, type: String = "application/json") {
    responseHeaders.add("content-type", type)
    sendResponseHeaders(status, 0)
    responseBody.write(body.encodeToByteArray())
}

fun Suite.serverTests() {
    test("a cloud model asks for credentials again when its token is turned down") {
        val mock = Mock {
            val body = decode(requestBody.readBytes().decodeToString()).asFields()
            val text = "${body["model"]} ${body["user"]} ${header("x-app")}"
            val chunk = """{"choices": [{"index": 0, "delta": {"content": "$text"}, "finish_reason": "stop"}]}"""
            when (header("authorization")) {
                "Bearer token-2", "Bearer fixed" -> reply(200, "data: $chunk\n\ndata: [DONE]\n\n", "text/event-stream")
                else -> reply(401, """{"error": {"message": "expired"}}""")
            }
        }
        suspend fun ask(model: ModelProvider) =
            Runner.start(config(model).copy(route = ModelRoute.preferCloud())).use { it.ask("Hello") }
        mock.use {
            val asked = AtomicInteger()
            val model = CloudModel(
                "openai-chat:small", "proxy", mock.url, headers = mapOf("x-app" to "notes"),
                fields = mapOf("user" to "u1"), thinking = false, images = false, context = 8000, retries = 0,
                idleTimeout = 10.seconds,
            ) { Credential.bearer("token-${asked.incrementAndGet()}") }
            expect(ask(model), "small u1 notes")
            expect(mock.tokens.toList(), listOf("Bearer token-1", "Bearer token-2"))
            expectIn(ask(CloudModel("openai-chat:small", baseUrl = mock.url, apiKey = "fixed")), "small")
            expectError("bad_credentials") {
                ask(CloudModel("openai-chat:small", baseUrl = mock.url) { Credential.apiKey("wrong") })
            }
            val signedOut = CloudModel("openai-chat:small", baseUrl = mock.url, retries = 0) { error("signed out") }
            expectIn(runCatching { ask(signedOut) }.toString(), "signed out")
        }
    }

    test("an MCP server gets its credentials, and the run goes on when it refuses them") {
        Mock { reply(401, "{}") }.use { mock ->
            val server = McpServer(
                "mail", "${mock.url}/mcp", { Credential.bearer("secret") }, mapOf("x-app" to "notes"),
                allow = listOf("send"), highImpact = listOf("send"), timeout = 5.seconds,
            )
            Runner.start(config(saying("Hi")).copy(agent = AgentSpec("tester", "Help.", mcp = listOf(server)))).use {
                expect(it.ask("Hello"), "Hi")
            }
            expect(mock.tokens.toSet(), setOf("Bearer secret"))
        }
    }

    test("a pull waits for an unmetered network and reports progress, and its model is listed and removed") {
        val content = starterFile.readBytes()
        val hash = MessageDigest.getInstance("SHA-256").digest(content).toHexString()
        val listing = """[{"type": "file", "path": "m.gguf", "oid": "${hash.take(40)}",
            "lfs": {"oid": "$hash", "size": ${content.size}}}]"""
        val hub = Mock {
            when {
                "/test/tiny/" !in requestURI.path -> reply(404, "{}")
                "/revision/" in requestURI.path -> reply(200, """{"sha": "${hash.take(40)}"}""")
                "/tree/" in requestURI.path -> reply(200, listing)
                else -> sendResponseHeaders(200, content.size.toLong()).also { responseBody.write(content) }
            }
        }
        hub.use {
            val (models, reports) = Models(newFolder(), hub.url, "hub-token", packing = "off") to
                CopyOnWriteArrayList<PullProgress>()
            val spec = "hf:test/tiny/m.gguf"
            Device.update(DeviceState(network = Network.METERED))
            expect(withTimeoutOrNull(300) { models.pull(spec, onlyUnmetered = true) }, null)
            expectError("metered", Actor.USER) { models.pull(spec) }
            expect(hub.tokens.size, 0)
            expectError("model") { models.pull("hf:test/absent", allowMetered = true) }
            val pulling = async { models.pull(spec, "q8_0", true) { reports += it } }
            Device.update(DeviceState(network = Network.UNMETERED))
            val (pulled, size) = pulling.await() to content.size.toLong()
            expect(with(reports.last()) { Triple(stage, done, total) }, Triple("download", size, size))
            expect(hub.tokens.toSet(), setOf("Bearer hub-token"))
            expect(models.installed().map { it.file to it.bytes }, listOf(pulled.file to size))
            expect(listOf(models.remove(spec), models.remove(spec)), listOf(true, false))
            expectError("model", Actor.PROVIDER) { models.pull("hf:test/absent") }
            // The default folder has the tests' models, and this hub has no better one.
            check(Models(endpoint = hub.url).choose(memoryBytes = 1L shl 30).file.isFile)
        }
    }
}
