use core::ops::Deref;

use memchr::memchr;

use super::{Input, Result, World};
use crate::memory::Lease;
use crate::prelude::*;

/// An input, a line at a time. What has not been taken goes back when this is dropped.
pub(crate) struct Lines {
    input: Input,
    world: Rc<World>,
    block: Vec<u8>,
    at: usize,
    lease: Lease,
    end: u8,
}

/// A line without its newline.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub(crate) text: &'a [u8],
    /// Only the last line of an input can lack one.
    pub(crate) has_newline: bool,
}

impl Lines {
    pub(crate) fn new(input: Input, world: &Rc<World>) -> Self {
        Self { input, world: world.clone(), block: Vec::new(), at: 0, lease: Lease::default(), end: b'\n' }
    }

    /// For lines that end in another byte, as they do with `-z`.
    pub(crate) fn ending_in(mut self, end: u8) -> Self {
        self.end = end;
        self
    }

    /// The lines that are at hand, which are none only at the end.
    #[inline]
    pub(crate) async fn peek(&mut self) -> Result<&[u8]> {
        if self.at == self.block.len() {
            (self.block, self.at) =
                (Box::pin(self.input.read_lines(self.end, &self.world)).await?.unwrap_or_default(), 0);
            self.lease = Lease::default();
            self.lease.grow(self.block.len())?;
        }
        Ok(&self.block[self.at..])
    }

    /// Takes so many of the bytes at hand.
    pub(crate) fn skip(&mut self, length: usize) {
        self.at += length;
    }

    #[inline]
    pub(crate) async fn next(&mut self) -> Result<Option<Line<'_>>> {
        if self.at == self.block.len() && self.peek().await?.is_empty() {
            return Ok(None);
        }
        let rest = &self.block[self.at..];
        let end = memchr(self.end, rest);
        self.at += end.map_or(rest.len(), |end| end + 1);
        Ok(Some(Line { text: &rest[..end.unwrap_or(rest.len())], has_newline: end.is_some() }))
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.input.unread(&self.block[self.at..]);
    }
}

impl Deref for Line<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.text
    }
}
