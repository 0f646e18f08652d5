import Foundation

/// Something that happened in a run.
public enum RunEvent: Equatable, Sendable {
    /// The user said something.
    case userMessage(String)
    /// A provider was chosen for a turn.
    case routed(provider: String, reason: String)
    /// No provider can serve the turn now. `paused` follows.
    case noProvider([Obstacle])
    /// More of the answer.
    case textDelta(String)
    /// More of the model's thinking.
    case reasoningDelta(String)
    /// Discard the deltas of the turn in progress.
    case turnReset
    /// The model reads `summary` from now on, in place of the first `summarized` messages.
    case compacted(summarized: Int, summary: String, provider: String?, usage: Usage)
    /// The model or a tool made a call. Exactly one result follows.
    case toolCalled(ToolCall)
    /// A call has its result.
    case toolResult(ToolResult)
    /// A call waits for `Runner.answer`.
    case question(Question)
    /// A call waits for `Runner.supplyResult` or a push.
    case toolDeferred(id: String)
    /// A call never left the device. It runs when the network changes, or on `Runner.retry`.
    case toolParked(id: String, reason: String)
    /// A source's tools could not be listed, so the run goes on with those that it knows.
    case toolSourceFailed(source: String, error: String)
    /// A call was cut off, and may or may not have taken effect.
    case outcomeUnknown(id: String, name: String)
    /// The true result of such a call.
    case outcomeSettled(ToolResult)
    /// A hook threw or timed out.
    case hookFailed(hook: HookKind, error: String)
    /// The transcript was reverted or imported. Read it again.
    case transcriptReplaced
    /// What follows comes from a new process, which took up unfinished work.
    case resumed
    /// Nothing more happens until a question is answered, a result supplied, or a provider or a network found.
    case paused
    /// The run now belongs to another device.
    case handedOver
    /// The user's message has been dealt with. `text` is the last turn's.
    case finished(stop: Stop, text: String, usage: Usage)
    /// The user's message could not be dealt with.
    case failed(error: String, kind: FailureKind)
    /// An event of a newer library.
    case unknown(JSON)

    static func read(_ json: JSON) -> RunEvent {
        let text = json["text"].text
        let id = json["id"].text
        let error = json["error"].text
        let usage = Usage(json: json["usage"])
        switch json["type"].text {
        case "user_message": return .userMessage(text)
        case "routed": return .routed(provider: json["provider"].text, reason: json["reason"].text)
        case "no_provider": return .noProvider(json["reasons"].list.map { Obstacle(json: $0) })
        case "text_delta": return .textDelta(text)
        case "reasoning_delta": return .reasoningDelta(text)
        case "turn_reset": return .turnReset
        case "compacted":
            let (count, summary) = (json["summarized"].number, json["summary"].text)
            return .compacted(summarized: count, summary: summary, provider: json["provider"].asString, usage: usage)
        case "tool_called": return .toolCalled(ToolCall(json: json))
        case "tool_result": return .toolResult(ToolResult(json: json))
        case "question": return .question(Question(json: json))
        case "tool_deferred": return .toolDeferred(id: id)
        case "tool_parked": return .toolParked(id: id, reason: json["reason"].text)
        case "tool_source_failed": return .toolSourceFailed(source: json["source"].text, error: error)
        case "outcome_unknown": return .outcomeUnknown(id: id, name: json["name"].text)
        case "outcome_settled": return .outcomeSettled(ToolResult(json: json))
        case "hook_failed":
            guard let hook = HookKind(rawValue: json["hook"].text) else { return .unknown(json) }
            return .hookFailed(hook: hook, error: error)
        case "transcript_replaced": return .transcriptReplaced
        case "resumed": return .resumed
        case "paused": return .paused
        case "handed_over": return .handedOver
        case "finished": return .finished(stop: Stop(rawValue: json["stop"].text) ?? .other, text: text, usage: usage)
        case "failed": return .failed(error: error, kind: FailureKind(rawValue: json["kind"].text) ?? .other)
        default: return .unknown(json)
        }
    }
}

/// A run's events, for one `for try await`. Dropping them stops the listening, and not the run.
public final class RunEvents: AsyncSequence, @unchecked Sendable {
    public typealias Element = RunEvent

    public struct AsyncIterator: AsyncIteratorProtocol {
        public typealias Element = RunEvent

        let owner: RunEvents
        var items: AsyncThrowingStream<JSON, Error>.Iterator

        public mutating func next() async throws -> RunEvent? {
            guard let item = try await items.next() else { return nil }
            owner.position.set(item["cursor"].asString)
            return RunEvent.read(item["event"])
        }
    }

    /// Held so that the run stays open while someone listens.
    private let runner: Runner
    private let stream: AsyncThrowingStream<JSON, Error>
    fileprivate let position = Locked<String?>(nil)

    init(runner: Runner, stream: AsyncThrowingStream<JSON, Error>) {
        self.runner = runner
        self.stream = stream
    }

    /// The place after the last event read, which can be stored and given to `Runner.events(after:)`.
    public var cursor: String? { position.value }

    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(owner: self, items: stream.makeAsyncIterator()) }
}

/// Why a request ended.
public enum Stop: String, Sendable {
    /// The model was done.
    case endTurn = "end_turn"
    /// A limit of the configuration was reached.
    case maxTokens = "max_tokens", maxTurns = "max_turns", tokenBudget = "token_budget"
    /// The model kept making the same calls for the same results.
    case repeatedCalls = "repeated_calls"
    /// The app cancelled it.
    case cancelled
    /// A reason of a newer library.
    case other
}

/// Why a request failed, where an app can act on that.
public enum FailureKind: String, Sendable {
    case badCredentials = "bad_credentials", quotaSpent = "quota_spent", contextOverflow = "context_overflow"
    case refused, other
}

/// Token counts.
public struct Usage: Equatable, Sendable {
    /// Prompt tokens, the cached ones included.
    public let inputTokens: Int
    /// Prompt tokens that were not computed again.
    public let cachedTokens: Int
    /// Generated tokens.
    public let outputTokens: Int

    init(json: JSON) {
        inputTokens = json["input_tokens"].number
        cachedTokens = json["cached_tokens"].number
        outputTokens = json["output_tokens"].number
    }
}

/// Why a provider cannot serve a turn.
public struct Obstacle: Equatable, Sendable {
    /// Its name.
    public let provider: String
    /// The cause, for a person.
    public let reason: String
    /// Set if waiting will not help.
    public let lasting: FailureKind?

    init(json: JSON) {
        provider = json["provider"].text
        reason = json["reason"].text
        lasting = FailureKind(rawValue: json["lasting"].text)
    }
}
