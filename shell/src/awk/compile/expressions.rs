use super::{Compiler, invalid};
use crate::awk::code::{Arithmetic, Op, Slot, Target, Wanted};
use crate::awk::special::{self, NF, SUBSEP};
use crate::awk::syntax::{Expression, Kind};
use crate::awk::value::Value;
use crate::prelude::*;
use crate::run::Result;
use crate::text::excerpt;

/// What can be assigned to.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Variable(Slot),
    Field(Slot),
    Element { array: Slot, key: Slot },
}

impl<'a> Compiler<'a> {
    /// The slot that has its value, which for a variable is the variable's own.
    pub(super) fn value(&mut self, expression: &'a Expression) -> Result<Slot> {
        self.value_for(expression, None)
    }

    /// The result is made in `wish` if that saves a copy.
    fn value_for(&mut self, expression: &'a Expression, wish: Option<Slot>) -> Result<Slot> {
        let Expression { kind, operands, .. } = expression.bare();
        let result = |compiler: &mut Self| wish.unwrap_or_else(|| compiler.temporary());
        Ok(match (kind, &operands[..]) {
            (Kind::Number(number), _) => self.constant(Value::Number(*number)),
            (Kind::Text(text), _) => self.constant(Value::text(text)),
            (Kind::Variable(_) | Kind::Field | Kind::Element, _) => {
                let place = self.locate(expression.bare(), false)?;
                self.load(place, wish)
            }
            (Kind::List, _) => return Err(invalid("a list in parentheses goes only before `in` or after `print`")),
            (Kind::Assign(None), [place, value]) => self.assign(place, value)?,
            (Kind::Assign(Some(arithmetic)), [place, value]) => {
                let value = self.value(value).map(|value| self.steady(value, place.has_effects))?;
                self.update(place, *arithmetic, value, false)?
            }
            (Kind::Increment { by, gives_old }, [place]) => {
                let by = self.constant(Value::Number(*by));
                self.update(place, Arithmetic::Add, by, *gives_old)?
            }
            (Kind::Calculate(arithmetic), _) => {
                let (values, to) = (self.values(operands)?, result(self));
                self.calculate(*arithmetic, to, values[0], values[1])
            }
            (Kind::Join, _) => {
                let (values, to) = (self.values(operands)?, result(self));
                let op = match values[0] == to {
                    true => Op::Append(to, self.list(values.into_iter().skip(1))),
                    false => Op::Join(to, self.list(values)),
                };
                self.emit(op);
                to
            }
            (Kind::Call(function), _) => self.call(*function, operands)?,
            (Kind::Builtin(builtin), _) => self.builtin(*builtin, operands, wish)?,
            (Kind::Getline(source), [place, name @ ..]) => self.getline(*source, place, name.first())?,
            (Kind::Choice, [test, choices @ ..]) => {
                let to = result(self);
                self.either(test, to, |compiler, holds| compiler.value_for(&choices[usize::from(!holds)], Some(to)))?
            }
            _ => {
                let to = result(self);
                self.either(expression, to, |compiler, holds| Ok(compiler.constant(Value::count(holds.into()))))?
            }
        })
    }

    /// Each keeps the value that it had in its turn.
    pub(super) fn values(&mut self, expressions: &'a [Expression]) -> Result<Vec<Slot>> {
        self.in_turn(expressions, |compiler, _, expression| compiler.value(expression))
    }

