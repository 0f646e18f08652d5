//! A running program's state, and the part of its work that may wait.

mod arrays;
mod builtins;
mod calls;
mod commands;
mod execute;
mod format;
mod input;
mod output;
mod patterns;
mod settings;
mod strings;
mod time;

use alloc::collections::BTreeMap;
use core::cell::{Cell, RefMut};

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::code::{List, Program, Slot};
use super::number;
use super::record::Record;
use super::splitter::Spans;
use super::table::{Key, Table};
use super::text::Text;
use super::value::Value;
use crate::commands::{Args, Context};
use crate::conversion::Conversion;
use crate::memory::{self, Held};
use crate::meter::Meter;
use crate::prelude::*;
use crate::run::{Halt, Result};

/// Handling so many bytes counts as one instruction.
const BYTES_PER_INSTRUCTION: usize = 16;

pub(super) struct Options<'a> {
    /// The program's texts.
    pub(super) pieces: &'a [String],
    pub(super) in_place: bool,
    pub(super) is_csv: bool,
}

pub(super) struct Machine<'a, 'b> {
    program: &'a Program,
    options: Options<'a>,
    context: &'a mut Context<'b>,
    meter: &'a Meter,
    slots: Vec<Value>,
    /// The instruction to go on with after a pause.
    next: usize,
    /// What long texts have cost since the last step, in instructions.
    work: Cell<usize>,
    record: Record<'a>,
    settings: settings::Settings,
    patterns: patterns::Patterns,
    calls: calls::Calls,
    /// What is left for each loop over an array, with the next key last.
    loops: Vec<Held<Vec<Key>>>,
    files: input::Files,
    inputs: Named<input::Source>,
    outputs: output::Outputs,
    /// What each [`Compose`](super::code::Op::Compose) has last made.
    composed: BTreeMap<Slot, commands::Composed>,
    random: builtins::Random,
    is_ending: bool,
    /// Buffers that are used again.
    scratch: Vec<u8>,
    spans: Spans,
}

type Named<T> = IndexMap<Text, T, FixedState>;

/// Why the machine has left its loop.
enum Pause {
    /// An input needs more bytes: the one that `getline` has opened at this index, or else the main one.
    Fill(Option<usize>),
    Flush,
    /// `getline` needs this command's output.
    Capture(Text),
    /// These two have a name or a command, and the slot for the status.
    Close(Text, Slot),
    System(Text, Slot),
    Finished,
}

impl<'a, 'b> Machine<'a, 'b> {
    pub(super) fn new(
        program: &'a Program,
        slots: Vec<Value>,
        options: Options<'a>,
        context: &'a mut Context<'b>,
        meter: &'a Meter,
    ) -> Result<Self> {
        Ok(Self {
            patterns: patterns::Patterns::new(program, context.world())?,
            calls: calls::Calls::new(program),
            program,
            options,
            context,
            meter,
            slots,
            next: 0,
            work: Cell::new(0),
            record: Record::new(meter),
            settings: settings::Settings::new(),
            loops: Vec::new(),
            files: input::Files::default(),
            inputs: Named::default(),
            outputs: output::Outputs::default(),
            composed: BTreeMap::new(),
            random: builtins::Random::new(1.0),
            is_ending: false,
            scratch: Vec::new(),
            spans: Spans::default(),
        })
    }

    pub(super) async fn run(&mut self, args: &Args) -> Result<()> {
        self.start(args)?;
        match self.serve().await {
            outcome @ (Ok(()) | Err(Halt::Failed(..))) => self.close_all().await.and(outcome),
            outcome => outcome,
        }
    }

    async fn serve(&mut self) -> Result<()> {
        loop {
            let pause = self.execute()?;
            self.account()?;
            match pause {
                Pause::Fill(index) => self.fill(index).await?,
                Pause::Flush => self.flush().await?,
                Pause::Capture(command) => self.capture(command).await?,
                Pause::Close(name, to) => self.close(&name).await.map(|status| self.set_number(to, status))?,
                Pause::System(command, to) => self.system(&command).await.map(|status| self.set_number(to, status))?,
                Pause::Finished => return Ok(()),
            }
        }
    }

