import Foundation

/// A model that the system or the app runs. It gets one request at a time, and should keep nothing between them.
public protocol PlatformModel: Sendable {
    /// The name in events.
    var name: String { get }

    /// What it can do.
    var profile: PlatformProfile { get }

    /// Nil if it can serve now, or else why not. It is asked before each turn.
    func availability() async -> String?

    /// Emits one turn, which is complete when this returns. Its task is cancelled when the turn is given up.
    func generate(_ request: PlatformRequest, emit: @escaping @Sendable (PlatformEvent) -> Void) async throws
}

/// Says that a platform model may have become available, so that paused runs go on.
public func platformModelsChanged() { Channel.shared.post("platform.changed", [:]) }

/// What a platform model can do.
public struct PlatformProfile: Sendable {
    let encoded: Fields

    /// - Parameters:
    ///   - contextTokens: The most tokens in a prompt and its answer.
    ///   - background: It may run while the app is in the background.
    ///   - images: It takes images.
    ///   - tools: It calls tools by its own means. Otherwise they are described in the instructions.
    ///   - structuredOutput: It keeps to a schema by its own means.
    public init(
        contextTokens: Int,
        background: Bool = false,
        images: Bool = false,
        tools: Bool = false,
        structuredOutput: Bool = false
    ) {
        encoded = [
            "context_tokens": contextTokens, "background": background, "images": images, "tools": tools,
            "structured_output": structuredOutput,
        ]
    }
}

/// One turn for a platform model.
public struct PlatformRequest: Sendable {
    /// A tool that the model may call.
    public struct ToolSpec: Sendable {
        public let name: String
        public let description: String
        /// The JSON Schema of its arguments.
        public let schema: JSON
    }

    let json: JSON

    /// The agent's instructions, and what the model cannot be told in another way.
    public var instructions: String { json["instructions"].text }

    /// The newest exchanges that should fit.
    public var messages: [Message] { json["messages"].list.map { Message(json: $0) } }

    /// Empty unless the profile has `tools`.
    public var tools: [ToolSpec] {
        json["tools"].list.map { (spec: JSON) -> ToolSpec in
            ToolSpec(name: spec["name"].text, description: spec["description"].text, schema: spec["schema"])
        }
    }

    /// Nil unless the profile has `structuredOutput`.
    public var outputSchema: JSON? { json["output_schema"] == JSON.null ? nil : json["output_schema"] }

    /// 0 always picks the best token.
    public var temperature: Double { json["temperature"].asDouble ?? 0 }

    /// The most tokens that the turn may produce.
    public var maxTokens: Int? { json["max_tokens"].asInt }

    /// The whole turn as one text, for a model that takes nothing else.
    public var prompt: String { json["prompt"].text }
}

/// A piece of a platform model's turn.
public enum PlatformEvent: Sendable {
    /// More text.
    case delta(String)
    /// All the text so far.
    case snapshot(String)
    /// The model wants a tool. Do not run it: end the turn, and the next request has the result.
    case call(name: String, arguments: JSON)
    /// The token limit has cut the turn short.
    case truncated

    var encoded: WireValue {
        switch self {
        case .delta(let text): return nested(["delta": text])
        case .snapshot(let text): return nested(["snapshot": text])
        case .call(let name, let arguments): return nested(["call": nested(["name": name, "arguments": arguments])])
        case .truncated: return JSON.string("truncated")
        }
    }
}

/// What a platform model throws to steer the route. Any other error counts as `unsupported`.
public struct PlatformError: LocalizedError, Sendable {
    /// The cases, grouped by what the route does.
    public enum Kind: String, Sendable {
        /// Takes another model, or pauses.
        case backgroundUseBlocked = "background_use_blocked", busy, rateLimited = "rate_limited"
        case notAvailable = "not_available", quotaExceeded = "quota_exceeded"
        /// Compacts, and asks again.
        case contextOverflow = "context_overflow"
        /// Fails the request.
        case refused
        /// Takes another model, or fails the request.
        case unsupported
    }

    /// What went wrong.
    public let kind: Kind
    /// The cause, for a person.
    public let message: String
    /// How many seconds the model should rest.
    public let retryAfter: TimeInterval?

    public init(_ kind: Kind, _ message: String, retryAfter: TimeInterval? = nil) {
        self.kind = kind
        self.message = message
        self.retryAfter = retryAfter
    }

    public var errorDescription: String? { message }
}

func encodePlatformModel(_ model: any PlatformModel, in scope: Scope) -> Fields {
    let availability = scope.function { (_: Request) async throws -> WireValue in
        guard let reason = await model.availability() else { return JSON.null }
        return JSON.string(reason)
    }
    let body: Callback.Body = { (request: Request) async throws -> WireValue in
        let turn = PlatformRequest(json: request.input)
        try await model.generate(turn, emit: { Channel.shared.emit($0.encoded, to: request.id) })
        return JSON.null
    }
    let report: Callback.Report = { (error: Error) -> Fields in
        guard let known = error as? PlatformError else { return Callback.failed(error) }
        return ["kind": known.kind.rawValue, "message": known.message, "retry_after_ms": milliseconds(known.retryAfter)]
    }
    let generate = scope.add(Callback(isInterruptible: true, report: report, body: body))
    return model.profile.encoded.adding(["name": model.name, "availability": availability, "generate": generate])
}
