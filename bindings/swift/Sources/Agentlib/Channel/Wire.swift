import Foundation

/// A value in a message to the library. `JSONEncoder` would lose the order of a schema's properties.
protocol WireValue: Sendable {
    /// Its JSON.
    var wire: String { get }
}

/// JSON that is already text.
struct RawJSON: WireValue {
    let wire: String

    static func encoding<Value: Encodable>(_ value: Value) throws -> RawJSON {
        let data = try JSONEncoder().encode(value)
        return RawJSON(wire: String(decoding: data, as: UTF8.self))
    }
}

/// An object that keeps its order and leaves out what is nil.
struct Fields: WireValue, ExpressibleByDictionaryLiteral {
    typealias Key = String
    typealias Value = WireValue?

    private var members: [(String, WireValue)] = []

    init(dictionaryLiteral elements: (String, WireValue?)...) {
        for (name, value) in elements { add(name, value) }
    }

    mutating func add(_ name: String, _ value: WireValue?) {
        if let value = value { members.append((name, value)) }
    }

    func adding(_ other: Fields) -> Fields {
        var all = self
        all.members.append(contentsOf: other.members)
        return all
    }

    var wire: String {
        var parts: [String] = []
        for (name, value) in members { parts.append("\(name.wire):\(value.wire)") }
        return "{\(parts.joined(separator: ","))}"
    }
}

/// Gives a nested literal its type.
func nested(_ fields: Fields) -> Fields { fields }

/// Clamped, since `Int` traps on NaN and infinity.
func milliseconds(_ seconds: TimeInterval?) -> Int? {
    guard let seconds = seconds else { return nil }
    return seconds > 0 ? Int(min(seconds, 1_000_000_000) * 1000) : 0
}

/// Bytes, which are encoded only once the message is off the caller's thread.
struct WireBytes: WireValue {
    let data: Data

    var wire: String { "{\"base64\":\"\(data.base64EncodedString())\"}" }
}

extension Collection {
    var nonEmpty: Self? { isEmpty ? nil : self }
}

extension String: WireValue {
    var wire: String {
        let quote: UInt8 = 0x22
        let backslash: UInt8 = 0x5C
        var bytes: [UInt8] = [quote]
        bytes.reserveCapacity(utf8.count + 2)
        for byte in utf8 {
            if byte < 0x20 {
                let prefix: String = byte < 0x10 ? "\\u000" : "\\u00"
                bytes.append(contentsOf: prefix.utf8)
                bytes.append(contentsOf: String(byte, radix: 16).utf8)
                continue
            }
            if byte == quote || byte == backslash { bytes.append(backslash) }
            bytes.append(byte)
        }
        bytes.append(quote)
        return String(decoding: bytes, as: UTF8.self)
    }
}

extension Bool: WireValue {
    var wire: String { self ? "true" : "false" }
}

extension Int: WireValue {
    var wire: String { description }
}

extension UInt64: WireValue {
    var wire: String { description }
}

extension Double: WireValue {
    var wire: String { isFinite ? description : "null" }
}

extension Array: WireValue where Element: WireValue {
    var wire: String {
        let parts: [String] = map { $0.wire }
        return "[\(parts.joined(separator: ","))]"
    }
}

extension Dictionary: WireValue where Key == String, Value: WireValue {
    /// Sorted, so that a prompt and its cache stay the same from launch to launch.
    var wire: String {
        var fields: Fields = [:]
        for (name, value) in sorted(by: { $0.key < $1.key }) { fields.add(name, value) }
        return fields.wire
    }
}
