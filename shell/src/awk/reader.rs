//! An input, a record at a time. What has not been taken goes back when this is dropped.

use core::ops::Range;

use agentlib_core::vfs::text::BYTE_ORDER_MARK;
use memchr::{memchr, memchr2, memmem};

use super::splitter::{filled_match, quoted_length};
use crate::Stop;
use crate::memory::Tally;
use crate::meter::Meter;
use crate::prelude::*;
use crate::regex::Regex;
use crate::run::{CHUNK_BYTES, Input, Result, World};

/// About what an open input takes beside its bytes.
const OVERHEAD_BYTES: usize = 512;

/// What ends a record.
pub(super) enum Separator {
    Byte(u8),
    BlankLines,
    Matching(Rc<Regex>),
    /// A line's end outside quotes.
    Csv,
}

pub(super) enum Next<'a> {
    /// With what ended it.
    Record(&'a [u8], &'a [u8]),
    /// The reader must be [filled](Reader::fill) first.
    More,
    End,
}

pub(super) struct Reader {
    input: Input,
    block: Vec<u8>,
    at: usize,
    has_ended: bool,
    tally: Tally,
}

impl Reader {
    pub(super) fn new(input: Input) -> Result<Self> {
        let mut tally = Tally::default();
        tally.cover(OVERHEAD_BYTES)?;
        Ok(Self { input, block: Vec::new(), at: 0, has_ended: false, tally })
    }

    #[inline]
    pub(super) fn next(&mut self, separator: &Separator, meter: &Meter) -> Result<Next<'_>, Stop> {
        let rest = &self.block[self.at..];
        let (skipped, end) = match separator {
            Separator::Byte(byte) => (0, memchr(*byte, rest).map(|length| length..length + 1)),
            _ => self.search(separator, meter)?,
        };
        let end = match end {
            Some(end) => end,
            None if !self.has_ended => return Ok(Next::More),
            None if skipped == rest.len() => return Ok(Next::End),
            None if matches!(separator, Separator::BlankLines) && rest.ends_with(b"\n") => rest.len() - 1..rest.len(),
            None => rest.len()..rest.len(),
        };
        self.at += end.end;
        Ok(Next::Record(&rest[skipped..end.start], &rest[end]))
    }

    /// How much comes before the record, and where its end is, if more input cannot change that.
    fn search(&self, separator: &Separator, meter: &Meter) -> Result<(usize, Option<Range<usize>>), Stop> {
        let rest = &self.block[self.at..];
        let newlines = |at: usize| at + rest[at..].iter().take_while(|byte| **byte == b'\n').count();
        let (skipped, end) = match separator {
            Separator::Matching(regex) => {
                let end = filled_match(regex, &self.block, self.at, meter)?;
                (0, end.map(|end| end.start - self.at..end.end - self.at))
            }
            Separator::Csv => {
                let skipped = if rest.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK.len() } else { 0 };
                let end = csv_end(&rest[skipped..]).map(|length| skipped + length);
                return Ok((skipped, end.map(|end| end - usize::from(rest[..end].ends_with(b"\r"))..end + 1)));
            }
            _ => {
                let start = newlines(0);
                (start, memmem::find(&rest[start..], b"\n\n").map(|length| start + length..newlines(start + length)))
            }
        };
        Ok((skipped, end.filter(|end| self.has_ended || end.end < rest.len())))
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.block[self.at..]
    }

    /// A long record is searched anew after each call, so that doubles what there is.
    pub(super) async fn fill(&mut self, world: &World) -> Result<()> {
        self.block.drain(..core::mem::take(&mut self.at));
        let goal = if self.block.len() < CHUNK_BYTES { self.block.len() + 1 } else { 2 * self.block.len() };
        while self.block.len() < goal && !self.has_ended {
            let bytes = self.input.read(world).await?.unwrap_or_default();
            self.has_ended = bytes.is_empty();
            self.tally.cover(self.block.len() + bytes.len())?;
            self.block.extend(bytes);
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.input.unread(self.unread());
    }
}

/// Where the first newline outside quotes is. Only a quote at a field's start opens any.
fn csv_end(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr2(b'\n', b'"', &text[at..])?;
        at += match text[at] {
            b'\n' => return Some(at),
            _ if at == 0 || text[at - 1] == b',' => quoted_length(&text[at..])?,
            _ => 1,
        };
    }
}
