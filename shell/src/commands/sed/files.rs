//! The files that a script names for `w`, `W` and `R`.

use alloc::collections::BTreeMap;

use super::script::Script;
use crate::commands::Context;
use crate::memory::Held;
use crate::prelude::*;
use crate::run::{CHUNK_BYTES, Halt, Input, Lines, Output, Result, World};

pub(super) struct Files<'a> {
    written: BTreeMap<&'a str, (Output, Held<Vec<u8>>)>,
    read: BTreeMap<&'a str, Lines>,
}

impl<'a> Files<'a> {
    /// Those that are written are emptied before any line is read.
    pub(super) fn open(script: &'a Script, context: &Context<'_>) -> Result<Self> {
        let mut written = BTreeMap::new();
        for path in script.commands.iter().filter_map(|command| command.action.written_file()) {
            written.insert(path, (context.shell.open_output(path, false, context.io)?, Held::default()));
        }
        Ok(Self { written, read: BTreeMap::new() })
    }

    pub(super) async fn write(&mut self, path: &str, pieces: [&[u8]; 2], world: &World) -> Result<()> {
        let Some((output, buffer)) = self.written.get_mut(path) else { return Ok(()) };
        pieces.into_iter().try_for_each(|piece| buffer.extend(piece))?;
        if buffer.len() < CHUNK_BYTES { Ok(()) } else { output.write(core::mem::take(buffer).value, world).await }
    }

    pub(super) async fn flush(&mut self, world: &World) -> Result<()> {
        for (output, buffer) in self.written.values_mut() {
            output.write(core::mem::take(buffer).value, world).await?;
        }
        Ok(())
    }

    /// With its `end`, if it has one.
    pub(super) async fn next_line(&mut self, path: &'a str, end: u8, context: &Context<'_>) -> Result<Vec<u8>> {
        if !self.read.contains_key(path) {
            self.read.insert(path, Lines::new(input(path, context)?, context.world()).ending_in(end));
        }
        let Some(lines) = self.read.get_mut(path) else { return Ok(Vec::new()) };
        let line = lines.next().await?;
        Ok(line.iter().flat_map(|line| line.iter().copied().chain(line.has_newline.then_some(end))).collect())
    }
}

/// A file that cannot be read counts as empty.
pub(super) fn input(path: &str, context: &Context<'_>) -> Result<Input> {
    context.input(path).or_else(|halt| if let Halt::Failed(..) = halt { Ok(Input::empty()) } else { Err(halt) })
}
