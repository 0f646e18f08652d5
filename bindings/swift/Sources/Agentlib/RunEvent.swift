import Foundation

/// Something that happened in a run. It is a class and not an enum so that later releases can add more.
public class RunEvent: CustomStringConvertible, @unchecked Sendable {
    let json: JSON

    init(json: JSON) { self.json = json }

    /// The place just after it for `Runner.events(after:)`, if it came from a stream.
    public var cursor: String? { json["cursor"].asString }

    /// Whether the run now waits for the app: it finished, failed, paused or moved.
    public var isFinal: Bool { self is Finished || self is Failed || self is Paused || self is HandedOver }

    /// Its JSON text.
    public var description: String { json.wire }

    /// All its fields.
    public func toJSON() -> JSON { json }

    static func read(_ json: JSON) -> RunEvent {
        switch json["type"].text {
        case "user_message": return UserMessage(json: json)
        case "routed": return Routed(json: json)
        case "no_provider": return NoProvider(json: json)
        case "text_delta": return TextDelta(json: json)
        case "reasoning_delta": return ReasoningDelta(json: json)
        case "turn_reset": return TurnReset(json: json)
        case "compacted": return Compacted(json: json)
        case "tool_called": return ToolCalled(json: json)
        case "doubted": return Doubted(json: json)
        case "tool_result": return ToolResult(json: json)
        case "question": return Question(json: json)
        case "tool_deferred": return ToolDeferred(json: json)
        case "tool_parked": return ToolParked(json: json)
        case "tool_source_failed": return ToolSourceFailed(json: json)
        case "outcome_unknown": return OutcomeUnknown(json: json)
        case "outcome_settled": return OutcomeSettled(json: json)
        case "hook_failed": return HookFailed(json: json)
        case "transcript_replaced": return TranscriptReplaced(json: json)
        case "resumed": return Resumed(json: json)
        case "paused": return Paused(json: json)
        case "handed_over": return HandedOver(json: json)
        case "finished": return Finished(json: json)
        case "failed": return Failed(json: json)
        default: return RunEvent(json: json)
        }
    }

    /// The user said something.
    public final class UserMessage: RunEvent, @unchecked Sendable {
        /// The message's text.
        public var text: String { json["text"].text }
    }

    /// A model was chosen for a turn.
    public final class Routed: RunEvent, @unchecked Sendable {
        /// The model's name.
        public var provider: String { json["provider"].text }

        /// Why it was chosen.
        public var reason: String { json["reason"].text }
    }

    /// No model can serve the turn now, and `Paused` follows.
    public final class NoProvider: RunEvent, @unchecked Sendable {
        /// What stands in the way of each.
        public var reasons: [Obstacle] { json["reasons"].list.map { Obstacle(json: $0) } }
    }

    /// More of the answer.
    public final class TextDelta: RunEvent, @unchecked Sendable {
        /// The new text.
        public var text: String { json["text"].text }
    }

    /// More of the model's thinking.
    public final class ReasoningDelta: RunEvent, @unchecked Sendable {
        /// The new text.
        public var text: String { json["text"].text }
    }

    /// Discard the deltas of the turn in progress.
    public final class TurnReset: RunEvent, @unchecked Sendable {}

    /// The model is shown less of the conversation from now on.
    public final class Compacted: RunEvent, @unchecked Sendable {
        /// How many of the transcript's first messages `summary` stands for.
        public var summarized: Int { json["summarized"].number }

        /// What the model reads in their place.
        public var summary: String { json["summary"].text }

        /// The model that has just written it, if one has.
        public var provider: String? { json["provider"].asString }

        /// What asking for it cost.
        public var usage: Usage { Usage(json: json["usage"]) }
    }

    /// The model or a tool made a call, and exactly one `ToolResult` follows.
    public final class ToolCalled: RunEvent, @unchecked Sendable {
        /// The call.
        public var call: ToolCall { ToolCall(json: json) }
    }

