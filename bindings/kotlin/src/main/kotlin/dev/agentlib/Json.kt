package dev.agentlib

import java.io.File
import kotlin.io.encoding.Base64
import kotlin.time.Duration
import org.json.JSONArray
import org.json.JSONObject
import org.json.JSONStringer
import org.json.JSONTokener

internal typealias Fields = Map<String, Any?>

// The library reads 128 levels, and could not say whose message was deeper. This also ends a cycle.
private const val MAX_DEPTH = 100

/** An object of the protocol, without the fields that have no value. */
internal fun fields(vararg pairs: Pair<String, Any?>): Fields =
    pairs.filter { it.second != null }.associate { (name, value) ->
        name to when (value) {
            is Duration -> value.inWholeMilliseconds.coerceAtLeast(0)
            is File -> value.absolutePath
            else -> value
        }
    }

// The round trip replaces half a surrogate pair, as `take` can leave one, which UniFFI would refuse.
internal fun encode(message: Fields): String =
    JSONStringer().apply { write(message, 0) }.toString().encodeToByteArray().decodeToString()

private fun JSONStringer.write(item: Any?, depth: Int) {
    require(depth <= MAX_DEPTH) { "a value is nested more than $MAX_DEPTH deep" }
    when (item) {
        null, Unit -> value(JSONObject.NULL)
        is Boolean, is Number -> value(item)
        is CharSequence -> value(item.toString())
        is ByteArray -> write(mapOf("base64" to Base64.encode(item)), depth)
        is JSONObject, is JSONArray -> write(plain(item), depth)
        is Array<*> -> write(item.asList(), depth)
        is Collection<*> -> {
            array()
            for (element in item) write(element, depth + 1)
            endArray()
        }
        is Map<*, *> -> {
            `object`()
            for ((name, element) in item) {
                require(name is String) { "the key $name is not a string" }
                key(name)
                write(element, depth + 1)
            }
            endObject()
        }
        else -> throw IllegalArgumentException("a ${item.javaClass.name} has no form in JSON; give a map")
    }
}

internal fun decode(json: String): Any? = plain(JSONTokener(json).nextValue())

private fun plain(item: Any?): Any? = when (item) {
    is JSONObject -> item.keys().asSequence().associateWith { plain(item.opt(it)) }
    is JSONArray -> List(item.length()) { plain(item.opt(it)) }
    JSONObject.NULL -> null
    else -> item
}

@Suppress("UNCHECKED_CAST")
internal fun Any?.asFields(): Fields = this as? Fields ?: emptyMap()

internal fun <T> Any?.asListOf(read: (Fields) -> T): List<T> = (this as List<*>).map { read(it.asFields()) }

internal fun Any?.asStrings(): List<String> = (this as List<*>).map { it as String }

internal fun Any?.asBytes(): ByteArray =
    with(asFields()) { if ("text" in this) string("text").encodeToByteArray() else Base64.decode(string("base64")) }

internal fun Fields.obj(name: String): Fields = this[name].asFields()

internal fun Fields.string(name: String): String = this[name] as String

internal fun Fields.long(name: String): Long = (this[name] as Number).toLong()

internal fun Fields.int(name: String): Int = (this[name] as Number).toInt()

internal fun Fields.flag(name: String): Boolean = this[name] == true
