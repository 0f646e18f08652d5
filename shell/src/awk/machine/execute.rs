//! The machine's loop.

use core::cmp::Ordering;

use super::strings::lowered;
use super::{Machine, Pause, failure, not_scalar};
use crate::awk::code::{Arithmetic, List, Op, Slot, Wanted};
use crate::awk::number::as_integer;
use crate::awk::special::NF;
use crate::awk::table::Table;
use crate::awk::value::Value;
use crate::prelude::*;
use crate::run::Result;

/// So many instructions are one of the script's steps.
const INSTRUCTIONS_PER_STEP: usize = 256;

impl Machine<'_, '_> {
    /// The instructions of typical loops are handled here, and the others [apart](Self::execute_other).
    pub(super) fn execute(&mut self) -> Result<Pause> {
        let (code, mut next, mut count) = (&self.program.code[..], self.next, 0);
        loop {
            count += 1;
            if count + self.work.get() >= INSTRUCTIONS_PER_STEP {
                count = self.account().map(|()| 0)?;
            }
            let op = &code[next];
            next += 1;
            match *op {
                Op::Copy(to, from) => match self.scalar(from)? {
                    &Value::Number(number) => self.set_number(to, number),
                    _ => self.hold(to, from),
                },
                Op::Add(to, left, right) => self.set_number(to, self.number(left) + self.number(right)),
                Op::Calculate(arithmetic, to, left, right) => {
                    let result = calculate(arithmetic, self.number(left), self.number(right));
                    self.set_number(to, result.ok_or_else(|| failure("division by zero"))?);
                }
                Op::Jump(target) => next = target as usize,
                Op::Test { when, value, target } if self.charged(value).is_true() == when => next = target as usize,
                Op::Compare { orders, left, right, target } if orders.has(self.compare(left, right)) => {
                    next = target as usize
                }
                Op::Match { when, text, pattern, target } if self.matches(Some(text), pattern)? == when => {
                    next = target as usize
                }
                Op::MatchRecord { when, pattern, target } if self.matches(None, pattern)? == when => {
                    next = target as usize
                }
                Op::Has { when, array, key, target } if self.has(array, key)? == when => next = target as usize,
                Op::Test { .. } | Op::Compare { .. } | Op::Match { .. } | Op::MatchRecord { .. } | Op::Has { .. } => {}
                Op::Field(to, number) => self.field(to, number)?,
                Op::CountFields => self.record.count().map(|count| self.set_number(NF, count as f64))?,
                Op::Element { to, array, key, wanted } => self.element(to, array, key, wanted)?,
                Op::SetElement { array, key, value } => self.set_element(array, key, value)?,
                Op::AddToElement { array, key, value } => self.add_to_element(array, key, value)?,
                Op::Join(to, parts) => self.join(to, parts)?,
                Op::Append(to, parts) => self.append(to, parts)?,
                Op::Call(to, function, arguments) => next = self.call(to, function as usize, arguments, next)?,
                Op::Return(value) => next = self.finish_call(value)?,
                Op::Next if self.files.have_started && !self.is_ending => next = self.unwind(self.program.next),
                Op::NextRecord(at_end) => match self.next_record()? {
                    Some(true) => {}
                    Some(false) => next = at_end as usize,
                    None => {
                        self.next = next - 1;
                        return Ok(Pause::Fill(None));
                    }
                },
                _ => {
                    self.next = next;
                    if let Some(pause) = self.execute_other(op)? {
                        return Ok(pause);
                    }
                    next = self.next;
                }
            }
        }
    }

    #[inline(never)]
    fn execute_other(&mut self, op: &Op) -> Result<Option<Pause>> {
        match *op {
            Op::Builtin(builtin, to, arguments) => return self.builtin(builtin, to, self.list(arguments)),
            Op::Print { formatted, mode, values } => return self.print(formatted, mode, self.list(values)),
            Op::Getline { source, status, line, name } => {
                // It is run again after a pause.
                return self
                    .getline(source, status, line, name)
                    .inspect(|pause| self.next -= usize::from(pause.is_some()));
            }
            Op::Hold(to, from) => self.hold(to, from),
            Op::SetField { number, value } => match self.field_number(number)? {
                0 => self.record.set(&self.text_of(self.scalar(value)?))?,
                number => self.record.assign(number, self.scalar(value)?.clone())?,
            },
            Op::Obey(slot) => self.obey(slot)?,
            Op::Delete { array, key } => self.table(array)?.remove(&self.key(key))?,
            Op::Clear(array) => self.table(array)?.clear(),
            Op::Keys(array) => self.keys(array).map(|keys| self.loops.push(keys))?,
            Op::NextKey(to, at_end) => match self.loops.last_mut().and_then(|keys| keys.value.pop()) {
                Some(key) => *self.slot_mut(to) = Value::Text(key.text()),
                None => self.next = at_end as usize,
            },
            Op::DropKeys => _ = self.loops.pop(),
            Op::Compose { to, parts, formatted } => self.compose(to, self.list(parts), formatted)?,
            Op::OpenFile(at_end) if !self.open_next()? => self.next = at_end as usize,
            Op::NextFile if self.files.have_started && !self.is_ending => {
                self.close_file()?;
                self.next = self.unwind(self.program.next_file);
            }
            Op::Next | Op::NextFile => return Err(failure("`next` and `nextfile` need a record")),
            Op::Exit(status) => {
                self.context.status = status.map_or(self.context.status, |status| self.number(status) as i64 as u8);
                self.next = self.unwind(self.program.exit);
                return Ok(self.is_ending.then_some(Pause::Finished));
            }
            Op::Ending => self.finish_edit().map(|()| self.is_ending = true)?,
            Op::Finish => return Ok(Some(Pause::Finished)),
            _ => {}
        }
        Ok(None)
    }

