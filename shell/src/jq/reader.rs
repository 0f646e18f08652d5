//! Turns input into values as it arrives.

use agentlib_core::vfs::text::BYTE_ORDER_MARK;
use memchr::memchr;

use super::value::Value;
use crate::Stop;
use crate::memory::Held;
use crate::prelude::*;
use crate::run::Quirk;

#[derive(Default)]
pub(super) struct Reader {
    /// Each line is a string.
    raw: bool,
    /// All of the input is one value.
    slurps: bool,
    buffer: Held<Vec<u8>>,
    at: usize,
    /// How much must be there before a value that was cut short is tried again.
    wanted: usize,
    ended: bool,
}

impl Reader {
    pub(super) fn new(raw: bool, slurps: bool) -> Self {
        Self { raw, slurps, ..Self::default() }
    }

    /// What changes no value that it gives.
    pub(super) fn harmless(raw: bool) -> &'static [Quirk] {
        if raw { &[Quirk::Mark] } else { &[Quirk::Mark, Quirk::WindowsEnds, Quirk::OldMacEnds] }
    }

    /// Adds bytes, which may be the first of a file.
    pub(super) fn add(&mut self, bytes: &[u8], first: bool) -> Result<(), Stop> {
        self.buffer.lease.shrink(self.at);
        self.buffer.value.drain(..core::mem::take(&mut self.at));
        self.buffer.extend(bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).filter(|_| first).unwrap_or(bytes))
    }

    pub(super) fn end(&mut self) {
        self.ended = true;
    }

    /// The next value. Before the end, `None` means that more input is needed.
    pub(super) fn next(&mut self) -> Result<Option<Value>, String> {
        let rest = &self.buffer[self.at..];
        if !self.ended && (self.slurps || rest.len() < self.wanted) {
            return Ok(None);
        }
        let text = |bytes| Value::from(String::from_utf8_lossy(bytes).into_owned());
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
        let found = match (self.raw, core::mem::take(&mut self.slurps)) {
            (true, true) => Some((Ok(text(rest)), rest.len())),
            (false, true) => Some((values.collect(), rest.len())),
            (true, false) => match memchr(b'\n', rest) {
                Some(end) => Some((Ok(text(&rest[..end])), end + 1)),
                None => (self.ended && !rest.is_empty()).then(|| (Ok(text(rest)), rest.len())),
            },
            (false, false) => match values.next() {
                Some(Err(error)) if self.ended || !error.is_eof() => Some((Err(error), rest.len())),
                // A number at the very end may go on.
                Some(Ok(value)) if self.ended || values.byte_offset() < rest.len() => {
                    Some((Ok(value), values.byte_offset()))
                }
                _ => None,
            },
        };
        self.wanted = if found.is_none() { 2 * rest.len() } else { 0 };
        let Some((value, length)) = found else { return Ok(None) };
        let start = crate::text::excerpt(
            String::from_utf8_lossy(&rest[..if value.is_err() { rest.len().min(100) } else { 0 }]).trim(),
        );
        self.at += length;
        value.map(Some).map_err(|error| format!("the input is not UTF-8 JSON: {error} of `{start}`; jq -R reads text"))
    }
}
