import Foundation

/// What a platform model throws to steer the route. Any other error counts as `failed`.
public struct PlatformModelError: LocalizedError, Sendable {
    /// What went wrong.
    public let kind: PlatformErrorKind
    /// The cause, for a person.
    public let message: String
    /// How many seconds the model should rest.
    public let retryAfter: TimeInterval?

    public init(_ kind: PlatformErrorKind, _ message: String, retryAfter: TimeInterval? = nil) {
        self.kind = kind
        self.message = message
        self.retryAfter = retryAfter
    }

    public var errorDescription: String? { message }
}

/// Why a platform model gave no turn, which tells the route what to do. Later releases may add more.
public struct PlatformErrorKind: RawRepresentable, Hashable, Sendable {
    /// Its name in snake case.
    public let rawValue: String

    public init(rawValue: String) { self.rawValue = rawValue }

    /// The app is not in front. The route takes another model, or pauses.
    public static let backgroundUseBlocked = PlatformErrorKind(rawValue: "background_use_blocked")
    /// It is serving someone else. The route takes another model, or pauses.
    public static let busy = PlatformErrorKind(rawValue: "busy")
    /// It was asked too often. The route takes another model, or pauses.
    public static let rateLimited = PlatformErrorKind(rawValue: "rate_limited")
    /// It is not on the device now. The route takes another model, or pauses.
    public static let notAvailable = PlatformErrorKind(rawValue: "not_available")
    /// The app has used its share. It rests for five minutes, unless the error says otherwise.
    public static let quotaExceeded = PlatformErrorKind(rawValue: "quota_exceeded")
    /// The prompt is too long. The route compacts, and asks again.
    public static let contextOverflow = PlatformErrorKind(rawValue: "context_overflow")
    /// It or its filter declined, and the request fails.
    public static let refused = PlatformErrorKind(rawValue: "refused")
    /// It cannot do what was asked. The route takes another model, or fails the request.
    public static let unsupported = PlatformErrorKind(rawValue: "unsupported")
    /// Anything else. The route takes another model, or fails the request.
    public static let failed = PlatformErrorKind(rawValue: "failed")
}
