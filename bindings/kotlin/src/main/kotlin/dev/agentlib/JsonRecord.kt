package dev.agentlib

/** A view of an object of the library's. It has no public constructor, `copy` or components, so it can gain fields. */
public abstract class JsonRecord internal constructor(internal val json: Fields) {
    final override fun equals(other: Any?): Boolean =
        other is JsonRecord && javaClass == other.javaClass && json == other.json

    final override fun hashCode(): Int = json.hashCode()

    final override fun toString(): String = json.toString()
}
