use alloc::string::String;
use alloc::vec::Vec;
use core::mem::take;

use serde::Deserialize;
use serde_json::Value;

use super::text::overlap;

/// Opens a call.
pub const CALL_OPEN: &str = "<tool_call>";
/// Closes a call.
pub const CALL_CLOSE: &str = "</tool_call>";
/// Opens the model's thinking, at the start of a turn.
pub const THINK_OPEN: &str = "<think>";
/// Closes it.
pub const THINK_CLOSE: &str = "</think>";

/// Splits a turn into thinking, text and `<tool_call>` JSON calls, however it is cut into pieces.
///
/// A call in backticks or quotes is text. A call in a think block is only a thought, unless the
/// model ends its turn with it and never closes the block. White space around the parts is dropped.
#[derive(Debug)]
pub struct TurnParser {
    mode: Mode,
    takes_calls: bool,
    /// Input that cannot be classified yet.
    pending: String,
    /// White space that is shown only if more of the same part follows.
    space: String,
    /// Whether the current part has shown anything.
    begun: bool,
    quoting: Quoting,
}

/// A part of a turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    /// More of the answer.
    Text(String),
    /// More of the thinking.
    Reasoning(String),
    /// A tool's name and arguments.
    Call(String, Value),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    Start,
    Thinking,
    Text,
    /// `pending` starts with the opening tag.
    Call,
}

impl TurnParser {
    /// A parser for a turn that `takes_calls` or has no tools, and whose prompt has already opened
    /// a think block if `thinking`.
    pub fn new(takes_calls: bool, thinking: bool) -> Self {
        let mode = if thinking { Mode::Thinking } else { Mode::Start };
        Self {
            mode,
            takes_calls,
            pending: String::new(),
            space: String::new(),
            begun: false,
            quoting: Quoting::default(),
        }
    }

    /// What follows the opening tag of the call in progress, if one is.
    pub fn open_call(&self) -> Option<&str> {
        self.pending.strip_prefix(CALL_OPEN).filter(|_| self.mode == Mode::Call)
    }

    /// Forgets what follows the opening tag of the call in progress.
    pub fn restart_call(&mut self) {
        if self.mode == Mode::Call {
            self.pending.truncate(CALL_OPEN.len());
        }
    }

    /// Takes more text, and appends to `pieces` what is now certain.
    pub fn push(&mut self, text: &str, pieces: &mut Vec<Piece>) {
        self.pending.push_str(text);
        while match self.mode {
            Mode::Start => self.start(),
            Mode::Thinking => self.thinking(pieces),
            Mode::Text => self.text(pieces),
            Mode::Call => self.call(pieces),
        } {}
    }

    /// Ends the turn, which is `complete` if the model chose to. An unfinished call is dropped.
    pub fn finish(&mut self, complete: bool, pieces: &mut Vec<Piece>) {
        let rest = take(&mut self.pending);
        match self.mode {
            Mode::Call => {}
            Mode::Start | Mode::Text => self.show(&rest, pieces),
            Mode::Thinking => {
                let mut starts =
                    rest.match_indices(CALL_OPEN).map(|(start, _)| start).filter(|_| complete && self.takes_calls);
                let (start, calls) = starts
                    .find_map(|start| Some((start, only_calls(&rest[start..])?)))
                    .unwrap_or((rest.len(), Vec::new()));
                self.show(&rest[..start], pieces);
                match self.quoting.is_quoted() {
                    true => self.show(&rest[start..], pieces),
                    false => pieces.extend(calls),
                }
            }
        }
    }

    // Each step returns whether it changed anything that calls for another.

    fn start(&mut self) -> bool {
        let opening = self.pending.trim_start();
        if let Some(rest) = opening.strip_prefix(THINK_OPEN) {
            (self.pending, self.mode) = (rest.into(), Mode::Thinking);
        } else if !THINK_OPEN.starts_with(opening) {
            self.mode = Mode::Text;
        }
        self.mode != Mode::Start
    }

    fn thinking(&mut self, pieces: &mut Vec<Piece>) -> bool {
        if let Some(end) = self.pending.find(THINK_CLOSE) {
            self.show_pending(end, pieces);
            *self = Self {
                mode: Mode::Text,
                pending: self.pending.split_off(THINK_CLOSE.len()),
                ..Self::new(self.takes_calls, false)
            };
            return true;
        }
        let undecided = overlap(&self.pending, THINK_CLOSE).max(overlap(&self.pending, CALL_OPEN));
        self.show_pending(self.pending.find(CALL_OPEN).unwrap_or(self.pending.len() - undecided), pieces);
        false
    }

