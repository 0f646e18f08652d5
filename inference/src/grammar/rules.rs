//! Grammars in llguidance's Lark dialect, from schemas.

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN};
use agentlib_core::provider::ModelRequest;
use agentlib_core::tool::{Schema, ToolSpec};
use serde_json::{Value, json};

use crate::prompt::Dialect;

/// The start rule for the rest of a call, after its opening tag.
pub(super) const REST_OF_CALL: &str = "start: call";

/// The start rule for the whole turn, if the request leaves no room for free text.
pub(super) fn whole_turn(request: &ModelRequest) -> Option<String> {
    let call = (!request.tools.is_empty()).then(|| format!("{} call", json!(CALL_OPEN)));
    match (&request.output_schema, call) {
        (_, Some(call)) if request.must_call => Some(format!("start: {call}")),
        (Some(schema), Some(call)) => Some(format!("start: answer | {call}\nanswer: {}", json_rule(schema))),
        (Some(schema), None) => Some(format!("start: {}", json_rule(schema))),
        (None, _) => None,
    }
}

pub(super) fn call_rules(tools: &[ToolSpec], dialect: Dialect) -> String {
    let gap = dialect.gap();
    let (mut choices, mut rules) = (Vec::new(), String::new());
    for (index, tool) in tools.iter().enumerate() {
        let opening = json!(format!("{gap}{{\"name\": {}, \"arguments\": ", json!(tool.name)));
        choices.push(format!("{opening} arguments{index}"));
        rules += &format!("arguments{index}: {}\n", json_rule(&tool.schema));
    }
    format!("call: ({}) {}\n{rules}", choices.join(" | "), json!(format!("}}{gap}{CALL_CLOSE}")))
}

pub(super) fn json_rule(schema: &Schema) -> String {
    let mut schema = if schema.as_json().is_object() { schema.as_json().clone() } else { json!({}) };
    close_objects(&mut schema);
    // `lenient` skips what no grammar can express, such as `uniqueItems`. The Runner checks that.
    schema["x-guidance"] = json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false, "lenient": true, "coerce_one_of": true});
    format!("%json {schema}")
}

/// Forbids undeclared properties where a schema leaves that open, since a small model would invent
/// them without end. Whatever the result allows, the original does.
fn close_objects(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let composed = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|keyword| keywords.contains_key(*keyword));
    if let Some(properties) = keywords.get("properties") {
        let mut required =
            keywords.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        if composed || keywords.contains_key("minProperties") || required.any(|name| properties.get(name).is_none()) {
            return;
        }
        keywords.entry("additionalProperties").or_insert(json!(false));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(schemas)) => schemas.values_mut().for_each(close_objects),
            ("anyOf" | "prefixItems", Value::Array(schemas)) => schemas.iter_mut().for_each(close_objects),
            ("items" | "additionalProperties", schema) => close_objects(schema),
            _ => {}
        }
    }
}
