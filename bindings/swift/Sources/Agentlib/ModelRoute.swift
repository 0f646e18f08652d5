import Foundation

/// What answers a run's turns.
public struct ModelProvider: Sendable {
    let encode: @Sendable (Scope) -> Fields

    /// A model file on the device.
    public static func local(_ model: LocalModel) -> ModelProvider {
        ModelProvider(encode: { (scope: Scope) -> Fields in model.slot.encoded(in: scope) })
    }

    /// One that is still downloading.
    public static func pending(_ model: PendingModel) -> ModelProvider {
        ModelProvider(encode: { (scope: Scope) -> Fields in model.slot.encoded(in: scope) })
    }

    /// A vendor's API.
    public static func cloud(_ model: CloudModel) -> ModelProvider {
        ModelProvider(encode: { (scope: Scope) -> Fields in nested(["cloud": model.encoded(in: scope)]) })
    }

    /// A model that the system or the app runs, such as `AppleModel`.
    public static func platform(_ model: any PlatformModel) -> ModelProvider {
        ModelProvider(encode: { (scope: Scope) -> Fields in encodePlatformModel(model, in: scope) })
    }
}

/// The choice among a run's providers, which is made for each turn.
public struct ModelRoute: Sendable {
    private let policy: Fields
    private var accuracies: [String: Double] = [:]
    private var threshold: Double?

    private init(policy: Fields) { self.policy = policy }

    /// Never leaves the device.
    public static func localOnly() -> ModelRoute { ModelRoute(policy: ["policy": "local_only"]) }

    /// Uses the device only when the cloud cannot serve.
    public static func preferCloud() -> ModelRoute { ModelRoute(policy: ["policy": "prefer_cloud"]) }

    /// Takes whichever is expected to finish the turn first.
    public static func fastest() -> ModelRoute { ModelRoute(policy: ["policy": "fastest"]) }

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
