//! Runs the steps of a program. Calls take no room on the real stack.

use alloc::collections::BTreeMap;

use super::compile::{Function, Names, Place, SPECIAL, Step};
use super::number::{MAX_DIGITS, Number, too_long};
use crate::commands::Context;
use crate::memory::{Held, Lease};
use crate::prelude::*;
use crate::run::{Halt, Result};

const SCALE: usize = 0;
const IBASE: usize = 1;
const OBASE: usize = 2;
const LAST: usize = 3;
const MAX_BASE: i64 = 256;
const MAX_CALLS: usize = 10_000;
/// About what an item of an array, a local or a value on the stack costs beside its number.
const ENTRY_BYTES: usize = 32;

/// The items of an array. A variable is one that has only item 0.
type Items = Held<BTreeMap<i64, Number>>;

pub(super) struct Machine {
    pub(super) names: Names,
    pub(super) functions: BTreeMap<usize, Rc<Held<Function>>>,
    /// For each name, its variable and its array.
    values: Vec<[Items; 2]>,
    /// `scale`, `ibase` and `obase`.
    settings: [usize; 3],
    stack: Held<Vec<Number>>,
    /// A longer line of output is broken with a backslash, unless this is 0.
    line_length: usize,
    column: usize,
    pub(super) halted: bool,
}

struct Frame {
    function: Rc<Held<Function>>,
    at: usize,
    /// What its locals hide.
    hidden: Held<Vec<Items>>,
    /// The base of its constants, which is that of when it was called.
    base: usize,
}

impl Machine {
    pub(super) fn new(scale: usize, line_length: usize) -> Self {
        Self {
            names: SPECIAL.into_iter().map(String::from).collect(),
            functions: BTreeMap::new(),
            values: Vec::new(),
            settings: [scale, 10, 10],
            stack: Held::default(),
            line_length,
            column: 0,
            halted: false,
        }
    }

    pub(super) async fn run(&mut self, function: Rc<Held<Function>>, context: &mut Context<'_>) -> Result<()> {
        self.values.resize_with(self.names.len(), Default::default);
        let mut frames = vec![Frame { function, at: 0, hidden: Held::default(), base: 0 }];
        let outcome = self.run_frames(&mut frames, context).await;
        frames.into_iter().rev().for_each(|frame| self.leave(frame));
        self.stack = Held::default();
        outcome
    }

    async fn run_frames(&mut self, frames: &mut Vec<Frame>, context: &mut Context<'_>) -> Result<()> {
        while let [outer @ .., frame] = &mut frames[..] {
            let function = frame.function.clone();
            let Some(step) = function.steps.get(frame.at) else { break };
            frame.at += 1;
            context.meter().work(64)?;
            let value = match step {
                Step::Constant(text, decimal) => match if outer.is_empty() { self.settings[IBASE] } else { frame.base }
                {
                    10 => decimal.clone(),
                    base => Number::parse(text, base as u32)?,
                },
                Step::Load(place) => self.load(*place)?,
                Step::Store(place) => self.store(*place)?,
                Step::Duplicate => self.stack.last().cloned().unwrap_or_default(),
                Step::Negate => self.pop().negated(),
                Step::Not => i64::from(self.pop().is_zero()).into(),
                Step::Binary(operator) => self.binary(operator)?,
                Step::Measure("sqrt") => self.pop().square_root(self.settings[SCALE])?,
                Step::Measure("length") => (self.pop().length() as i64).into(),
                Step::Measure(_) => (self.pop().scale as i64).into(),
                _ => {
                    context.meter().step()?;
                    match step {
                        Step::Jump(target) => frame.at = *target,
                        Step::JumpIfZero(target) if self.pop().is_zero() => frame.at = *target,
                        Step::Discard => drop(self.pop()),
                        Step::Call(..) if outer.len() == MAX_CALLS => return Err(crate::meter::too_deep().into()),
                        Step::Call(name, arguments) => frames.push(self.enter(*name, arguments)?),
                        Step::Return => frames.pop().into_iter().for_each(|frame| self.leave(frame)),
                        Step::Text(text) => self.print(text, context).await?,
                        Step::Print { newline } => {
                            let value = self.pop();
                            context.meter().work(value.bytes() + value.scale)?;
                            let text = value.text(self.settings[OBASE] as u32) + if *newline { "\n" } else { "" };
                            self.print(text.as_bytes(), context).await?;
                            self.put(Place { name: LAST, is_array: false }, 0, value)?;
                        }
                        Step::Halt => (self.halted, _) = (true, frames.drain(..)),
                        _ => {}
                    }
                    continue;
                }
            };
            context.meter().work(16 * (value.bytes() + value.scale))?;
            self.stack.lease.grow(value.bytes())?;
            self.stack.value.push(value);
        }
        Ok(())
    }

