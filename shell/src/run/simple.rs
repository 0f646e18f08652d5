//! Calls of functions and commands.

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

    /// `declare name=(…)` and its like. The values are expanded first, and assigned once the names are declared.
    pub(super) async fn declare_arrays(
        &mut self,
        words: &[Word],
        arrays: &[Assignment],
        redirects: &[Redirect],
        io: &mut Io,
    ) -> Result<u8> {
        let mut expanded = Vec::new();
        for Assignment { name, append, value, .. } in arrays {
            self.variables.check_writable(name)?;
            if let Assigned::Array(elements) = value {
                expanded.push((name, self.elements(name, elements, io).await?, *append));
            }
        }
        let status = self.simple(&[], words, redirects, io).await?;
        for (name, elements, append) in expanded.into_iter().filter(|_| status == 0) {
            self.fill(name, elements, append)?;
        }
        Ok(status)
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

    pub(super) async fn trace(&self, line: &str, io: &Io) -> Result<()> {
        io.error.write(encode(&format!("+ {line}\n")).into(), &self.world).await
    }
}
