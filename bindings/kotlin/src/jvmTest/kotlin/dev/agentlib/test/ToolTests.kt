package dev.agentlib.test

import dev.agentlib.*
import java.io.File
import java.net.ConnectException
import java.net.SocketException
import java.util.concurrent.atomic.AtomicInteger
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.*
import kotlinx.coroutines.flow.*

private suspend fun Runner.outcome(tool: String) = send(tool).toList()

private val List<RunEvent>.result get() = only<RunEvent.ToolResult>()

fun Suite.toolTests() {
    test("a tool reaches files, scratch values and other tools, until it returns") {
        val (folder, bytes) = newFolder() to byteArrayOf(0, -1, -2)
        File(folder, "note").writeText("héllo 🌍")
        val kept = CompletableDeferred<ToolContext>()
        val double = tool("double", "Doubles.", Schema.obj("n" to Schema.integer()), true, scriptsOnly = true) { a, _ ->
            (a["n"] as Number).toLong() * 2
        }
        val work = plain("work") { context ->
            kept.complete(context)
            expect(context.call("double", mapOf("n" to 4_000_000_000)), "8000000000")
            val refusal = runCatching { context.call("double", mapOf("n" to "four")) }.exceptionOrNull()
            expect((refusal as ToolException).kind, ToolErrorKind.FAILED)
            with(context.vfs) {
                createFolder("a")
                write("a/raw", bytes)
                appendText("a/raw", "x")
                expect(read("a/raw").toList(), bytes.toList() + 120)
                expect(list("a"), listOf("raw"))
                expect(listOf("a", "a/raw").map { stat(it)?.run { isFolder to size } }, listOf(true to 0L, false to 4L))
                remove("a/raw")
                expect(stat("a/raw"), null)
                expectError("files") { writeText("/docs/new", "x") }
                expectError("files") { write("/tmp/big", ByteArray(11)) }
            }
            context.setScratch("k", mapOf("none" to null, "list" to listOf(1, 2.5)))
            context.checkpoint(1)
            expect(context.conditions().isLocalOnly, false)
            val note = context.vfs.readText("/docs/note")
            expect(context.conditions().isLocalOnly, true)
            mapOf("note" to note, "k" to context.scratch("k"))
        }
        val mounts = listOf(FolderMount("/docs", folder, readOnly = true, localOnly = true))
        Runner.start(config(caller(), work, double).copy(mounts = mounts, quotas = mapOf("/tmp" to 10))).use {
            expect(it.ask("work"), """{"note":"héllo 🌍","k":{"none":null,"list":[1,2.5]}}""")
            expect(kept.await().runId, it.id)
            expectError("closed") { kept.await().scratch("k") }
        }
    }

    test("what a tool throws or cannot encode is a failure or an unknown outcome") {
        val cycle = mutableListOf<Any>().apply { add(this) }
        val failing = listOf(
            plain("throws") { error("no luck") },
            plain("unreached") { throw RuntimeException(ConnectException("no luck")) },
            plain("says") { throw ToolException.failed("no luck") },
        )
        val unknown = listOf(
            plain("reset") { throw RuntimeException(SocketException("reset")) },
            plain("late") { withTimeout(1) { awaitCancellation() } },
            plain("todo") { TODO() },
            plain("unsure") { throw ToolException.unknownOutcome("who knows") },
            plain("object") { Any() },
            plain("nan") { Double.NaN },
            plain("cycle") { cycle },
        )
        val half = plain("half") { "a🌍".take(2) }
        val hooks = Hooks().apply { recording() }
        Runner.start(config(caller(), half, *(failing + unknown).toTypedArray()).copy(hooks = hooks)).use { runner ->
            for (tool in failing + unknown) {
                val events = runner.outcome(tool.name)
                expect(events.result.isError, true)
                expect(tool.name to events.any { it is RunEvent.OutcomeUnknown }, tool.name to (tool in unknown))
                if (tool in failing) expectIn(events.result.output, "no luck")
            }
            expect(runner.ask("half"), "a?")
        }
    }

    test("a time-out cancels an idempotent tool, and another's late result settles it") {
        val (gate, go) = Gate() to Job()
        val slow = tool("slow", "Slow.", Schema.obj(), timeout = 300.milliseconds) { _, context ->
            context.cancelled()
            go.join()
            "late, and cancelled is ${context.isCancelled}"
        }
        val config = config(caller(), slow, plain("stuck", idempotent = true) { gate.hang() })
        Runner.start(config.copy(toolTimeout = 300.milliseconds)).use { runner ->
            expect(runner.outcome("stuck").result.isError, true)
            gate.left.join()
            expect(runner.outcome("slow").only<RunEvent.OutcomeUnknown>().name, "slow")
            go.complete()
            val settled = runner.events().filterIsInstance<RunEvent.OutcomeSettled>().first()
            expect(settled.result.output, "late, and cancelled is true")
        }
    }

    test("a deferred call waits for its result, and a parked one for a retry") {
        val tries = AtomicInteger()
        val post = tool("post", "Posts.", Schema.obj(), remote = true) { _, _ ->
            if (tries.getAndIncrement() == 0) throw ToolException.notSent("no signal") else "posted"
        }
        Runner.start(config(caller(), post, plain("job") { throw ToolException.deferred() })).use { runner ->
            runner.supplyResult(runner.outcome("job").only<RunEvent.ToolDeferred>().id, "done")
            runner.wait()
            expect(runner.transcript().messages.last().text, "done")
            expect(runner.outcome("post").only<RunEvent.ToolParked>().reason, "no signal")
            runner.retry()
            eventually("it is posted") { runner.transcript().messages.last().text == "posted" }
        }
    }

    test("a hook that throws, hangs or cannot be encoded denies the call, and later hooks may replace") {
        val (gate, ran) = Gate() to AtomicInteger()
        val hooks = Hooks()
        hooks.register<HookEvent.PreToolUse>(listOf("a.*")) { _, _ -> error("no luck") }
        hooks.register<HookEvent.PreToolUse>(listOf("b"), 300.milliseconds) { _, _ -> gate.hang() }
        hooks.register<HookEvent.PreToolUse>(listOf("c")) { _, _ -> HookOutcome.rewrite(mapOf("x" to Any())) }
        hooks.register<HookEvent.PostToolUse> { event, context ->
            expectIn(context.serializeState().toJson(), context.runId)
            HookOutcome.replace("${event.result.output} by ${context.agent}")
        }
        hooks.register<HookEvent.OnUserMessage> { event, _ ->
            if (event.message.text == "rude") HookOutcome.deny("be kind") else HookOutcome.carryOn()
        }
        val tools = listOf("a.x", "b", "c", "d").map { plain(it) { ran.incrementAndGet() } }
        Runner.start(config(caller(), *tools.toTypedArray()).copy(hooks = hooks)).use { runner ->
            for (name in listOf("a.x", "b", "c")) {
                val events = runner.outcome(name)
                expect(events.only<RunEvent.HookFailed>().hook to events.result.isError, "PreToolUse" to true)
            }
            gate.left.join()
            expect(runner.ask("d"), "1 by tester")
            expectError("denied") { runner.ask("rude") }
        }
    }

    test("consent is asked for, and a revert lists the effect that stands") {
        val pay = tool("pay", "Pays.", Schema.obj("sum" to Schema.number()), highImpact = true) { _, _ -> "paid" }
        val hooks = Hooks().apply { recording() }.apply { register(Hook.consent()) }
        Runner.start(config(caller(mapOf("sum" to 2.5)), pay).copy(hooks = hooks)).use { runner ->
            val before = runner.snapshot("before")
            expectError("paused", Actor.USER) { runner.ask("pay") }
            val call = runner.questions().single().call
            expect(call.arguments, mapOf("sum" to 2.5))
            runner.answer(call.id, approve = true)
            expect(runner.reply(), "paid")
            expect(runner.snapshots().map { it.beforeCall }, listOf(null, call.id))
            expect(with(runner.revert(before.id)) { standingEffects to keptFiles }, listOf(call) to emptyList())
            expect(runner.transcript().count, 0)
        }
    }

    test("a sub-agent runs a script over its own tools, and skills are listed") {
        val skills = newFolder()
        File(skills, "tea").apply { mkdir() }.resolve("SKILL.md")
            .writeText("---\nname: tea\ndescription: Brew tea.\n---\nSteep it.\n")
        val inner = Script("inner") { request ->
            val output = request.messages.last().results.firstOrNull()?.output
            val script = request.tools.single { it.name == "sh" }.schema.json.obj("properties").keys.first()
            val call = PlatformEvent.call("sh", mapOf(script to "word | tr a-z A-Z"))
            emit(if (output == null) call else PlatformEvent.delta(output))
        }
        val shouter = Subagent(
            AgentSpec("shouter", "Shout.", listOf(plain("word", idempotent = true) { "quiet" }), Sh(5.seconds)),
            "Shouts.", listOf(inner), ModelRoute.localOnly(), 4, 100, 100_000, 20.seconds,
            examples = listOf(Example("Shout it", mapOf("task" to "shout"))),
        )
        val (hooks, outer) = Hooks() to caller(mapOf("task" to "shout"))
        val seen = hooks.recording()
        val agent = AgentSpec("tester", "Delegate.", skills = skills, subagents = listOf(shouter))
        Runner.start(config(outer).copy(agent = agent, hooks = hooks)).use { expectIn(it.ask("shouter"), "QUIET") }
        expectIn(seen.only<HookEvent.OnSubagentEnd>().result.output, "QUIET")
        expectIn(outer.requests.first().toString(), "Brew tea.")
    }
}
