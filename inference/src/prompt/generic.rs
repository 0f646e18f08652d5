//! The prompt for a model whose template knows no tools. The instructions describe them, and their
//! examples stand as earlier turns.

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN};
use agentlib_core::judgement::last_request;
use agentlib_core::run::{Message, Role};
use agentlib_core::tool::ToolSpec;
use serde_json::{Value, json};

use super::examples::{Sample, samples};
use super::guard::Guard;
use super::python::spaced_json;
use super::schema::shown;
use super::turns::Turns;

/// The examples of the `taught` tools, and then the conversation, with `extra` before the user's last message.
pub(super) fn turns(taught: &[ToolSpec], history: &[Message], extra: &[Sample<'_>], guard: &Guard) -> Turns {
    let mut turns = Turns::default();
    let (earlier, exchange) = history.split_at(last_request(history).unwrap_or(0));
    samples(taught).for_each(|sample| turns.push_sample(sample, guard));
    earlier.iter().for_each(|message| turns.push_generic(message, guard));
    extra.iter().for_each(|sample| turns.push_sample(sample.clone(), guard));
    exchange.iter().for_each(|message| turns.push_generic(message, guard));
    turns
}

impl Turns {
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

/// What the instructions say of the tools, which `lines` list.
pub(super) fn describe(lines: &str) -> String {
    format!(
        "You have these tools:\n{lines}To use one, reply {CALL_OPEN}{{\"name\": NAME, \"arguments\": ARGUMENTS}}{CALL_CLOSE}. If none is needed, just answer."
    )
}

pub(super) fn definition(tool: &ToolSpec) -> String {
    format!("- {}: {} Arguments: {}\n", tool.name, tool.description, spaced_json(&shown(tool.schema.arguments())))
}

fn call_text(name: &str, arguments: &Value, guard: &Guard) -> String {
    format!("{CALL_OPEN}{}{CALL_CLOSE}", spaced_json(&guard.json(&json!({"name": name, "arguments": arguments}))))
}

/// Not in tags, which a small model would confuse with those of a call.
fn result_text(output: &str, guard: &Guard) -> String {
    format!("Tool result: {}", guard.text(output))
}
