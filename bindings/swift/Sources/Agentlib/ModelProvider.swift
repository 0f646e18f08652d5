import Foundation

/// Something that answers a run's turns.
public enum ModelProvider: Sendable {
    /// A model file on the device.
    case local(LocalModel)
    /// A vendor's API.
    case cloud(CloudModel)
    /// A model that the system or the app runs, such as `AppleModel`.
    case platform(any PlatformModel)

    func encoded(in scope: Scope) -> Fields {
        switch self {
        case .local(let model):
            scope.keep(model)
            return ["local": model.number]
        case .cloud(let model): return ["cloud": model.encoded(in: scope)]
        case .platform(let model): return ["platform": encodePlatformModel(model, in: scope)]
        }
    }
}

/// The choice among a run's providers, which is made for each turn.
public struct ModelRoute: Sendable {
    private let policy: Fields
    private var accuracies: [String: Double] = [:]
    private var threshold: Double?

    private init(policy: Fields) { self.policy = policy }

    /// Never leaves the device.
    public static var localOnly: ModelRoute { ModelRoute(policy: ["policy": "local_only"]) }

    /// Uses the device only when the cloud cannot serve.
    public static var preferCloud: ModelRoute { ModelRoute(policy: ["policy": "prefer_cloud"]) }

    /// Takes whichever is expected to finish the turn first.
    public static var fastest: ModelRoute { ModelRoute(policy: ["policy": "fastest"]) }

    /// Stays on the device unless that is low on battery or hot, or would take more than `budget` seconds.
    public static func preferLocal(budget: TimeInterval? = nil) -> ModelRoute {
        ModelRoute(policy: ["policy": "prefer_local", "budget_ms": milliseconds(budget)])
    }

    /// Says what share of an evaluation the provider of this name got right.
    public func measured(_ provider: String, accuracy: Double) -> ModelRoute {
        var copy = self
        copy.accuracies[provider] = accuracy
        return copy
    }

    /// The measured share below which a provider is avoided.
    public func leastAccuracy(_ accuracy: Double) -> ModelRoute {
        var copy = self
        copy.threshold = accuracy
        return copy
    }

    var encoded: Fields { policy.adding(["measured": accuracies.nonEmpty, "least_accuracy": threshold]) }
}

/// A model behind a vendor's API. What is left unset has the library's default.
public struct CloudModel: Sendable {
    /// The API and the model, such as `anthropic:MODEL`.
    public var spec: String
    /// The name in events.
    public var name: String?
    /// A proxy's address, in place of the vendor's.
    public var baseURL: URL?
    /// Asked before each request.
    public var credentials: Credential.Source?
    /// A fixed key, for development: one that ships in an app can be read out of it.
    public var apiKey: String?
    /// Sent with each request.
    public var headers: [String: String] = [:]
    /// Anything else for the request's body.
    public var fields: [String: JSON] = [:]
    /// Lets the model think first.
    public var thinking: Bool?
    /// Whether it takes images.
    public var images: Bool?
    /// Its context, in tokens.
    public var context: Int?
    /// How often a request is tried again.
    public var retries: Int?
    /// How many seconds a stream may stall.
    public var idleTimeout: TimeInterval?

    public init(_ spec: String, baseURL: URL? = nil, credentials: Credential.Source? = nil) {
        self.spec = spec
        self.baseURL = baseURL
        self.credentials = credentials
    }

    func encoded(in scope: Scope) -> Fields {
        [
            "spec": spec, "name": name, "base_url": baseURL?.absoluteString, "api_key": apiKey,
            "credentials": Credential.register(credentials, in: scope), "headers": headers.nonEmpty,
            "fields": fields.nonEmpty, "thinking": thinking, "images": images, "context": context, "retries": retries,
            "idle_timeout_ms": milliseconds(idleTimeout),
        ]
    }
}

/// What proves the app to a server.
public enum Credential: Sendable {
    /// Gives a fresh one.
    public typealias Source = @Sendable () async throws -> Credential

    case bearer(String)
    case apiKey(String)

    static func register(_ source: Source?, in scope: Scope) -> Int? {
        guard let source = source else { return nil }
        return scope.function { (_: Request) async throws -> WireValue in
            let credential = try await source()
            switch credential {
            case .bearer(let token): return nested(["bearer": token])
            case .apiKey(let key): return nested(["api_key": key])
            }
        }
    }
}
