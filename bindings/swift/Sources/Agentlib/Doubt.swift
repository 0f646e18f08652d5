import Foundation

/// A call that a model made, and that was not run. It is not in the transcript.
public struct Doubt: Hashable, Sendable {
    /// The model that made it.
    public let provider: String
    /// The tool's name.
    public let name: String
    /// Its arguments.
    public let arguments: JSON
    /// What speaks against it.
    public let kind: DoubtKind
    /// The name of the argument that is in doubt, if it is one.
    public let argument: String?
    /// What speaks against it in a sentence, as the model is told.
    public let reason: String
    /// How sure the model was, if it says.
    public let confidence: Confidence?

    init(json: JSON) {
        provider = json["provider"].text
        name = json["name"].text
        arguments = json["arguments"]
        kind = DoubtKind(rawValue: json["kind"].text)
        argument = json["argument"].asString
        reason = json["reason"].text
        confidence = Confidence(json: json["confidence"])
    }
}

/// What can speak against a call. Later releases may add more.
public struct DoubtKind: RawRepresentable, Hashable, Sendable {
    /// Its name in snake case.
    public let rawValue: String

    public init(rawValue: String) { self.rawValue = rawValue }

    /// The user said not to.
    public static let forbidden = DoubtKind(rawValue: "forbidden")
    /// The user asked for no action.
    public static let notAsked = DoubtKind(rawValue: "not_asked")
    /// What the user asked for is done, or only a tool's result asked for this.
    public static let surplus = DoubtKind(rawValue: "surplus")
    /// It waits for a lookup whose result the model has not seen.
    public static let early = DoubtKind(rawValue: "early")
    /// A value stands nowhere in the conversation, and a lookup may find it.
    public static let invented = DoubtKind(rawValue: "invented")
    /// A lookup has not found what it needs.
    public static let notFound = DoubtKind(rawValue: "not_found")
    /// Only the user can give a value that it needs.
    public static let missing = DoubtKind(rawValue: "missing")
    /// The conversation has a value that fits better, or several that fit as well.
    public static let unclear = DoubtKind(rawValue: "unclear")
    /// The model was not sure of it.
    public static let unsure = DoubtKind(rawValue: "unsure")
    /// A hook rejected it.
    public static let rejected = DoubtKind(rawValue: "rejected")
}

/// How sure a local model was of a call. Each figure is a probability, from 0 to 1.
public struct Confidence: Hashable, Sendable {
    /// That of making a call, as against answering in words.
    public let call: Double
    /// That of this tool, as against all the others.
    public let name: Double
    /// That of the least likely token of its arguments.
    public let argument: Double

    init?(json: JSON) {
        guard json.asObject != nil else { return nil }
        call = json["call"].asDouble ?? 0
        name = json["name"].asDouble ?? 0
        argument = json["argument"].asDouble ?? 0
    }
}
