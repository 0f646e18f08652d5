//! The ways to cut a text into fields.

use core::ops::Range;

use memchr::{memchr, memchr2};

use super::text::span_of_chars;
use super::value::Value;
use crate::Stop;
use crate::memory::Tally;
use crate::meter::Meter;
use crate::prelude::*;
use crate::regex::{self, Regex};
use crate::text::char_length;

#[derive(Clone)]
pub(super) enum Splitter {
    Blanks,
    /// At each of either.
    Bytes(u8, u8),
    Characters,
    Between(Rc<Regex>),
    /// `FPAT`: the matches are the fields.
    Matches(Rc<Regex>),
    /// `FIELDWIDTHS`: the characters to skip, and to take.
    Widths(Rc<[(usize, usize)]>),
    /// A field's span has its quotes.
    Csv,
}

/// The fields that have been found so far.
#[derive(Default)]
pub(super) struct Spans {
    pub(super) list: Vec<Range<usize>>,
    /// Where the search goes on, which is past the text's end once it is done.
    at: usize,
    tally: Tally,
}

impl Spans {
    pub(super) fn restart(&mut self) {
        self.list.clear();
        self.at = 0;
    }

    pub(super) fn finish(&mut self) {
        self.at = usize::MAX;
    }

    #[inline(always)]
    pub(super) fn push(&mut self, span: Range<usize>) -> Result<(), Stop> {
        if self.list.len() == self.list.capacity() {
            self.tally.cover(2 * size_of_val(&self.list[..]))?;
        }
        self.list.push(span);
        Ok(())
    }
}

impl Splitter {
    /// Goes on until there are as many fields as are `wanted`, or no more.
    pub(super) fn split(&self, text: &[u8], wanted: usize, spans: &mut Spans, meter: &Meter) -> Result<(), Stop> {
        // Each gives the next field, and where the one after it may start.
        let ended_by = |at: usize, length: Option<usize>| {
            let end = length.map_or(text.len(), |length| at + length);
            Ok(Some((at..end, end + 1)))
        };
        match self {
            Self::Blanks => each(text, wanted, spans, |at, _| {
                let is_blank = |byte: &u8| *byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\n');
                let Some(blanks) = text[at..].iter().position(|byte| !is_blank(byte)) else { return Ok(None) };
                ended_by(at + blanks, text[at + blanks..].iter().position(is_blank))
            }),
            Self::Bytes(first, second) => {
                each(text, wanted, spans, |at, _| ended_by(at, memchr2(*first, *second, &text[at..])))
            }
            Self::Csv => each(text, wanted, spans, |at, _| ended_by(at, csv_length(&text[at..]))),
            Self::Characters => each(text, wanted, spans, |at, _| {
                let end = at + char_length(&text[at..]);
                Ok((at < text.len()).then_some((at..end, end)))
            }),
            Self::Widths(widths) => each(text, wanted, spans, |at, found| {
                let Some((skipped, taken)) = widths.get(found.len()) else { return Ok(None) };
                let start = at + span_of_chars(&text[at..], *skipped);
                let end = start + span_of_chars(&text[start..], *taken);
                Ok((start < text.len()).then_some((start..end, end)))
            }),
            Self::Between(regex) => each(text, wanted, spans, |at, _| match filled_match(regex, text, at, meter)? {
                Some(gap) => Ok(Some((at..gap.start, gap.end))),
                None => ended_by(at, None),
            }),
            Self::Matches(regex) => each(text, wanted, spans, |mut at, found| {
                while let Some(field) = regex.find(text, at, false, meter)?.map(|field| field.whole) {
                    at = regex::after(text, &field);
                    // An empty match does not count right after another.
                    if found.last().is_none_or(|last| last.end != field.end) {
                        return Ok(Some((field, at)));
                    }
                }
                Ok(None)
            }),
        }
    }
}

#[inline(always)]
fn each(
    text: &[u8],
    wanted: usize,
    spans: &mut Spans,
    next: impl Fn(usize, &[Range<usize>]) -> Result<Option<(Range<usize>, usize)>, Stop>,
) -> Result<(), Stop> {
    while spans.list.len() < wanted && spans.at <= text.len() && !text.is_empty() {
        match next(spans.at, &spans.list)? {
            Some((span, at)) => spans.push(span).map(|()| spans.at = at)?,
            None => spans.finish(),
        }
    }
    Ok(())
}

/// The first match from `at` on that is not empty.
pub(super) fn filled_match(
    regex: &Regex,
    text: &[u8],
    mut at: usize,
    meter: &Meter,
) -> Result<Option<Range<usize>>, Stop> {
    loop {
        match regex.find(text, at, false, meter)?.map(|found| found.whole) {
            Some(found) if found.is_empty() => at = regex::after(text, &found),
            found => return Ok(found),
        }
    }
}

/// Where the comma after the first field is.
fn csv_length(text: &[u8]) -> Option<usize> {
    let quoted = if text.starts_with(b"\"") { quoted_length(text)? } else { 0 };
    memchr(b',', &text[quoted..]).map(|length| quoted + length)
}

/// The length of the quoted part that `text` starts with, if that is closed.
pub(super) fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    while text.get(at) == Some(&b'"') {
        at += 2 + memchr(b'"', &text[at + 1..])?;
    }
    Some(at)
}

/// Appends a field of a CSV without its quotes.
pub(super) fn unquote(field: &[u8], out: &mut Vec<u8>) {
    let Some(mut rest) = field.strip_prefix(b"\"") else { return out.extend_from_slice(field) };
    while let Some(length) = memchr(b'"', rest) {
        let is_doubled = rest.get(length + 1) == Some(&b'"');
        out.extend_from_slice(&rest[..length + usize::from(is_doubled)]);
        rest = &rest[length + 1 + usize::from(is_doubled)..];
        if !is_doubled {
            break;
        }
    }
    out.extend_from_slice(rest);
}

/// Sets `value` to a field.
#[inline]
pub(super) fn take_field(field: &[u8], has_quotes: bool, value: &mut Value) {
    if has_quotes && field.starts_with(b"\"") {
        let mut plain = Vec::new();
        unquote(field, &mut plain);
        return value.set_input(&plain);
    }
    value.set_input(field);
}
