import Foundation

/// What the library throws. A cancelled task gets a `CancellationError` instead.
public struct AgentError: LocalizedError, Equatable, Sendable {
    /// The cases, grouped by who must act.
    public enum Kind: String, Sendable {
        /// The app: a bad argument or configuration, or a feature that this build lacks.
        case invalid, config, unsupported
        /// The app, as the run's state demands.
        case refused, denied, paused, exists, diverged, owned, superseded
        case noProvider = "no_provider", noSuchRun = "no_such_run"
        /// A request failed.
        case failed, badCredentials = "bad_credentials", quotaSpent = "quota_spent"
        case contextOverflow = "context_overflow", modelRefused = "model_refused"
        /// A child call has no result yet. A tool should let these pass.
        case deferred, unknownOutcome = "unknown_outcome", notSent = "not_sent"
        /// The user or the device.
        case network, model, store, state, files, push, deadline, system, noSpace = "no_space"
        /// No one. `fault` is one of the library's that was contained.
        case closed, aborted, fault = "internal"
    }

    /// What went wrong.
    public let kind: Kind
    /// The cause, for a person.
    public let message: String

    public var errorDescription: String? { message }
}

extension AgentError {
    init(json: JSON) {
        self.init(kind: Kind(rawValue: json["kind"].text) ?? .fault, message: json["message"].text)
    }
}

/// `localizedDescription` says nothing of a plain Swift error.
func explain(_ error: Error) -> String {
    if let described = (error as? LocalizedError)?.errorDescription { return described }
    let isFoundations = error is URLError || error is CocoaError || error is POSIXError
    return isFoundations ? error.localizedDescription : String(describing: error)
}
