//! Commands that a program runs. Only what the script's author wrote is parsed: the program must stand in the
//! script as it is, and whatever it has put between its own strings reaches the command as a parameter.

use core::cell::RefCell;
use core::ops::Range;

use super::input::Source;
use super::{Machine, lacking};
use crate::Script;
use crate::awk::code::Slot;
use crate::awk::reader::Reader;
use crate::awk::special::ENVIRON;
use crate::awk::text::Text;
use crate::awk::value::Value;
use crate::memory::{Held, Lease, Texts};
use crate::prelude::*;
use crate::run::{Input, Io, Output, Result, Shell};
use crate::text::{decode, excerpt, is_name};

const MAX_COMMAND_BYTES: usize = 128 << 10;
/// About what a command's text becomes, for each of its bytes.
const PARSED_BYTES: usize = 64;

/// A text that the program has put together.
pub(super) struct Composed {
    text: Text,
    /// Its parts that are not written in the program.
    data: Vec<Range<usize>>,
    _lease: Lease,
}

pub(super) struct Command {
    script: Script,
    parameters: Texts,
    _lease: Lease,
}

impl Machine<'_, '_> {
    pub(super) fn compose(&mut self, to: Slot, parts: &[Slot], formatted: bool) -> Result<()> {
        let (mut out, mut data) = (Vec::new(), Vec::new());
        if formatted {
            self.format(parts, &mut out, |range| data.push(range))?;
            if !self.program.written.contains(&parts[0]) {
                data.splice(.., core::iter::once(0..out.len()));
            }
        }
        for part in parts.iter().filter(|_| !formatted) {
            let start = out.len();
            self.write(*part, &self.record.fraction, &mut out)?;
            match self.origin(&out[start..]) {
                _ if self.program.written.contains(part) || out.len() > MAX_COMMAND_BYTES => {}
                Some(inner) => data.extend(inner.data.iter().map(|range| start + range.start..start + range.end)),
                None => data.push(start..out.len()),
            }
        }
        data.retain(|range| !range.is_empty());
        self.charge(out.len() + size_of_val(&data[..]));
        let text = Text::new(&out);
        *self.slot_mut(to) = Value::Text(text.clone());
        if text.len() <= MAX_COMMAND_BYTES {
            self.composed.insert(to, Composed { text, _lease: Lease::of(size_of_val(&data[..]))?, data });
        }
        Ok(())
    }

    fn origin(&self, text: &[u8]) -> Option<&Composed> {
        self.charge(self.composed.len() * (16 + text.len().min(MAX_COMMAND_BYTES)));
        self.composed.values().find(|composed| *composed.text == *text)
    }

    pub(super) fn command(&self, text: &Text) -> Result<Command> {
        if !self.options.pieces.iter().all(|piece| self.context.world().is_written(piece)) {
            let advice = "put it in one pair of single quotes, and pass values with -v";
            return Err(lacking(format!(
                "only a program that is written out in the script can run commands; {advice}"
            )));
        }
        let refusal =
            |problem: &str| lacking(format!("the command {:?} is not run: {problem}", excerpt(&decode(text))));
        let unknown = if text.len() > MAX_COMMAND_BYTES { "it is over 128 KiB" } else { NAMED_BY_DATA };
        let composed = self.origin(text).ok_or_else(|| refusal(unknown))?;
        let (source, parameters) = with_parameters(composed).map_err(refusal)?;
        let _lease = Lease::of(source.len() * PARSED_BYTES)?;
        self.meter.work(source.len() * PARSED_BYTES)?;
        let script = Script::parse(&source).map_err(|error| refusal(&error.to_string()))?;
        Ok(Command { script, parameters: Texts::of(parameters)?, _lease })
    }

    pub(super) async fn system(&mut self, text: &Text) -> Result<f64> {
        self.flush().await?;
        if text.is_empty() {
            return Ok(0.0);
        }
        Ok(self.run_command(self.command(text)?, None, None).await?.into())
    }

    /// Runs a command to its end, and keeps its output for `getline`.
    pub(super) async fn capture(&mut self, text: Text) -> Result<()> {
        self.flush().await?;
        let captured = Rc::new(RefCell::new(Held::default()));
        let status = self.run_command(self.command(&text)?, None, Some(Output::Capture(captured.clone()))).await?;
        let bytes = captured.take().value.into();
        self.inputs.insert(text, Source { reader: Reader::new(Input::bytes(bytes, None)?)?, status });
        Ok(())
    }

    /// It has awk's own input and output, unless others are given.
    pub(super) async fn run_command(
        &self,
        command: Command,
        input: Option<Input>,
        output: Option<Output>,
    ) -> Result<u8> {
        let io = self.context.io.clone();
        let io =
            Io { piped: input.is_some(), input: input.unwrap_or(io.input), output: output.unwrap_or(io.output), ..io };
        Ok(self.environment()?.run_inner(&command.script, command.parameters, &io).await?)
    }

    /// The shell, with what the program has put in `ENVIRON`.
    fn environment(&self) -> Result<Shell> {
        let mut shell = self.context.shell.clone();
        for (name, value) in self.table(ENVIRON)?.entries() {
            let (name, value) = (decode(&name.text()), decode(&self.text_of(value)));
            self.meter.work(64 + name.len() + value.len())?;
            if is_name(&name) && shell.variables.get(&name) != Some(&value) {
                shell.variables.set(&name, value)?;
                shell.variables.export(&name, true)?;
            }
        }
        Ok(shell)
    }
}

const NAMED_BY_DATA: &str = "data is never run as a script; join it to a string of the program, as in \"sort \" file";

/// The script, with `${1}` and so on in place of the data, and what those stand for.
fn with_parameters(Composed { text, data, .. }: &Composed) -> Result<(String, Vec<String>), &'static str> {
    let (mut source, mut parameters, mut copied) = (String::new(), Vec::new(), 0);
    // The quote that is open, and whether a command's name is still to come.
    let (mut quote, mut needs_name) = (None, true);
    for range in data {
        let mut written = text[copied..range.start].iter().copied();
        while let Some(byte) = written.next() {
            match (byte, quote) {
                _ if Some(byte) == quote => quote = None,
                (b'\'' | b'"', None) => quote = Some(byte),
                (b'\\', None | Some(b'"')) => _ = written.next().ok_or("a backslash comes before a value")?,
                (b';' | b'|' | b'&' | b'\n' | b'(' | b'`', None) => needs_name = true,
                (b' ' | b'\t', None) => {}
                _ => needs_name = false,
            }
        }
        source += &decode(&text[copied..range.start]);
        let value = &text[range.clone()];
        if (needs_name && !source.ends_with("((")) || (source.ends_with('$') && quote != Some(b'\'')) {
            return Err(NAMED_BY_DATA);
        } else if quote.is_none() && value.iter().any(|byte| b"'\"\\`$;|&<>()\n".contains(byte)) {
            return Err("a value has signs of the shell, and data is never parsed; put \\\" around it");
        }
        parameters.push(decode(value));
        let number = parameters.len();
        source += &if quote == Some(b'\'') { format!("'\"${{{number}}}\"'") } else { format!("${{{number}}}") };
        copied = range.end;
    }
    Ok((source + &decode(&text[copied..]), parameters))
}
