//! Sets of characters, matched without an automaton.

use core::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use crate::prelude::*;
use crate::text::first_char;

pub(super) struct Set {
    ascii: u128,
    others: Box<[(u32, u32)]>,
    pub(super) of_bytes: bool,
}

impl Set {
    pub(super) fn new(class: &Class) -> Self {
        let ranges: Vec<(u32, u32)> = match class {
            Class::Unicode(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
            Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
        };
        let ascii = ranges.iter().flat_map(|(first, last)| *first..=(*last).min(127)).map(|code| 1 << code).sum();
        let others = ranges.into_iter().filter(|(_, last)| *last > 127).collect();
        Self { ascii, others, of_bytes: matches!(class, Class::Bytes(_)) }
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(&*self.others)
    }

    /// The length of the character that `text` starts with, if that is in the set.
    #[inline]
    pub(super) fn take(&self, text: &[u8]) -> Option<usize> {
        let (code, length) = match *text.first()? {
            byte if byte.is_ascii() => return (self.ascii >> byte & 1 == 1).then_some(1),
            byte if self.of_bytes => (byte.into(), 1),
            _ => first_char(text).map(|c| (u32::from(c), c.len_utf8()))?,
        };
        let (first, _) = self.others.get(self.others.partition_point(|(_, last)| *last < code))?;
        (*first <= code).then_some(length)
    }
}

/// A pattern that is one set, perhaps with a `+`.
pub(super) struct Run {
    set: Set,
    repeats: bool,
}

impl Run {
    pub(super) fn of(hir: &Hir) -> Option<Self> {
        let (inner, repeats) = match hir.kind() {
            HirKind::Repetition(Repetition { min: 1, max: None, greedy: true, sub }) => (&**sub, true),
            _ => (hir, false),
        };
        if let HirKind::Class(class) = inner.kind() { Some(Self { set: Set::new(class), repeats }) } else { None }
    }

    pub(super) fn find(&self, text: &[u8], start: usize) -> Option<Range<usize>> {
        let mut found = (start..text.len()).find_map(|at| Some(at..at + self.set.take(&text[at..])?))?;
        while self.repeats
            && let Some(length) = self.set.take(&text[found.end..])
        {
            found.end += length;
        }
        Some(found)
    }
}
