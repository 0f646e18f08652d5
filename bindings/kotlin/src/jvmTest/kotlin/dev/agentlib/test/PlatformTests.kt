package dev.agentlib.test

import dev.agentlib.*
import dev.agentlib.PlatformErrorKind as Kind
import kotlin.time.Duration.Companion.minutes
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.flow.*

fun Suite.platformTests() {
    test("a platform model calls a tool through the hooks, is blocked in the background, and the route falls back") {
        val phone = Script("phone", PlatformProfile(4096)) { request ->
            if ("Tool result" in request.prompt) {
                emit(PlatformEvent.delta("It is"))
                throw PlatformModelException(Kind.BACKGROUND_USE_BLOCKED, "in the background", 1.minutes)
            }
            emit(PlatformEvent.delta("""<tool_call>{"name": "weather.get", """))
            emit(PlatformEvent.delta(""""arguments": {"city": "Oslo"}}</tool_call>"""))
        }
        val spare = Script("spare") { emit(PlatformEvent.delta(it.messages.last().results.single().output)) }
        val weather = tool("weather.get", "Get the weather.", Schema.obj("city" to Schema.string()), true) { args, _ ->
            "${args["city"]} is dry"
        }
        val hooks = Hooks()
        val seen = hooks.recording()
        hooks.register<HookEvent.PreToolUse> { _, _ -> HookOutcome.rewrite(mapOf("city" to "Lima")) }
        val route = ModelRoute.preferLocal(30.seconds).measured("phone", 0.9).leastAccuracy(0.5)
        Runner.start(config(phone, weather).copy(models = listOf(phone, spare), route = route, hooks = hooks)).use {
            val events = it.send("Weather?").toList()
            expect(events.filterIsInstance<RunEvent.Routed>().map { it.provider }, listOf("phone", "phone", "spare"))
            events.only<RunEvent.TurnReset>()
            expect(events.only<RunEvent.Finished>().text, "Lima is dry")
        }
        expectIn(phone.requests.first().instructions, "weather.get")
        expect(seen.only<HookEvent.PreToolUse>().call.arguments, mapOf("city" to "Oslo"))
        expect(seen.only<HookEvent.PostToolUse>().result.output, "Lima is dry")
    }

    test("a platform model gets the schema and the limits, and may send snapshots or be truncated") {
        val schema = Schema.obj("z" to Schema.choice("a", "b"), "y" to Schema.array(Schema.boolean()).optional())
        val model = Script(profile = PlatformProfile(4096, structuredOutput = true)) {
            emit(PlatformEvent.snapshot("""{"z": "a"}"""))
            emit(PlatformEvent.snapshot("""{"z": "b"}"""))
        }
        val agent = AgentSpec("tester", "Pick.", outputSchema = schema)
        Runner.start(config(model).copy(agent = agent, maxTokens = 9, sampling = Sampling(0.75))).use {
            expect(decode(it.ask("Pick")), mapOf("z" to "b"))
        }
        with(model.requests.single()) {
            expect(Triple(temperature, maxTokens, outputSchema?.json), Triple(0.75, 9, schema.json))
            expect(outputSchema?.json?.obj("properties")?.keys?.toList(), listOf("z", "y"))
        }
        val cut = Script { emitAll(flowOf(PlatformEvent.delta("Once"), PlatformEvent.truncated())) }
        Runner.start(config(cut).copy(route = ModelRoute.fastest())).use {
            expect(it.send("Tell").toList().only<RunEvent.Finished>().stop, Stop.MAX_TOKENS)
        }
    }

    test("a run waits for a platform model that is not available") {
        val model = saying("Hi").apply { obstacle = "still downloading" }
        Runner.start(config(model)).use { runner ->
            expectIn(runner.send("Hello").toList().only<RunEvent.NoProvider>().reasons[0].reason, "still downloading")
            model.obstacle = null
            PlatformModel.changed()
            expect(runner.events().filterIsInstance<RunEvent.Finished>().first().text, "Hi")
        }
    }

    test("each error of a platform model pauses or fails the request") {
        val lasting = mapOf(
            Kind.CONTEXT_OVERFLOW to "context_overflow", Kind.REFUSED to "model_refused",
            Kind.UNSUPPORTED to "failed", Kind.FAILED to "failed",
        )
        val passing =
            listOf(Kind.BACKGROUND_USE_BLOCKED, Kind.BUSY, Kind.RATE_LIMITED, Kind.NOT_AVAILABLE, Kind.QUOTA_EXCEEDED)
        for (kind in passing + lasting.keys) {
            Runner.start(config(Script { throw PlatformModelException(kind, "no") })).use {
                expectError(lasting[kind] ?: "no_provider") { it.ask("Hello") }
            }
        }
        Runner.start(config(Script { error("a bug") })).use {
            val failed = it.send("Hello").toList().only<RunEvent.Failed>()
            expectIn(failed.error, "a bug")
            expect(Triple(failed.kind, failed.actor, failed.isFinal), Triple(FailureKind.OTHER, Actor.MODEL, true))
        }
    }
}
