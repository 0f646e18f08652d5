//! Takes out of a schema the conditions that a grammar cannot hold. The Runner checks them on what is written.

use agentlib_core::decode::Dialect;
use agentlib_core::tool::Schema;
use agentlib_core::tool::node::{NOTES, Node, listed, walk};
use serde_json::{Value, json};

use super::spelling::{MAX_COUNT, regular};

/// A bound beyond these would take a rule for each of its digits.
const USEFUL_BOUNDS: std::ops::RangeInclusive<f64> = 1e-9..=1e15;
const VALUE_BOUNDS: [&str; 8] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"];
const SHAPE: [&str; 11] = [
    "type",
    "const",
    "enum",
    "properties",
    "required",
    "additionalProperties",
    "prefixItems",
    "items",
    "anyOf",
    "$ref",
    "$defs",
];

/// How much of a schema its grammar holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    All,
    /// The names and types, without bounds and patterns.
    Shape,
    /// Only that the value is well formed, and an object if it must be.
    Syntax,
}

impl Hold {
    pub(super) const TIGHTEST_FIRST: [Self; 3] = [Self::All, Self::Shape, Self::Syntax];
}

pub(super) fn loosened(schema: &Schema, hold: Hold) -> Value {
    if hold == Hold::Syntax {
        return if schema.arguments()["type"] == "object" { json!({"type": "object"}) } else { json!({}) };
    }
    let (mut schema, mut is_root) = (schema.plain().clone(), true);
    walk(&mut schema, &mut |node| {
        let patterned = node.get("patternProperties").and_then(Value::as_object);
        if patterned.is_some_and(|all| hold == Hold::Shape || !all.keys().all(|pattern| regular(pattern).is_some())) {
            node.shift_remove("patternProperties");
            node.insert("additionalProperties".into(), true.into());
        }
        // A pattern beside a format spells it out, and the two together can exhaust the lexer.
        let has_pattern = node.get("pattern").and_then(Value::as_str).and_then(regular).is_some();
        node.retain(|keyword, value| match keyword.as_str() {
            keyword if hold == Hold::Shape => SHAPE.contains(&keyword),
            "pattern" => value.as_str().and_then(regular).is_some(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.as_f64().is_some_and(is_useful),
            "format" => !has_pattern,
            "minLength" | "maxLength" => value.as_u64().is_some_and(|length| length <= MAX_COUNT.into()),
            keyword => !NOTES.contains(&keyword),
        });
        close(node, std::mem::take(&mut is_root));
    });
    schema
}

/// Leaves of a [`loosened`] schema the names and the types, and lets a property be null.
///
/// A model that was not trained on tools needs the grammar to lead it, so its choices, formats and lists stay as they
/// are, and so does what is required.
pub(super) fn framed(schema: &mut Value, dialect: Dialect) {
    let is_led = dialect == Dialect::Generic;
    walk(schema, &mut |node| {
        node.retain(|keyword, _| match keyword.as_str() {
            "minItems" | "maxItems" | "format" => is_led,
            keyword => !VALUE_BOUNDS.contains(&keyword),
        });
        let choices = node.get("enum").and_then(Value::as_array).filter(|choices| choices.len() > 1 && !is_led);
        if let Some(mut kinds) = choices.and_then(|choices| choices.iter().map(scalar_type).collect::<Option<Vec<_>>>())
        {
            kinds.sort_unstable();
            kinds.dedup();
            node.shift_remove("enum");
            node.insert("type".into(), kinds.into());
        }
        let required = listed(node.get("required")).to_vec();
        let properties = node.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        for (_, property) in properties.filter(|(name, _)| !(is_led && required.iter().any(|it| it == *name))) {
            let branches = listed(property.get("anyOf").or(Some(&*property))).iter().cloned();
            *property = json!({"anyOf": Value::from_iter(branches.chain([json!({"type": "null"})]))});
        }
    });
}

fn scalar_type(value: &Value) -> Option<&'static str> {
    match value {
        Value::Null => Some("null"),
        Value::Bool(_) => Some("boolean"),
        Value::Number(_) => Some("number"),
        Value::String(_) => Some("string"),
        Value::Array(_) | Value::Object(_) => None,
    }
}

/// Forbids undeclared properties where a schema leaves that open, since a small model would invent them without end.
/// An inner object that declares none is meant as a map.
fn close(node: &mut Node, is_root: bool) {
    let Some(declared) = node.get("properties").and_then(Value::as_object).map(Node::len) else { return };
    let least = node.get("minProperties").and_then(Value::as_u64).unwrap_or(0);
    if (is_root || declared > 0) && least <= declared as u64 {
        node.entry("additionalProperties").or_insert(false.into());
    }
}

fn is_useful(bound: f64) -> bool {
    bound == 0.0 || USEFUL_BOUNDS.contains(&bound.abs())
}
