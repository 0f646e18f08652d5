package dev.agentlib.test

import dev.agentlib.*
import java.util.concurrent.CopyOnWriteArrayList
import kotlinx.coroutines.flow.*

private val invented = mapOf("to" to "someone@example.com")

/** A checked model that makes up an address, which its tool adds to [sent]. */
private fun mailer(sent: MutableList<Any?>, readOnly: Boolean? = null, unchecked: List<String> = listOf()): RunConfig {
    val schema = Schema.obj("to" to Schema.string())
    val send = tool("mail.send", "Send a greeting.", schema, readOnly = readOnly, unchecked = unchecked) { args, _ ->
        sent.add(args)
        "Sent."
    }
    val model = Script { request ->
        val output = request.messages.last().results.firstOrNull()?.output
        emit(if (output == null) PlatformEvent.call("mail.send", invented) else PlatformEvent.delta(output))
    }
    return config(model, send).copy(checkCalls = mapOf(model.name to true))
}

fun Suite.doubtTests() {
    test("a call with an invented address is doubted, and does not run") {
        val (sent, hooks) = CopyOnWriteArrayList<Any?>() to Hooks()
        val seen = hooks.recording()
        Runner.start(mailer(sent).copy(hooks = hooks)).use { runner ->
            val events = runner.send("Send a greeting to Ann.").toList()
            val doubt = events.only<RunEvent.Doubted>().doubt
            expect(Triple(doubt.provider, doubt.name, doubt.arguments), Triple("script", "mail.send", invented))
            expect(Triple(doubt.kind, doubt.argument, doubt.confidence), Triple(DoubtKind.MISSING, "to", null))
            check(events.none { it is RunEvent.ToolCalled } && events.last() is RunEvent.Finished) { "$events" }
            eventually("the hook is told") { seen.any { it is HookEvent.OnDoubt } }
            expect(seen.only<HookEvent.OnDoubt>().doubt, doubt)
        }
        expect(sent.size, 0)
    }

    test("a tool that only reads and an unchecked argument are not doubted") {
        val sent = CopyOnWriteArrayList<Any?>()
        for (config in listOf(mailer(sent, readOnly = true), mailer(sent, unchecked = listOf("to")))) {
            Runner.start(config).use { expect(it.ask("Send a greeting to Ann."), "Sent.") }
        }
        expect(sent.toList(), listOf(invented, invented))
    }

    test("a hook rejects a turn, and the model reads its feedback") {
        val hooks = Hooks()
        hooks.register<HookEvent.PostModelCall> { _, _ -> HookOutcome.reject("Ask first.") }
        Runner.start(config(caller(), plain("pay") { "paid" }).copy(hooks = hooks)).use { runner ->
            val events = runner.send("pay").toList()
            expect(events.only<RunEvent.Doubted>().doubt.kind, DoubtKind.REJECTED)
            check(events.none { it is RunEvent.ToolCalled }) { "$events" }
            expectIn(events.only<RunEvent.Finished>().text, "Ask first.")
        }
    }

    test("a hook offers only some tools, and an agent makes one call at a time") {
        val ran = CopyOnWriteArrayList<String>()
        val tools = listOf("a.one", "a.two", "b").map { name -> plain(name) { ran.add(name) } }
        val model = Script { request ->
            if (request.messages.size > 1) emit(PlatformEvent.delta("Done."))
            else emitAll(flowOf(PlatformEvent.call("a.one", emptyMap()), PlatformEvent.call("a.two", emptyMap())))
        }
        val hooks = Hooks()
        hooks.register<HookEvent.PreModelCall> { _, _ -> HookOutcome.onlyTools(listOf("a.*")) }
        val agent = AgentSpec("tester", "Be brief.", tools, oneCallAtATime = true)
        Runner.start(config(model).copy(agent = agent, hooks = hooks)).use { expect(it.ask("Do both."), "Done.") }
        expect(model.requests.first().tools.map { it.name }, listOf("a.one", "a.two"))
        expect(ran.toList(), listOf("a.one"))
    }

    test("a doubt of a later release can be read, with its confidence") {
        val json = """{"type": "doubted", "kind": "novel", "confidence": {"call": 1, "name": 0.5, "argument": 0.25}}"""
        val doubt = (readEvent(decode(json).asFields()) as RunEvent.Doubted).doubt
        expect(doubt.kind, DoubtKind("novel"))
        expect(doubt.confidence?.let { listOf(it.call, it.name, it.argument) }, listOf(1.0, 0.5, 0.25))
        expect(ToolCall(decode(json).asFields()).confidence, doubt.confidence)
    }
}
