//! A pattern as the regex crates spell it. What they lack is written as a named group, which a [`Mark`] explains.

use regex_syntax::hir::Capture;

use crate::prelude::*;
use crate::text;

/// Why a pattern cannot be used.
#[derive(Debug)]
pub(crate) enum Problem {
    Invalid(String),
    /// Other programs may take it.
    Lacking(String),
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::Invalid(message.into())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Group(usize),
    /// The text that this group has matched.
    Reference(usize),
    /// This group's pattern once more.
    Call(usize),
    Around {
        behind: bool,
        negated: bool,
    },
    Atomic,
    /// `\K`.
    Keep,
}

pub(super) struct Source {
    pub(super) text: String,
    /// The name of each group, starting with the whole match.
    pub(super) names: Vec<Option<String>>,
    marks: Vec<Mark>,
}

impl Source {
    pub(super) fn new() -> Self {
        Self { text: String::new(), names: vec![None], marks: Vec::new() }
    }

    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub(super) fn literal(&mut self, c: char) {
        match *text::encode(c.encode_utf8(&mut [0; 4])) {
            [byte] if !byte.is_ascii() => self.push(&format!(r"(?-u:\x{byte:x})")),
            _ if regex_syntax::is_meta_character(c) => self.text.extend(['\\', c]),
            _ => self.text.push(c),
        }
    }

    pub(super) fn open_group(&mut self, name: Option<&str>) {
        self.open(Mark::Group(self.names.len()));
        self.names.push(name.map(String::from));
    }

    pub(super) fn open(&mut self, mark: Mark) {
        self.open_at(self.text.len(), mark);
    }

    pub(super) fn open_at(&mut self, at: usize, mark: Mark) {
        self.text.insert_str(at, &format!("(?<_{}>", self.marks.len()));
        self.marks.push(mark);
    }

    /// A mark that encloses nothing. Its letter shows whether case is ignored there.
    pub(super) fn add(&mut self, mark: Mark) {
        self.open(mark);
        self.push("a)");
    }

    pub(super) fn mark(&self, group: &Capture) -> Option<Mark> {
        self.marks.get(group.name.as_ref()?.strip_prefix('_')?.parse::<usize>().ok()?).copied()
    }

    /// Whether an automaton alone can match it.
    pub(super) fn is_regular(&self) -> bool {
        self.marks.iter().all(|mark| matches!(mark, Mark::Group(_)))
    }
}
