//! OpenAI's Responses API.

use std::collections::BTreeMap;

use agentlib_core::digest::digest;
use agentlib_core::run::{Message, Role};
use serde_json::{Value, json};

use super::offer::Offered;
use super::prompt::{Prompt, call_id, images, marked_output, pruned, text};
use super::reply::{Decoder, Ending, Reply, count, items, json_text, refusal, solid, string};
use super::schema;

/// The API refuses a lower limit.
const LEAST_MAX_TOKENS: u32 = 16;

pub(super) fn encode(prompt: &Prompt<'_>) -> (Value, Box<dyn Decoder>) {
    let request = prompt.request;
    let max_tokens = request.max_tokens.map(|most| most.max(LEAST_MAX_TOKENS));
    // Strict tools could have no optional arguments, and ours are validated anyway.
    let tools = prompt.offer.tools().iter().map(|Offered { name, description, schema, .. }| {
        json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false})
    });
    let tools: Vec<_> = tools.collect();
    let format = |schema| {
        let strict = schema::is_strict(schema);
        json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": strict}})
    };
    let mut body = pruned(json!({
        "model": prompt.model.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": digest(json!([request.instructions, tools]).to_string()),
        "instructions": prompt.instructions(),
        "tools": tools,
        "tool_choice": request.must_call.then_some("required"),
        "parallel_tool_calls": (request.one_call && !request.tools.is_empty()).then_some(false),
        "reasoning": prompt.model.thinking.then(|| json!({"effort": "medium", "summary": "auto"})),
        "text": prompt.answer_schema.as_ref().map(format),
        "max_output_tokens": max_tokens,
        "temperature": prompt.temperature(),
        "top_p": prompt.top_p(),
    }));
    let mut call_ids = Vec::new();
    let mut input: Vec<_> = prompt.messages.iter().flat_map(|message| input(prompt, message, &mut call_ids)).collect();
    // Many chat templates want the roles to alternate.
    input.dedup_by(|next, last| {
        let are_users = next["role"] == "user" && last["role"] == "user";
        let parts = last.get_mut("content").and_then(Value::as_array_mut).filter(|_| are_users);
        parts.map(|parts| parts.extend_from_slice(items(&next["content"]))).is_some()
    });
    body["input"] = input.into();
    (body, Box::new(Output { max_tokens, ..Output::default() }))
}

