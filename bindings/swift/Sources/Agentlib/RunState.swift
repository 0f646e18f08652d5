import Foundation

/// A whole run, which can be stored or sent to another device.
public struct RunState: Equatable, Sendable {
    let json: String

    /// Takes what `toJSON` gave. `Runner.resume` checks it.
    public static func fromJSON(_ json: String) -> RunState { RunState(json: json) }

    /// The state as text.
    public func toJSON() -> String { json }
}

/// Where a run stands.
public enum RunStatus: String, Sendable {
    /// It waits for a message.
    case idle
    /// It has work to do, now or when it is resumed.
    case working
    /// It waits for an answer, a deferred result, a provider or a network.
    case paused
    /// It belongs to another device.
    case handedOver = "handed_over"
}

/// A point that a run can go back to.
public struct Snapshot: Equatable, Identifiable, Sendable {
    /// For `Runner.revert`.
    public let id: Int
    /// The app's label, or the library's.
    public let label: String
    /// The call before which it was taken, if any.
    public let beforeCall: String?
    /// How many messages the transcript had.
    public let messageCount: Int

    init(json: JSON) {
        id = json["id"].number
        label = json["label"].text
        beforeCall = json["before_call"].asString
        messageCount = json["message_count"].number
    }
}

/// What a revert could not undo.
public struct Reversal: Sendable {
    /// The calls whose outside effects still stand.
    public let standingEffects: [ToolCall]
    /// The files that were left because someone else has changed them.
    public let keptFiles: [String]
}

/// How a suspension went.
public struct SuspendReport: Sendable {
    /// The seconds until the run was safe.
    public let committedIn: TimeInterval
    /// The `onSuspend` hooks ended within the deadline.
    public let hooksFinished: Bool
    /// The model has stopped computing.
    public let engineIdle: Bool
}
