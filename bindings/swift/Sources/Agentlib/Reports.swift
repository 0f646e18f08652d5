import Foundation

/// Where a run stands. Later releases may add more.
public struct RunStatus: RawRepresentable, Hashable, Sendable {
    /// Its name in snake case.
    public let rawValue: String

    public init(rawValue: String) { self.rawValue = rawValue }

    /// It waits for a message.
    public static let idle = RunStatus(rawValue: "idle")
    /// It has work to do, now or when it is woken.
    public static let working = RunStatus(rawValue: "working")
    /// It waits for an answer, a deferred result, a model or a network.
    public static let paused = RunStatus(rawValue: "paused")
    /// It belongs to another device.
    public static let handedOver = RunStatus(rawValue: "handed_over")
}

/// Why a request ended. Later releases may add more.
public struct Stop: RawRepresentable, Hashable, Sendable {
    /// Its name in snake case.
    public let rawValue: String

    public init(rawValue: String) { self.rawValue = rawValue }

    /// The model was done.
    public static let endTurn = Stop(rawValue: "end_turn")
    /// The turn reached its token limit or the end of the context.
    public static let maxTokens = Stop(rawValue: "max_tokens")
    /// The request reached its limit of turns.
    public static let maxTurns = Stop(rawValue: "max_turns")
    /// The request used up its token budget.
    public static let tokenBudget = Stop(rawValue: "token_budget")
    /// The model kept making the same calls for the same results.
    public static let repeatedCalls = Stop(rawValue: "repeated_calls")
    /// The app cancelled it.
    public static let cancelled = Stop(rawValue: "cancelled")
}

/// Why a request failed, where an app can act on that. Later releases may add more.
public struct FailureKind: RawRepresentable, Hashable, Sendable {
    /// Its name in snake case.
    public let rawValue: String

    public init(rawValue: String) { self.rawValue = rawValue }

    /// The key or token is missing, wrong or not allowed this model.
    public static let badCredentials = FailureKind(rawValue: "bad_credentials")
    /// The account has no credit or quota left.
    public static let quotaSpent = FailureKind(rawValue: "quota_spent")
    /// The conversation does not fit the model's context.
    public static let contextOverflow = FailureKind(rawValue: "context_overflow")
    /// The model or its filter declined.
    public static let refused = FailureKind(rawValue: "refused")
    /// Anything else.
    public static let other = FailureKind(rawValue: "other")
}

/// Token counts.
public struct Usage: Hashable, Sendable {
    let json: JSON

    /// Prompt tokens, the cached ones included.
    public var inputTokens: Int { json["input_tokens"].number }

    /// Prompt tokens that were not computed again.
    public var cachedTokens: Int { json["cached_tokens"].number }

    /// Generated tokens.
    public var outputTokens: Int { json["output_tokens"].number }
}

/// Why a model cannot serve a turn.
public struct Obstacle: Hashable, Sendable {
    let json: JSON

    /// The model's name.
    public var provider: String { json["provider"].text }

    /// The cause, for a person.
    public var reason: String { json["reason"].text }

    /// How the request fails, if waiting cannot help.
    public var lasting: FailureKind? { json["lasting"].asString.map { FailureKind(rawValue: $0) } }
}

/// A point that a run can be reverted to.
public struct Snapshot: Hashable, Identifiable, Sendable {
    let json: JSON

    /// Its number, for `Runner.revert`.
    public var id: Int { json["id"].number }

    /// What it is called.
    public var label: String { json["label"].text }

    /// The id of the call that it was taken for, unless the app took it.
    public var beforeCall: String? { json["before_call"].asString }

    /// The length of the transcript at that point.
    public var messageCount: Int { json["message_count"].number }
}

/// What a revert could not undo.
public struct Reversal: Hashable, Sendable {
    let json: JSON

    /// The calls whose outside effects remain.
    public var standingEffects: [ToolCall] { json["standing_effects"].list.map { ToolCall(json: $0) } }

    /// The files that were left, because someone else has changed them.
    public var keptFiles: [String] { json["kept_files"].list.map { $0.text } }
}

/// How a suspension went.
public struct Suspension: Hashable, Sendable {
    let json: JSON

    /// How long it took until the run was safe.
    public var committedIn: TimeInterval { json["committed_in_ms"].seconds }

    /// Whether the `OnSuspend` hooks ended in time.
    public var hooksFinished: Bool { json["hooks_finished"].flag }

    /// Whether the engine stopped in time.
    public var engineIdle: Bool { json["engine_idle"].flag }
}