    pub(super) fn in_turn(
        &mut self,
        expressions: &'a [Expression],
        mut compile: impl FnMut(&mut Self, usize, &'a Expression) -> Result<Slot>,
    ) -> Result<Vec<Slot>> {
        let last_effect = expressions.iter().rposition(|expression| expression.has_effects).unwrap_or(0);
        let each =
            |(index, expression)| compile(self, index, expression).map(|slot| self.steady(slot, index < last_effect));
        expressions.iter().enumerate().map(each).collect()
    }

    /// A copy of a variable that `may_change` before it is used.
    pub(super) fn steady(&mut self, slot: Slot, may_change: bool) -> Slot {
        if !may_change || slot >= self.unset {
            return slot;
        }
        let copy = self.temporary();
        self.emit(Op::Hold(copy, slot));
        copy
    }

    /// For an expression whose value is not used.
    pub(super) fn effect(&mut self, expression: &'a Expression) -> Result<()> {
        let (place, value) = match (&expression.kind, &expression.operands[..]) {
            (Kind::Increment { by, .. }, [place]) => (place, self.constant(Value::Number(*by))),
            (Kind::Assign(Some(Arithmetic::Add)), [place, value]) => (place, self.value(value)?),
            _ => return self.value(expression).map(drop),
        };
        let value = self.steady(value, place.has_effects);
        if !matches!(place.kind, Kind::Element) {
            return self.update(place, Arithmetic::Add, value, false).map(drop);
        }
        let op = Op::AddToElement { array: self.array(&place.operands[0])?, key: self.key(&place.operands[1])?, value };
        self.emit(op);
        Ok(())
    }

    /// Jumps to `target` `when` the test has that outcome.
    pub(super) fn branch(&mut self, test: &'a Expression, when: bool, target: Target) -> Result<()> {
        let Expression { kind, operands, .. } = test.bare();
        let op = match (kind, &operands[..]) {
            (Kind::Not, [inner]) => return self.branch(inner, !when, target),
            (Kind::Several { all }, [first, second]) => {
                let skip = self.label();
                self.branch(first, !all, if *all == when { skip } else { target })?;
                self.branch(second, when, target)?;
                self.place(skip);
                return Ok(());
            }
            (Kind::Compare(orders), _) => {
                let values = self.values(operands)?;
                Op::Compare { orders: orders.when(when), left: values[0], right: values[1], target }
            }
            (Kind::Regex(_), _) => Op::MatchRecord { when, pattern: self.pattern(test.bare())?, target },
            (Kind::Matches, [text, pattern]) if text.is_record() && !pattern.has_effects => {
                Op::MatchRecord { when, pattern: self.pattern(pattern)?, target }
            }
            (Kind::Matches, [text, pattern]) => {
                let text = self.value(text).map(|text| self.steady(text, pattern.has_effects))?;
                Op::Match { when, text, pattern: self.pattern(pattern)?, target }
            }
            (Kind::In, [key, array]) => Op::Has { when, key: self.key(key)?, array: self.array(array)?, target },
            _ => Op::Test { when, value: self.value(test)?, target },
        };
        self.emit(op);
        Ok(())
    }

    fn either(
        &mut self,
        test: &'a Expression,
        to: Slot,
        value: impl Fn(&mut Self, bool) -> Result<Slot>,
    ) -> Result<Slot> {
        let (otherwise, end) = (self.label(), self.label());
        self.branch(test, false, otherwise)?;
        for (holds, label) in [(true, otherwise), (false, end)] {
            let value = value(self, holds)?;
            self.program.code.extend((value != to).then_some(Op::Copy(to, value)));
            self.program.code.extend(holds.then_some(Op::Jump(end)));
            self.place(label);
        }
        Ok(to)
    }

    fn calculate(&mut self, arithmetic: Arithmetic, to: Slot, left: Slot, right: Slot) -> Slot {
        let is_sum = arithmetic == Arithmetic::Add;
        self.emit(if is_sum { Op::Add(to, left, right) } else { Op::Calculate(arithmetic, to, left, right) });
        to
    }

    fn assign(&mut self, target: &'a Expression, value: &'a Expression) -> Result<Slot> {
        let value = match target.kind {
            Kind::Variable(slot) if self.tree.commands.contains(&slot) => self.command(value)?,
            Kind::Variable(slot) if !special::is_setting(slot) => self.value_for(value, Some(slot))?,
            _ => self.value(value).map(|value| self.steady(value, target.has_effects))?,
        };
        let place = self.locate(target, false)?;
        self.store(place, value);
        Ok(value)
    }

    fn update(&mut self, target: &'a Expression, arithmetic: Arithmetic, value: Slot, gives_old: bool) -> Result<Slot> {
        let place = self.locate(target, false)?;
        let (mut old, to) = (self.load(place, None), self.destination(place));
        if gives_old {
            let copy = self.temporary();
            old = self.calculate(Arithmetic::Subtract, copy, old, self.unset);
        }
        self.calculate(arithmetic, to, old, value);
        self.store(place, to);
        Ok(if gives_old { old } else { to })
    }

    /// Works out the place's key or number, which is kept `steady` if it is used after other things have run.
    pub(super) fn locate(&mut self, place: &'a Expression, steady: bool) -> Result<Place> {
        Ok(match (&place.kind, &place.operands[..]) {
            (Kind::Variable(slot), _) if self.tree.indexed.contains(slot) => {
                let name = excerpt(self.tree.names[*slot as usize]);
                return Err(invalid(&format!("`{name}` is an array, and is also used as a single value")));
            }
            (Kind::Variable(slot), _) => Place::Variable(*slot),
            (Kind::Field, [number]) => Place::Field(self.value(number).map(|number| self.steady(number, steady))?),
            (Kind::Element, [array, key]) => {
                Place::Element { array: self.array(array)?, key: self.key(key).map(|key| self.steady(key, steady))? }
            }
            _ => return Err(invalid("only a variable, a field or an element can be changed")),
        })
    }

    pub(super) fn load(&mut self, place: Place, wish: Option<Slot>) -> Slot {
        if let Place::Variable(slot) = place {
            self.program.code.extend((slot == NF).then_some(Op::CountFields));
            return slot;
        }
        let to = wish.unwrap_or_else(|| self.temporary());
        self.program.code.extend(match place {
            Place::Field(number) => Some(Op::Field(to, number)),
            Place::Element { array, key } => Some(Op::Element { to, array, key, wanted: Wanted::Scalar }),
            Place::Variable(_) => None,
        });
        to
    }

    /// Where to make a value that is then stored in `place`.
    pub(super) fn destination(&mut self, place: Place) -> Slot {
        if let Place::Variable(slot) = place { slot } else { self.temporary() }
    }

    pub(super) fn store(&mut self, place: Place, value: Slot) {
        match place {
            Place::Variable(slot) => {
                self.program.code.extend((slot != value).then_some(Op::Copy(slot, value)));
                self.program.code.extend(special::is_setting(slot).then_some(Op::Obey(slot)));
            }
            Place::Field(number) => self.emit(Op::SetField { number, value }),
            Place::Element { array, key } => self.emit(Op::SetElement { array, key, value }),
        }
    }

    pub(super) fn array(&mut self, array: &'a Expression) -> Result<Slot> {
        self.argument(array, Wanted::Array)
    }

    /// A value that may be an array.
    pub(super) fn argument(&mut self, argument: &'a Expression, wanted: Wanted) -> Result<Slot> {
        match (&argument.kind, &argument.operands[..]) {
            (Kind::Variable(slot), _) if *slot != NF => Ok(*slot),
            (Kind::Element, [array, key]) => {
                let (array, key, to) = (self.array(array)?, self.key(key)?, self.temporary());
                self.emit(Op::Element { to, array, key, wanted });
                Ok(to)
            }
            _ => self.value(argument),
        }
    }

    pub(super) fn key(&mut self, key: &'a Expression) -> Result<Slot> {
        let Expression { kind: Kind::List, operands, .. } = key.bare() else { return self.value(key) };
        let (parts, to) = (self.values(operands)?, self.temporary());
        let parts = self.list(parts.into_iter().flat_map(|part| [SUBSEP, part]).skip(1));
        self.emit(Op::Join(to, parts));
        Ok(to)
    }

    /// A regular expression as such, and not as a test of the record.
    pub(super) fn pattern(&mut self, pattern: &'a Expression) -> Result<Slot> {
        let Kind::Regex(source) = &pattern.bare().kind else { return self.value(pattern) };
        if !self.patterns.contains_key(&**source) {
            let slot = self.constant(Value::Pattern(self.program.patterns.len()));
            self.program.patterns.push(source.clone());
            self.patterns.insert(source, slot);
        }
        Ok(self.patterns[&**source])
    }
}
