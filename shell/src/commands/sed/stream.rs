use crate::commands::Context;
use crate::prelude::*;
use crate::run::{Lines, Result};

/// Files that are read as one.
pub(super) struct Stream<'a> {
    paths: &'a [&'a str],
    /// The path that has been opened last, and that of the current line.
    opened: &'a str,
    pub(super) path: &'a str,
    end: u8,
    lines: Option<Lines>,
    pub(super) number: usize,
    pub(super) has_newline: bool,
    pub(super) complete: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(paths: &'a [&'a str], end: u8) -> Self {
        Self { paths, opened: "", path: "", end, lines: None, number: 0, has_newline: true, complete: true }
    }

    pub(super) async fn is_at_end(&mut self, context: &mut Context<'_>) -> Result<bool> {
        loop {
            if let Some(lines) = &mut self.lines
                && !lines.peek().await?.is_empty()
            {
                return Ok(false);
            }
            let Some(path) = self.paths.split_off_first() else { return Ok(true) };
            self.opened = path;
            self.lines = Box::pin(context.open_lines(path)).await?.map(|lines| lines.ending_in(self.end));
            if self.lines.is_none() {
                (self.complete, context.status) = (false, 2);
            }
        }
    }

    /// Says whether there was another line.
    pub(super) async fn append_to(&mut self, space: &mut Vec<u8>, context: &mut Context<'_>) -> Result<bool> {
        let (false, Some(lines)) = (self.is_at_end(context).await?, &mut self.lines) else { return Ok(false) };
        let Some(line) = lines.next().await? else { return Ok(false) };
        space.extend_from_slice(&line);
        (self.number, self.has_newline, self.path) = (self.number + 1, line.has_newline, self.opened);
        Ok(true)
    }
}
