//! Grammars in llguidance's Lark dialect, from schemas.

use std::sync::Arc;

use agentlib_core::decode::Dialect;
use agentlib_core::provider::ModelRequest;
use agentlib_core::tool::node::{Node, constants, walk};
use agentlib_core::tool::{Schema, ToolSpec};
use serde_json::{Value, json};

use super::loosen::{Hold, loosened};
use super::strings::may_have_accents;
use super::syntax::literal;
use super::values::Rules;

/// llguidance takes time by the square of an object's properties.
const MAX_PROPERTIES: usize = 1024;

/// What a grammar is for.
#[derive(Clone, PartialEq)]
pub(super) struct Goal {
    pub(super) tools: Arc<[ToolSpec]>,
    pub(super) answer: Option<Schema>,
    /// It starts after the opening tag of a call, and not with the turn.
    pub(super) is_in_call: bool,
}

impl Goal {
    /// The whole turn, if the request leaves no room for free text.
    pub(super) fn of_turn(request: &ModelRequest) -> Option<Self> {
        let must_call = request.must_call && !request.tools.is_empty();
        let answer = request.output_schema.clone().filter(|_| !must_call);
        (must_call || answer.is_some()).then(|| Self { tools: request.tools.clone(), answer, is_in_call: false })
    }

    /// Each tool by itself, and then the answer.
    pub(super) fn parts(&self) -> impl Iterator<Item = Self> {
        let call = |tool: &ToolSpec| Self { tools: [tool.clone()].into(), answer: None, is_in_call: true };
        self.tools.iter().map(call).chain(self.answer.is_some().then(|| Self { tools: [].into(), ..self.clone() }))
    }

    /// `holds` has one for each of its [`parts`](Self::parts).
    pub(super) fn source(&self, dialect: Dialect, holds: &[Hold]) -> Result<String, String> {
        let (mut starts, mut rules) = (Vec::new(), Rules::default());
        if let Some((schema, hold)) = self.answer.as_ref().zip(holds.last()) {
            starts.push(json_value(loosened(schema, *hold), &mut rules)?);
        }
        if !self.tools.is_empty() {
            let opening = if self.is_in_call { String::new() } else { literal(dialect.call_tags()[0]) };
            starts.push(format!("{opening} {}", call(&self.tools, holds, dialect, &mut rules)?));
        }
        Ok(format!("start: {}\n{}", starts.join(" | "), rules.source()))
    }
}

/// What follows the opening tag.
fn call(tools: &[ToolSpec], holds: &[Hold], dialect: Dialect, rules: &mut Rules) -> Result<String, String> {
    let mut choices = Vec::new();
    for (ToolSpec { name, schema, .. }, hold) in tools.iter().zip(holds) {
        let schema = loosened(schema, *hold);
        let opening = match dialect {
            Dialect::ToolCallJson => literal(&format!("\n{{\"name\": {}, \"arguments\": ", json!(name))),
            Dialect::Generic => literal(&format!("{{\"name\": {}, \"arguments\": ", json!(name))),
            // In JSON's own lexemes. The lexer never goes back, so a longer one would shut out a structured answer.
            Dialect::BareJson => {
                ["{", "\"name\"", ": ", &json!(name).to_string(), ", ", "\"parameters\"", ": "].map(literal).join(" ")
            }
            Dialect::Xml => literal(&format!("\n<function={name}>\n")),
            Dialect::Gemma => literal(&format!("call:{name}{{")),
            Dialect::Python => literal(&format!("{name}(")),
        };
        let arguments = match dialect {
            Dialect::ToolCallJson | Dialect::Generic | Dialect::BareJson => json_value(schema, rules)?,
            Dialect::Xml | Dialect::Gemma | Dialect::Python => rules.arguments(&schema, dialect)?,
        };
        choices.push(format!("{opening} {arguments}"));
    }
    let one = rules.rule(&choices.join(" | "));
    let (body, closing) = match dialect {
        Dialect::ToolCallJson => (one, "}\n"),
        Dialect::Generic | Dialect::BareJson | Dialect::Gemma => (one, "}"),
        Dialect::Xml => (one, "</function>\n"),
        Dialect::Python => (format!(r#""[" {one} ("), " {one})*"#), ")]"),
    };
    Ok(format!("{body} {}", literal(&[closing, dialect.call_tags()[1]].concat())))
}

fn json_value(mut schema: Value, rules: &mut Rules) -> Result<String, String> {
    if is_too_wide(&schema) {
        return Err(format!("it has more than {MAX_PROPERTIES} properties in one object"));
    }
    // llguidance takes escapes only in strings that are free.
    let mut has_bound_accents = false;
    walk(&mut schema, &mut |node| {
        let keys = |keyword| node.get(keyword).and_then(Value::as_object).into_iter().flat_map(Node::keys);
        let patterns = keys("patternProperties").map(String::as_str).chain(node.get("pattern").and_then(Value::as_str));
        has_bound_accents |= patterns.into_iter().any(may_have_accents)
            || keys("properties").any(|name| !name.is_ascii())
            || constants(node).is_some_and(|all| !json!(all).to_string().is_ascii());
    });
    if has_bound_accents { rules.json(&schema) } else { Ok(rules.rule(&json_rule(schema))) }
}

fn is_too_wide(part: &Value) -> bool {
    match part {
        Value::Object(members) => members.len() > MAX_PROPERTIES || members.values().any(is_too_wide),
        Value::Array(items) => items.iter().any(is_too_wide),
        _ => false,
    }
}

/// `schema` is an object.
pub(super) fn json_rule(mut schema: Value) -> String {
    // `lenient` skips what no grammar can express, such as `uniqueItems`. The Runner checks that.
    schema["x-guidance"] = json!({
        "item_separator": ", ",
        "key_separator": ": ",
        "whitespace_flexible": false,
        "lenient": true,
        // Some models write each accent as an escape.
        "json_allow_general_unicode_escapes": true,
    });
    format!("%json {schema}")
}
