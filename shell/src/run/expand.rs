//! From words to text. Nothing that an expansion gives is parsed.

use core::cell::RefCell;

use futures_util::future::LocalBoxFuture;

use super::fields::{Field, Fields};
use super::quirks::Watch;
use super::{Io, Output, Result, Shell};
use crate::memory::Texts;
use crate::pattern::Pattern;
use crate::prelude::*;
use crate::syntax::{List, Part, Word};
use crate::text::decode;

/// How the parts of a word are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Setting {
    Word,
    Quoted,
    /// In an unquoted `${name:-…}`, where even bare text is split.
    Expansion,
}

impl Shell {
    /// The words, split and with their patterns matched.
    pub(super) async fn fields(&mut self, words: &[Word], io: &Io) -> Result<Texts> {
        let mut texts = Texts::default();
        for word in words {
            self.meter().work(64)?;
            if let Some(text) = word.bare().filter(|text| *text == "[" || !text.contains(['*', '?', '['])) {
                texts.push(text.into())?;
                continue;
            }
            let mut fields = Fields::new((!word.whole).then(|| self.variables.separators().into()));
            self.expand(&word.parts, Setting::Word, &mut fields, io).await?;
            for field in fields.drain() {
                let globs = field.wild && !word.whole && !self.options.noglob;
                match if globs { self.glob(&field.as_pattern())? } else { None } {
                    Some(paths) if !paths.is_empty() || self.options.nullglob => {
                        paths.value.into_iter().try_for_each(|path| texts.push(path))?
                    }
                    _ => texts.push(field.text)?,
                }
            }
        }
        Ok(texts)
    }

    /// The word, neither split nor matched.
    pub(super) async fn field(&mut self, word: &Word, io: &Io) -> Result<Field> {
        let mut fields = Fields::new(None);
        self.expand(&word.parts, Setting::Word, &mut fields, io).await?;
        Ok(fields.into_field())
    }

    pub(super) async fn pattern(&mut self, word: &Word, io: &Io) -> Result<Pattern> {
        Ok(Pattern::new(&self.field(word, io).await?.as_pattern())?)
    }

    /// As `case` and `[[ … ]]` match.
    pub(super) async fn matches(&mut self, text: &str, pattern: &Word, io: &Io) -> Result<bool> {
        let pattern = self.field(pattern, io).await?.as_pattern();
        Ok(match self.options.nocasematch {
            true => Pattern::new(&pattern.to_lowercase())?.matches(&text.to_lowercase(), self.meter())?,
            false => Pattern::new(&pattern)?.matches(text, self.meter())?,
        })
    }

    pub(super) fn expand<'a>(
        &'a mut self,
        parts: &'a [Part],
        setting: Setting,
        fields: &'a mut Fields,
        io: &'a Io,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let quoted = setting == Setting::Quoted;
            for part in parts {
                match part {
                    Part::Bare(text) if setting == Setting::Expansion => fields.push_expanded(text, false)?,
                    Part::Bare(text) => self.meter().work(text.len()).and_then(|()| fields.push(text, quoted))?,
                    Part::Quoted(text) => self.meter().work(text.len()).and_then(|()| fields.push(text, true))?,
                    Part::Script(text) => {
                        self.meter().work(text.len())?;
                        self.world.inner_scripts.borrow_mut().entry(text.clone()).or_default();
                        fields.push(text, true)?
                    }
                    Part::DoubleQuoted(parts) if parts.is_empty() => fields.push("", true)?,
                    Part::DoubleQuoted(parts) => self.expand(parts, Setting::Quoted, fields, io).await?,
                    Part::Parameter(parameter) => self.parameter(parameter, quoted, fields, io).await?,
                    Part::Command(list) => fields.push_expanded(&self.substitute(list, io).await?, quoted)?,
                    Part::Process { list, reads } => fields.push(&self.substitute_process(list, *reads, io)?, true)?,
                    Part::Arithmetic(sum) => {
                        fields.push_expanded(&self.calculate(sum, io).await?.to_string(), quoted)?
                    }
                    Part::Home => fields.push(self.variables.get("HOME").unwrap_or("~"), true)?,
                }
            }
            Ok(())
        })
    }

    async fn substitute(&mut self, list: &List, io: &Io) -> Result<String> {
        let captured = Rc::new(RefCell::default());
        let io = Io { output: Output::Capture(Rc::clone(&captured)), piped: false, ..io.clone() };
        let mut subshell = self.clone();
        subshell.options.errexit = false;
        let outcome = match subshell.lone_redirection(list, &io).await {
            Some(outcome) => outcome,
            None => subshell.list(list, &io).await,
        };
        self.status = subshell.exit_status(outcome, &io).await?;
        self.substituted = Some(self.status);
        Watch::new("the output of $(…)", &[]).look(&captured.borrow(), &self.world)?;
        let mut text = decode(&captured.borrow());
        if text.contains('\0') {
            text.retain(|c| c != '\0');
        }
        text.truncate(text.trim_end_matches('\n').len());
        Ok(text)
    }
}
