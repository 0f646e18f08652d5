package dev.agentlib.test

import dev.agentlib.*
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.*
import kotlinx.coroutines.flow.*

fun Suite.closingTests() {
    test("a closed runner refuses each use, and closes again quietly") {
        val runner = Runner.start(config(saying("Hi")))
        val early = runner.send("Hello")
        List(4) { launch { runner.close() } }.joinAll()
        runner.close()
        check(runner.isClosed)
        expectError("closed") { early.collect() }
        expectError("closed") { runner.events().collect() }
        expectError("closed") { runner.ask("Hello") }
        expectError("closed") { runner.suspend(1.seconds) }
        expectError("closed") { runner.transcript() }
    }

    test("closing cancels a running tool, and ends those who wait") {
        val gate = Gate()
        val runner = Runner.start(config(caller(), plain("stuck") { gate.hang() }))
        val asking = launch { expectError("closed") { runner.ask("stuck") } }
        val watching = async(start = CoroutineStart.UNDISPATCHED) { runner.events().toList() }
        gate.entered.join()
        runner.close()
        joinAll(asking, gate.left)
        expect(watching.await().only<RunEvent.ToolCalled>().call.name, "stuck")
    }

    test("a tool can close its own runner, and a cancelled coroutine closes its own") {
        val (own, returned) = CompletableDeferred<Runner>() to Job()
        val quit = plain("quit") { own.await().close().also { returned.complete() } }
        val config = config(caller(), quit).copy(store = Store(newFolder()))
        val runner = Runner.start(config).also(own::complete)
        expectError("closed") { runner.ask("quit") }
        returned.join()
        val gate = Gate()
        val user = launch { Runner.reopen(runner.id, config).use { gate.hang() } }
        gate.entered.join()
        user.cancelAndJoin()
        Runner.reopen(runner.id, config).use { expect(it.wait(), RunStatus.IDLE) }
    }

    test("a collector that is cancelled or stalls does not hold the run up") {
        val model = Script { repeat(2000) { emit(PlatformEvent.delta("$it ")) } }
        val whole = (0..<2000).joinToString(" ")
        Runner.start(config(model)).use { runner ->
            val (cancelled, stalled) = Gate() to Gate()
            val watcher = launch { runner.events().collect { stalled.hang() } }
            val collector = launch { runner.send("Count").collect { if (it is RunEvent.TextDelta) cancelled.hang() } }
            joinAll(cancelled.entered, stalled.entered)
            collector.cancelAndJoin()
            expect(runner.wait(), RunStatus.IDLE)
            expect(runner.transcript(offset = 1).messages.single().text.trim(), whole)
            val deltas = runner.send("Again").filterIsInstance<RunEvent.TextDelta>().toList()
            expect(deltas.joinToString("") { it.text }.trim(), whole)
            watcher.cancel()
        }
    }

    test("cancelling a request cancels the model's flow") {
        val gate = Gate()
        Runner.start(config(Script { gate.hang() })).use { runner ->
            val events = async { runner.send("Hello").toList() }
            gate.entered.join()
            runner.cancel()
            gate.left.join()
            expect(events.await().only<RunEvent.Finished>().stop, Stop.CANCELLED)
        }
    }

    test("an opening that fails or is cancelled holds nothing") {
        val twin = plain("twin") { null }
        expectError("config", Actor.APP) { Runner.start(config(saying("Hi"), twin, twin)) }
        val odd = tool("odd", "Odd.", Schema.obj().with("default", Any())) { _, _ -> null }
        expectError("invalid") { Runner.start(config(saying("Hi"), odd)) }

        val config = config(saying("Hi")).copy(store = Store(newFolder()), runId = "chat")
        Runner.start(config).close()
        for (wait in 0L..10) {
            withTimeoutOrNull(wait) { Runner.reopen("chat", config).use { awaitCancellation() } }
            eventually("the run is free") { runCatching { Runner.reopen("chat", config).close() }.isSuccess }
        }
    }
}
