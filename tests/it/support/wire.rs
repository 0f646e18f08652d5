//! A turn as each cloud API would stream it.

use agentlib::{Value, json};

#[derive(Clone, Default)]
pub(crate) struct Turn {
    pub(crate) text: String,
    /// Each one's name on the wire, and the JSON of its arguments.
    pub(crate) calls: Vec<(String, String)>,
    /// It thinks first, and signs that with the API's [`signature`].
    pub(crate) thinks: bool,
    /// It ends at the token limit.
    pub(crate) cut: bool,
}

/// Valid Base64, which Gemini's must be.
pub(crate) fn signature(api: &str) -> String {
    format!("{:A<20}", format!("signed{}", api.replace('-', "")))
}

impl Turn {
    pub(crate) fn text(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn and_call(mut self, name: &str, arguments: impl ToString) -> Self {
        self.calls.push((name.into(), arguments.to_string()));
        self
    }

    /// The last one is the end's marker.
    pub(crate) fn events(&self, api: &str) -> Vec<String> {
        let events = match api {
            "anthropic" => self.anthropic(),
            "openai" => self.responses(),
            "openai-chat" => self.chat(),
            _ => self.gemini(),
        };
        let data = events.iter().map(Value::to_string).chain((api == "openai-chat").then(|| "[DONE]".into()));
        data.map(|data| format!("data: {data}\n\n")).collect()
    }

    fn anthropic(&self) -> Vec<Value> {
        let thought = json!({"thinking": "Hm.", "signature": signature("anthropic")});
        let thinking = self.thinks.then(|| (json!({"type": "thinking", "thinking": "", "signature": ""}), thought));
        let text = (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": self.text}));
        let calls = self.calls.iter().enumerate().map(|(index, (name, json))| {
            let block = json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": {}});
            (block, json!({"type": "input_json_delta", "partial_json": json}))
        });
        let usage = json!({"input_tokens": 4, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 1});
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (index, (block, delta)) in thinking.into_iter().chain([text]).chain(calls).enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": if self.cut { "max_tokens" } else { "end_turn" }});
        events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 7}}));
        [events, vec![json!({"type": "message_stop"})]].concat()
    }

    fn responses(&self) -> Vec<Value> {
        let thought = json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": signature("openai")});
        let content = json!([{"type": "output_text", "text": self.text, "annotations": []}]);
        let text =
            json!({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content});
        let calls = self.calls.iter().enumerate().map(|(index, (name, json))| {
            let id = format!("own_{index}");
            json!({"type": "function_call", "id": "fc", "call_id": id, "name": name, "arguments": json})
        });
        let items = self.thinks.then_some(thought).into_iter().chain([text]).chain(calls);
        let mut events = vec![json!({"type": "response.output_text.delta", "delta": self.text})];
        events.extend(items.map(|item| json!({"type": "response.output_item.done", "item": item})));
        let usage = json!({"input_tokens": 10, "input_tokens_details": {"cached_tokens": 5}, "output_tokens": 7});
        let end = if self.cut { "response.incomplete" } else { "response.completed" };
        [events, vec![json!({"type": end, "response": {"usage": usage}})]].concat()
    }

    fn chat(&self) -> Vec<Value> {
        let calls = self.calls.iter().enumerate().map(|(index, (name, json))| {
            json!({"tool_calls": [{"index": index, "id": "own", "function": {"name": name, "arguments": json}}]})
        });
        let text = json!({"reasoning_content": self.thinks.then_some("Hm."), "content": self.text});
        let usage = json!({"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 5}, "completion_tokens": 7});
        let end = json!({"choices": [{"finish_reason": if self.cut { "length" } else { "stop" }}], "usage": usage});
        [text].into_iter().chain(calls).map(|delta| json!({"choices": [{"delta": delta}]})).chain([end]).collect()
    }

    /// It sends whole calls only.
    fn gemini(&self) -> Vec<Value> {
        let call = |(name, json): &(String, String)| {
            Some(json!({"functionCall": {"name": name, "args": serde_json::from_str::<Value>(json).ok()?}}))
        };
        let mut parts: Vec<_> =
            [json!({"text": self.text})].into_iter().chain(self.calls.iter().filter_map(call)).collect();
        if self.thinks {
            let signed = usize::from(parts.len() > 1);
            parts[signed]["thoughtSignature"] = signature("gemini").into();
            parts.insert(0, json!({"text": "Hm.", "thought": true}));
        }
        let usage = json!({
            "promptTokenCount": 10, "cachedContentTokenCount": 5, "candidatesTokenCount": 3, "thoughtsTokenCount": 4,
        });
        let stop = if self.cut { "MAX_TOKENS" } else { "STOP" };
        let end = json!({"candidates": [{"finishReason": stop}], "usageMetadata": usage});
        parts.into_iter().map(|part| json!({"candidates": [{"content": {"parts": [part]}}]})).chain([end]).collect()
    }
}
