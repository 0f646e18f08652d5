//! OpenAI's Responses API.

use agentlib_core::digest::digest;
use agentlib_core::provider::ModelError;
use agentlib_core::run::{Message, Role};
use serde_json::{Value, json};

use super::prompt::{Prompt, arguments, call_id, marked_output, pruned};
use super::reply::{Decoder, Ending, Reply, count, items, refusal, solid, string};
use super::schema;

/// The API refuses a lower limit.
const LEAST_MAX_TOKENS: u32 = 16;

pub(super) fn encode(prompt: &Prompt<'_>) -> Result<(Value, Box<dyn Decoder>), ModelError> {
    let request = prompt.request;
    let max_tokens = request.max_tokens.map(|most| most.max(LEAST_MAX_TOKENS));
    // Strict tools could have no optional arguments, and ours are validated anyway.
    let tools = prompt.tools()?.into_iter().map(|(tool, name, schema)| {
        let description = &tool.description;
        json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false})
    });
    let tools: Vec<_> = tools.collect();
    let format = |schema| {
        let strict = schema::is_strict(schema);
        json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": strict}})
    };
    let mut body = pruned(json!({
        "model": prompt.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": digest(json!([request.instructions, tools]).to_string()),
        "instructions": prompt.instructions(),
        "tools": tools,
        "tool_choice": request.must_call.then_some("required"),
        "reasoning": prompt.thinking.then(|| json!({"effort": "medium", "summary": "auto"})),
        "text": request.output_schema.as_ref().map(|schema| format(schema.as_json())),
        "max_output_tokens": max_tokens,
        "temperature": prompt.temperature(),
        "top_p": prompt.top_p(),
    }));
    let mut call_ids = Vec::new();
    body["input"] = request.messages.iter().flat_map(|message| input(prompt, message, &mut call_ids)).collect();
    Ok((body, Box::new(Output { max_tokens, ..Output::default() })))
}

fn input(prompt: &Prompt<'_>, message: &Message, call_ids: &mut Vec<Value>) -> Vec<Value> {
    match message.role() {
        Role::Assistant => {
            let text =
                prompt.text(message).map(|text| json!({"type": "message", "role": "assistant", "content": text}));
            let calls = message.calls().map(|call| {
                let (name, json) = (prompt.name(&call.name), arguments(call).to_string());
                json!({"type": "function_call", "call_id": call_id(call), "name": name, "arguments": json})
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
            let text = prompt.text(message).map(|text| json!({"type": "input_text", "text": text}));
            let image = |(kind, data)| {
                let url = format!("data:{kind};base64,{data}");
                json!({"type": "input_image", "detail": "auto", "image_url": url})
            };
            let content: Vec<_> = prompt.images(message).map(image).chain(text).collect();
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
    }
}

#[derive(Default)]
struct Output {
    max_tokens: Option<u32>,
    items: Vec<Value>,
    refusal: String,
    /// Why it is incomplete.
    cut: Option<String>,
}

impl Decoder for Output {
    fn take(&mut self, event: &Value, reply: &mut Reply) {
        match string(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" => reply.text(&event["delta"]),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => reply.reasoning(&event["delta"]),
            "reasoning_summary_part.added" if count(&event["summary_index"]) > 0 => reply.reasoning(&"\n\n".into()),
            "refusal.delta" => self.refusal.push_str(string(&event["delta"])),
            "output_item.done" => self.items.push(event["item"].clone()),
            end @ ("completed" | "incomplete") => {
                let (response, usage) = (&event["response"], &event["response"]["usage"]);
                let cached = count(&usage["input_tokens_details"]["cached_tokens"]);
                reply.usage(count(&usage["input_tokens"]), cached, count(&usage["output_tokens"]));
                // llama-server calls an answer complete even if the limit has cut it.
                let at_limit = self.max_tokens.is_some_and(|most| count(&usage["output_tokens"]) >= most.into());
                self.cut =
                    (end == "incomplete" || at_limit).then(|| string(&response["incomplete_details"]["reason"]).into());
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