fn input(prompt: &Prompt<'_>, message: &Message, call_ids: &mut Vec<Value>) -> Vec<Value> {
    match message.role() {
        Role::Assistant => {
            let text = text(message).map(|text| json!({"type": "message", "role": "assistant", "content": text}));
            let calls = message.calls().map(|call| {
                let (name, json) = prompt.offer.outgoing(call);
                json!({"type": "function_call", "call_id": call_id(call), "name": name, "arguments": json.to_string()})
            });
            let turn = prompt
                .native(message)
                .map_or_else(|| text.into_iter().chain(calls).collect(), |own| items(&own).to_vec());
            *call_ids = turn
                .iter()
                .filter(|item| item["type"] == "function_call")
                .map(|item| item["call_id"].clone())
                .collect();
            turn
        }
        Role::Tool => (message.results().zip(&*call_ids))
            .map(|(result, id)| json!({"type": "function_call_output", "call_id": id, "output": marked_output(result)}))
            .collect(),
        _ => {
            let text = text(message).map(|text| json!({"type": "input_text", "text": text}));
            let image = |(kind, data)| {
                let url = format!("data:{kind};base64,{data}");
                json!({"type": "input_image", "detail": "auto", "image_url": url})
            };
            let content: Vec<_> = images(message).map(image).chain(text).collect();
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
    }
}

#[derive(Default)]
struct Output {
    max_tokens: Option<u32>,
    items: Vec<Value>,
    /// The calls that have begun and are not done, by their place, with the arguments so far.
    begun: BTreeMap<u64, (Value, String)>,
    has_text: bool,
    refusal: String,
    /// Why it is incomplete.
    cut: Option<String>,
}

impl Output {
    /// Some servers give a call's arguments only in its deltas, and some as an object.
    fn add_item(&mut self, mut item: Value, place: u64) {
        if item["type"] == "function_call" {
            let (whole, streamed) = (json_text(&item["arguments"]), self.begun.remove(&place).unwrap_or_default().1);
            let is_placeholder = ["", "{}"].contains(&whole.trim()) && !streamed.trim().is_empty();
            item["arguments"] = if is_placeholder { streamed } else { whole }.into();
        }
        self.items.push(item);
    }

    /// Takes what a server has not streamed, or has never called done. `output` is all of the answer, or nothing.
    fn complete(&mut self, output: &[Value], reply: &mut Reply) {
        if self.items.is_empty() {
            output.iter().zip(0..).for_each(|(item, place)| self.add_item(item.clone(), place));
        }
        for (place, (item, _)) in self.begun.clone() {
            if self.cut.is_none()
                && item.is_object()
                && self.items.iter().all(|done| done["call_id"] != item["call_id"])
            {
                self.add_item(item, place);
            }
        }
        let messages = self.items.iter().filter(|item| item["type"] == "message" && !self.has_text);
        messages.flat_map(|message| items(&message["content"])).for_each(|part| reply.text(&part["text"]));
    }
}

impl Decoder for Output {
    fn take(&mut self, event: &Value, reply: &mut Reply) {
        let place = count(&event["output_index"]);
        match string(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" => {
                self.has_text = true;
                reply.text(&event["delta"]);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => reply.reasoning(&event["delta"]),
            "reasoning_summary_part.added" if count(&event["summary_index"]) > 0 => reply.reasoning(&"\n\n".into()),
            "refusal.delta" => self.refusal.push_str(string(&event["delta"])),
            "output_item.added" if event["item"]["type"] == "function_call" => {
                self.begun.insert(place, (event["item"].clone(), String::new()));
            }
            "function_call_arguments.delta" => self.begun.entry(place).or_default().1 += &json_text(&event["delta"]),
            "function_call_arguments.done" if !json_text(&event["arguments"]).is_empty() => {
                self.begun.entry(place).or_default().1 = json_text(&event["arguments"]);
            }
            "output_item.done" => self.add_item(event["item"].clone(), place),
            end @ ("completed" | "incomplete") => {
                let (response, usage) = (&event["response"], &event["response"]["usage"]);
                let cached = count(&usage["input_tokens_details"]["cached_tokens"]);
                reply.usage(count(&usage["input_tokens"]), cached, count(&usage["output_tokens"]));
                // llama-server calls an answer complete even if the limit has cut it.
                let at_limit = self.max_tokens.is_some_and(|most| count(&usage["output_tokens"]) >= most.into());
                self.cut =
                    (end == "incomplete" || at_limit).then(|| string(&response["incomplete_details"]["reason"]).into());
                self.complete(items(&response["output"]), reply);
                reply.over = true;
            }
            _ => {}
        }
    }

    fn finish(&mut self, reply: &mut Reply) -> Option<Ending> {
        let of_type = |kind: &'static str| self.items.iter().filter(move |item| item["type"] == kind);
        let whole = of_type("function_call").filter(|item| item["status"] != "incomplete");
        reply.calls = whole.map(|item| (string(&item["name"]).into(), string(&item["arguments"]).into())).collect();
        // Nothing is stored, so reasoning can go back only with its content and the item after it.
        let returnable = of_type("reasoning").all(|item| solid(&item["encrypted_content"]).is_some())
            && self.items.last().is_some_and(|last| last["type"] != "reasoning")
            && of_type("function_call").count() == reply.calls.len();
        let wanted = self.items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        reply.native = (returnable && wanted).then(|| self.items.clone().into());
        reply.over.then(|| match self.cut.as_deref() {
            _ if !self.refusal.is_empty() => refusal(&self.refusal),
            Some("content_filter") => refusal("the content filter stopped it"),
            Some(_) => Ending::Cut,
            None => Ending::Complete,
        })
    }
}
