//! The parts of a [plain](super::Schema::plain) schema, for whatever cuts it down further.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use serde_json::{Map, Value};

pub use super::algebra::union;

/// The keywords of one schema.
pub type Node = Map<String, Value>;

/// The keywords that are only there to be read.
pub const NOTES: [&str; 4] = ["title", "description", "default", "examples"];

/// Calls `visit` on `schema`, and then likewise on the schemas that it has left inside.
pub fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Node)) {
    let Value::Object(node) = schema else { return };
    visit(node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(named)) => {
                named.values_mut().for_each(|inner| walk(inner, visit));
            }
            ("anyOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().for_each(|inner| walk(inner, visit)),
            ("items" | "additionalProperties" | "propertyNames", inner) => walk(inner, visit),
            _ => {}
        }
    }
}

/// Moves the keywords that are not `kept` into the description, where a model still reads them.
pub fn tell(node: &mut Node, kept: impl Fn(&str, &Value) -> bool) {
    let told: Node;
    (*node, told) = core::mem::take(node).into_iter().partition(|(keyword, value)| kept(keyword, value));
    if !told.is_empty() {
        describe(node, &Value::from(told).to_string());
    }
}

/// Adds to the description.
pub fn describe(node: &mut Node, more: &str) {
    match node.get("description").and_then(Value::as_str) {
        Some(text) if text.contains(more) => {}
        text => drop(node.insert("description".into(), format!("{} {more}", text.unwrap_or_default()).trim().into())),
    }
}

/// Whether `name` is its type, or one of them.
pub fn has_type(node: &Node, name: &str) -> bool {
    listed(node.get("type")).iter().any(|kind| kind == name)
}

/// The items of a list, or anything else alone.
pub fn listed(value: Option<&Value>) -> &[Value] {
    value.map_or(&[], |value| value.as_array().map_or(core::slice::from_ref(value), Vec::as_slice))
}

/// The only values that it allows, if it lists them.
pub fn constants(node: &Node) -> Option<&[Value]> {
    node.get("const").map(core::slice::from_ref).or_else(|| node.get("enum")?.as_array().map(Vec::as_slice))
}