    /// The model made a call that was not run. It has no id, and gets no result.
    public final class Doubted: RunEvent, @unchecked Sendable {
        /// The call, and what speaks against it.
        public var doubt: Doubt { Doubt(json: json) }
    }

    /// What came of a call. Messages and hooks carry it too.
    public final class ToolResult: RunEvent, @unchecked Sendable {
        /// The call's id.
        public var id: String { json["id"].text }

        /// What the model reads.
        public var output: String { json["output"].text }

        /// Whether it failed, was refused, or has an unknown outcome.
        public var isError: Bool { json["is_error"].flag }
    }

    /// A call waits for `Runner.answer`, or if it has a `form` for `Runner.answerForm`.
    public final class Question: RunEvent, @unchecked Sendable {
        /// The call.
        public var call: ToolCall { ToolCall(json: json) }

        /// What to ask the user.
        public var text: String { json["question"].text }

        /// The call may repeat an effect, or its tool asks, so only the user may say yes, and no rule of the app's.
        public var needsUser: Bool { json["needs_user"].flag }

        /// The JSON Schema of the values that the tool asks for, which is a flat object.
        public var form: [String: JSON]? { json["form"].asObject }

        /// A page to visit. Show it, open it only if the user agrees, and say yes once they are back.
        public var url: String? { json["url"].asString }
    }

    /// A call waits for `Runner.supplyResult` or a push.
    public final class ToolDeferred: RunEvent, @unchecked Sendable {
        /// The call's id.
        public var id: String { json["id"].text }
    }

    /// A call never left the device, and runs when the network changes or on `Runner.retry`.
    public final class ToolParked: RunEvent, @unchecked Sendable {
        /// The call's id.
        public var id: String { json["id"].text }

        /// What stood in its way.
        public var reason: String { json["reason"].text }
    }

    /// A server's tools or some skills could not be listed, and the run goes on without them.
    public final class ToolSourceFailed: RunEvent, @unchecked Sendable {
        /// Its name.
        public var source: String { json["source"].text }

        /// The cause.
        public var error: String { json["error"].text }
    }

    /// A call was cut off, and may or may not have taken effect.
    public final class OutcomeUnknown: RunEvent, @unchecked Sendable {
        /// The call's id.
        public var id: String { json["id"].text }

        /// Its tool.
        public var name: String { json["name"].text }
    }

    /// A call whose outcome was unknown has its true result.
    public final class OutcomeSettled: RunEvent, @unchecked Sendable {
        /// That result.
        public var result: RunEvent.ToolResult { RunEvent.ToolResult(json: json) }
    }

    /// A hook threw or timed out.
    public final class HookFailed: RunEvent, @unchecked Sendable {
        /// Its kind, such as `PreToolUse`.
        public var hook: String { json["hook"].text }

        /// The cause.
        public var error: String { json["error"].text }
    }

    /// The transcript was reverted or imported, so read it again.
    public final class TranscriptReplaced: RunEvent, @unchecked Sendable {}

    /// What follows comes from a new process, which took up unfinished work.
    public final class Resumed: RunEvent, @unchecked Sendable {}

    /// Nothing more happens until a question is answered, a result supplied, or a model or a network found.
    public final class Paused: RunEvent, @unchecked Sendable {}

    /// The run now belongs to another device.
    public final class HandedOver: RunEvent, @unchecked Sendable {}

    /// The user's message has been dealt with.
    public final class Finished: RunEvent, @unchecked Sendable {
        /// Why it ended.
        public var stop: Stop { Stop(rawValue: json["stop"].text) }

        /// The text of the last turn.
        public var text: String { json["text"].text }

        /// All model calls since the user's message.
        public var usage: Usage { Usage(json: json["usage"]) }
    }

    /// The user's message could not be dealt with.
    public final class Failed: RunEvent, @unchecked Sendable {
        /// The cause.
        public var error: String { json["error"].text }

        /// Its kind.
        public var kind: FailureKind { FailureKind(rawValue: json["kind"].text) }

        /// Who must act.
        public var actor: AgentlibError.Actor { AgentlibError.Actor(rawValue: json["actor"].text) }
    }
}
