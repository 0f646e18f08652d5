//! Assignments, and calls of functions and commands.

use super::{Halt, Io, Result, Shell};
use crate::commands;
use crate::memory::Texts;
use crate::prelude::*;
use crate::syntax::{Assigned, Assignment, Command, Redirect, Word};
use crate::text::encode;

impl Shell {
    pub(super) async fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        redirects: &[Redirect],
        io: &mut Io,
    ) -> Result<u8> {
        self.substituted = None;
        let words = self.fields(words, io).await?;
        if words.is_empty() {
            self.assign(assignments, false, io).await?;
            Box::pin(self.redirect(redirects, io)).await?;
            return Ok(self.substituted.unwrap_or(0));
        }
        // The redirects do not see these assignments.
        let mut temporary = None;
        if !assignments.is_empty() {
            self.variables.enter(false)?;
            let assigned = self.assign(assignments, true, io).await;
            temporary = Some(self.variables.leave()?);
            assigned?;
        }
        if self.options.xtrace {
            self.trace(&words.join(" "), io).await?;
        }
        if !redirects.is_empty() {
            Box::pin(self.redirect(redirects, io)).await?;
        }
        let Some(scope) = temporary else { return self.call(words, io).await };
        self.variables.reenter(scope)?;
        let outcome = self.call(words, io).await;
        self.variables.leave()?;
        outcome
    }

    /// Those that come before a command are `temporary`, and exported.
    async fn assign(&mut self, assignments: &[Assignment], temporary: bool, io: &Io) -> Result<()> {
        for Assignment { name, append, value } in assignments {
            let (items, is_array) = match value {
                Assigned::Text(word) => (Texts::of([self.field(word, io).await?.text])?, false),
                Assigned::Array(words) => (self.fields(words, io).await?, true),
            };
            if temporary {
                let old = self.variables.get(name).filter(|_| *append).unwrap_or_default().to_string();
                self.variables.declare(name, false)?;
                self.variables.set(name, old)?;
                self.variables.export(name, true)?;
            }
            if self.options.xtrace {
                self.trace(&format!("{name}={}", items.join(" ")), io).await?;
            }
            match (is_array, append) {
                (false, _) => self.variables.change_first(name, &items[0], *append)?,
                (true, false) => self.variables.set_items(name, items)?,
                (true, true) => {
                    let array = self.variables.items_mut(name)?;
                    items.value.into_iter().try_for_each(|item| array.push(item))?;
                }
            }
        }
        Ok(())
    }

    async fn call(&mut self, mut words: Texts, io: &mut Io) -> Result<u8> {
        let Some(function) = self.functions.get(&words[0]).cloned() else {
            return commands::run(self, words, io).await;
        };
        words.value.remove(0);
        self.function(&function, words, io).await
    }

    async fn function(&mut self, body: &Command, arguments: Texts, io: &Io) -> Result<u8> {
        self.variables.enter(true)?;
        let outer = (core::mem::replace(&mut self.arguments, Rc::new(arguments)), core::mem::take(&mut self.loops));
        let shifted = core::mem::take(&mut self.shifted);
        let outcome = self.command(body, io).await;
        ((self.arguments, self.loops), self.shifted) = (outer, shifted);
        self.variables.leave()?;
        outcome.or_else(|halt| if let Halt::Return(status) = halt { Ok(status) } else { Err(halt) })
    }

    async fn trace(&self, line: &str, io: &Io) -> Result<()> {
        io.error.write(encode(&format!("+ {line}\n")).into(), &self.world).await
    }
}
