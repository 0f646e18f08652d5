//! Assignments to variables and to their items.

use super::{Array, Halt, Io, Key, Result, Shell};
use crate::memory::{Held, Texts};
use crate::prelude::*;
use crate::syntax::{Assigned, Assignment, Element, Subscript};
use crate::text::{change_case, excerpt, is_name};

/// What stood between the brackets of `name=(…)`, expanded: each value, and its key if it had one.
pub(super) type Elements = Held<Vec<(Option<String>, String)>>;

impl Shell {
    /// Those that come before a command are `temporary`, and exported.
    pub(super) async fn assign(&mut self, assignments: &[Assignment], temporary: bool, io: &Io) -> Result<()> {
        for Assignment { name, subscript, append, value } in assignments {
            let word = match value {
                Assigned::Text(word) => word,
                Assigned::Array(elements) => {
                    let elements = Box::pin(self.elements(name, elements, io)).await?;
                    self.variables.check_writable(name)?;
                    if temporary {
                        self.variables.declare(name, false)?;
                    }
                    self.fill(name, elements, *append)?;
                    continue;
                }
            };
            let value = self.field(word, io).await?;
            if temporary {
                let old = self.variables.get(name).filter(|_| *append).unwrap_or_default().to_string();
                self.variables.declare(name, false)?;
                self.variables.set(name, old)?;
                self.variables.export(name, true)?;
            }
            if self.options.xtrace {
                self.trace(&format!("{name}={}", value.text), io).await?;
            }
            let key = match subscript {
                Some(subscript) => Some(Box::pin(self.key(name, subscript, io)).await?),
                None => None,
            };
            self.store(name, key.as_ref(), &value.text, *append)?;
        }
        Ok(())
    }

    pub(super) async fn elements(&mut self, name: &str, elements: &[Element], io: &Io) -> Result<Elements> {
        let mut all = Elements::default();
        for Element { key, value } in elements {
            let (key, values) = match key {
                Some(key) => (Some(self.field(key, io).await?.text), Texts::of([self.field(value, io).await?.text])?),
                None => (None, self.fields(core::slice::from_ref(value), io).await?),
            };
            for value in values.value {
                all.lease.grow(key.as_ref().map_or(0, String::len) + value.len() + 2 * size_of::<String>())?;
                all.value.push((key.clone(), value));
            }
        }
        if self.options.xtrace {
            let values: Vec<_> = all.iter().map(|(_, value)| value.as_str()).collect();
            self.trace(&format!("{name}={}", values.join(" ")), io).await?;
        }
        Ok(all)
    }

    /// It takes no notice of `readonly`, which the same command may just have declared.
    pub(super) fn fill(&mut self, name: &str, mut elements: Elements, append: bool) -> Result<()> {
        let variable = self.variables.variable(name)?;
        let (is_associative, readonly) = (variable.array.is_associative(), core::mem::take(&mut variable.readonly));
        variable.is_array = true;
        if !append {
            variable.array = if is_associative { Array::associative() } else { Array::default() };
        }
        let (mut next, mut rest) = (variable.array.end(), core::mem::take(&mut elements.value).into_iter());
        while let Some((key, value)) = rest.next() {
            self.meter().work(value.len() + 64)?;
            elements.lease.shrink(value.len() + 2 * size_of::<String>());
            let (key, value) = match key {
                Some(key) => (self.key_in(name, &key)?, value),
                // Keys and values take turns.
                None if is_associative => (Key::Name(value), rest.next().unwrap_or_default().1),
                None => (Key::Index(next), value),
            };
            if let Key::Index(index) = key {
                next = index.saturating_add(1);
            }
            self.store(name, Some(&key), &value, false)?;
        }
        Ok(self.variables.variable(name).map(|variable| variable.readonly = readonly)?)
    }

    /// Sets a variable or one of its items, in the way that it has been declared.
    pub(crate) fn store(&mut self, name: &str, key: Option<&Key>, value: &str, append: bool) -> Result<()> {
        let (variable, at) = (self.variables.writable(name)?, key.unwrap_or(&Key::FIRST));
        variable.is_array |= key.is_some();
        match (variable.integer, variable.upper_case) {
            (false, None) => variable.array.set(at, value, append),
            (false, Some(upper)) => {
                variable.array.set(at, &value.chars().map(|c| change_case(c, upper)).collect::<String>(), append)
            }
            (true, _) => {
                let old = variable.array.get(at).filter(|_| append).unwrap_or_default().to_string();
                let sum = self.integer(&old)?.wrapping_add(self.formula(value)?);
                self.variables.variable(name)?.array.set(at, &sum.to_string(), false)
            }
        }
    }

    pub(super) async fn key(&mut self, name: &str, subscript: &Subscript, io: &Io) -> Result<Key> {
        match &subscript.index {
            _ if self.variables.is_associative(name) => Ok(Key::Name(self.field(&subscript.key, io).await?.text)),
            Some(index) => Box::pin(self.calculate(index, io)).await.map(Key::Index),
            None => {
                Err(Halt::Abort(format!("{name}: its index is no number; for other keys, declare -A {name} first")))
            }
        }
    }

    fn key_in(&mut self, name: &str, text: &str) -> Result<Key> {
        if self.variables.is_associative(name) {
            Ok(Key::Name(text.into()))
        } else {
            self.formula(text).map(Key::Index)
        }
    }

    /// What a command's operand `NAME` or `NAME[KEY]` stands for. The key may be a lone `$NAME`.
    pub(crate) fn reference<'a>(&mut self, text: &'a str) -> Result<(&'a str, Option<Key>)> {
        let item = text.strip_suffix(']').and_then(|rest| rest.split_once('['));
        let name = item.map_or(text, |(name, _)| name);
        if !is_name(name) {
            return Err(Halt::failed(format!("{:?} is not a variable's name", excerpt(text))));
        }
        let Some((_, key)) = item else { return Ok((name, None)) };
        let within = |text: &'a str, start, end| text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        let key = within(key, "\"", "\"").unwrap_or(key);
        let named = within(key, "${", "}").or(key.strip_prefix('$')).filter(|name| is_name(name));
        let key = named.map_or(key, |name| self.variables.get(name).unwrap_or_default()).to_string();
        Ok((name, Some(self.key_in(name, &key)?)))
    }

    /// The value of such an operand, if it is one and is set.
    pub(super) fn referred(&mut self, text: &str) -> Result<Option<String>> {
        if let Some(name) = text.strip_suffix("[@]") {
            return Ok(self.variables.find(name).and_then(|variable| variable.array.items().first().cloned()));
        }
        if let Some(position) = text.parse::<usize>().ok().and_then(|position| position.checked_sub(1)) {
            return Ok(self.arguments.get(self.shifted.saturating_add(position)).cloned());
        }
        match self.reference(text) {
            Ok((name, key)) => Ok(self.variables.item(name, &key.unwrap_or(Key::FIRST)).map(String::from)),
            Err(Halt::Failed(..)) => Ok(None),
            Err(halt) => Err(halt),
        }
    }
}
