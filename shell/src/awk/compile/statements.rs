use super::{Compiler, invalid};
use crate::awk::code::{Mode, Op, Orders, Target};
use crate::awk::syntax::{Expression, Kind, Section, Statement};
use crate::awk::value::Value;
use crate::prelude::*;
use crate::run::Result;

impl<'a> Compiler<'a> {
    pub(super) fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        let op = match statement {
            Statement::Block(statements) => return statements.iter().try_for_each(|each| self.statement(each)),
            Statement::Evaluate(expression) => return self.effect(expression),
            Statement::If { test, then, otherwise } => return self.choose(test, then, otherwise.as_deref()),
            Statement::Range { patterns, action } => return self.range(patterns, action),
            Statement::Switch { subject, cases } => return self.switch(subject, cases),
            Statement::Loop { tests_first, test, step, body } => {
                return self.repeat(*tests_first, test.as_ref(), step.as_ref(), body);
            }
            Statement::Each { key, array, body } => self.each(key, array, body).map(|()| Op::DropKeys)?,
            Statement::Print { formatted, values, target } => self.print(*formatted, values, target.as_ref())?,
            Statement::Delete(deleted) => match &deleted.bare().operands[..] {
                [array, key] => Op::Delete { array: self.array(array)?, key: self.key(key)? },
                _ => Op::Clear(self.array(deleted.bare())?),
            },
            Statement::Break => Op::Jump(self.loop_exits.0.ok_or_else(|| invalid("`break` is outside a loop"))?),
            Statement::Continue => Op::Jump(self.loop_exits.1.ok_or_else(|| invalid("`continue` is outside a loop"))?),
            Statement::Next if matches!(self.section, None | Some(Section::Records)) => Op::Next,
            Statement::NextFile if matches!(self.section, None | Some(Section::Records | Section::BeginFile)) => {
                Op::NextFile
            }
            Statement::Next | Statement::NextFile => return Err(invalid("`next` and `nextfile` need a record")),
            Statement::Exit(status) => Op::Exit(status.as_ref().map(|status| self.value(status)).transpose()?),
            Statement::Return(_) if self.section.is_some() => return Err(invalid("`return` is outside a function")),
            Statement::Return(value) => Op::Return(value.as_ref().map_or(Ok(self.unset), |value| self.value(value))?),
        };
        self.emit(op);
        Ok(())
    }

    fn choose(&mut self, test: &'a Expression, then: &'a Statement, otherwise: Option<&'a Statement>) -> Result<()> {
        let (skip, end) = (self.label(), self.label());
        self.branch(test, false, skip)?;
        self.statement(then)?;
        self.program.code.extend(otherwise.map(|_| Op::Jump(end)));
        self.place(skip);
        otherwise.map_or(Ok(()), |otherwise| self.statement(otherwise))?;
        self.place(end);
        Ok(())
    }

    fn range(&mut self, [first, last]: &'a [Expression; 2], action: &'a Statement) -> Result<()> {
        let ([inside, act, skip], is_open) = ([(); 3].map(|()| self.label()), self.temporary());
        let yes = self.constant(Value::Number(1.0));
        self.emit(Op::Test { when: true, value: is_open, target: inside });
        self.branch(first, false, skip)?;
        self.emit(Op::Copy(is_open, yes));
        self.place(inside);
        self.branch(last, false, act)?;
        self.emit(Op::Copy(is_open, self.unset));
        self.place(act);
        self.statement(action)?;
        self.place(skip);
        Ok(())
    }

    /// The test comes last, so that a turn has one jump.
    fn repeat(
        &mut self,
        tests_first: bool,
        test: Option<&'a Expression>,
        step: Option<&'a Expression>,
        body: &'a Statement,
    ) -> Result<()> {
        let [top, again, check, end] = [(); 4].map(|()| self.label());
        self.program.code.extend(tests_first.then_some(Op::Jump(check)));
        self.place(top);
        self.enclosed(body, end, Some(again))?;
        self.place(again);
        step.map_or(Ok(()), |step| self.effect(step))?;
        self.place(check);
        match test {
            Some(test) => self.branch(test, true, top)?,
            None => self.emit(Op::Jump(top)),
        }
        self.place(end);
        Ok(())
    }

    fn each(&mut self, key: &'a Expression, array: &'a Expression, body: &'a Statement) -> Result<()> {
        let (array, place, again, end) = (self.array(array)?, self.locate(key, false)?, self.label(), self.label());
        let to = self.destination(place);
        self.emit(Op::Keys(array));
        self.place(again);
        self.emit(Op::NextKey(to, end));
        self.store(place, to);
        self.enclosed(body, end, Some(again))?;
        self.emit(Op::Jump(again));
        self.place(end);
        Ok(())
    }

    fn switch(&mut self, subject: &'a Expression, cases: &'a [(Option<Expression>, Statement)]) -> Result<()> {
        let (subject, end) = (self.value(subject)?, self.label());
        let (labels, mut default) = (cases.iter().map(|_| self.label()).collect::<Vec<_>>(), end);
        for ((value, _), &target) in cases.iter().zip(&labels) {
            let op = match value {
                Some(regex @ Expression { kind: Kind::Regex(_), .. }) => {
                    Op::Match { when: true, text: subject, pattern: self.pattern(regex)?, target }
                }
                Some(value) => Op::Compare { orders: Orders::EQUAL, left: subject, right: self.value(value)?, target },
                None => {
                    default = target;
                    continue;
                }
            };
            self.emit(op);
        }
        self.emit(Op::Jump(default));
        for ((_, body), label) in cases.iter().zip(labels) {
            self.place(label);
            self.enclosed(body, end, self.loop_exits.1)?;
        }
        self.place(end);
        Ok(())
    }

    fn enclosed(&mut self, body: &'a Statement, end: Target, again: Option<Target>) -> Result<()> {
        let outer = core::mem::replace(&mut self.loop_exits, (Some(end), again));
        self.statement(body).map(|()| self.loop_exits = outer)
    }

    fn print(
        &mut self,
        formatted: bool,
        values: &'a [Expression],
        target: Option<&'a (Mode, Expression)>,
    ) -> Result<Op> {
        let name = match target {
            Some((Mode::Pipe, command)) => Some(self.command(command)?),
            Some((_, file)) => Some(self.value(file)?),
            None => None,
        };
        let name = name.map(|name| self.steady(name, values.iter().any(|value| value.has_effects)));
        let is_record = !formatted && matches!(values, [only] if only.is_record());
        let values = if is_record { Vec::new() } else { self.values(values)? };
        Ok(Op::Print {
            formatted,
            mode: target.map(|(mode, _)| *mode),
            values: self.list(values.into_iter().chain(name)),
        })
    }
}
