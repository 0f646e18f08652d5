package dev.agentlib

/** Why the library could not do what it was asked. [kind] is a stable word, such as `config`, `paused` or `closed`. */
public open class AgentlibException(public val kind: String, override val message: String, cause: Throwable? = null) :
    Exception(message, cause)

internal fun closedError(what: String) = AgentlibException("closed", "the $what is closed")
