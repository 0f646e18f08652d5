//! Signs that a small model is not up to a request.

use alloc::string::String;
use alloc::vec::Vec;

use super::needs::exchange;
use crate::provider::{ModelEvent, ModelRequest};
use crate::run::{Message, Role, Stop, ToolCall};

/// Text loops when it ends with this many copies of one passage, which together are this long.
const COPIES: usize = 4;
const LEAST_LOOP_BYTES: usize = 240;
const LONGEST_PASSAGE: usize = 512;
const BYTES_BETWEEN_CHECKS: usize = 64;

/// Whether every call of the request's last two turns has failed.
pub fn keeps_failing_calls(messages: &[Message]) -> bool {
    let results = exchange(messages).iter().rev().filter(|message| message.role() == Role::Tool);
    results.take(2).filter(|message| message.results().all(|result| result.is_error)).count() == 2
}

/// Watches one turn.
#[derive(Debug)]
pub struct Trouble {
    last_calls: Vec<ToolCall>,
    must_call: bool,
    max_tokens: Option<u32>,
    /// The thinking and the text.
    written: String,
    checked: usize,
    tokens: u64,
    called: bool,
}

impl Trouble {
    /// For the turn that answers `request`.
    pub fn new(request: &ModelRequest) -> Self {
        let last_turn = exchange(&request.messages).iter().rfind(|message| message.role() == Role::Assistant);
        Self {
            last_calls: last_turn.into_iter().flat_map(Message::calls).cloned().collect(),
            must_call: request.must_call,
            max_tokens: request.max_tokens,
            written: String::new(),
            checked: 0,
            tokens: 0,
            called: false,
        }
    }

    /// What is wrong with the turn, given one more event of it.
    pub fn after(&mut self, event: &ModelEvent) -> Option<&'static str> {
        match event {
            ModelEvent::Text(text) | ModelEvent::Reasoning(text) => {
                self.written.push_str(text);
                if self.written.len() >= self.checked + BYTES_BETWEEN_CHECKS {
                    self.checked = self.written.len();
                    return loops(self.written.as_bytes()).then_some("its text went round in a loop");
                }
            }
            ModelEvent::Call { name, arguments } => {
                self.called = true;
                let repeats = self.last_calls.iter().any(|call| call.name == *name && call.arguments == *arguments);
                return repeats.then_some("it repeated its last call");
            }
            ModelEvent::Reset => (self.written, self.checked, self.called) = Default::default(),
            ModelEvent::Usage(usage) => self.tokens = usage.output_tokens,
            ModelEvent::Done(Stop::MaxTokens) if self.max_tokens.is_none_or(|most| self.tokens < most.into()) => {
                return Some("its answer was cut short");
            }
            ModelEvent::Done(Stop::EndTurn) if self.must_call && !self.called => return Some("it made no call"),
            _ => {}
        }
        None
    }
}

fn loops(text: &[u8]) -> bool {
    (1..=LONGEST_PASSAGE).any(|period| {
        let tail = text.len().checked_sub((COPIES * period).max(LEAST_LOOP_BYTES)).map(|start| &text[start..]);
        tail.is_some_and(|tail| tail[period..] == tail[..tail.len() - period])
    })
}
