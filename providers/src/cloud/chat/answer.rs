//! Reads a stream of Chat Completions, in the forms that servers give it.

use std::collections::HashSet;

use agentlib_core::tool::node::listed;
use serde_json::{Map, Value, json};

use super::DONE;
use super::calls::{Call, Calls};
use super::content::{Content, add_detail, append};
use crate::cloud::reply::{Decoder, Ending, Reply, count, items, refusal, solid, string};

/// More than a turn may have, so that such a turn fails and a longer one costs nothing more.
const MAX_CALLS: usize = 1024;

#[derive(Default)]
pub(super) struct Answer {
    calls: Calls,
    /// The fields of reasoning, as they must go back.
    echo: Map<String, Value>,
    content: Content,
    refusal: String,
    stop: String,
    has_deltas: bool,
    has_usage: bool,
}

impl Answer {
    pub(super) fn new(offered: HashSet<String>) -> Self {
        Self { calls: Calls::new(offered), ..Self::default() }
    }

    fn take_reasoning(&mut self, delta: &Value, reply: &mut Reply) {
        let details = items(&delta["reasoning_details"]);
        let field = ["reasoning_content", "reasoning"].into_iter().find(|field| solid(&delta[field]).is_some());
        if let Some(field) = field {
            reply.reasoning(&delta[field]);
            append(self.echo.entry(field).or_insert("".into()), &delta[field]);
        }
        for detail in details {
            if field.is_none() {
                ["text", "summary"].iter().for_each(|words| reply.reasoning(&detail[words]));
            }
            if let Value::Array(all) = self.echo.entry("reasoning_details").or_insert(json!([])) {
                add_detail(all, detail);
            }
        }
    }

    /// What the server wants back beyond the text and the calls. That may name the calls by its own ids.
    fn native(&mut self, calls: &[Call]) -> Option<Value> {
        self.echo.extend(self.content.echo(!calls.is_empty()).map(|content| ("content".into(), content)));
        if self.echo.is_empty() && calls.iter().all(|call| call.extra_content.is_null()) {
            return None;
        }
        let ids: HashSet<_> = calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
        let own = |call: &Call| json!({"id": (ids.len() == calls.len()).then_some(&call.id), "extra_content": call.extra_content});
        Some(json!({"fields": std::mem::take(&mut self.echo), "calls": Value::from_iter(calls.iter().map(own))}))
    }
}

impl Decoder for Answer {
    fn take(&mut self, event: &Value, reply: &mut Reply) {
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        self.has_deltas |= choice["delta"].is_object();
        // A server that does not stream sends its whole message.
        let delta = &choice[if self.has_deltas { "delta" } else { "message" }];
        reply.over = event == DONE;
        self.take_reasoning(delta, reply);
        for part in listed(Some(&delta["content"])) {
            self.content.take(part, reply);
            self.refusal += string(&part["refusal"]);
        }
        self.refusal += string(&delta["refusal"]);
        // `function_call` is the older form, which some servers send beside the newer.
        let pieces = [&delta["tool_calls"], &delta["function_call"]]
            .map(|pieces| listed(Some(pieces).filter(|it| !it.is_null())));
        for piece in if pieces[0].is_empty() { pieces[1] } else { pieces[0] } {
            if self.calls.len() < MAX_CALLS {
                self.calls.take(piece);
            }
        }
        if let Some(stop) = solid(&choice["finish_reason"]) {
            self.stop = stop.into();
        }
        // Some servers count in every event, which says nothing of the end.
        self.has_usage = (self.has_usage && reply.over) || (usage.is_object() && choice.is_null());
        if usage.is_object() {
            let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]);
            reply.usage(count(&usage["prompt_tokens"]), cached, count(&usage["completion_tokens"]));
        }
    }

    fn finish(&mut self, reply: &mut Reply) -> Option<Ending> {
        let calls = self.calls.finish();
        self.content.finish(reply);
        reply.calls = calls.iter().map(|call| (call.name.clone(), call.arguments().into())).collect();
        (reply.native, reply.native_has_no_arguments) = (self.native(&calls), true);
        match &*self.stop {
            // A proxy may close an answer that broke off. Only the server's own count shows that it did not.
            "" if !(reply.over && self.has_usage && calls.iter().all(Call::is_whole)) => None,
            "error" | "abort" => None,
            _ if !self.refusal.is_empty() => Some(refusal(&self.refusal)),
            "content_filter" => Some(refusal("the content filter stopped it")),
            "length" | "model_length" => Some(Ending::Cut),
            _ => Some(Ending::Complete),
        }
    }
}
