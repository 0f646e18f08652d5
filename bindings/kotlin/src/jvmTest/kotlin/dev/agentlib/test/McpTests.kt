package dev.agentlib.test

import com.sun.net.httpserver.HttpExchange
import dev.agentlib.*
import java.net.URI
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicReference

private fun field(query: String, name: String) =
    query.split("&").single { it.startsWith("$name=") }.substringAfter("=")

/** A server that wants a sign-in, has a note, and asks a question for its tool `book`. */
private fun HttpExchange.serveProtected() {
    val (origin, body) = "http://${header("host")}" to requestBody.readBytes().decodeToString()
    when {
        requestURI.path == "/.well-known/oauth-authorization-server" -> reply(
            200,
            """{"issuer": "$origin", "authorization_endpoint": "$origin/authorize", "token_endpoint": "$origin/token",
                "code_challenge_methods_supported": ["S256"]}""",
        )
        requestURI.path == "/token" -> reply(200, """{"access_token": "for-${field(body, "code")}"}""")
        requestURI.path != "/mcp" -> reply(404, "")
        header("authorization") != "Bearer for-app-diary" -> reply(401, "")
        body.isEmpty() -> reply(405, "")
        else -> serveMessage(decode(body).asFields())
    }
}

private fun HttpExchange.serveMessage(message: Fields) {
    val seats = message.obj("params").obj("inputResponses").obj("table").obj("content")["seats"]
    val form = """{"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}"""
    val result = when (message["method"]) {
        "initialize" -> """{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}},
            "serverInfo": {"name": "mock", "version": "1"}}"""
        "tools/list" -> """{"tools": [{"name": "book"}]}"""
        "resources/list" -> """{"resources": [{"uri": "notes://plan"}]}"""
        "resources/read" -> """{"contents": [{"text": "Dine at eight."}]}"""
        "tools/call" if seats != null -> """{"content": [{"type": "text", "text": "booked $seats"}]}"""
        "tools/call" -> """{"resultType": "input_required", "inputRequests": {"table": {"method": "elicitation/create",
            "params": {"message": "For how many?", "requestedSchema": $form}}}}"""
        else -> return reply(if (message["id"] == null) 202 else 400, "")
    }
    reply(200, """{"jsonrpc": "2.0", "id": ${message["id"]}, "result": $result}""")
}

fun Suite.mcpTests() {
    test("an MCP server has the user sign in, shows its resources, and asks a question") {
        Mock { serveProtected() }.use { mock ->
            val (stored, visits) = AtomicReference<String?>() to AtomicInteger()
            val oauth = OAuth(
                "diary://back", TokenStore({ stored.get() }, { stored.set(it) }), "Diary", "app", "of-the-app",
                "https://diary.example/client.json", mock.url, listOf("diary"),
            ) { page ->
                check(visits.incrementAndGet() > 1) { "the tab was closed" }
                val asked = { name: String -> field(URI(page).query, name) }
                "${asked("redirect_uri")}?code=${asked("client_id")}-${asked("scope")}&state=${asked("state")}"
            }
            val tools = listOf("book")
            val server = McpServer(
                "inn", "${mock.url}/mcp", allow = tools, harmless = tools, oauth = oauth, resources = true,
                readOnly = listOf("menu"), unchecked = mapOf("book" to listOf("name")),
                examples = mapOf("book" to listOf(Example("Book a table.", emptyMap()))),
            )
            expectError("bad_credentials") { server.signIn() }
            server.signIn()

            val agent = AgentSpec("diner", "Help.", sh = Sh(), mcp = listOf(server))
            val model = caller(mapOf("script" to "cat /mcp/inn/notes/plan"))
            val config = RunConfig(agent, listOf(model), store = Store(newFolder()))
            Runner.open("dinner", config).use {
                expect(it.ask("sh"), "Dine at eight.")
                expectError("paused") { it.ask("mcp.inn.book") }
            }
            Runner.reopen("dinner", config).use {
                val question = it.questions().single()
                expect(question.form?.get("required") to question.url, listOf("seats") to null)
                expectError("refused", Actor.USER) { it.answerForm(question.call.id, mapOf("seats" to "two")) }
                it.answerForm(question.call.id, mapOf("seats" to 2))
                expect(it.reply() to visits.get(), "booked 2" to 2)
            }
        }
    }
}
