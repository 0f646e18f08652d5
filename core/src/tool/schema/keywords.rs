//! The keywords that hold no schema, as generators and people write them.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use serde_json::{Value, json};

use super::node::{Node, constants, listed};

/// A bound from here on stands for the range of a type, as zod's does for each integer.
const HUGE_BOUND: f64 = 9_007_199_254_740_991.0;
const HUGE_COUNT: u64 = i32::MAX as u64;

/// The keyword as a plain schema has it, if it has it at all. `value` is that of `keyword` in `schema`.
pub(super) fn simple(schema: &Value, keyword: &str, value: &Value) -> Option<(String, Value)> {
    let is_sound = match keyword {
        "type" => return Some((keyword.into(), types(value)?)),
        "required" => {
            let mut seen = BTreeSet::new();
            let names = value.as_array()?.iter().filter_map(Value::as_str).filter(|name| seen.insert(*name));
            return Some((keyword.into(), names.collect()));
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
            // Draft 4 has a flag beside the bound.
            let exclusive = if keyword.ends_with("inimum") { "exclusiveMinimum" } else { "exclusiveMaximum" };
            let keyword = if schema[exclusive] == true { exclusive } else { keyword };
            return (value.as_f64()?.abs() < HUGE_BOUND).then(|| (keyword.into(), value.clone()));
        }
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            value.as_u64()? < HUGE_COUNT
        }
        "multipleOf" => value.as_f64()? > 0.0,
        "title" | "description" | "format" | "pattern" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "enum" | "examples" => !value.as_array()?.is_empty(),
        "uniqueItems" => *value == true,
        "const" | "default" => true,
        _ => false,
    };
    is_sound.then(|| (keyword.into(), value.clone()))
}

/// With a name that is unknown, it may be anything.
fn types(value: &Value) -> Option<Value> {
    let mut names = Vec::new();
    for name in listed(Some(value)) {
        let name = match &*name.as_str()?.to_ascii_lowercase() {
            "string" | "str" => "string",
            "integer" | "int" => "integer",
            "number" | "float" | "double" => "number",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" => "object",
            "null" => "null",
            _ => return None,
        };
        names.extend((!names.contains(&name)).then_some(name));
    }
    if names.len() > 1 { Some(names.into()) } else { names.pop().map(Value::from) }
}

/// States what a finished node only implies, and drops what only costs tokens.
pub(super) fn complete(node: &mut Node) {
    if let Some(kind) = implied_type(node).filter(|_| !node.contains_key("type")) {
        node.shift_insert(0, "type".into(), kind.into());
    }
    if node.get("propertyNames").is_some_and(|names| *names == json!({"type": "string"})) {
        node.shift_remove("propertyNames");
    }
    let required = listed(node.get("required")).to_vec();
    let undeclared = node.get("additionalProperties").filter(|schema| schema.is_object()).cloned();
    // An object with no properties of its own is a map, and stays one.
    if !required.is_empty() && !node.contains_key("properties") {
        node.insert("properties".into(), json!({}));
        node.entry("additionalProperties").or_insert(true.into());
    }
    let Some(Value::Object(properties)) = node.get_mut("properties") else { return };
    for name in required.iter().filter_map(Value::as_str) {
        properties.entry(name).or_insert_with(|| undeclared.clone().unwrap_or(json!({})));
    }
    let letters = |text: &str| text.replace(|it: char| !it.is_alphanumeric(), "").to_lowercase();
    for (name, property) in properties {
        if let Value::Object(property) = property
            && property.get("title").and_then(Value::as_str).is_some_and(|title| letters(title) == letters(name))
        {
            property.shift_remove("title");
        }
    }
}

fn implied_type(node: &Node) -> Option<&'static str> {
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| node.contains_key(*keyword));
    match constants(node) {
        Some(all) if all.iter().all(Value::is_string) => Some("string"),
        Some(all) if all.iter().all(Value::is_i64) => Some("integer"),
        Some(all) if all.iter().all(Value::is_number) => Some("number"),
        Some(all) if all.iter().all(Value::is_boolean) => Some("boolean"),
        None if has(&["properties", "required", "patternProperties"]) => Some("object"),
        None if has(&["items", "prefixItems"]) => Some("array"),
        _ => None,
    }
}
