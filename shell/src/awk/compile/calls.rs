//! Calls of functions, `getline`, and the texts of commands.

use super::{Compiler, invalid};
use crate::awk::code::{Builtin, Op, Orders, Slot, Source, Wanted};
use crate::awk::syntax::{Expression, Kind};
use crate::awk::value::Value;
use crate::prelude::*;
use crate::run::Result;
use crate::text::excerpt;

impl<'a> Compiler<'a> {
    pub(super) fn call(&mut self, index: usize, arguments: &'a [Expression]) -> Result<Slot> {
        let (tree, function) = (self.tree, &self.tree.functions[index]);
        if arguments.len() > function.parameters.len() {
            return Err(invalid(&format!("`{}` is given more arguments than it takes", excerpt(function.name))));
        }
        let arguments =
            self.in_turn(arguments, |compiler, position, argument| match function.parameters[position] {
                parameter if tree.arrays.contains(&parameter) => compiler.array(argument),
                parameter if tree.commands.contains(&parameter) => compiler.command(argument),
                _ => compiler.argument(argument, Wanted::Either),
            })?;
        let (arguments, to) = (self.list(arguments), self.temporary());
        self.emit(Op::Call(to, index as u32, arguments));
        Ok(to)
    }

    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        arguments: &'a [Expression],
        wish: Option<Slot>,
    ) -> Result<Slot> {
        let (kinds, mut place) = (builtin.signature().2.as_bytes(), None);
        let mut slots = self.in_turn(arguments, |compiler, position, argument| match kinds.get(position) {
            Some(b'a') => compiler.array(argument),
            Some(b'e') => compiler.argument(argument, Wanted::Either),
            Some(b'r') => compiler.pattern(argument),
            Some(b'c') => compiler.command(argument),
            Some(b'p') if argument.bare().is_place() => {
                let place = *place.insert(compiler.locate(argument.bare(), false)?);
                Ok(compiler.load(place, None))
            }
            _ => compiler.value(argument),
        })?;
        // `sub` and `gsub` take one more slot, for the changed text.
        let changed = kinds.ends_with(b"p").then(|| self.temporary());
        let changed = changed.map(|spare| place.map_or(spare, |place| self.destination(place)));
        slots.extend(changed);
        let (slots, to) = (self.list(slots), wish.filter(|_| changed.is_none()).unwrap_or_else(|| self.temporary()));
        self.emit(Op::Builtin(builtin, to, slots));
        if let Some((place, changed)) = place.zip(changed) {
            let skip = self.label();
            self.emit(Op::Test { when: false, value: to, target: skip });
            self.store(place, changed);
            self.place(skip);
        }
        Ok(to)
    }

    pub(super) fn getline(
        &mut self,
        source: Source,
        place: &'a Expression,
        name: Option<&'a Expression>,
    ) -> Result<Slot> {
        let name = match name {
            Some(command) if source == Source::Command => self.command(command)?,
            Some(file) => self.value(file)?,
            None => self.unset,
        };
        let (place, status, skip) = (self.locate(place, true)?, self.temporary(), self.label());
        let (line, one) = (self.destination(place), self.constant(Value::Number(1.0)));
        self.emit(Op::Getline { source, status, line, name });
        self.emit(Op::Compare { orders: Orders::EQUAL.when(false), left: status, right: one, target: skip });
        self.store(place, line);
        self.place(skip);
        Ok(status)
    }

    /// A text that may be run. Only what is written in the program counts as the shell's syntax.
    pub(super) fn command(&mut self, command: &'a Expression) -> Result<Slot> {
        let command = command.bare();
        let (parts, formatted) = match (&command.kind, &command.operands[..]) {
            (Kind::Text(_), _) => (core::slice::from_ref(command), false),
            (Kind::Join, parts) => (parts, false),
            (Kind::Builtin(Builtin::Sprintf), parts) => (parts, true),
            _ => return self.value(command),
        };
        let (parts, to) = (self.values(parts)?, self.temporary());
        let written = parts.iter().filter(|part| matches!(self.program.slots[**part as usize], Value::Text(_)));
        self.program.written.extend(written.copied().collect::<Vec<_>>());
        let parts = self.list(parts);
        self.emit(Op::Compose { to, parts, formatted });
        Ok(to)
    }
}
