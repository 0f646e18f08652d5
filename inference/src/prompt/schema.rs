//! A schema as a model on the device reads it.

use agentlib_core::tool::node::walk;
use serde_json::Value;

/// zod spells out each format in a longer pattern, which would cost more tokens than the rest of a tool.
const MAX_PATTERN_BYTES_BESIDE_FORMAT: usize = 48;

/// `plain`, without what the grammar sees to and the model need not read.
pub(super) fn shown(plain: &Value) -> Value {
    let mut schema = plain.clone();
    walk(&mut schema, &mut |node| {
        let pattern = node.get("pattern").and_then(Value::as_str).unwrap_or_default();
        if node.contains_key("format") && pattern.len() > MAX_PATTERN_BYTES_BESIDE_FORMAT {
            node.shift_remove("pattern");
        }
    });
    schema
}