    #[inline(never)]
    fn hold(&mut self, to: Slot, from: Slot) {
        *self.slot_mut(to) = self.slot(from).clone();
    }

    #[inline(always)]
    fn compare(&self, left: Slot, right: Slot) -> Option<Ordering> {
        match (self.slot(left), self.slot(right)) {
            (Value::Number(left), Value::Number(right)) => left.partial_cmp(right),
            _ => self.compare_texts(left, right),
        }
    }

    #[inline(never)]
    fn compare_texts(&self, left: Slot, right: Slot) -> Option<Ordering> {
        let (first, second) = (self.charged(left), self.charged(right));
        if !matches!(second, Value::Text(_))
            && let Some(first) = first.numeric()
            && let Some(second) = second.numeric()
        {
            return first.partial_cmp(&second);
        }
        Some(match (first, second) {
            _ if self.settings.ignores_case => lowered(&self.text(left)).cmp(&lowered(&self.text(right))),
            (Value::Number(_), _) | (_, Value::Number(_)) => self.text(left).cmp(&self.text(right)),
            _ => first.bytes().cmp(second.bytes()),
        })
    }

    #[inline]
    pub(super) fn field_number(&self, slot: Slot) -> Result<usize> {
        usize::try_from(self.number(slot) as i64).map_err(|_| failure("a field's number is negative"))
    }

    #[inline(never)]
    fn field(&mut self, to: Slot, number: Slot) -> Result<()> {
        self.record.get(self.field_number(number)?, &mut self.slots[to as usize])?;
        self.charged(to);
        Ok(())
    }

    #[inline(never)]
    fn has(&self, array: Slot, key: Slot) -> Result<bool> {
        Ok(self.table(array)?.get(&self.key(key)).is_some())
    }

    #[inline(never)]
    fn element(&mut self, to: Slot, array: Slot, key: Slot, wanted: Wanted) -> Result<()> {
        let mut table = self.table(array)?;
        let (depth, element) = (table.depth(), table.element(self.key(key))?);
        match (&*element, wanted) {
            (&Value::Number(number), _) => {
                drop(table);
                self.set_number(to, number);
                return Ok(());
            }
            (Value::Unset, Wanted::Array) => *element = Value::Array(Table::within(depth)?),
            (Value::Array(_), Wanted::Scalar) => return Err(not_scalar()),
            _ => {}
        }
        let value = element.clone();
        drop(table);
        *self.slot_mut(to) = value;
        Ok(())
    }

    #[inline(never)]
    fn set_element(&self, array: Slot, key: Slot, value: Slot) -> Result<()> {
        match (self.table(array)?.element(self.key(key))?, self.scalar(value)?) {
            (Value::Array(_), _) => return Err(not_scalar()),
            (element, Value::Number(number)) => element.set_number(*number),
            (element, value) => *element = value.kept(),
        }
        Ok(())
    }

    #[inline(never)]
    fn add_to_element(&self, array: Slot, key: Slot, value: Slot) -> Result<()> {
        match self.table(array)?.element(self.key(key))? {
            Value::Array(_) => return Err(not_scalar()),
            Value::Number(number) => *number += self.number(value),
            element => {
                self.charge(element.bytes().len());
                element.set_number(element.number() + self.number(value))
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn join(&mut self, to: Slot, parts: List) -> Result<()> {
        self.set_built(to, |machine, out| machine.write_all(parts, out))
    }

    #[inline(never)]
    fn append(&mut self, to: Slot, parts: List) -> Result<()> {
        self.with_scratch(
            |machine, out| machine.write_all(parts, out),
            |machine, more, ()| {
                let mut text = match core::mem::take(machine.slot_mut(to)) {
                    Value::Text(text) | Value::Input(text) => text,
                    value => machine.text_of(&value),
                };
                machine.charge(text.append(more)?);
                *machine.slot_mut(to) = Value::Text(text);
                Ok(())
            },
        )
    }

    fn write_all(&self, parts: List, out: &mut Vec<u8>) -> Result<()> {
        self.list(parts).iter().try_for_each(|part| self.write(*part, &self.record.fraction, out))
    }
}

/// There is no result for a division by zero.
#[inline(always)]
fn calculate(arithmetic: Arithmetic, left: f64, right: f64) -> Option<f64> {
    Some(match arithmetic {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide | Arithmetic::Remainder if right == 0.0 => return None,
        Arithmetic::Divide => left / right,
        Arithmetic::Remainder => match (as_integer(left), as_integer(right)) {
            (Some(left @ 0..), Some(right)) => (left % right) as f64,
            _ => libm::fmod(left, right),
        },
        Arithmetic::Power if right == 2.0 => left * left,
        Arithmetic::Power => libm::pow(left, right),
    })
}
