mod bare;
mod calls;
mod extent;
mod literal;
mod meant;
mod quoting;
mod xml;

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem::take;

use bare::{Head, Miss};
use extent::{Extent, Reach};
use meant::as_meant;
use quoting::Quoting;
use serde_json::Value;

use super::Dialect;
use crate::tool::ToolSpec;

/// Splits a turn into thinking, text and calls, in linear time and however it is cut into pieces.
///
/// A call in backticks or quotes is text. A call in a think block is only a thought, unless the
/// model ends its turn with it and never closes the block. White space around the parts is dropped.
#[derive(Debug)]
pub struct TurnParser {
    dialect: Dialect,
    /// Their schemas type and spell the values, and their names tell a bare call from an answer.
    tools: Arc<[ToolSpec]>,
    takes_calls: bool,
    mode: Mode,
    input: String,
    /// Where the input that is not classified yet begins.
    read: usize,
    text: Part,
    thought: Part,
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

#[derive(Debug)]
enum Mode {
    Start,
    /// Right after the tag that opens a think block.
    Label,
    Thinking,
    /// From a call's tag in a think block on. So many bytes are known not to close the block.
    ThinkingOfCall(usize),
    Text,
    /// After a call's opening tag, or at the start of a bare call.
    Call(Extent, Head),
}

/// The text or the thinking.
#[derive(Debug, Default)]
struct Part {
    /// White space that is shown only if more follows.
    space: String,
    begun: bool,
    quoting: Quoting,
}

impl TurnParser {
    /// A parser of the generic dialect, for a turn that `takes_calls` or has no tools, and whose
    /// prompt has already opened a think block if `thinking`.
    pub fn new(takes_calls: bool, thinking: bool) -> Self {
        Self { takes_calls, ..Self::of(Dialect::Generic, Arc::default(), thinking) }
    }

    /// Likewise for any dialect, and a turn with these tools.
    pub fn of(dialect: Dialect, tools: Arc<[ToolSpec]>, thinking: bool) -> Self {
        Self {
            dialect,
            takes_calls: !tools.is_empty(),
            tools,
            mode: if thinking { Mode::Thinking } else { Mode::Start },
            input: String::new(),
            read: 0,
            text: Part::default(),
            thought: Part::default(),
        }
    }

    /// Whether a think block is open.
    pub fn is_thinking(&self) -> bool {
        matches!(self.mode, Mode::Thinking | Mode::ThinkingOfCall(_))
    }

    /// Whether a call is in progress.
    pub fn is_in_call(&self) -> bool {
        matches!(self.mode, Mode::Call(..))
    }

    /// Whether the input ends in what may yet become a tag.
    pub fn is_in_tag(&self) -> bool {
        !self.pending().is_empty() || matches!(self.mode, Mode::Label)
    }

    /// What follows the opening tag of the call in progress, if one is. The start of a bare call
    /// comes as its grammar spells it.
    pub fn open_call(&self) -> Option<String> {
        let Mode::Call(_, head) = &self.mode else { return None };
        Some(head.usual_spelling() + &self.pending()[head.length..])
    }

    /// Forgets what follows the opening tag, or a bare call's start, of the call in progress.
    pub fn restart_call(&mut self) {
        if let Mode::Call(extent, head) = &mut self.mode {
            self.input.truncate(self.read + head.length);
            *extent = Extent::default();
        }
    }

    /// Takes more text, and appends to `pieces` what is now certain.
    pub fn push(&mut self, text: &str, pieces: &mut Vec<Piece>) {
        self.input.push_str(text);
        while let Some(mode) = match self.mode {
            Mode::Start => self.start(),
            Mode::Label => self.label(),
            Mode::Thinking => self.thinking(pieces),
            Mode::ThinkingOfCall(searched) => self.thinking_of_call(searched, pieces),
            Mode::Text => self.text(pieces),
            Mode::Call(..) => self.call(pieces),
        } {
            self.mode = mode;
        }
        self.input.drain(..take(&mut self.read));
    }

    /// Ends the turn, which is `complete` if the model chose to. An unfinished call is dropped.
    pub fn finish(&mut self, complete: bool, pieces: &mut Vec<Piece>) {
        match self.mode {
            Mode::Call(..) | Mode::Label => self.input.clear(),
            Mode::ThinkingOfCall(_) if complete => {
                let (start, calls) = calls::trailing(self.dialect, self.pending(), &self.tools);
                self.show(start, pieces);
                if !self.thought.quoting.is_quoted() {
                    pieces.extend(calls.into_iter().map(|call| as_meant(call, &self.tools)));
                    self.read = self.input.len();
                }
            }
            _ => {}
        }
        self.show(self.pending().len(), pieces);
    }

    // Each step returns the next mode, or nothing if it needs more input.

