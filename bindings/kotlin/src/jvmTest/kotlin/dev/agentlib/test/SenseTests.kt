package dev.agentlib.test

import dev.agentlib.*
import java.io.File
import kotlinx.coroutines.flow.toList

private fun sample(name: String) = File("tests/it/senses/inputs", name).readBytes()

fun Suite.senseTests() {
    test("a folder is searched by meaning, and facts are kept") {
        val (folder, store) = newFolder() to Store(newFolder())
        File(folder, "car.md").writeText("The tyres need air.")
        File(folder, "teeth.md").writeText("Dentist on Monday.")
        val index = FolderIndex(folder, pulled("minilm-multilingual"), store)
        expect(index.update().embedded, 2)
        expect(index.query("vehicle").first().path to index.search("tooth").first().path, "/car.md" to "/teeth.md")

        val id = store.editFact("a", store.addFact("a", "I live in Graz"), "I live in Linz")
        expect(store.facts("a").single().text, "I live in Linz")
        expect(store.deleteFact("a", id) to store.deleteFact("a", id), true to false)
    }

    test("a model reads a picture, within the budget") {
        val file = pulled("smolvlm-256m")
        val model = LocalModel.open(file, projector = file.resolveSibling("mmproj-${file.name}"), pictureSize = 512)
        Runner.start(RunConfig(AgentSpec("viewer", ""), listOf(model))).use {
            expectIn(it.ask("Read the list.", listOf(ImagePart("image/*", sample("list.png")))), "apples")
        }
        model.close()
        Models.setMemoryBudget(1)
        try {
            expectError("model") { Transcriber(pulled("whisper-tiny")).transcribe(sample("5.mp3")) }
        } finally {
            Models.setMemoryBudget(null)
        }
    }

    test("a recording and a microphone are heard") {
        val transcriber = Transcriber(pulled("whisper-tiny"), language = "en", threads = 1)
        expectIn(transcriber.transcribe(sample("note.m4a")).text, "lunch")
        val microphone = transcriber.listen(16_000)
        microphone.push(sample("note.wav").drop(44).toByteArray())
        expectIn(microphone.finish().text, "lunch")
    }

    test("a voice note comes with memories and context, and a tool returns a picture") {
        val (embedder, store) = pulled("minilm-multilingual") to Store(newFolder())
        store.addFact("tester", "My timer is for the pasta")
        val camera = plain("camera") { it.attachPicture(sample("flag.png")) }
        val model = Script { emit(if (it.messages.size == 1) PlatformEvent.call("camera", emptyMap()) else PlatformEvent.delta("Done.")) }
        val config = RunConfig(
            AgentSpec("tester", "", listOf(camera), search = Search(embedder, "/tmp", pulled("mpnet-base"))),
            listOf(model), store = store,
            memory = embedder, transcriber = Transcriber(pulled("whisper-tiny")),
        )
        Runner.start(config).use { runner ->
            val events = runner.send("", audio = sample("5.mp3"), context = "At home.").toList()
            expectIn(events.only<RunEvent.Transcribed>().text, "timer")
            expect(events.only<RunEvent.ToolResult>().pictures.single().toList(), sample("flag.png").toList())
            expect(runner.transcript().messages.first().text, "Set a timer for 25 minutes.")
        }
        for (part in listOf("pasta", "At home.")) expectIn(model.requests.first().messages.first().text, part)
        check(model.requests.first().tools.any { it.name == "search" })
    }
}
