//! The Gemini API's `streamGenerateContent`.

use agentlib_core::provider::ModelError;
use agentlib_core::run::{Message, Role};
use serde_json::{Value, json};

use super::prompt::{Prompt, images, output, pruned, text};
use super::reply::{Decoder, Ending, Reply, count, items, json_text, refusal, solid, string};

/// Stands in for the signature that the first call of a turn must have.
pub(super) const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn encode(prompt: &Prompt<'_>) -> (Value, Box<dyn Decoder>) {
    let (request, sampling) = (prompt.request, &prompt.request.sampling);
    let tools: Vec<_> = (prompt.offer.tools().iter())
        .map(|tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}))
        .collect();
    // The API refuses to force a call and JSON at once.
    let schema = prompt.answer_schema.as_ref().filter(|_| !request.must_call);
    let mut body = pruned(json!({
        "systemInstruction": prompt.instructions().map(|text| json!({"parts": [{"text": text}]})),
        "tools": (!tools.is_empty()).then(|| [json!({"functionDeclarations": tools})]),
        "toolConfig": request.must_call.then(|| json!({"functionCallingConfig": {"mode": "ANY"}})),
        "generationConfig": pruned(json!({
            "maxOutputTokens": request.max_tokens,
            "temperature": prompt.temperature(),
            "topP": prompt.top_p(),
            "seed": sampling.seed.map(|seed| seed & i32::MAX as u64),
            "stopSequences": sampling.stop,
            "thinkingConfig": prompt.model.thinking.then(|| json!({"includeThoughts": true})),
            "responseMimeType": schema.map(|_| "application/json"),
            "responseJsonSchema": schema,
        })),
    }));
    let mut calls = Vec::new();
    body["contents"] = prompt.messages.iter().filter_map(|message| content(prompt, message, &mut calls)).collect();
    (body, Box::<Parts>::default())
}

fn content(prompt: &Prompt<'_>, message: &Message, last_calls: &mut Vec<Value>) -> Option<Value> {
    let text = text(message).map(|text| json!({"text": text}));
    let (role, parts): (_, Vec<_>) = match message.role() {
        Role::Assistant => {
            let calls = message.calls().enumerate().map(|(index, call)| {
                let (name, arguments) = prompt.offer.outgoing(call);
                let call = json!({"name": name, "args": arguments});
                pruned(json!({"functionCall": call, "thoughtSignature": (index == 0).then_some(FOREIGN_SIGNATURE)}))
            });
            let parts = prompt
                .native(message)
                .map_or_else(|| text.into_iter().chain(calls).collect(), |own| items(&own).to_vec());
            *last_calls = parts.iter().filter_map(|part| part.get("functionCall").cloned()).collect();
            ("model", parts)
        }
        Role::Tool => {
            let results = message.results().zip(&*last_calls).map(|(result, call)| {
                let response = json!({(if result.is_error { "error" } else { "output" }): output(result)});
                let answer = pruned(json!({"id": call["id"], "name": call["name"], "response": response}));
                json!({"functionResponse": answer})
            });
            ("user", results.collect())
        }
        _ => {
            let image = |(kind, data)| json!({"inlineData": {"mimeType": kind, "data": data}});
            ("user", images(message).map(image).chain(text).collect())
        }
    };
    (!parts.is_empty()).then(|| json!({"role": role, "parts": parts}))
}

#[derive(Default)]
struct Parts {
    /// Without the thoughts that carry no signature, and with plain text joined.
    kept: Vec<Value>,
    stop: Option<String>,
    blocked: Option<String>,
    continuation: Value,
}

impl Decoder for Parts {
    fn take(&mut self, event: &Value, reply: &mut Reply) {
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        for part in items(&candidate["content"]["parts"]) {
            let (thought, signed) = (part["thought"] == true, part["thoughtSignature"].is_string());
            if thought {
                reply.reasoning(&part["text"])
            } else {
                reply.text(&part["text"])
            }
            if signed || part["functionCall"].is_object() {
                self.kept.push(part.clone());
            } else if let Some(more) = solid(&part["text"]).filter(|_| !thought) {
                let last = self.kept.last_mut().filter(|last| last["thoughtSignature"].is_null());
                match last.and_then(|last| last.get_mut("text")) {
                    Some(Value::String(text)) => text.push_str(more),
                    _ => self.kept.push(json!({"text": more})),
                }
            }
        }
        if let Some(stop) = solid(&candidate["finishReason"]) {
            (self.stop, self.continuation) = (Some(stop.into()), candidate["continuationToken"].clone());
        }
        self.blocked = solid(&event["promptFeedback"]["blockReason"]).map(String::from).or(self.blocked.take());
        if usage["promptTokenCount"].is_u64() {
            let output = count(&usage["candidatesTokenCount"]).saturating_add(count(&usage["thoughtsTokenCount"]));
            reply.usage(count(&usage["promptTokenCount"]), count(&usage["cachedContentTokenCount"]), output);
        }
    }

    fn finish(&mut self, reply: &mut Reply) -> Option<Ending> {
        if let Some(reason) = &self.blocked {
            return Some(refusal(&format!("the prompt was blocked ({reason})")));
        }
        let calls = self.kept.iter().filter_map(|part| part.get("functionCall"));
        let json = |call: &Value| if call["args"].is_null() { "{}".into() } else { json_text(&call["args"]) };
        reply.calls = calls.map(|call| (string(&call["name"]).into(), json(call))).collect();
        let wanted =
            self.kept.iter().any(|part| part["thoughtSignature"].is_string() || part["functionCall"]["id"].is_string());
        reply.native = wanted.then(|| self.kept.clone().into());
        Some(match &*self.stop.take()? {
            "STOP" => Ending::Complete,
            "CONTINUATION" if self.continuation.is_string() => Ending::Paused,
            "MAX_TOKENS" | "CONTINUATION" => Ending::Cut,
            filter @ ("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "IMAGE_SAFETY"
            | "MODEL_ARMOR") => refusal(&format!("the content filter stopped it ({filter})")),
            other => Ending::Failed(ModelError::Failed(format!("the model stopped with {other}"))),
        })
    }

    fn go_on(&mut self, body: &mut Value) {
        body["continuationToken"] = self.continuation.take();
    }
}