    fn start(&mut self) -> Option<Mode> {
        self.read = self.input.len() - self.pending().trim_start().len();
        let [open, _] = self.dialect.think_tags();
        if self.skip(open)? {
            return Some(Mode::Label);
        }
        if self.dialect != Dialect::BareJson || !self.takes_calls {
            return Some(Mode::Text);
        }
        match Head::read(self.pending(), &self.tools) {
            Ok(head) => Some(Mode::Call(Extent::default(), head)),
            Err(Miss::TooShort) => None,
            Err(Miss::Different) => Some(Mode::Text),
        }
    }

    fn label(&mut self) -> Option<Mode> {
        self.skip(self.dialect.think_label()).map(|_| Mode::Thinking)
    }

    fn thinking(&mut self, pieces: &mut Vec<Piece>) -> Option<Mode> {
        let [_, close] = self.dialect.think_tags();
        if self.show_until(&[close, self.call_tag()], pieces)? != close {
            return Some(Mode::ThinkingOfCall(0));
        }
        self.read += close.len();
        Some(Mode::Text)
    }

    fn thinking_of_call(&mut self, searched: usize, pieces: &mut Vec<Piece>) -> Option<Mode> {
        let (length, found) = find_tag(&self.pending()[searched..], &self.dialect.think_tags()[1..]);
        self.mode = Mode::ThinkingOfCall(searched + length);
        found?;
        self.show(searched + length, pieces);
        Some(Mode::Thinking)
    }

    fn text(&mut self, pieces: &mut Vec<Piece>) -> Option<Mode> {
        // Gemma may think again after some text, or close a block that it never opened.
        let [open, close] = if self.dialect == Dialect::Gemma { self.dialect.think_tags() } else { [""; 2] };
        let tag = self.show_until(&[self.call_tag(), open, close], pieces)?;
        if self.text.quoting.is_quoted() {
            self.show(tag.len(), pieces);
            return Some(Mode::Text);
        }
        self.read += tag.len();
        Some(match tag {
            _ if tag == open => Mode::Label,
            _ if tag == close => Mode::Text,
            _ => Mode::Call(Extent::default(), Head::default()),
        })
    }

    fn call(&mut self, pieces: &mut Vec<Piece>) -> Option<Mode> {
        let Mode::Call(extent, head) = &mut self.mode else { return None };
        let pending = &self.input[self.read..];
        let (length, calls) = match extent.advance(self.dialect, pending) {
            Reach::Unfinished => return None,
            Reach::NoCall => (0, None),
            Reach::Ends(length) if self.dialect == Dialect::BareJson => (length, head.call(&pending[..length])),
            Reach::Ends(length) => (length, calls::read(self.dialect, &pending[..length], &self.tools)),
        };
        if let Some(calls) = calls {
            pieces.extend(calls.into_iter().map(|call| as_meant(call, &self.tools)));
            self.read += length;
        } else {
            pieces.extend(self.text.add(self.call_tag()).map(Piece::Text));
            self.show(length, pieces);
        }
        Some(Mode::Text)
    }

    fn pending(&self) -> &str {
        &self.input[self.read..]
    }

    fn call_tag(&self) -> &'static str {
        if self.takes_calls { self.dialect.call_tags()[0] } else { "" }
    }

    /// Passes over `word` if that comes next, once there is enough input to say.
    fn skip(&mut self, word: &str) -> Option<bool> {
        let found = self.pending().starts_with(word);
        self.read += if found { word.len() } else { 0 };
        (found || !word.starts_with(self.pending())).then_some(found)
    }

    /// Shows all before the first of `tags`, and returns that tag if it is whole.
    fn show_until(&mut self, tags: &[&'static str], pieces: &mut Vec<Piece>) -> Option<&'static str> {
        let (length, tag) = find_tag(self.pending(), tags);
        self.show(length, pieces);
        tag
    }

    fn show(&mut self, length: usize, pieces: &mut Vec<Piece>) {
        let (thinking, more) = (self.is_thinking(), &self.input[self.read..][..length]);
        pieces.extend(match thinking {
            true => self.thought.add(more).map(Piece::Reasoning),
            false => self.text.add(more).map(Piece::Text),
        });
        self.read += length;
    }
}

impl Part {
    /// Returns what is now certain to be shown.
    fn add(&mut self, text: &str) -> Option<String> {
        text.chars().for_each(|character| self.quoting.push(character));
        let text = if self.begun { text } else { text.trim_start() };
        let (solid, space) = text.split_at(text.trim_end().len());
        let shown = (!solid.is_empty()).then(|| take(&mut self.space) + solid);
        self.begun |= shown.is_some();
        self.space.push_str(space);
        shown
    }
}

/// The length of the text before any of `tags` that is whole or may yet become so, and the whole one.
fn find_tag(text: &str, tags: &[&'static str]) -> (usize, Option<&'static str>) {
    let found = text.match_indices('<').find_map(|(start, _)| {
        let whole = tags.iter().copied().find(|tag| !tag.is_empty() && text[start..].starts_with(tag));
        (whole.is_some() || tags.iter().any(|tag| tag.starts_with(&text[start..]))).then_some((start, whole))
    });
    found.unwrap_or((text.len(), None))
}

#[cfg(test)]
mod tests;
