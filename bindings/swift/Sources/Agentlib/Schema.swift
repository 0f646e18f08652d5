import Foundation

/// A JSON Schema for a tool's arguments or an agent's answer. It is checked when a Runner opens.
public struct Schema: Sendable {
    /// The JSON between the outer braces, as text so that its order is kept.
    private var members: String
    private var isOptional = false

    private init(members: String) { self.members = members }

    private init(type: String) { members = "\"type\":\(type.wire)" }

    /// Any schema that is a JSON object.
    public static func fromJSON(_ json: String) throws -> Schema {
        let text = json.trimmingCharacters(in: .whitespacesAndNewlines)
        guard text.utf8.first == UInt8(ascii: "{"), (try? JSON.parse(text)) != nil else {
            throw AgentlibError(.invalid, .app, "a schema must be a JSON object")
        }
        let inner = String(decoding: text.utf8.dropFirst().dropLast(), as: UTF8.self)
        return Schema(members: inner.trimmingCharacters(in: .whitespacesAndNewlines))
    }

    /// An object with exactly these properties, of which a local model writes the leading required ones in this order.
    public static func object(_ properties: KeyValuePairs<String, Schema>) -> Schema {
        var schemas: Fields = [:]
        var names: [String] = []
        for (name, schema) in properties {
            schemas.add(name, schema)
            if !schema.isOptional { names.append(name) }
        }
        let loose = Schema(type: "object").setting("properties", schemas).setting("required", names)
        return loose.setting("additionalProperties", false)
    }

    /// A string.
    public static func string() -> Schema { Schema(type: "string") }

    /// A whole number.
    public static func integer() -> Schema { Schema(type: "integer") }

    /// Any number.
    public static func number() -> Schema { Schema(type: "number") }

    /// `true` or `false`.
    public static func boolean() -> Schema { Schema(type: "boolean") }

    /// A list of `items`.
    public static func array(_ items: Schema) -> Schema { Schema(type: "array").setting("items", items) }

    /// One of these strings.
    public static func choice(_ choices: [String]) -> Schema { Schema(type: "string").setting("enum", choices) }

    /// Lets an object leave this property out.
    public func optional() -> Schema {
        var copy = self
        copy.isOptional = true
        return copy
    }

    /// Tells the model what the value means.
    public func describe(_ description: String) -> Schema { setting("description", description) }

    /// Sets any other keyword, such as `maxLength`, `minimum` or `pattern`.
    public func with(_ keyword: String, _ value: JSON) -> Schema { setting(keyword, value) }

    /// The schema as text.
    public func toJSON() -> String { wire }

    private func setting(_ keyword: String, _ value: WireValue) -> Schema {
        var copy = self
        if !members.isEmpty { copy.members += "," }
        copy.members += "\(keyword.wire):\(value.wire)"
        return copy
    }
}

extension Schema: WireValue {
    var wire: String { "{\(members)}" }
}
