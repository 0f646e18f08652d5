import Foundation

/// One entry of a transcript.
public struct Message: Equatable, Sendable {
    /// The author of a message.
    public enum Role: String, Sendable {
        case user, assistant, tool
    }

    /// A piece of a message.
    public enum Part: Equatable, Sendable {
        case text(String)
        /// When and where the user wrote.
        case moment(String)
        /// The model's thinking.
        case reasoning(String)
        case call(ToolCall)
        case result(ToolResult)
        case image(ImageFile)
    }

    /// Who it is from.
    public let role: Role
    /// Its content, without what only a provider can read.
    public let parts: [Part]

    /// Its text parts, joined.
    public var text: String {
        var joined = ""
        for case .text(let piece) in parts { joined += piece }
        return joined
    }

    init(json: JSON) {
        role = Role(rawValue: json["role"].text) ?? .user
        parts = json["parts"].list.compactMap { Message.part($0) }
    }

    private static func part(_ json: JSON) -> Part? {
        guard let member = json.asObject?.first else { return nil }
        let value = member.value
        switch member.key {
        case "text": return Part.text(value.text)
        case "moment": return Part.moment(value.text)
        case "reasoning": return Part.reasoning(value.text)
        case "call": return Part.call(ToolCall(json: value))
        case "result": return Part.result(ToolResult(json: value))
        case "image": return Part.image(ImageFile(mediaType: value["media_type"].text, data: value["data"].bytes))
        default: return nil
        }
    }
}

/// A picture.
public struct ImageFile: Equatable, Sendable {
    /// Such as `image/png`.
    public let mediaType: String
    /// The encoded file.
    public let data: Data

    public init(mediaType: String, data: Data) {
        self.mediaType = mediaType
        self.data = data
    }
}

extension ImageFile: WireValue {
    var wire: String { nested(["media_type": mediaType, "data": WireBytes(data: data)]).wire }
}

/// A request to run a tool.
public struct ToolCall: Equatable, Identifiable, Sendable {
    /// Unique within the run.
    public let id: String
    /// The tool's name.
    public let name: String
    /// Its arguments.
    public let arguments: JSON

    init(json: JSON) {
        id = json["id"].text
        name = json["name"].text
        arguments = json["arguments"]
    }
}

/// What came of a call.
public struct ToolResult: Equatable, Identifiable, Sendable {
    /// The call's id.
    public let id: String
    /// What the model reads.
    public let output: String
    /// The call failed, was refused, or has an unknown outcome.
    public let isError: Bool

    init(json: JSON) {
        id = json["id"].text
        output = json["output"].text
        isError = json["is_error"].flag
    }
}

/// A call that waits for the user's yes or no.
public struct Question: Equatable, Identifiable, Sendable {
    /// The call.
    public let call: ToolCall
    /// What to ask.
    public let text: String

    /// The call's id, for `Runner.answer`.
    public var id: String { call.id }

    init(json: JSON) {
        call = ToolCall(json: json)
        text = json["question"].text
    }
}

/// A part of a transcript.
public struct TranscriptPage: Sendable {
    /// How many messages the whole transcript has.
    public let count: Int
    /// Those that were asked for.
    public let messages: [Message]

    init(json: JSON) {
        count = json["count"].number
        messages = json["messages"].list.map { Message(json: $0) }
    }
}
