//! Requests to an agent, each with the call that answers it rightly.

use std::path::Path;

use agentlib::{AgentSpec, BoxError, Example, Schema, Tool, ToolSpec, tool};
use serde::Deserialize;
use serde_json::Value;

pub(crate) const INSTRUCTIONS: &str = "You are the assistant on a phone.";

#[derive(Deserialize)]
pub(crate) struct Cases {
    tools: Vec<ListedTool>,
    pub(crate) cases: Vec<Case>,
}

#[derive(Deserialize)]
struct ListedTool {
    name: String,
    #[serde(default)]
    description: String,
    schema: Value,
    #[serde(default)]
    examples: Vec<ListedExample>,
}

#[derive(Deserialize)]
struct ListedExample {
    prompt: String,
    arguments: Value,
}

#[derive(Deserialize)]
pub(crate) struct Case {
    pub(crate) prompt: String,
    expect: Option<Call>,
}

#[derive(Deserialize)]
pub(crate) struct Call {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) arguments: Value,
}

impl Cases {
    pub(crate) fn read(path: Option<&Path>) -> Result<Self, BoxError> {
        let named = |error: &dyn ToString| {
            format!("{}: {}", path.unwrap_or(Path::new("the cases")).display(), error.to_string())
        };
        let text = path.map(std::fs::read_to_string).transpose().map_err(|error| named(&error))?;
        let text = text.as_deref().unwrap_or(include_str!("../phone-tools.json"));
        let cases: Self = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| named(&error))?;
        if cases.tools.is_empty() || cases.cases.is_empty() {
            return Err(named(&"it needs at least one tool and one case").into());
        }
        Ok(cases)
    }

    /// Its tools do nothing, and it must call one.
    pub(crate) fn agent(&self) -> AgentSpec {
        self.tools().fold(AgentSpec::new("bench", INSTRUCTIONS).always_call_a_tool(), AgentSpec::tool)
    }

    pub(crate) fn specs(&self) -> Vec<ToolSpec> {
        self.tools().map(|tool| tool.spec()).collect()
    }

    fn tools(&self) -> impl Iterator<Item = impl Tool + use<>> {
        self.tools.iter().map(|listed| {
            let schema = Schema::from_json(listed.schema.clone());
            let bare = tool(listed.name.clone(), listed.description.clone(), schema, |_, _| async { Ok("done") });
            listed
                .examples
                .iter()
                .fold(bare, |tool, each| tool.example(Example::new(&each.prompt, each.arguments.clone())))
        })
    }
}

impl Case {
    /// Strings compare without case, and an argument that is not expected is not checked.
    pub(crate) fn is_met_by(&self, call: Option<&Call>) -> bool {
        let Some((expected, call)) = self.expect.as_ref().zip(call) else {
            return self.expect.is_none() && call.is_none();
        };
        let mut arguments = expected.arguments.as_object().into_iter().flatten();
        expected.name == call.name && arguments.all(|(name, value)| is_alike(value, &call.arguments[name]))
    }
}

fn is_alike(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Number(expected), Value::Number(found)) => expected.as_f64() == found.as_f64(),
        _ => expected.to_string().to_lowercase() == found.to_string().to_lowercase(),
    }
}
