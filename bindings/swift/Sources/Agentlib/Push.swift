import Foundation

/// The key that opens the pushes which are sealed for this device.
public struct DeviceKey: Sendable {
    /// The half to give to the backend.
    public let publicKey: String

    // A closure, so that printing the key does not show it.
    private let secret: @Sendable () -> String

    /// A new random key.
    public static func generate() async throws -> DeviceKey { try await request(nil) }

    /// Takes what `reveal` gave.
    public static func parse(_ secret: String) async throws -> DeviceKey { try await request(secret) }

    /// The secret, to keep in the Keychain.
    public func reveal() -> String { secret() }

    private static func request(_ known: String?) async throws -> DeviceKey {
        let reply = try await Channel.shared.call("push.device_key", ["secret": known])
        let text: String = reply["secret"].text
        return DeviceKey(publicKey: reply["public_key"].text, secret: { text })
    }
}

/// Whose pushes a run accepts, and the keys that open them.
public struct PushTrust: Sendable {
    /// Gets the content that is too large for a push from its location.
    public typealias Fetch = @Sendable (String) async throws -> Data
    /// Gets the payloads of all unexpired pushes for this device from the backend, oldest first.
    public typealias Pending = @Sendable () async throws -> [String]

    private let keys: [String]
    private let audience: String
    private let deviceKeys: [DeviceKey]
    private let fetch: Fetch?
    private let pending: Pending?

    /// `keys` are the backend's public keys, and `audience` names this user or device. `deviceKeys` open sealed
    /// pushes; give two while one replaces the other.
    public init(
        keys: [String], audience: String, deviceKeys: [DeviceKey] = [], fetch: Fetch? = nil, pending: Pending? = nil
    ) {
        self.keys = keys
        self.audience = audience
        self.deviceKeys = deviceKeys
        self.fetch = fetch
        self.pending = pending
    }

    func encoded(in scope: Scope) -> Fields {
        let secrets: [String] = deviceKeys.map { $0.reveal() }
        var fields: Fields = ["keys": keys, "audience": audience, "device_keys": secrets]
        if let fetch = fetch {
            let id = scope.function { (request: Request) async throws -> WireValue in
                let content = try await fetch(request.input.text)
                return WireBytes(data: content)
            }
            fields.add("fetch", id)
        }
        if let pending = pending {
            let id = scope.function { (_: Request) async throws -> WireValue in
                let payloads: [String] = try await pending()
                return payloads
            }
            fields.add("pending", id)
        }
        return fields
    }
}

/// A push for a run, which has not been verified yet.
public struct PushPayload: Sendable {
    let signed: String

    /// Finds it in a notification, and gives nil for any other.
    public static func tryParse(_ userInfo: [AnyHashable: Any]) -> PushPayload? {
        let data = userInfo["data"] as? [AnyHashable: Any]
        let message = userInfo["message"] as? [AnyHashable: Any]
        let places: [[AnyHashable: Any]?] = [userInfo, data, message?["data"] as? [AnyHashable: Any]]
        for place in places {
            if let signed = place?["agentlib.resume"] as? String { return PushPayload(signed: signed) }
        }
        return nil
    }
}

/// What `Runner.catchUp` has done.
public struct CatchUp: Hashable, Sendable {
    let json: JSON

    /// The runs that it has opened for their pushes.
    public var runs: [String] { json["runs"].list.map { $0.text } }

    /// Those that were still at work when the time was up. Reopen them to go on.
    public var unfinished: [String] { json["unfinished"].list.map { $0.text } }

    /// Why the list could not be had, a push was turned down, or a run could not be opened.
    public var problems: [String] { json["problems"].list.map { $0.text } }
}
