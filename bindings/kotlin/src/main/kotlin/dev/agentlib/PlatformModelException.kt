package dev.agentlib

import kotlin.time.Duration

/** Why a platform model could not finish a turn. [retryAfter] is how long the route should let it rest. */
public class PlatformModelException(
    public val kind: PlatformErrorKind,
    override val message: String,
    public val retryAfter: Duration? = null,
) : Exception(message)

/** Why a platform model gave no turn, which tells the route what to do. Later releases may add more. */
@JvmInline
public value class PlatformErrorKind(public val name: String) {
    public companion object {
        /** The app is not in front. The route takes another model, or pauses. */
        public val BACKGROUND_USE_BLOCKED: PlatformErrorKind = PlatformErrorKind("background_use_blocked")

        /** It is serving someone else. The route takes another model, or pauses. */
        public val BUSY: PlatformErrorKind = PlatformErrorKind("busy")

        /** It was asked too often. The route takes another model, or pauses. */
        public val RATE_LIMITED: PlatformErrorKind = PlatformErrorKind("rate_limited")

        /** It is not on the device now. The route takes another model, or pauses. */
        public val NOT_AVAILABLE: PlatformErrorKind = PlatformErrorKind("not_available")

        /** The app has used its share. It rests for five minutes, unless the error says otherwise. */
        public val QUOTA_EXCEEDED: PlatformErrorKind = PlatformErrorKind("quota_exceeded")

        /** The prompt is too long. The route compacts, and asks again. */
        public val CONTEXT_OVERFLOW: PlatformErrorKind = PlatformErrorKind("context_overflow")

        /** It or its filter declined, and the request fails. */
        public val REFUSED: PlatformErrorKind = PlatformErrorKind("refused")

        /** It cannot do what was asked. The route takes another model, or fails the request. */
        public val UNSUPPORTED: PlatformErrorKind = PlatformErrorKind("unsupported")

        /** Anything else. The route takes another model, or fails the request. */
        public val FAILED: PlatformErrorKind = PlatformErrorKind("failed")
    }
}

internal fun platformFailure(error: Throwable): Fields = when (error) {
    is PlatformModelException -> failure(error, error.kind.name) + fields("retry_after_ms" to error.retryAfter)
    else -> failure(error)
}
