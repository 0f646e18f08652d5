//! Calls of the program's functions. Their frames are on the heap, so only memory limits a recursion.

use super::Machine;
use crate::awk::code::{List, Program, Slot, Target};
use crate::awk::table::Table;
use crate::awk::value::Value;
use crate::memory::Tally;
use crate::prelude::*;
use crate::run::Result;

pub(super) struct Calls {
    frames: Vec<Frame>,
    /// For each function, whether it has a frame.
    is_active: Vec<bool>,
    /// The slots of the calls that a later one of the same function has displaced.
    set_aside: Vec<Value>,
    /// How many of those count. The rest are kept to be written over, which is faster than to drop them.
    top: usize,
    result: Value,
    tally: Tally,
}

struct Frame {
    function: usize,
    was_active: bool,
    result: Slot,
    next: usize,
    loops: usize,
}

impl Calls {
    pub(super) fn new(program: &Program) -> Self {
        let is_active = vec![false; program.functions.len()];
        Self {
            frames: Vec::new(),
            is_active,
            set_aside: Vec::new(),
            top: 0,
            result: Value::Unset,
            tally: Tally::default(),
        }
    }
}

impl Machine<'_, '_> {
    /// Gives the function's first instruction.
    #[inline(never)]
    pub(super) fn call(&mut self, result: Slot, index: usize, arguments: List, next: usize) -> Result<usize> {
        let (function, arguments) = (&self.program.functions[index], self.list(arguments));
        self.charge(function.slots.len() * size_of::<Value>() / 4);
        let (calls, slots) = (&mut self.calls, &mut self.slots[..]);
        let was_active = core::mem::replace(&mut calls.is_active[index], true);
        let displaced = if was_active { &function.slots[..] } else { &[] };
        let (start, end) = (calls.top, calls.top + displaced.len());
        calls.frames.push(Frame { function: index, was_active, result, next, loops: self.loops.len() });
        calls.tally.cover(size_of_val(&calls.frames[..]) + (end + arguments.len()) * size_of::<Value>())?;
        if calls.set_aside.len() < end + arguments.len() {
            calls.set_aside.resize(end + arguments.len(), Value::Unset);
        }
        // An argument may be in one of the function's own slots, so all of them are read first.
        let (aside, passed) = calls.set_aside[start..].split_at_mut(displaced.len());
        passed.iter_mut().zip(arguments).for_each(|(value, slot)| value.copy(&slots[*slot as usize]));
        aside.iter_mut().zip(displaced).for_each(|(value, slot)| value.take_from(&mut slots[*slot as usize]));
        calls.top = end;
        for (position, slot) in function.slots[..function.parameters].iter().enumerate() {
            match passed[..arguments.len()].get_mut(position) {
                Some(value) => slots[*slot as usize].take_from(value),
                None => slots[*slot as usize] = Value::Unset,
            }
        }
        for slot in &function.arrays {
            if let unset @ Value::Unset = &mut slots[*slot as usize] {
                *unset = Value::Array(Table::within(0)?);
            }
        }
        Ok(function.start as usize)
    }

    /// Gives the caller's next instruction.
    #[inline(never)]
    pub(super) fn finish_call(&mut self, value: Slot) -> Result<usize> {
        self.scalar(value)?;
        let Some(frame) = self.calls.frames.pop() else { return Ok(self.program.exit as usize) };
        let (function, calls, slots) = (&self.program.functions[frame.function], &mut self.calls, &mut self.slots[..]);
        calls.result.copy(&slots[value as usize]);
        calls.is_active[frame.function] = frame.was_active;
        if frame.was_active {
            calls.top -= function.slots.len();
            let aside = calls.set_aside[calls.top..].iter_mut();
            aside.zip(&function.slots).for_each(|(value, slot)| slots[*slot as usize].take_from(value));
        } else {
            function.arrays.iter().for_each(|slot| slots[*slot as usize] = Value::Unset);
        }
        slots[frame.result as usize].take_from(&mut calls.result);
        self.loops.truncate(frame.loops);
        Ok(frame.next)
    }

    /// Leaves every call and loop, for `target`.
    pub(super) fn unwind(&mut self, target: Target) -> usize {
        self.calls.frames.drain(..).for_each(|frame| self.calls.is_active[frame.function] = false);
        self.calls.top = 0;
        self.loops.clear();
        target as usize
    }
}
