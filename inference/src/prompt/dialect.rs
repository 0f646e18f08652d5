//! How tools, calls and results are put to a model.

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN, Piece, TurnParser};
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::{Message, Role};
use agentlib_core::tool::ToolSpec;
use serde_json::{Value, json};

use super::examples::{Sample, samples};
use super::guard::Guard;
use super::template::{Template, spaced_json};

/// How a model writes calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Its own template shows the tools, and has it write JSON in `<tool_call>` tags, as Qwen3's does.
    ToolCallJson,
    /// Its template knows no tools, or not in a form that we parse. The instructions describe
    /// them, and their examples stand as earlier turns.
    Generic,
}

impl Dialect {
    /// What stands between a call's tags and its JSON.
    pub(crate) fn gap(self) -> &'static str {
        match self {
            Self::ToolCallJson => "\n",
            Self::Generic => "",
        }
    }

    /// A model that was not trained on tools would go on to make up the result.
    pub(crate) fn ends_after_call(self) -> bool {
        self == Self::Generic
    }
}

/// What a template can take.
pub(super) struct Layout {
    pub(super) dialect: Dialect,
    takes_system: bool,
}

impl Layout {
    /// Finds out by rendering, since a template's source says little.
    pub(super) fn detect(template: &Template) -> Self {
        let user = turn("user", "question");
        let shown = |messages: &[Value], tools: &[Value]| template.render(messages, tools, false).unwrap_or_default();
        let takes_system = shown(&[turn("system", "probe-rules"), user.clone()], &[]).contains("probe-rules");

        let arguments = json!({"key": ["probe", 1]});
        let call = json!({"role": "assistant", "content": "", "tool_calls": [call_entry("probe", arguments.clone())]});
        let tool = json!({"type": "function", "function": {"name": "probe", "description": "probe-purpose", "parameters": {"type": "object", "properties": {}}}});
        let prompt = shown(&[user, call, turn("tool", "probe-result")], &[tool]);
        let mut pieces = Vec::new();
        TurnParser::new(true, false).push(&prompt[prompt.rfind(CALL_OPEN).unwrap_or(0)..], &mut pieces);
        let native = pieces.contains(&Piece::Call("probe".into(), arguments))
            && prompt.contains("probe-purpose")
            && prompt.contains("probe-result");
        Self { dialect: if native { Dialect::ToolCallJson } else { Dialect::Generic }, takes_system }
    }

    /// The template's `messages` and `tools`, with all outside text guarded.
    pub(super) fn arrange(
        &self,
        request: &ModelRequest,
        history: &[Message],
        guard: &Guard,
    ) -> (Vec<Value>, Vec<Value>) {
        let mut system = vec![guard.text(&request.instructions)];
        if let Some(schema) = &request.output_schema {
            system.push(format!(
                "Answer with JSON that matches this schema: {}",
                spaced_json(&guard.json(schema.as_json()))
            ));
        }
        let (mut turns, mut tools) = (Turns::default(), Vec::new());
        match self.dialect {
            Dialect::ToolCallJson => {
                let function = |tool: &ToolSpec| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
                tools.extend(
                    request
                        .tools
                        .iter()
                        .map(|tool| guard.json(&json!({"type": "function", "function": function(tool)}))),
                );
                history.iter().for_each(|message| turns.push_native(message, guard));
            }
            Dialect::Generic => {
                if !request.tools.is_empty() {
                    system.push(describe(&request.tools, guard));
                }
                samples(&request.tools).for_each(|sample| turns.push_sample(sample, guard));
                history.iter().for_each(|message| turns.push_generic(message, guard));
            }
        }
        system.retain(|part| !part.is_empty());
        let mut all = Turns::default();
        all.push(if self.takes_system { "system" } else { "user" }, system.join("\n\n"));
        turns.0.into_iter().for_each(|turn| all.push_entry(turn));
        (all.0, tools)
    }
}

/// Messages in transformers' form. Neighbours of one role are joined, as many templates demand.
#[derive(Default)]
struct Turns(Vec<Value>);

impl Turns {
    fn push(&mut self, role: &str, content: String) {
        if !content.is_empty() {
            self.push_entry(turn(role, &content));
        }
    }

    fn push_entry(&mut self, entry: Value) {
        let joins = |last: &&mut Value| last["role"] == entry["role"] && entry["role"] == "user";
        match self.0.last_mut().filter(joins).map(|last| &mut last["content"]) {
            Some(Value::String(content)) => {
                *content += &format!("\n\n{}", entry["content"].as_str().unwrap_or_default())
            }
            _ => self.0.push(entry),
        }
    }

    fn push_native(&mut self, message: &Message, guard: &Guard) {
        match message.role() {
            Role::Tool => self.0.extend(message.results().map(|result| turn("tool", &guard.text(&result.output)))),
            Role::Assistant => {
                let mut entry = turn("assistant", &guard.text(&message.text()));
                let calls: Vec<_> =
                    message.calls().map(|call| guard.json(&call_entry(&call.name, call.arguments.clone()))).collect();
                if !calls.is_empty() {
                    entry["tool_calls"] = calls.into();
                }
                if !message.reasoning().is_empty() {
                    entry["reasoning_content"] = guard.text(&message.reasoning()).into();
                }
                self.0.push(entry);
            }
            _ => self.push("user", guard.text(&message.text())),
        }
    }

    fn push_generic(&mut self, message: &Message, guard: &Guard) {
        let text = Some(guard.text(&message.text())).filter(|text| !text.is_empty());
        let calls = message.calls().map(|call| call_text(&call.name, &call.arguments, guard));
        let results = message.results().map(|result| result_text(&result.output, guard));
        let content = text.into_iter().chain(calls).chain(results).collect::<Vec<_>>().join("\n");
        self.push(if message.role() == Role::Assistant { "assistant" } else { "user" }, content);
    }

    fn push_sample(&mut self, sample: Sample<'_>, guard: &Guard) {
        match sample {
            Sample::Plain { question, answer } => {
                self.push("user", question.into());
                self.push("assistant", answer.into());
            }
            Sample::Call { tool, example } => {
                self.push("user", guard.text(&example.prompt));
                self.push("assistant", call_text(tool, &example.arguments, guard));
                if let Some((output, answer)) = &example.outcome {
                    self.push("user", result_text(output, guard));
                    self.push("assistant", guard.text(answer));
                }
            }
        }
    }
}

fn describe(tools: &[ToolSpec], guard: &Guard) -> String {
    let line = |tool: &ToolSpec| {
        guard.text(&format!("- {}: {} Arguments: {}", tool.name, tool.description, spaced_json(tool.schema.as_json())))
    };
    format!(
        "You have these tools:\n{}\nTo use one, reply {CALL_OPEN}{{\"name\": NAME, \"arguments\": ARGUMENTS}}{CALL_CLOSE}. If none is needed, just answer.",
        tools.iter().map(line).collect::<Vec<_>>().join("\n")
    )
}

fn call_text(name: &str, arguments: &Value, guard: &Guard) -> String {
    format!("{CALL_OPEN}{}{CALL_CLOSE}", spaced_json(&guard.json(&json!({"name": name, "arguments": arguments}))))
}

/// Not in tags, which a small model would confuse with those of a call.
fn result_text(output: &str, guard: &Guard) -> String {
    format!("Tool result: {}", guard.text(output))
}

fn call_entry(name: &str, arguments: Value) -> Value {
    json!({"type": "function", "function": {"name": name, "arguments": arguments}})
}

fn turn(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}
