package dev.agentlib

import java.io.FileNotFoundException
import java.io.IOException
import java.net.ConnectException
import java.net.UnknownHostException
import java.util.concurrent.TimeoutException
import kotlinx.coroutines.CancellationException

/** Thrown by a tool to say what became of its call, and by [ToolContext.call]. The model reads [message]. */
public class ToolException internal constructor(public val kind: ToolErrorKind, override val message: String) :
    Exception(message) {
    public companion object {
        /** The call had no effect, whatever the cause was. */
        public fun failed(message: String): ToolException = ToolException(ToolErrorKind.FAILED, message)

        /** The call may or may not have taken effect. */
        public fun unknownOutcome(message: String): ToolException =
            ToolException(ToolErrorKind.UNKNOWN_OUTCOME, message)

        /** The work goes on elsewhere, and [Runner.supplyResult] or a push brings its result. */
        public fun deferred(): ToolException = ToolException(ToolErrorKind.DEFERRED, "the result comes later")

        /** Nothing left the device, so the call runs again when the network changes. */
        public fun notSent(message: String): ToolException = ToolException(ToolErrorKind.NOT_SENT, message)
    }
}

/** What became of a tool's call. Later releases may add more. */
@JvmInline
public value class ToolErrorKind(public val name: String) {
    public companion object {
        /** It had no effect, and the model may try again. */
        public val FAILED: ToolErrorKind = ToolErrorKind("failed")

        /** It may or may not have taken effect. */
        public val UNKNOWN_OUTCOME: ToolErrorKind = ToolErrorKind("unknown_outcome")

        /** It was started, and its result comes later. */
        public val DEFERRED: ToolErrorKind = ToolErrorKind("deferred")

        /** Nothing left the device, so it can run again once there is a network. */
        public val NOT_SENT: ToolErrorKind = ToolErrorKind("not_sent")

        /** It is not the child call that was made before a restart, so it did not run. */
        public val DIVERGED: ToolErrorKind = ToolErrorKind("diverged")
    }
}

internal fun toolFailure(error: Throwable): Fields = when {
    error is ToolException -> failure(error, error.kind.name)
    generateSequence(error) { it.cause }.take(32).any(::cutsOff) -> failure(error, "unknown_outcome")
    else -> failure(error)
}

private fun cutsOff(error: Throwable) = when (error) {
    is FileNotFoundException, is ConnectException, is UnknownHostException -> false
    else -> error is IOException || error is TimeoutException || error is CancellationException || error is Error
}
