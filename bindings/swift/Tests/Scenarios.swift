// The package against the real library and real models.
import Agentlib
import Foundation
import UIKit

private struct Text: Codable {
    let to: String
    let text: String
}

private struct Capital: Codable {
    let city: String
}

/// Its effect is a line in the file `outbox`.
private func messenger(in folder: URL) async throws -> RunConfig {
    let outbox = folder.appendingPathComponent("outbox")
    let send = tool(
        name: "message.send", description: "Send a text message to a person.",
        schema: .object(["to": .string(), "text": .string()]), highImpact: true
    ) { (message: Text, _: ToolContext) -> String in
        try Data("\(outgoing(in: folder))\(message.to)\n".utf8).write(to: outbox)
        return "Sent."
    }
    return try await granite(AgentSpec(name: "messenger", instructions: "Answer briefly.", tools: [send]), in: folder)
}

private func outgoing(in folder: URL) -> String {
    (try? String(contentsOf: folder.appendingPathComponent("outbox"), encoding: .utf8)) ?? ""
}

private func granite(_ agent: AgentSpec, in folder: URL) async throws -> RunConfig {
    let model = try await LocalModel.open(pulled("granite-4.0-350m"), embedder: pulled("minilm-multilingual"))
    return RunConfig(agent: agent, models: [.local(model)], store: Store(folder: folder.appendingPathComponent("runs")))
}

/// The process that is killed at the question.
func askAndWait(in folder: URL) async throws {
    let runner = try await Runner.open("chat", config: messenger(in: folder))
    _ = try await runner.send("Text Ann that I am late").all()
    try FileHandle.standardOutput.write(contentsOf: Data("asked".utf8))
    try await Task.sleep(nanoseconds: 100_000_000_000)
    try await runner.close()
}

