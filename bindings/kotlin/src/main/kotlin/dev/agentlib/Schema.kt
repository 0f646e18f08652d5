package dev.agentlib

/** A JSON Schema. It is checked when a runner opens. */
public class Schema private constructor(internal val json: Fields, private val isOptional: Boolean = false) {
    /** Lets an object leave this property out. */
    public fun optional(): Schema = Schema(json, isOptional = true)

    /** Tells the model what the value means. */
    public fun describe(description: String): Schema = with("description", description)

    /** Sets any other keyword, such as `maxLength`, `minimum` or `pattern`. */
    public fun with(keyword: String, value: Any?): Schema = Schema(json + (keyword to value), isOptional)

    /** Its keywords. */
    public fun toJson(): Map<String, Any?> = json

    public companion object {
        /** Any schema. */
        public fun fromJson(json: Map<String, Any?>): Schema = Schema(json)

        /** An object with exactly these properties, of which a local model writes the leading required ones in this order. */
        public fun `object`(vararg properties: Pair<String, Schema>): Schema = of("object")
            .with("properties", properties.associate { (name, schema) -> name to schema.json })
            .with("required", properties.filterNot { it.second.isOptional }.map { it.first })
            .with("additionalProperties", false)

        /** The same as `object`, whose name needs backquotes. */
        public fun obj(vararg properties: Pair<String, Schema>): Schema = `object`(*properties)

        /** A string. */
        public fun string(): Schema = of("string")

        /** A whole number. */
        public fun integer(): Schema = of("integer")

        /** Any number. */
        public fun number(): Schema = of("number")

        /** `true` or `false`. */
        public fun boolean(): Schema = of("boolean")

        /** A list of [items]. */
        public fun array(items: Schema): Schema = of("array").with("items", items.json)

        /** One of these strings. */
        public fun choice(vararg choices: String): Schema = string().with("enum", choices.toList())

        private fun of(type: String) = Schema(mapOf("type" to type))
    }
}
