package dev.agentlib.test

import dev.agentlib.*
import java.io.File
import java.util.concurrent.atomic.AtomicReference
import kotlin.random.Random
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.seconds
import kotlinx.coroutines.*
import kotlinx.coroutines.flow.*

fun Suite.runTests() {
    test("a store lists, pages, exports and deletes, and a run moves to another") {
        val (store, model) = Store(newFolder()) to saying("Hi")
        val image = ImagePart("image/png", byteArrayOf(-119, 80, 78, 71))
        val config = config(model).copy(
            store = store, runId = "chat", place = { Place(1.hours, "Europe/Paris", "fr-FR") },
            maxTurns = 5, maxRepeats = 3, tokenBudget = 100_000, maxResultBytes = 4096,
        )
        val state = Runner.start(config).use { runner ->
            expect(runner.ask("Look", listOf(image)), "Hi")
            expectError("exists") { Runner.start(config) }
            expectError("owned") { Runner.reopen("chat", config) }
            expectIn(runner.serializeState().toJson(), "Look")
            runner.handOver().also { expect(runner.status(), RunStatus.HANDED_OVER) }
        }
        expect(store.runs().map { it.id }, listOf("chat"))
        val page = store.transcript("chat", 0, 1)
        expect(page.count to page.messages.single().images.single().data.toList(), 2 to image.data.toList())
        expectIn(page.messages.single().moment.orEmpty(), "UTC+01:00, Europe/Paris. Locale: fr-FR")
        expectIn(store.export("chat").toJson(), "Look")
        store.delete("chat")
        expectError("no_such_run") { Runner.reopen("chat", config) }

        val saved = AtomicReference<RunState>()
        val elsewhere = config(model).copy(onSave = saved::set, place = Place::current, localOnly = true)
        Runner.resume(RunState.fromJson(state.toJson()), elsewhere).use { expect(it.ask("Again"), "Hi") }
        expectIn(saved.get().toJson(), "Again")
        expectError("state") { Runner.resume(RunState.fromJson("{"), elsewhere) }
    }

    test("a cursor gives the events after it, and unknown ones are passed on") {
        Runner.start(config(saying("Hi"))).use { runner ->
            runner.ask("One")
            val cursor = runner.events().first { it is RunEvent.Finished }.cursor
            runner.ask("Two")
            val later = runner.events(after = cursor).onEach { if (it.isFinal) runner.close() }.toList()
            expect((later.first() as RunEvent.UserMessage).text, "Two")
        }
        val novel = mapOf("type" to "novel", "x" to 1)
        expect(readEvent(novel).toJson(), novel)
    }

    test("open starts a run, and later takes it up") {
        val config = config(saying("Hi")).copy(store = Store(newFolder()))
        Runner.open("chat", config).use { it.ask("One") }
        Runner.open("chat", config).use {
            expect(Triple(it.id, it.transcript().count, it.reply()), Triple("chat", 2, null))
        }
    }

    test("suspend and wake take effect in the order of the calls") {
        val hooks = Hooks().apply { recording() }
        Runner.start(config(saying("Hi")).copy(hooks = hooks, startSuspended = true)).use { runner ->
            repeat(50) {
                coroutineScope {
                    launch(start = CoroutineStart.UNDISPATCHED) { runner.suspend(2.seconds) }
                    launch(start = CoroutineStart.UNDISPATCHED) { runner.wake() }
                }
                expect(withTimeout(5.seconds) { runner.ask("Awake?") }, "Hi")
            }
        }
    }

    test("the device's readings fire their hooks") {
        val hooks = Hooks()
        val seen = hooks.recording()
        val calm = DeviceState(90, false, false, Thermal.NOMINAL, 8L shl 30, Network.UNMETERED, false)
        Device.update(calm)
        Runner.start(config(saying("Hi")).copy(hooks = hooks, lowBatteryPercent = 40)).use { runner ->
            Device.update(DeviceState(batteryPercent = 35, thermal = Thermal.SERIOUS, network = Network.METERED))
            runner.memoryPressure()
            eventually("the hooks fire") {
                seen.any { it is HookEvent.OnLowBattery && it.percent == 35 } &&
                    seen.any { it is HookEvent.OnThermalChange && it.thermal == Thermal.SERIOUS } &&
                    seen.any { it is HookEvent.OnNetworkChange && it.network == Network.METERED } &&
                    seen.any { it is HookEvent.OnMemoryPressure }
            }
        }
        Device.update(calm)
    }

    test("a sealed push starts a run, reaches an open one, and is used once") {
        val folder = newFolder()
        val keyFile = File(folder, "key").path
        val key = agentlib("push", "keygen", keyFile)
        val (device, other) = DeviceKey.generate() to DeviceKey.generate()
        val make = arrayOf("push", "make", "--key", keyFile, "--attachments", folder.path)
        fun push(vararg content: String, to: DeviceKey = device) =
            checkNotNull(PushPayload.tryParse(agentlib(*make, "--to", to.publicKey, *content)))
        expectError("config") { DeviceKey.parse(device.publicKey) }
        val trust = PushTrust(listOf(key), "agentlib", listOf(DeviceKey.parse(device.reveal()))) { File(folder, it).readBytes() }
        val hooks = Hooks().apply { recording() }
        val config = config(saying("Hi")).copy(store = Store(newFolder()), push = trust, hooks = hooks)
        val long = Random(1).run { String(CharArray(9000) { 'a' + nextInt(26) }) }
        checkNotNull(Runner.resumeFromPush(push("--run-id", "daily", "--message", long), config, 20.seconds)).use {
            expect(it.transcript().messages.map(Message::text), listOf(long, "Hi"))
            it.wake()
            val second = push("--run-id", "daily", "--message", "More", "--fcm")
            expect(it.receivePush(second), true)
            expectError("push") { it.receivePush(second) }
            expectError("push") { it.receivePush(push("--run-id", "daily", "--message", "Stray", to = other)) }
        }
        expect(Runner.resumeFromPush(push("--run-id", "absent", "--result", "1.0", "x"), config, 5.seconds), null)
        expect(listOf("", "[", """{"data": 1}""").mapNotNull(PushPayload::tryParse), emptyList())
    }

    test("a lost push is caught up on, once") {
        val keyFile = File(newFolder(), "key").path
        val key = agentlib("push", "keygen", keyFile)
        val lost = agentlib("push", "make", "--key", keyFile, "--readable", "--run-id", "daily", "--message", "Lost")
        val trust = PushTrust(listOf(key), "agentlib", pending = { listOf("garbled", lost) })
        val config = config(saying("Hi")).copy(store = Store(newFolder()), push = trust, deferredTimeout = 9.seconds)
        with(Runner.catchUp(config)) { expect(runs + unfinished + problems, listOf("daily", "the push is malformed")) }
        expect(Runner.catchUp(config).runs, emptyList())
        Runner.reopen("daily", config).use { expect(it.transcript().messages.map(Message::text), listOf("Lost", "Hi")) }
    }

    test("by default, work on a push stops soon enough for FCM's handler") {
        val keyFile = File(newFolder(), "key").path
        val trust = PushTrust(listOf(agentlib("push", "keygen", keyFile)), "agentlib")
        val made = agentlib("push", "make", "--key", keyFile, "--readable", "--run-id", "daily", "--message", "Slow")
        val config = config(Script { awaitCancellation() }).copy(store = Store(newFolder()), push = trust)
        val runner = withTimeout(12.seconds) { Runner.resumeFromPush(checkNotNull(PushPayload.tryParse(made)), config) }
        checkNotNull(runner).use { expect(it.transcript().messages.map(Message::text), listOf("Slow")) }
    }

    test("a hook writes the summary of a compaction") {
        val hooks = Hooks().apply { recording() }
        hooks.register<HookEvent.PreCompact> { event, _ -> HookOutcome.replace("${event.messages.size} messages") }
        val model = Script(profile = PlatformProfile(1500)) { emit(PlatformEvent.delta("Noted.")) }
        Runner.start(config(model).copy(hooks = hooks)).use { runner ->
            val events = (1..12).flatMap { runner.send("Fact $it. " + "The sky is wide. ".repeat(30)).toList() }
            val compacted = events.filterIsInstance<RunEvent.Compacted>().first()
            expect(compacted.summary, "${compacted.summarized} messages")
        }
    }

    test("each of the 22 hooks has arrived as its own type") {
        expect(hookKinds.size, 22)
        expect(hookKinds.map { it.name } - hooksSeen.map { it.javaClass.simpleName }.toSet(), emptyList())
    }
}
