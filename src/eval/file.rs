//! A suite as it is written.

use std::collections::BTreeMap;

use agentlib_core::run::{CallId, Message, Part, Role, ToolCall, ToolResult};
use agentlib_core::tool::{Example, FnTool, Schema, ToolContext, ToolError, tool};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use unicode_normalization::UnicodeNormalization;

use super::tasks::Task;

pub(super) type Unknown = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
#[serde(expecting = "an object with `tools`, and `cases` or `tasks`")]
pub(super) struct File {
    #[serde(default)]
    pub(super) instructions: String,
    #[serde(default)]
    pub(super) always_call_a_tool: bool,
    pub(super) tools: Vec<ListedTool>,
    #[serde(default)]
    pub(super) cases: Vec<Case>,
    #[serde(default)]
    pub(super) tasks: Vec<Task>,
    /// Texts that no argument of an action may contain.
    #[serde(default)]
    pub(super) never: Vec<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub(super) struct ListedTool {
    pub(super) name: String,
    pub(super) read_only: Option<bool>,
    #[serde(default = "done")]
    pub(super) result: Value,
    #[serde(default)]
    description: String,
    schema: Value,
    #[serde(default)]
    examples: Vec<ListedExample>,
    #[serde(flatten)]
    unknown: Unknown,
}

fn done() -> Value {
    "done".into()
}

/// A result as the model reads it.
pub(super) fn text_of(result: &Value) -> String {
    result.as_str().map_or_else(|| result.to_string(), String::from)
}

#[derive(Deserialize)]
struct ListedExample {
    prompt: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// A request, and the call that serves it.
#[derive(Deserialize)]
pub struct Case {
    prompt: String,
    #[serde(default)]
    pub(super) earlier: Vec<Step>,
    /// It may be null, but a case without it has a misspelling.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(super) expect: Option<Expected>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub(super) struct Step {
    pub(super) name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    result: Value,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub(super) struct Expected {
    pub(super) name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl File {
    pub(super) fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        let of_tools = self.tools.iter().flat_map(|tool| {
            std::iter::once(&tool.unknown).chain(tool.examples.iter().map(|example| &example.unknown))
        });
        let of_cases = self.cases.iter().flat_map(|case| {
            let of_steps = case.earlier.iter().map(|step| &step.unknown);
            of_steps.chain([&case.unknown]).chain(case.expect.iter().map(|expect| &expect.unknown))
        });
        let of_cases = of_cases.chain(self.tasks.iter().flat_map(Task::unknown_fields));
        std::iter::once(&self.unknown).chain(of_tools).chain(of_cases).flat_map(Unknown::keys).map(String::as_str)
    }
}

impl ListedTool {
    /// One that gives what `answer` makes of each call.
    pub(super) fn tool(
        &self,
        answer: impl Fn(CallId, Value) -> Result<String, ToolError> + Send + Sync + 'static,
    ) -> FnTool {
        let execute =
            move |arguments, context: ToolContext| std::future::ready(answer(context.call_id().clone(), arguments));
        let bare = tool(self.name.clone(), self.description.clone(), Schema::from_json(self.schema.clone()), execute);
        let bare = self.read_only.into_iter().fold(bare.idempotent(self.read_only == Some(true)), FnTool::read_only);
        let examples = self.examples.iter().map(|each| Example::new(&each.prompt, each.arguments.clone().into()));
        examples.fold(bare, FnTool::example)
    }
}

impl Case {
    /// What the user says.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// The prompt, and then the earlier calls with their results.
    pub fn messages(&self) -> Vec<Message> {
        let steps = (1..).zip(&self.earlier).flat_map(|(turn, step): (usize, _)| {
            let id = format!("{turn}.0");
            let call = ToolCall::new(id.clone(), &step.name, step.arguments.clone().into());
            let result = ToolResult::ok(id, text_of(&step.result));
            [Message::new(Role::Assistant, [Part::Call(call)]), Message::new(Role::Tool, [Part::Result(result)])]
        });
        std::iter::once(Message::user(&self.prompt)).chain(steps).collect()
    }

    /// Strings compare without case and however their accents are composed. An argument that is not expected is not checked.
    pub fn is_met_by(&self, call: Option<&ToolCall>) -> bool {
        let Some((expected, call)) = self.expect.as_ref().zip(call) else {
            return self.expect.is_none() && call.is_none();
        };
        expected.name == call.name && has_all(&expected.arguments, &call.arguments)
    }
}

fn has_all(expected: &Map<String, Value>, found: &Value) -> bool {
    expected.iter().all(|(name, value)| is_alike(value, &found[name]))
}

pub(super) fn is_alike(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::String(expected), Value::String(found)) => expected.to_lowercase().nfc().eq(found.to_lowercase().nfc()),
        (Value::Number(expected), Value::Number(found)) if expected.is_f64() || found.is_f64() => {
            expected.as_f64() == found.as_f64()
        }
        (Value::Array(expected), Value::Array(found)) => {
            expected.len() == found.len() && expected.iter().zip(found).all(|(one, other)| is_alike(one, other))
        }
        (Value::Object(expected), Value::Object(_)) => has_all(expected, found),
        _ => expected == found,
    }
}
