package dev.agentlib

import java.io.File

/** The runs that are kept in [folder]. Nothing is opened until it is used. */
public class Store(public val folder: File) {
    /** A stored run. [updatedMs] counts from 1970. */
    public data class Run(val id: String, val updatedMs: Long)

    /** Its runs. */
    public suspend fun runs(): List<Run> = command("list").asListOf { Run(it.string("id"), it.long("updated_ms")) }

    /** At most [limit] messages of a run from number [offset] on, without opening it. */
    public suspend fun transcript(id: String, offset: Int = 0, limit: Int = Int.MAX_VALUE): Transcript =
        readTranscript(command("transcript", "run" to id, "offset" to offset, "limit" to limit).asFields())

    /** The whole of a run. */
    public suspend fun export(id: String): RunState = RunState.fromJson(command("export", "run" to id) as String)

    /** Overwrites a run's records, and removes its cache. */
    public suspend fun delete(id: String) {
        command("delete", "run" to id)
    }

    private suspend fun command(name: String, vararg pairs: Pair<String, Any?>) =
        Link.call("runs.$name", fields("store" to folder, *pairs))
}

/** All that a run is, with no secret and no connection. */
public class RunState private constructor(private val json: String) {
    /** The text to store or to send. */
    public fun toJson(): String = json

    public companion object {
        /** Takes what [toJson] gave. [Runner.resume] checks it. */
        public fun fromJson(json: String): RunState = RunState(json)
    }
}
