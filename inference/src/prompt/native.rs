//! The conversation for a template that shows tools, calls and results by itself.

use agentlib_core::decode::Dialect;
use agentlib_core::run::{Message, Role, ToolCall, ToolResult};
use agentlib_core::tool::ToolSpec;
use serde_json::{Value, json};

use super::guard::Guard;
use super::layout::Layout;
use super::schema::shown;
use super::turns::{Turns, turn};

pub(super) fn tool(spec: &ToolSpec) -> Value {
    let function =
        json!({"name": spec.name, "description": spec.description, "parameters": shown(spec.schema.arguments())});
    json!({"type": "function", "function": function})
}

pub(super) fn call(id: impl serde::Serialize, name: &str, arguments: &Value) -> Value {
    // Templates fail on anything else, which another provider may have sent. The result says so.
    let arguments = if arguments.is_object() { arguments } else { &json!({}) };
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

pub(super) fn turns(layout: &Layout, history: &[Message], guard: &Guard) -> Turns {
    let last_question = history.iter().rposition(|message| message.role() == Role::User);
    let mut turns = Turns::default();
    for (index, message) in history.iter().enumerate() {
        let mut entry = turn(if message.role() == Role::User { "user" } else { "assistant" }, &message.text());
        // Most templates drop earlier thinking too. Those that keep it for one more exchange would
        // rewrite the prompt from before the last user message, and lose that part of the cache.
        if Some(index) > last_question && !message.reasoning().is_empty() {
            entry["reasoning_content"] = message.reasoning().into();
            entry["thinking"] = message.reasoning().into();
        }
        let mut results = history.get(index + 1).into_iter().flat_map(Message::results);
        let calls: Vec<_> = message.calls().map(|call| (call, results.next())).collect();
        // Llama's template refuses more than one call, so each stands as a turn of its own.
        let rounds = calls.chunks(if layout.dialect == Dialect::BareJson { 1 } else { usize::MAX });
        let entries = match message.role() {
            Role::Tool => Vec::new(),
            _ if calls.is_empty() => vec![entry],
            _ => rounds.flat_map(|calls| round(layout, entry.clone(), calls)).collect(),
        };
        entries.iter().for_each(|entry| turns.push_native(guard.json(entry)));
    }
    turns
}

/// The assistant's `entry` with its calls, and their results.
fn round(layout: &Layout, mut entry: Value, calls: &[(&ToolCall, Option<&ToolResult>)]) -> Vec<Value> {
    entry["tool_calls"] = calls.iter().map(|(made, _)| call(&made.id, &made.name, &made.arguments)).collect();
    let results = calls.iter().filter_map(|&(call, result)| Some((call, &result?.output)));
    if layout.embeds_results {
        entry["tool_responses"] =
            results.map(|(call, output)| json!({"name": call.name, "response": output})).collect();
        return vec![entry];
    }
    let results = results
        .map(|(call, output)| json!({"role": "tool", "tool_call_id": call.id, "name": call.name, "content": output}));
    [entry].into_iter().chain(results).collect()
}

impl Turns {
    /// The answer that follows embedded results belongs to the same message.
    fn push_native(&mut self, mut entry: Value) {
        let is_answer = entry["role"] == "assistant" && entry["tool_calls"].is_null();
        match self.0.last_mut().filter(|last| is_answer && last["tool_responses"].is_array() && last["content"] == "") {
            Some(last) => last["content"] = entry["content"].take(),
            None => self.push_entry(entry),
        }
    }
}