    #[cold]
    fn account(&self) -> Result<()> {
        self.meter.step()?;
        Ok(self.meter.work(self.work.take().saturating_mul(BYTES_PER_INSTRUCTION))?)
    }

    #[inline]
    fn charge(&self, bytes: usize) {
        self.work.set(self.work.get().saturating_add(bytes / BYTES_PER_INSTRUCTION));
    }

    #[inline(always)]
    fn slot(&self, slot: Slot) -> &Value {
        &self.slots[slot as usize]
    }

    #[inline(always)]
    fn slot_mut(&mut self, slot: Slot) -> &mut Value {
        &mut self.slots[slot as usize]
    }

    fn list(&self, List { start, end }: List) -> &'a [Slot] {
        &self.program.lists[start as usize..end as usize]
    }

    #[inline(always)]
    fn number(&self, slot: Slot) -> f64 {
        if let Value::Number(number) = self.slot(slot) { *number } else { self.parsed(slot) }
    }

    #[inline(never)]
    fn parsed(&self, slot: Slot) -> f64 {
        self.charged(slot).number()
    }

    /// The value, for an operation that may go through all of its bytes.
    #[inline]
    fn charged(&self, slot: Slot) -> &Value {
        let value = self.slot(slot);
        if let Value::Text(Text::Long(_)) | Value::Input(Text::Long(_)) = value {
            self.charge(value.bytes().len());
        }
        value
    }

    #[inline(always)]
    fn set_number(&mut self, slot: Slot, number: f64) {
        self.slot_mut(slot).set_number(number);
    }

    #[inline]
    fn text(&self, slot: Slot) -> Text {
        self.text_of(self.charged(slot))
    }

    #[inline]
    fn text_of(&self, value: &Value) -> Text {
        match value {
            Value::Text(text) | Value::Input(text) => text.clone(),
            Value::Number(number) => number::text(*number, &self.record.fraction),
            _ => Text::EMPTY,
        }
    }

    /// Appends a value's text, with a `fraction` in that format.
    #[inline]
    fn write(&self, slot: Slot, fraction: &Conversion, out: &mut Vec<u8>) -> Result<()> {
        match self.slot(slot) {
            Value::Number(number) => number::write(*number, fraction, out),
            value => out.extend_from_slice(value.bytes()),
        }
        Ok(memory::check_growth(out)?)
    }

    /// Lends an empty buffer to `build`, and then gives it to `take`.
    #[inline]
    fn with_scratch<T, U>(
        &mut self,
        build: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<T>,
        take: impl FnOnce(&mut Self, &[u8], T) -> Result<U>,
    ) -> Result<U> {
        let mut scratch = core::mem::take(&mut self.scratch);
        scratch.clear();
        let built = build(self, &mut scratch)?;
        self.charge(scratch.len());
        take(self, &scratch, built).inspect(|_| self.scratch = scratch)
    }

    /// Sets a slot to the text that `build` writes.
    #[inline]
    fn set_built(&mut self, to: Slot, build: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.with_scratch(build, |machine, text, ()| {
            machine.slot_mut(to).set_text(text);
            Ok(())
        })
    }

    #[inline]
    fn key(&self, slot: Slot) -> Key {
        match self.slot(slot) {
            Value::Number(number) => number::as_integer(*number).map_or_else(|| Key::of(self.text(slot)), Key::Integer),
            _ => Key::of(self.text(slot)),
        }
    }

    #[inline]
    fn table(&self, slot: Slot) -> Result<RefMut<'_, Table>> {
        match self.slot(slot) {
            Value::Array(array) => Ok(array.borrow_mut()),
            _ => Err(failure("a single value is used as an array")),
        }
    }

    /// A value that is no array.
    #[inline]
    fn scalar(&self, slot: Slot) -> Result<&Value> {
        match self.slot(slot) {
            Value::Array(_) => Err(not_scalar()),
            value => Ok(value),
        }
    }
}

#[cold]
fn failure(message: &str) -> Halt {
    Halt::failed(message)
}

fn not_scalar() -> Halt {
    failure("an array is used as a single value")
}

fn lacking(message: impl Into<String>) -> Halt {
    Halt::lacking(super::INVALID, message)
}
