//! A host whose model plays the turns that it is given.

use std::collections::VecDeque;
use std::time::Duration;

use agentlib_bridge::Bridge;
use serde_json::{Value, json};

pub(crate) const AVAILABILITY: u64 = 1;
pub(crate) const GENERATE: u64 = 2;
pub(crate) const EXECUTE: u64 = 3;

pub(crate) struct Host {
    pub(crate) bridge: Bridge,
    /// What has been pulled and not yet asked for.
    pub(crate) unread: Vec<Value>,
    /// The items of each coming turn.
    pub(crate) turns: VecDeque<Vec<Value>>,
    last: u64,
}

pub(crate) fn config() -> Value {
    let model = json!({"name": "own", "context_tokens": 100_000, "tools": true, "availability": AVAILABILITY, "generate": GENERATE});
    let tool = json!({"name": "pay", "description": "", "schema": {"type": "object"}, "execute": EXECUTE});
    let agent = json!({"name": "test", "instructions": "", "tools": [tool]});
    json!({"agent": agent, "models": [{"platform": model}], "allow_repeats_after_kill": true})
}

pub(crate) fn calling(name: &str, arguments: Value) -> Vec<Value> {
    vec![json!({"call": {"name": name, "arguments": arguments}})]
}

impl Host {
    pub(crate) fn new() -> Self {
        Self { bridge: Bridge::new().unwrap(), unread: Vec::new(), turns: VecDeque::new(), last: 0 }
    }

    /// With a run under the number 1.
    pub(crate) fn started(config: Value) -> Self {
        let mut host = Self::new();
        host.ok("run.start", json!({"runner": 1, "config": config}));
        host
    }

    pub(crate) fn send(&self, message: Value) {
        self.bridge.send(message.to_string()).unwrap();
    }

    pub(crate) fn begin(&mut self, name: &str, mut fields: Value) -> u64 {
        self.last += 1;
        (fields["id"], fields["do"]) = (self.last.into(), name.into());
        self.send(fields);
        self.last
    }

    pub(crate) fn reply(&mut self, id: u64) -> Value {
        self.next(|message| message["id"] == id && message.get("item").is_none())
    }

    pub(crate) fn run(&mut self, name: &str, fields: Value) -> Value {
        let id = self.begin(name, fields);
        self.reply(id)
    }

    pub(crate) fn ok(&mut self, name: &str, fields: Value) -> Value {
        let reply = self.run(name, fields);
        reply.get("ok").unwrap_or_else(|| panic!("{name}: {reply}")).clone()
    }

    pub(crate) fn event(&mut self, kind: &str) -> Value {
        self.next(|message| message["item"]["event"]["type"] == kind)["item"]["event"].clone()
    }

    pub(crate) fn request(&mut self, callback: u64) -> Value {
        self.next(|message| message["callback"] == callback)["request"].clone()
    }

    pub(crate) fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(at);
            }
            assert!(self.pull(Duration::from_secs(30)) > 0, "nothing follows {:#?}", self.unread);
        }
    }

    pub(crate) fn pull(&mut self, wait: Duration) -> usize {
        let messages: Vec<Value> = serde_json::from_str(&self.bridge.pull_within(wait).unwrap()).unwrap();
        let count = messages.len();
        for message in messages {
            let items = match message["callback"].as_u64() {
                Some(AVAILABILITY) => Some(Vec::new()),
                Some(GENERATE) => self.turns.pop_front(),
                Some(EXECUTE) | None => None,
                Some(_) => {
                    self.send(json!({"answer": message["request"], "error": {"kind": "failed", "message": "unknown"}}));
                    continue;
                }
            };
            let Some(items) = items else {
                self.unread.push(message);
                continue;
            };
            items.iter().for_each(|item| self.send(json!({"answer": message["request"], "item": item})));
            self.send(json!({"answer": message["request"], "ok": null}));
        }
        count
    }
}
