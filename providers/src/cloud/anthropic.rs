//! Anthropic's Messages API.

use std::collections::BTreeMap;

use agentlib_core::digest::digest;
use agentlib_core::provider::ModelError;
use agentlib_core::run::{Message, Role};
use serde_json::{Map, Value, json};

use super::concession::Concession;
use super::prompt::{Prompt, call_id, images, output, pruned, text};
use super::reply::{Decoder, Ending, Reply, count, items, json_text, refusal, sole_object, solid, string};

/// The API wants a limit, and every current model allows this one.
const DEFAULT_MAX_TOKENS: u32 = 16_384;
const LEAST_THINKING_TOKENS: u32 = 1024;
const USAGE: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub(super) fn encode(prompt: &Prompt<'_>) -> (Value, Box<dyn Decoder>) {
    let (request, cached) = (prompt.request, json!({"type": "ephemeral"}));
    let tools: Vec<_> = (prompt.offer.tools().iter())
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}))
        .collect();
    // This mark caches what all of an agent's runs share, and the one at the top the conversation.
    let system = prompt.instructions().map(|text| [json!({"type": "text", "text": text, "cache_control": cached})]);
    let mut history = History { binding: digest(json!([system, tools]).to_string()), ..History::default() };
    prompt.messages.iter().for_each(|message| history.push(prompt, message));

    let format = |schema| json!({"format": {"type": "json_schema", "schema": schema}});
    let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let thinking = match prompt.concedes(Concession::BudgetedThinking) {
        false => Some(json!({"type": "adaptive", "display": "summarized"})),
        true => (max_tokens > LEAST_THINKING_TOKENS)
            .then(|| json!({"type": "enabled", "budget_tokens": LEAST_THINKING_TOKENS.max(max_tokens / 2)})),
    };
    let thinking = thinking.filter(|_| prompt.model.thinking);
    // Thinking cannot be forced to end in a call.
    let kind = if request.must_call && thinking.is_none() { "any" } else { "auto" };
    let choice = match request.one_call && !request.tools.is_empty() {
        true => Some(json!({"type": kind, "disable_parallel_tool_use": true})),
        false => (kind == "any").then(|| json!({"type": kind})),
    };
    let mut body = pruned(json!({
        "model": prompt.model.model,
        "max_tokens": max_tokens,
        "stream": true,
        "cache_control": cached,
        "system": system,
        "tools": tools,
        "tool_choice": choice,
        "thinking": thinking,
        "output_config": prompt.answer_schema.as_ref().map(format),
        "stop_sequences": request.sampling.stop,
    }));
    body["messages"] =
        history.turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    (body, Box::new(Blocks { binding: history.binding, urge: prompt.urge, ..Blocks::default() }))
}

#[derive(Default)]
struct History {
    turns: Vec<(&'static str, Vec<Value>)>,
    /// A hash of all so far. The API refuses thinking that was made after anything else.
    binding: String,
    call_ids: Vec<Value>,
}

impl History {
    fn push(&mut self, prompt: &Prompt<'_>, message: &Message) {
        let text = text(message).map(|text| json!({"type": "text", "text": text}));
        let (role, content): (_, Vec<_>) = match message.role() {
            Role::Assistant => {
                let native = prompt.native(message);
                // The thinking is bound to that too.
                if let Some(urge) = native.as_ref().and_then(|native| native["urge"].as_str()) {
                    self.push(prompt, &urge.into());
                }
                let native = native.filter(|native| native["binding"] == self.binding);
                let calls = message.calls().map(|call| {
                    let (name, input) = prompt.offer.outgoing(call);
                    json!({"type": "tool_use", "id": call_id(call), "name": name, "input": input})
                });
                let content = native
                    .map_or_else(|| text.into_iter().chain(calls).collect(), |own| items(&own["content"]).to_vec());
                self.call_ids = content
                    .iter()
                    .filter(|block| block["type"] == "tool_use")
                    .map(|block| block["id"].clone())
                    .collect();
                ("assistant", content)
            }
            Role::Tool => {
                let results = message.results().zip(&self.call_ids).map(|(result, id)| {
                    let (content, is_error) = (output(result), result.is_error);
                    json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error})
                });
                ("user", results.collect())
            }
            _ => {
                let image = |(kind, data)| {
                    let source = json!({"type": "base64", "media_type": kind, "data": data});
                    json!({"type": "image", "source": source})
                };
                ("user", images(message).map(image).chain(text).collect())
            }
        };
        self.binding = digest(json!([self.binding, content]).to_string());
        match self.turns.last_mut() {
            _ if content.is_empty() => {}
            Some((last, blocks)) if *last == role => blocks.extend(content),
            _ => self.turns.push((role, content)),
        }
    }
}

