//! OpenAI's Chat Completions API, and the servers that copy it.

use std::collections::HashMap;

use agentlib_core::provider::ModelError;
use agentlib_core::run::{Message, Role};
use serde_json::{Value, json};

use super::prompt::{Prompt, arguments, call_id, decimal, marked_output, pruned};
use super::reply::{Decoder, Ending, Reply, count, items, refusal, solid, string};
use super::schema;

/// The one event that is not JSON.
pub(super) const DONE: &str = "[DONE]";

pub(super) fn encode(prompt: &Prompt<'_>) -> Result<(Value, Box<dyn Decoder>), ModelError> {
    let (request, sampling) = (prompt.request, &prompt.request.sampling);
    let tools = prompt.tools()?.into_iter().map(|(tool, name, schema)| {
        let function = json!({"name": name, "description": tool.description, "parameters": schema, "strict": false});
        json!({"type": "function", "function": function})
    });
    let format = |schema| {
        let named = json!({"name": "answer", "schema": schema, "strict": schema::is_strict(schema)});
        json!({"type": "json_schema", "json_schema": named})
    };
    let mut body = pruned(json!({
        "model": prompt.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": tools.collect::<Vec<_>>(),
        "tool_choice": request.must_call.then_some("required"),
        "reasoning_effort": prompt.thinking.then_some("medium"),
        "response_format": request.output_schema.as_ref().map(|schema| format(schema.as_json())),
        "max_completion_tokens": request.max_tokens,
        // This API mostly serves open models, which should sample as they would on the device.
        "temperature": decimal(sampling.temperature),
        "top_p": prompt.top_p(),
        "seed": sampling.seed.map(|seed| seed & i64::MAX as u64),
        "stop": sampling.stop,
    }));
    let system = prompt.instructions().map(|text| json!({"role": "system", "content": text}));
    let mut call_ids = Vec::new();
    body["messages"] = system
        .into_iter()
        .chain(request.messages.iter().flat_map(|message| turns(prompt, message, &mut call_ids)))
        .collect();
    Ok((body, Box::<Choice>::default()))
}

fn turns(prompt: &Prompt<'_>, message: &Message, call_ids: &mut Vec<String>) -> Vec<Value> {
    let text = prompt.text(message);
    match message.role() {
        Role::Assistant => {
            *call_ids = message.calls().map(call_id).collect();
            let calls = message.calls().zip(&*call_ids).map(|(call, id)| {
                let function = json!({"name": prompt.name(&call.name), "arguments": arguments(call).to_string()});
                json!({"type": "function", "id": id, "function": function})
            });
            let turn = pruned(json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Vec<_>>()}));
            Vec::from_iter((text.is_some() || !call_ids.is_empty()).then_some(turn))
        }
        Role::Tool => (message.results().zip(&*call_ids))
            .map(|(result, id)| json!({"role": "tool", "tool_call_id": id, "content": marked_output(result)}))
            .collect(),
        _ => {
            let image =
                |(kind, data)| json!({"type": "image_url", "image_url": {"url": format!("data:{kind};base64,{data}")}});
            let images: Vec<_> = prompt.images(message).map(image).collect();
            let content: Value = match images.is_empty() {
                true => text.unwrap_or_default().into(),
                false => images.into_iter().chain(text.map(|text| json!({"type": "text", "text": text}))).collect(),
            };
            vec![json!({"role": "user", "content": content})]
        }
    }
}

#[derive(Default)]
struct Choice {
    /// For each index, the id of its call and that call's place in the reply.
    calls: HashMap<u64, (String, usize)>,
    refusal: String,
    stop: String,
}

impl Decoder for Choice {
    fn take(&mut self, event: &Value, reply: &mut Reply) {
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        let delta = &choice["delta"];
        reply.over = event == DONE;
        reply.reasoning(if delta["reasoning_content"].is_string() {
            &delta["reasoning_content"]
        } else {
            &delta["reasoning"]
        });
        reply.text(&delta["content"]);
        self.refusal.push_str(string(&delta["refusal"]));
        for piece in items(&delta["tool_calls"]) {
            let (id, place) = self.calls.entry(count(&piece["index"])).or_insert((String::new(), reply.calls.len()));
            // Some servers give each whole call the index 0.
            if let Some(new) = solid(&piece["id"]).filter(|new| new != id) {
                *place = if id.is_empty() { *place } else { reply.calls.len() };
                *id = new.into();
            }
            reply.calls.resize(reply.calls.len().max(*place + 1), Default::default());
            let ((name, json), function) = (&mut reply.calls[*place], &piece["function"]);
            if name.is_empty() {
                name.push_str(string(&function["name"]));
            }
            json.push_str(string(&function["arguments"]));
        }
        if let Some(stop) = solid(&choice["finish_reason"]) {
            self.stop = stop.into();
        }
        if usage.is_object() {
            let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]);
            reply.usage(count(&usage["prompt_tokens"]), cached, count(&usage["completion_tokens"]));
        }
    }

    fn finish(&mut self, reply: &mut Reply) -> Option<Ending> {
        match &*self.stop {
            _ if !reply.over => None,
            _ if !self.refusal.is_empty() => Some(refusal(&self.refusal)),
            "content_filter" => Some(refusal("the content filter stopped it")),
            "length" => Some(Ending::Cut),
            // A proxy may close an answer that broke off, and a call of it would look whole.
            "" | "error" | "abort" => None,
            _ => Some(Ending::Complete),
        }
    }
}
