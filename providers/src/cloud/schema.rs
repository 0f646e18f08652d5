//! An answer's schema, within what each vendor can enforce. The Runner checks the rest.

use serde_json::{Map, Value};

use super::reply::{items, string};

const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
const STRICT_KEYWORDS: [&str; 17] = [
    "type",
    "title",
    "description",
    "enum",
    "const",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "$defs",
    "$ref",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "pattern",
];

/// Closes each object, and moves the keywords that the API refuses into the description.
pub(super) fn for_anthropic(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let (mut kept, mut told) = (Map::new(), Map::new());
    for (keyword, value) in keywords {
        let each = || items(value).iter().map(for_anthropic).collect();
        match &**keyword {
            "properties" | "$defs" => {
                let named = value.as_object().into_iter().flatten();
                kept.insert(keyword.clone(), named.map(|(name, schema)| (name, for_anthropic(schema))).collect())
            }
            "anyOf" | "oneOf" => kept.insert("anyOf".into(), each()),
            "allOf" => kept.insert(keyword.clone(), each()),
            "items" => kept.insert(keyword.clone(), for_anthropic(value)),
            "type" | "title" | "description" | "enum" | "const" | "required" | "$ref" => {
                kept.insert(keyword.clone(), value.clone())
            }
            "format" if FORMATS.contains(&string(value)) => kept.insert(keyword.clone(), value.clone()),
            "additionalProperties" | "$schema" => None,
            _ => told.insert(keyword.clone(), value.clone()),
        };
    }
    if is_object(schema) {
        kept.insert("additionalProperties".into(), false.into());
    }
    if !told.is_empty() {
        let description = format!("{} {}", string(&schema["description"]), Value::from(told));
        kept.insert("description".into(), description.trim_start().into());
    }
    kept.into()
}

/// Whether OpenAI can enforce it: a closed object throughout, with no optional property.
pub(super) fn is_strict(schema: &Value) -> bool {
    fn fits(schema: &Value) -> bool {
        let named = |keyword: &str| schema[keyword].as_object().into_iter().flatten();
        let required = |name: &String| items(&schema["required"]).iter().any(|listed| listed == name);
        let closed = schema["additionalProperties"] == false && named("properties").all(|(name, _)| required(name));
        let known = |(keyword, value): (&String, &Value)| {
            STRICT_KEYWORDS.contains(&&**keyword)
                || (keyword == "format" && value != "uri" && FORMATS.contains(&string(value)))
        };
        let inner = named("properties").chain(named("$defs")).map(|(_, inner)| inner);
        schema.as_object().is_some_and(|keywords| !keywords.is_empty() && keywords.iter().all(known))
            && (closed || !is_object(schema))
            && inner.chain(items(&schema["anyOf"])).chain(schema.get("items")).all(fits)
    }
    schema["type"] == "object" && fits(schema)
}

fn is_object(schema: &Value) -> bool {
    schema["type"] == "object" || items(&schema["type"]).iter().any(|kind| kind == "object")
}
