//! `print` and `printf`, and the files and commands that they write to.

use super::commands::Command;
use super::{Machine, Named, Pause};
use crate::awk::code::{Mode, Slot};
use crate::awk::text::Text;
use crate::memory::{Held, Lease};
use crate::prelude::*;
use crate::run::{CHUNK_BYTES, Input, Output, Result};
use crate::text::decode;

#[derive(Default)]
pub(super) struct Outputs {
    open: Named<Writer>,
    /// How much the files' buffers hold together.
    waiting_bytes: usize,
}

struct Writer {
    sink: Sink,
    buffer: Held<Vec<u8>>,
    _lease: Lease,
}

enum Sink {
    File(Output),
    /// It is run once it is closed, with all that has been written.
    Command(Command),
}

impl Machine<'_, '_> {
    pub(super) fn print(&mut self, formatted: bool, mode: Option<Mode>, slots: &[Slot]) -> Result<Option<Pause>> {
        let (values, name) = slots.split_at(slots.len() - usize::from(mode.is_some()));
        let target = mode.zip(name.first()).map(|(mode, name)| (mode, self.text(*name)));
        if let Some((mode, name)) = target.filter(|(_, name)| !matches!(&**name, b"/dev/stdout" | b"-")) {
            return self.with_scratch(
                |machine, out| machine.render(formatted, values, out),
                |machine, text, ()| machine.send(mode, name, text),
            );
        }
        let mut out = core::mem::take(&mut self.context.out);
        let (start, outcome) = (out.len(), self.render(formatted, values, &mut out));
        self.charge(out.len() - start);
        if let Some((_, edited)) = self.files.edit.as_mut().filter(|_| mode.is_none()) {
            edited.extend(&out[start..])?;
        }
        if outcome.is_err() || (self.files.edit.is_some() && mode.is_none()) {
            out.truncate(start);
        }
        self.context.out = out;
        outcome.map(|()| (self.context.out.len() >= CHUNK_BYTES).then_some(Pause::Flush))
    }

    fn render(&mut self, formatted: bool, values: &[Slot], out: &mut Vec<u8>) -> Result<()> {
        match values {
            _ if formatted => return self.format(values, out, |_| {}),
            [] => out.extend_from_slice(self.record.whole()?),
            _ => {
                for (index, value) in values.iter().enumerate() {
                    push(if index > 0 { &self.record.separator } else { b"" }, out);
                    self.scalar(*value)?;
                    self.write(*value, &self.settings.fraction, out)?;
                }
            }
        }
        push(&self.settings.line_end, out);
        Ok(())
    }

    pub(super) fn send(&mut self, mode: Mode, name: Text, text: &[u8]) -> Result<Option<Pause>> {
        let known = self.outputs.open.get_index_of(&name);
        let is_urgent = *name == *b"/dev/stderr" || (known.is_none() && mode == Mode::Pipe);
        let index = known.map_or_else(|| self.open_writer(mode, name), Ok)?;
        let writer = &mut self.outputs.open[index];
        writer.buffer.extend(text)?;
        self.outputs.waiting_bytes += if let Sink::File(_) = writer.sink { text.len() } else { 0 };
        Ok((is_urgent || self.outputs.waiting_bytes >= 4 * CHUNK_BYTES).then_some(Pause::Flush))
    }

    fn open_writer(&mut self, mode: Mode, name: Text) -> Result<usize> {
        let sink = match mode {
            Mode::Pipe => Sink::Command(self.command(&name)?),
            _ => Sink::File(self.context.shell.open_output(&decode(&name), mode == Mode::Append, self.context.io)?),
        };
        let writer = Writer { sink, buffer: Held::default(), _lease: Lease::of(size_of::<Writer>() + 2 * name.len())? };
        Ok(self.outputs.open.insert_full(name, writer).0)
    }

    pub(super) async fn flush(&mut self) -> Result<()> {
        // Nothing is shown once the memory is overdrawn.
        self.meter.pulse()?;
        self.context.flush().await?;
        if core::mem::take(&mut self.outputs.waiting_bytes) > 0 {
            for Writer { sink, buffer, .. } in self.outputs.open.values_mut() {
                if let Sink::File(output) = sink {
                    output.write(core::mem::take(buffer).value, self.context.world()).await?;
                }
            }
        }
        Ok(())
    }

    /// Gives a command's status, 0 for a file, or -1 if nothing of this name is open.
    pub(super) async fn close(&mut self, name: &Text) -> Result<f64> {
        self.charge((self.inputs.len() + self.outputs.open.len()) * size_of::<Writer>());
        let read = self.inputs.shift_remove(name).map(|source| source.status);
        if let Some(Writer { sink: Sink::Command(_), .. }) = self.outputs.open.get(name) {
            self.flush().await?;
        }
        let status = match self.outputs.open.shift_remove(name) {
            Some(writer) => Some(self.finish(writer).await?),
            None => read,
        };
        Ok(status.map_or(-1.0, f64::from))
    }

    /// As with gawk and mawk, the commands print before the rest of the standard output does.
    pub(super) async fn close_all(&mut self) -> Result<()> {
        self.meter.pulse()?;
        while let Some((_, writer)) = self.outputs.open.pop() {
            self.finish(writer).await?;
        }
        Ok(())
    }

    async fn finish(&mut self, Writer { sink, buffer, .. }: Writer) -> Result<u8> {
        let Held { value: bytes, lease } = buffer;
        drop(lease);
        match sink {
            Sink::File(output) => output.write(bytes, self.context.world()).await.map(|()| 0),
            Sink::Command(command) => self.run_command(command, Some(Input::bytes(bytes.into(), None)?), None).await,
        }
    }
}

/// A separator is mostly one byte, for which a call of `memcpy` is slow.
#[inline]
fn push(bytes: &[u8], out: &mut Vec<u8>) {
    match bytes {
        [] => {}
        [byte] => out.push(*byte),
        _ => out.extend_from_slice(bytes),
    }
}