#[derive(Default)]
struct Blocks {
    binding: String,
    urge: Option<&'static str>,
    /// By request and index, each with the JSON of its input so far.
    blocks: BTreeMap<(u32, u64), (Map<String, Value>, String)>,
    pauses: u32,
    usage: [u64; USAGE.len()],
    stop: Value,
}

impl Decoder for Blocks {
    fn take(&mut self, event: &Value, reply: &mut Reply) {
        let (index, delta) = ((self.pauses, count(&event["index"])), &event["delta"]);
        match string(&event["type"]) {
            "message_start" => self.note_usage(&event["message"]["usage"], reply),
            "content_block_start" => {
                let block = &event["content_block"];
                reply.text(&block["text"]);
                reply.reasoning(&block["thinking"]);
                self.blocks.insert(index, (block.as_object().cloned().unwrap_or_default(), String::new()));
            }
            "content_block_delta" => {
                reply.text(&delta["text"]);
                reply.reasoning(&delta["thinking"]);
                let (block, input) = self.blocks.entry(index).or_default();
                input.push_str(&json_text(&delta["partial_json"]));
                for field in ["text", "thinking", "signature"] {
                    if let Some(more) = solid(&delta[field])
                        && let Value::String(text) = block.entry(field).or_insert("".into())
                    {
                        text.push_str(more);
                    }
                }
            }
            "message_delta" => {
                self.note_usage(&event["usage"], reply);
                if delta["stop_reason"].is_string() {
                    self.stop = delta.clone();
                }
            }
            "message_stop" => reply.over = true,
            _ => {}
        }
    }

    fn finish(&mut self, reply: &mut Reply) -> Option<Ending> {
        for (block, input) in self.blocks.values().filter(|(block, _)| is(block, "tool_use")) {
            let whole = block.get("input").filter(|whole| input.is_empty() && **whole != json!({}));
            let name = block.get("name").map(string).unwrap_or_default();
            reply.calls.push((name.into(), whole.map_or_else(|| input.clone(), json_text)));
        }
        let content = self.content();
        let signed =
            content.iter().any(|block| solid(&block["signature"]).is_some() || block["type"] == "redacted_thinking");
        reply.native = signed.then(|| pruned(json!({"binding": self.binding, "urge": self.urge, "content": content})));
        reply.over.then(|| match string(&self.stop["stop_reason"]) {
            "max_tokens" | "model_context_window_exceeded" => Ending::Cut,
            "pause_turn" => Ending::Paused,
            "refusal" => refusal(solid(&self.stop["stop_details"]["explanation"]).unwrap_or("it gave no reason")),
            "schema_enforcement_failed" => {
                Ending::Failed(ModelError::Failed("the model could not keep to the schema".into()))
            }
            _ => Ending::Complete,
        })
    }

    fn go_on(&mut self, body: &mut Value) {
        if let Some(messages) = body["messages"].as_array_mut() {
            messages.pop_if(|last| last["role"] == "assistant");
            messages.push(json!({"role": "assistant", "content": self.content()}));
        }
        (self.pauses, self.usage, self.stop) = (self.pauses + 1, Default::default(), Value::Null);
    }
}

impl Blocks {
    /// Each count replaces the last, and a later event may leave some out.
    fn note_usage(&mut self, usage: &Value, reply: &mut Reply) {
        for (known, name) in self.usage.iter_mut().zip(USAGE) {
            *known = usage[name].as_u64().unwrap_or(*known);
        }
        let [fresh, written, read, output] = self.usage;
        reply.usage(fresh.saturating_add(written).saturating_add(read), read, output);
    }

    fn content(&self) -> Vec<Value> {
        let whole = |(block, input): &(Map<String, Value>, String)| {
            let mut block = block.clone();
            block.extend(sole_object(input).map(|input| ("input".into(), input)));
            Value::from(block)
        };
        let blank = |block: &Value| block["type"] == "text" && string(&block["text"]).trim().is_empty();
        self.blocks.values().map(whole).filter(|block| block["type"].is_string() && !blank(block)).collect()
    }
}

fn is(block: &Map<String, Value>, kind: &str) -> bool {
    block.get("type").is_some_and(|own| own == kind)
}