    fn pop(&mut self) -> Number {
        self.stack.value.pop().inspect(|value| self.stack.lease.shrink(value.bytes())).unwrap_or_default()
    }

    fn binary(&mut self, operator: &str) -> Result<Number> {
        let (right, left) = (self.pop(), self.pop());
        Ok(Number::from(i64::from(match operator {
            "||" => !left.is_zero() || !right.is_zero(),
            "&&" => !right.is_zero(),
            "==" => left.compare(&right).is_eq(),
            "!=" => left.compare(&right).is_ne(),
            "<=" => left.compare(&right).is_le(),
            ">=" => left.compare(&right).is_ge(),
            "<" => left.compare(&right).is_lt(),
            ">" => left.compare(&right).is_gt(),
            _ => return left.apply(operator.as_bytes()[0], &right, self.settings[SCALE]),
        })))
    }

    fn items(&mut self, place: Place) -> &mut Items {
        &mut self.values[place.name][usize::from(place.is_array)]
    }

    fn index(&mut self, place: Place) -> Result<i64> {
        let index = if place.is_array { self.pop().whole() } else { Some(0) };
        index.filter(|index| *index >= 0).ok_or_else(|| Halt::failed("an array's index is out of bounds"))
    }

    fn load(&mut self, place: Place) -> Result<Number> {
        let index = self.index(place)?;
        Ok(match self.settings.get(place.name).filter(|_| !place.is_array) {
            Some(setting) => (*setting as i64).into(),
            None => self.items(place).get(&index).cloned().unwrap_or_default(),
        })
    }

    fn store(&mut self, place: Place) -> Result<Number> {
        let (value, index) = (self.pop(), self.index(place)?);
        match (place.is_array, place.name, || value.whole().unwrap_or(i64::MAX)) {
            (false, SCALE, scale) if scale() > MAX_DIGITS as i64 => return Err(too_long()),
            (false, SCALE, scale) => self.settings[SCALE] = scale().max(0) as usize,
            (false, IBASE, base) => self.settings[IBASE] = base().clamp(2, 36) as usize,
            (false, OBASE, base) if base() > MAX_BASE => return Err(Halt::lacking(1, "obase is at most 256")),
            (false, OBASE, base) => self.settings[OBASE] = base().max(2) as usize,
            _ => self.put(place, index, value.clone())?,
        }
        Ok(value)
    }

    fn put(&mut self, place: Place, index: i64, value: Number) -> Result<()> {
        let items = self.items(place);
        items.lease.grow(ENTRY_BYTES + value.bytes())?;
        items.value.insert(index, value).inspect(|old| items.lease.shrink(ENTRY_BYTES + old.bytes()));
        Ok(())
    }

    fn enter(&mut self, name: usize, arguments: &[Option<usize>]) -> Result<Frame> {
        let problem = |what: &str| Halt::failed(format!("the function {} {what}", self.names[name]));
        let function = self.functions.get(&name).cloned().ok_or_else(|| problem("is not defined"))?;
        let parameters = &function.locals[..function.parameters];
        if !parameters.iter().map(|place| place.is_array).eq(arguments.iter().map(Option::is_some)) {
            return Err(problem("takes other arguments"));
        }
        // A variable's map has room for eleven numbers.
        let lease = Lease::of(function.locals.len() * (ENTRY_BYTES + 12 * size_of::<Number>()))?;
        let mut hidden = Held { value: Vec::new(), lease };
        for argument in arguments.iter().rev() {
            hidden.value.push(match argument {
                Some(array) => {
                    let items = &self.values[*array][1];
                    Held { lease: Lease::of(items.lease.bytes())?, value: items.value.clone() }
                }
                None => {
                    let value = self.pop();
                    Held { lease: Lease::of(ENTRY_BYTES + value.bytes())?, value: [(0, value)].into() }
                }
            });
        }
        hidden.value.reverse();
        hidden.value.resize_with(function.locals.len(), Items::default);
        function
            .locals
            .iter()
            .zip(&mut hidden.value)
            .for_each(|(place, items)| core::mem::swap(self.items(*place), items));
        Ok(Frame { function, at: 0, hidden, base: self.settings[IBASE] })
    }

    fn leave(&mut self, frame: Frame) {
        frame
            .function
            .locals
            .iter()
            .zip(frame.hidden.value)
            .rev()
            .for_each(|(place, items)| *self.items(*place) = items);
    }

    async fn print(&mut self, text: &[u8], context: &mut Context<'_>) -> Result<()> {
        for byte in text {
            self.column = if *byte == b'\n' { 0 } else { self.column + 1 };
            if self.line_length > 2 && self.column == self.line_length - 1 {
                context.print(b"\\\n");
                self.column = 1;
            }
            context.out.push(*byte);
        }
        context.drain().await
    }
}
