import Foundation

/// Whose pushes a run accepts. It holds no secret.
public struct PushTrust: Sendable {
    /// Gets the content that is too large for a push from its location.
    public typealias Fetch = @Sendable (String) async throws -> Data

    private let keys: [String]
    private let audience: String
    private let fetch: Fetch?

    /// `keys` are the backend's public keys, and `audience` names this user or device.
    public init(keys: [String], audience: String, fetch: Fetch? = nil) {
        self.keys = keys
        self.audience = audience
        self.fetch = fetch
    }

    func encoded(in scope: Scope) -> Fields {
        var fields: Fields = ["keys": keys, "audience": audience]
        if let fetch = fetch {
            let id = scope.function { (request: Request) async throws -> WireValue in
                let content = try await fetch(request.input.text)
                return WireBytes(data: content)
            }
            fields.add("fetch", id)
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