    fn text(&mut self, pieces: &mut Vec<Piece>) -> bool {
        let Some(start) = self.pending.find(CALL_OPEN).filter(|_| self.takes_calls) else {
            self.show_pending(self.pending.len() - overlap(&self.pending, CALL_OPEN), pieces);
            return false;
        };
        self.show_pending(start, pieces);
        match self.quoting.is_quoted() {
            true => self.show_pending(CALL_OPEN.len(), pieces),
            false => self.mode = Mode::Call,
        }
        true
    }

    fn call(&mut self, pieces: &mut Vec<Piece>) -> bool {
        match parse_call(&self.pending) {
            Parsed::Unfinished => return false,
            Parsed::Call(call, length) => {
                pieces.push(call);
                self.pending.drain(..length);
            }
            Parsed::NotACall => self.show_pending(CALL_OPEN.len(), pieces),
        }
        self.mode = Mode::Text;
        true
    }

    fn show_pending(&mut self, length: usize, pieces: &mut Vec<Piece>) {
        let rest = self.pending.split_off(length);
        let text = core::mem::replace(&mut self.pending, rest);
        self.show(&text, pieces);
    }

    fn show(&mut self, text: &str, pieces: &mut Vec<Piece>) {
        text.chars().for_each(|character| self.quoting.push(character));
        let text = if self.begun { text } else { text.trim_start() };
        let (solid, space) = text.split_at(text.trim_end().len());
        if !solid.is_empty() {
            let shown = take(&mut self.space) + solid;
            pieces.push(if self.mode == Mode::Thinking { Piece::Reasoning(shown) } else { Piece::Text(shown) });
            self.begun = true;
        }
        self.space.push_str(space);
    }
}

enum Parsed {
    Unfinished,
    /// A call, and its length with both tags.
    Call(Piece, usize),
    NotACall,
}

/// Reads the call whose opening tag starts `text`.
fn parse_call(text: &str) -> Parsed {
    #[derive(Deserialize)]
    struct Body {
        name: String,
        #[serde(default)]
        arguments: Option<Value>,
    }
    let body = text[CALL_OPEN.len()..].trim_start();
    if !body.is_empty() && !body.starts_with('{') {
        return Parsed::NotACall;
    }
    let Some(end) = end_of_json(body) else { return Parsed::Unfinished };
    let length = text.len() - body.len() + end + CALL_CLOSE.len();
    match serde_json::from_str(&body[..end]) {
        Ok(Body { name, arguments }) => {
            Parsed::Call(Piece::Call(name, arguments.unwrap_or_else(|| serde_json::json!({}))), length)
        }
        Err(_) => Parsed::NotACall,
    }
}

/// Where the first closing tag outside a JSON string begins.
fn end_of_json(body: &str) -> Option<usize> {
    let (mut in_string, mut escaped) = (false, false);
    body.bytes().enumerate().find_map(|(index, byte)| {
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        (byte == b'<' && !in_string && body[index..].starts_with(CALL_CLOSE)).then_some(index)
    })
}

/// The calls in `text`, if it holds nothing else.
fn only_calls(mut text: &str) -> Option<Vec<Piece>> {
    let mut calls = Vec::new();
    while text.starts_with(CALL_OPEN) {
        let Parsed::Call(call, length) = parse_call(text) else { return None };
        calls.push(call);
        text = text[length..].trim_start();
    }
    text.is_empty().then_some(calls)
}

/// Follows Markdown code and quotation marks.
#[derive(Debug, Default)]
struct Quoting {
    /// The backticks that opened the code that we are in, or 0.
    fence: usize,
    /// The backticks just seen.
    run: usize,
    last: char,
}

impl Quoting {
    fn push(&mut self, character: char) {
        if character == '`' {
            self.run += 1;
        } else {
            (self.fence, self.run) = (self.fence_after_run(), 0);
            // A stray backtick must not hide the calls of later lines.
            if character == '\n' && self.fence < 3 {
                self.fence = 0;
            }
        }
        self.last = character;
    }

    fn fence_after_run(&self) -> usize {
        match self.fence {
            0 => self.run,
            fence if self.run >= fence => 0,
            fence => fence,
        }
    }

    fn is_quoted(&self) -> bool {
        self.fence_after_run() > 0 || matches!(self.last, '"' | '\'' | '“' | '‘')
    }
}

#[cfg(test)]
mod tests;
