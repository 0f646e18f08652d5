//! OpenAI's Chat Completions API, and the servers that copy it.

mod answer;
mod calls;
mod content;

use agentlib_core::digest::digest;
use agentlib_core::run::{Message, Role, ToolCall};
use answer::Answer;
use serde_json::{Value, json};
use url::Url;

use super::concession::Concession;
use super::gemini::FOREIGN_SIGNATURE;
use super::prompt::{Prompt, decimal, images, marked_output, pruned, text};
use super::reply::{Decoder, solid};
use super::schema;

/// The one event that is not JSON.
pub(super) const DONE: &str = "[DONE]";
const OPENAI_HOSTS: [&str; 2] = [".openai.com", ".openai.azure.com"];

pub(super) fn encode(prompt: &Prompt<'_>) -> (Value, Box<dyn Decoder>) {
    let (request, sampling, offered) = (prompt.request, &prompt.request.sampling, prompt.offer.tools());
    let tools = offered.iter().map(|tool| {
        let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
        json!({"type": "function", "function": function})
    });
    let format = |schema| {
        let named = json!({"name": "answer", "schema": schema, "strict": schema::is_strict(schema)});
        json!({"type": "json_schema", "json_schema": named})
    };
    // Other servers ignore OpenAI's newer name, or refuse it.
    let limit = if is_openai(prompt.model.base_url.as_deref()) { "max_completion_tokens" } else { "max_tokens" };
    let mut body = pruned(json!({
        "model": prompt.model.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": tools.collect::<Vec<_>>(),
        "tool_choice": request.must_call.then_some("required"),
        "parallel_tool_calls": (request.one_call && !request.tools.is_empty()).then_some(false),
        "reasoning_effort": prompt.model.thinking.then_some("medium"),
        "response_format": prompt.answer_schema.as_ref().map(format),
        limit: request.max_tokens,
        // This API mostly serves open models, which should sample as they would on the device.
        "temperature": decimal(sampling.temperature),
        "top_p": prompt.top_p(),
        "seed": sampling.seed.map(|seed| seed & i64::MAX as u64),
        "stop": sampling.stop,
    }));
    let mut turns = Vec::from_iter(prompt.instructions().map(|text| json!({"role": "system", "content": text})));
    let mut call_ids = Vec::new();
    for message in &prompt.messages {
        match message.role() {
            Role::Assistant => turns.extend(assistant_turn(prompt, message, &mut call_ids)),
            Role::Tool => turns.extend(
                (message.results().zip(&call_ids))
                    .map(|(result, id)| json!({"role": "tool", "tool_call_id": id, "content": marked_output(result)})),
            ),
            _ => push_user_turn(&mut turns, message),
        }
    }
    for turn in
        turns.iter_mut().filter(|turn| prompt.concedes(Concession::FilledReasoning) && turn["role"] == "assistant")
    {
        // Kimi takes an empty one for none.
        turn["reasoning_content"] = solid(&turn["reasoning_content"]).unwrap_or(" ").into();
    }
    body["messages"] = turns.into();
    (body, Box::new(Answer::new(offered.iter().map(|tool| tool.name.clone()).collect())))
}

fn is_openai(base_url: Option<&str>) -> bool {
    let is_theirs = |url: Url| OPENAI_HOSTS.iter().any(|domain| url.host_str().unwrap_or_default().ends_with(domain));
    base_url.is_none_or(|url| Url::parse(url).is_ok_and(is_theirs))
}

fn assistant_turn(prompt: &Prompt<'_>, message: &Message, call_ids: &mut Vec<String>) -> Option<Value> {
    let (text, native) = (text(message), prompt.native(message).unwrap_or_default());
    let theirs = |place: usize| &native["calls"][place];
    let id = |(place, call)| solid(&theirs(place)["id"]).map_or_else(|| call_id(call), String::from);
    *call_ids = message.calls().enumerate().map(id).collect();
    let calls = message.calls().zip(&*call_ids).enumerate().map(|(place, (call, id))| {
        let (name, arguments) = prompt.offer.outgoing(call);
        let extra = match &theirs(place)["extra_content"] {
            Value::Null if place == 0 && prompt.concedes(Concession::FilledSignatures) => {
                json!({"google": {"thought_signature": FOREIGN_SIGNATURE}})
            }
            own => own.clone(),
        };
        let function = json!({"name": name, "arguments": arguments.to_string()});
        pruned(json!({"type": "function", "id": id, "function": function, "extra_content": extra}))
    });
    let mut turn = pruned(json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Vec<_>>()}));
    native["fields"].as_object().into_iter().flatten().for_each(|(name, value)| turn[name] = value.clone());
    (text.is_some() || !call_ids.is_empty()).then_some(turn)
}

/// A request that failed has no answer, and Mistral and many chat templates want the roles to alternate.
fn push_user_turn(turns: &mut Vec<Value>, message: &Message) {
    if turns.last().is_some_and(|last| last["role"] == "tool") {
        turns.push(json!({"role": "assistant", "content": "(no reply)"}));
    }
    let text_part = |text: String| json!({"type": "text", "text": text});
    let mut parts = match turns.pop_if(|last| last["role"] == "user").map(|mut last| last["content"].take()) {
        Some(Value::Array(parts)) => parts,
        Some(Value::String(text)) => vec![text_part(text)],
        _ => Vec::new(),
    };
    let image = |(kind, data)| json!({"type": "image_url", "image_url": {"url": format!("data:{kind};base64,{data}")}});
    parts.extend(images(message).map(image).chain(text(message).map(text_part)));
    let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
    let content = texts.map(|texts| Value::from(texts.join("\n\n")));
    turns.push(json!({"role": "user", "content": content.unwrap_or(parts.into())}));
}

/// Nine letters or digits, which is all that Mistral takes. The same in each request, so that a cache holds.
fn call_id(call: &ToolCall) -> String {
    format!("{:.9}", digest(call.id.as_str()))
}
