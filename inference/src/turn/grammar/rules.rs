//! Grammars in llguidance's Lark dialect, from schemas.

use std::sync::Arc;

use agentlib_core::decode::Dialect;
use agentlib_core::provider::ModelRequest;
use agentlib_core::tool::{Schema, ToolSpec};
use serde_json::json;

use super::loosen::{Hold, framed, loosened};
use super::syntax::literal;
use super::values::Rules;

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
        (must_call || answer.is_some()).then(|| Self { tools: callable(request), answer, is_in_call: false })
    }

    /// Each tool by itself, and then the answer.
    pub(super) fn parts(&self) -> impl Iterator<Item = Self> {
        let call = |tool: &ToolSpec| Self { tools: [tool.clone()].into(), answer: None, is_in_call: true };
        self.tools.iter().map(call).chain(self.answer.is_some().then(|| Self { tools: [].into(), ..self.clone() }))
    }

    /// `holds` has one for each of its [`parts`](Self::parts). A frame holds the form of a call, and not its values.
    pub(super) fn source(&self, dialect: Dialect, holds: &[Hold], is_frame: bool) -> Result<String, String> {
        let (mut starts, mut rules) = (Vec::new(), Rules::default());
        if let Some((schema, hold)) = self.answer.as_ref().zip(holds.last()) {
            starts.push(rules.json(&loosened(schema, *hold))?);
        }
        rules.is_frame = is_frame;
        if !self.tools.is_empty() {
            let opening = if self.is_in_call { String::new() } else { literal(dialect.call_tags()[0]) };
            starts.push(format!("{opening} {}", call(&self.tools, holds, dialect, &mut rules)?));
        }
        Ok(format!("start: {}\n{}", starts.join(" | "), rules.source()))
    }
}

/// The tools that the turn may call.
pub(super) fn callable(request: &ModelRequest) -> Arc<[ToolSpec]> {
    match request.callable.is_empty() {
        _ if request.in_words && request.output_schema.is_some() => Arc::default(),
        true => request.tools.clone(),
        false => request.tools.iter().filter(|tool| request.callable.contains(&tool.name)).cloned().collect(),
    }
}

/// What follows the opening tag.
fn call(tools: &[ToolSpec], holds: &[Hold], dialect: Dialect, rules: &mut Rules) -> Result<String, String> {
    let mut choices = Vec::new();
    for (ToolSpec { name, schema, .. }, hold) in tools.iter().zip(holds) {
        let mut schema = loosened(schema, *hold);
        if rules.is_frame {
            framed(&mut schema, dialect);
        }
        let opening = match dialect {
            Dialect::ToolCallJson => literal(&format!("\n{{\"name\": {}, \"arguments\": ", json!(name))),
            Dialect::Generic => literal(&format!("{{\"name\": {}, \"arguments\": ", json!(name))),
            // In the lexemes of any other JSON. The lexer never goes back, so a longer one would shut out a structured answer.
            Dialect::BareJson => {
                ["{", "\"name\": ", &json!(name).to_string(), ", ", "\"parameters\": "].map(literal).join(" ")
            }
            Dialect::Xml => literal(&format!("\n<function={name}>\n")),
            Dialect::Gemma => literal(&format!("call:{name}{{")),
            Dialect::Python => literal(&format!("{name}(")),
        };
        let arguments = match dialect {
            Dialect::ToolCallJson | Dialect::Generic | Dialect::BareJson => rules.json(&schema)?,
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
