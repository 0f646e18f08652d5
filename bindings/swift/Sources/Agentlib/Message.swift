import Foundation

/// One entry of a transcript.
public struct Message: Hashable, Sendable {
    let json: JSON

    /// Who it is from.
    public var role: Role { Role(rawValue: json["role"].text) }

    /// Its text parts, joined.
    public var text: String { parts("text").map { $0.text }.joined() }

    /// The model's thinking, joined.
    public var reasoning: String { parts("reasoning").map { $0.text }.joined() }

    /// When and where the user wrote, as the model is told it.
    public var moment: String? { parts("moment").first?.asString }

    /// The calls that it makes.
    public var calls: [ToolCall] { parts("call").map { ToolCall(json: $0) } }

    /// The results that it carries.
    public var results: [RunEvent.ToolResult] { parts("result").map { RunEvent.ToolResult(json: $0) } }

    /// Its pictures.
    public var images: [ImagePart] {
        parts("image").map { ImagePart(mediaType: $0["media_type"].text, data: $0["data"].bytes) }
    }

    private func parts(_ kind: String) -> [JSON] {
        json["parts"].list.compactMap { (part: JSON) -> JSON? in part.asObject?[kind] }
    }
}

/// The author of a message. Later releases may add more.
public struct Role: RawRepresentable, Hashable, Sendable {
    /// Its name in snake case.
    public let rawValue: String

    public init(rawValue: String) { self.rawValue = rawValue }

    /// The user.
    public static let user = Role(rawValue: "user")
    /// The model.
    public static let assistant = Role(rawValue: "assistant")
    /// The tools, with one result for each call of the message before.
    public static let tool = Role(rawValue: "tool")
}

/// A picture.
public struct ImagePart: Equatable, Sendable {
    /// Such as `image/png`.
    public let mediaType: String
    /// The encoded file.
    public let data: Data

    public init(mediaType: String, data: Data) {
        self.mediaType = mediaType
        self.data = data
    }
}

extension ImagePart: WireValue {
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
    /// How sure the model was of it, if it says.
    public let confidence: Confidence?

    init(json: JSON) {
        id = json["id"].text
        name = json["name"].text
        arguments = json["arguments"]
        confidence = Confidence(json: json["confidence"])
    }
}

/// A page of a transcript.
public struct TranscriptPage: Hashable, Sendable {
    let json: JSON

    /// The length of the whole transcript.
    public var count: Int { json["count"].number }

    /// The messages of this page.
    public var messages: [Message] { json["messages"].list.map { Message(json: $0) } }
}
