//! Tells an answer's text from the thinking that some servers leave in it.

use agentlib_core::provider::ModelEvent;
use serde_json::{Value, json};

use crate::cloud::reply::{Reply, items, string};

/// Those of Qwen and DeepSeek, of Gemini's compatible endpoint, and of Mistral.
const TAGS: [[&str; 2]; 3] = [["<think>", "</think>"], ["<thought>", "</thought>"], ["[THINK]", "[/THINK]"]];
/// Ends a block that the model's template has opened.
const LONE_END: &str = "\n</think>\n";

#[derive(Default)]
pub(super) struct Content {
    /// As they came.
    parts: Vec<Value>,
    stage: Stage,
    has_think_block: bool,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Stage {
    #[default]
    Start,
    /// Until this tag.
    Thinking(&'static str),
    AfterThinking,
    Text,
}

impl Content {
    /// A string, or one part of a list.
    pub(super) fn take(&mut self, part: &Value, reply: &mut Reply) {
        self.keep(part);
        match &part["thinking"] {
            Value::Array(thoughts) => thoughts.iter().for_each(|thought| reply.reasoning(&thought["text"])),
            Value::Null if string(&part["type"]).starts_with("reasoning") => reply.reasoning(&part["text"]),
            Value::Null => self.take_text(part.as_str().unwrap_or(string(&part["text"])), reply),
            thought => reply.reasoning(thought),
        }
    }

    pub(super) fn finish(&mut self, reply: &mut Reply) {
        let held = std::mem::take(&mut self.held).into();
        if let Stage::Thinking(_) = self.stage {
            reply.reasoning(&held)
        } else {
            reply.text(&held)
        }
        if let [whole] = &self.parts[..]
            && let Some((thinking, text)) = string(&whole["text"]).split_once(LONE_END)
            && !self.has_think_block
            && !thinking.contains(TAGS[0][0])
        {
            reply.take_back();
            reply.events.push(ModelEvent::Reasoning(thinking.into()));
            reply.text(&text.trim_start().into());
        }
    }

    /// The content as it must go back, if that is more than its text. Models that think in their text want
    /// that only while they work through calls.
    pub(super) fn echo(&self, has_calls: bool) -> Option<Value> {
        match &self.parts[..] {
            [whole] if self.has_think_block && has_calls => Some(whole["text"].clone()),
            parts => parts.iter().any(|part| part["type"] == "thinking").then(|| parts.into()),
        }
    }

    /// Pieces of one type are joined.
    fn keep(&mut self, part: &Value) {
        let part = part.as_str().map_or(part.clone(), |text| json!({"type": "text", "text": text}));
        match self.parts.last_mut().filter(|last| last["type"] == part["type"]) {
            Some(last) if part["text"].is_string() && last["text"].is_string() => {
                append(&mut last["text"], &part["text"])
            }
            Some(Value::Object(last)) if part["thinking"].is_array() => {
                if let Some(Value::Array(thoughts)) = last.get_mut("thinking") {
                    items(&part["thinking"]).iter().for_each(|thought| add_detail(thoughts, thought));
                }
                let seals =
                    part.as_object().into_iter().flatten().filter(|(key, it)| *key != "thinking" && !it.is_null());
                last.extend(seals.map(|(key, value)| (key.clone(), value.clone())));
            }
            _ if part.is_null() || part["text"] == "" => {}
            _ => self.parts.push(part),
        }
    }

    fn take_text(&mut self, text: &str, reply: &mut Reply) {
        self.held += text;
        if self.stage == Stage::Start {
            let start = self.held.trim_start();
            match TAGS.into_iter().find_map(|[open, close]| Some((start.strip_prefix(open)?, close))) {
                Some((rest, close)) => {
                    (self.held, self.stage, self.has_think_block) = (rest.into(), Stage::Thinking(close), true)
                }
                None if TAGS.iter().any(|[open, _]| open.starts_with(start)) && self.held.len() < 64 => return,
                None => self.stage = Stage::Text,
            }
        }
        if let Stage::Thinking(close) = self.stage {
            let end = self.held.find(close);
            let begun = (1..close.len()).rfind(|length| self.held.ends_with(&close[..*length])).unwrap_or(0);
            let rest = self.held.split_off(end.unwrap_or(self.held.len() - begun));
            reply.reasoning(&std::mem::replace(&mut self.held, rest).into());
            if end.is_none() {
                return;
            }
            self.held.drain(..close.len());
            self.stage = Stage::AfterThinking;
        }
        if self.stage == Stage::AfterThinking {
            self.held = self.held.trim_start().into();
        }
        if !self.held.is_empty() {
            self.stage = Stage::Text;
            reply.text(&std::mem::take(&mut self.held).into());
        }
    }
}

/// A block of text comes in pieces of one type and index, of which the last may have its signature.
pub(super) fn add_detail(all: &mut Vec<Value>, detail: &Value) {
    let goes_on = |last: &&mut Value| {
        ["type", "index"].iter().all(|key| last[key] == detail[key]) && detail["data"].is_null() && last.is_object()
    };
    let (Some(last), Some(fields)) = (all.last_mut().filter(goes_on), detail.as_object()) else {
        return all.push(detail.clone());
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null() && **value != "") {
        match &mut last[name] {
            text if text.is_string() && ["text", "summary"].contains(&&**name) => append(text, value),
            other => *other = value.clone(),
        }
    }
}

pub(super) fn append(text: &mut Value, more: &Value) {
    if let Value::String(text) = text {
        text.push_str(string(more));
    }
}