let scenarios: [(String, @Sendable () async throws -> Void)] = [
    ("a question outlasts a kill, and the tool runs once", {
        let (folder, victim, output) = (try newFolder(), Process(), Pipe())
        victim.executableURL = URL(fileURLWithPath: CommandLine.arguments[0])
        victim.arguments = ["--victim", folder.path]
        victim.standardOutput = output
        try victim.run()
        try expect(String(decoding: output.fileHandleForReading.availableData, as: UTF8.self), "asked")
        kill(victim.processIdentifier, SIGKILL)
        try expect(try output.fileHandleForReading.readToEnd(), nil)

        var config = try await messenger(in: folder)
        config.takeOver = true
        let runner = try await Runner.open("chat", config: config)
        let questions = try await runner.questions()
        try expect(questions.map { $0.call.arguments["to"] }, ["Ann"])
        try expect(outgoing(in: folder), "")
        try await runner.answer(questions[0].call.id, approve: true)
        _ = try await runner.reply()
        try expect(outgoing(in: folder), "Ann\n")
        try expect(try await runner.transcript().messages.flatMap { $0.calls }, [questions[0].call])
        try await runner.close()
        try await expectError(.closed) { _ = try await runner.status() }
    }),
    ("an answer streams, fits its schema, and can be taken back", {
        var agent = AgentSpec(name: "atlas", instructions: "")
        agent.outputSchema = .object(["city": .string()])
        let runner = try await Runner.start(granite(agent, in: newFolder()))
        let before = try await runner.snapshot("empty")
        let events = try await runner.send("What is the capital of France?").all()
        let text = events.each(RunEvent.TextDelta.self).map { $0.text }.joined()
        try expect(events.each(RunEvent.Finished.self).map { [$0.text, $0.stop.rawValue] }, [[text, "end_turn"]])
        try expect(events.each(RunEvent.PartialAnswer.self).last?.value, ["city": "Paris"])
        try expect(try await runner.ask("What is the capital of Japan?", for: Capital.self).city, "Tokyo")
        try expect([try await runner.countTokens("The capital of France"), try await runner.contextUse().limit], [4, 4096])
        try await runner.revert(to: before.id)
        try expect(try await runner.transcript().count, 0)
        try await runner.close()
    }),
    ("an imported chat is answered in JSON, again, edited, forked and listed", {
        var agent = AgentSpec(name: "atlas", instructions: "")
        agent.outputSchema = .object(["city": .string()])
        let config = try await granite(agent, in: newFolder())
        let history = [EarlierMessage(.user, text: "Hello", time: Date(timeIntervalSince1970: 7)), EarlierMessage(.assistant, text: "Hi.")]
        let runner = try await Runner.start(config, history: history)
        let answer = { (events: RunEvents) in try await events.all().each(RunEvent.Finished.self).first?.text }
        try expect(try await answer(runner.send("What is the capital of France?")), has: "Paris")
        try expect(try await answer(runner.regenerate()), has: "Paris")
        try expect(try await answer(runner.edit(2, text: "What is the capital of Japan?")), has: "Tokyo")
        let first = try await runner.follow().first { _ in true }
        let messages = (first as? RunEvent.TranscriptLoaded)?.messages ?? []
        try expect(Set(messages.map { $0.id }).count, 4)
        try expect(messages[0].time?.timeIntervalSince1970, 7)

        let fork = try await Runner.resume(runner.fork(2), config: config)
        try await fork.setTitle("Greeting")
        try await fork.setMetadata(["pinned": true])
        let found = try await config.store?.conversations(words: "greeting").first
        try expect(found?.id, fork.id)
        try expect(found?.metadata, ["pinned": true])
    }),
    ("a custom route picks a scripted model, and a script is evaluated", {
        let lookUp = ScriptedTurn.call("look", [:])
        let second = ScriptedModel([lookUp.andCall("look", [:]), .text("Seen.")], name: "second", pace: 0)
        let models: [ModelProvider] = [.scripted(ScriptedModel([.error("not me")])), .scripted(second)]
        var config = RunConfig(agent: AgentSpec(name: "a", instructions: ""), models: models)
        config.route = .custom { now in now.offers.last.map { RouteChoice($0, reason: "it is last") } }
        let events = try await Runner.start(config).send("Look").all()
        try expect(Set(events.each(RunEvent.Routed.self).map { "\($0.provider): \($0.reason)" }), ["second: it is last"])
        try expect(events.each(RunEvent.ToolResult.self).count, 2)

        let suite = """
            {"tools": [{"name": "look", "schema": {"type": "object"}}],
             "cases": [{"prompt": "Look", "expect": {"name": "look"}}, {"prompt": "Hello", "expect": null}]}
            """
        try expect(try await evaluate(suite, model: .scripted(ScriptedModel([lookUp]))).accuracy, 0.5)
    }),
    ("the background suspends a run, and the foreground wakes it", {
        let (folder, (seen, sink)) = (try newFolder(), AsyncStream<String>.makeStream())
        var config = try await granite(AgentSpec(name: "idle", instructions: ""), in: folder)
        config.hooks.register(HookEvent.OnSuspend.self) { _, _ in sink.yield("suspended"); return .carryOn() }
        config.hooks.register(HookEvent.OnResume.self) { _, _ in sink.yield("woken"); return .carryOn() }
        let runner = try await Runner.start(config)
        var hooks = seen.makeAsyncIterator()
        runner.followApp()
        let steps = [
            (UIApplication.didEnterBackgroundNotification, "suspended"), (UIApplication.didBecomeActiveNotification, "woken"),
        ]
        for (name, hook) in steps {
            DispatchQueue.main.async { NotificationCenter.default.post(name: name, object: nil) }
            try expect(await hooks.next(), hook)
        }
        try await runner.close()
    }),
    ("a folder is searched by meaning, and facts are kept", {
        let (folder, store) = (try newFolder(), Store(folder: try newFolder()))
        try Data("The tyres need air.".utf8).write(to: folder.appendingPathComponent("car.md"))
        try Data("Dentist on Monday.".utf8).write(to: folder.appendingPathComponent("teeth.md"))
        let (embedder, english) = (try await pulled("minilm-multilingual"), try await pulled("mpnet-base"))
        let index = FolderIndex(folder: folder, embedder: embedder, english: english, store: store)
        try expect(try await index.update().embedded, 2)
        try expect(try await index.query("vehicle").first?.path, "/car.md")
        try await expectError(.refused) { _ = try await index.search(" ") }

        let id = try await store.editFact("a", id: store.addFact("a", text: "I live in Graz"), text: "I live in Linz")
        try expect(try await store.facts("a").map { $0.text }, ["I live in Linz"])
        try expect(try await store.deleteFact("a", id: id), true)
    }),
    ("a model reads a picture", {
        let model = try await LocalModel.open(pulled("smolvlm-256m"), pictureSize: 512)
        let runner = try await Runner.start(RunConfig(agent: AgentSpec(name: "viewer", instructions: ""), models: [.local(model)]))
        try expect(try await runner.ask("Read the list.", images: [photo(sample("list.png"))]), has: "apples")
        try expect(try await runner.transcript().messages[0].images.map { $0.mediaType }, ["image/png"])
        try await runner.close()
    }),
    ("a recording and a microphone are heard", {
        let transcriber = Transcriber(try await pulled("whisper-tiny"))
        try expect(try await transcriber.transcribe(sample("note.m4a")).text, has: "lunch")
        let microphone = try await transcriber.listen(rate: 16_000)
        try await microphone.push(sample("note.wav").dropFirst(44))
        try expect(try await microphone.finish().text, has: "lunch")
    }),
]
