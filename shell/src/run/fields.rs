//! Gathers the pieces of a word into fields.

use core::ops::Range;

use crate::Stop;
use crate::memory::Lease;
use crate::prelude::*;

pub(super) struct Fields {
    done: Vec<Field>,
    /// There is none until it has text or quotes.
    current: Option<Field>,
    /// Those that unquoted expansions are split at, if this word is split.
    separators: Option<String>,
    /// A blank has just ended a field, so another kind of separator adds no empty one.
    after_blank: bool,
    lease: Lease,
}

#[derive(Default)]
pub(super) struct Field {
    pub(super) text: String,
    quoted: Vec<Range<usize>>,
    /// It has an unquoted `*`, `?` or `[`.
    pub(super) wild: bool,
    /// The memory of the whole word, in a field that has been taken out alone.
    _lease: Lease,
}

impl Fields {
    pub(super) fn new(separators: Option<String>) -> Self {
        Self { done: Vec::new(), current: None, separators, after_blank: false, lease: Lease::default() }
    }

    pub(super) fn splits(&self) -> bool {
        self.separators.is_some()
    }

    pub(super) fn push(&mut self, text: &str, quoted: bool) -> Result<(), Stop> {
        self.lease
            .grow(text.len() + if self.current.is_none() { size_of::<Field>() } else { size_of::<Range<usize>>() })?;
        let field = self.current.get_or_insert_default();
        match quoted {
            true => field.quoted.push(field.text.len()..field.text.len() + text.len()),
            false => field.wild |= text.contains(['*', '?', '[']),
        }
        field.text.push_str(text);
        self.after_blank = false;
        Ok(())
    }

    /// Adds what an expansion gave, which is split unless it is `quoted`.
    pub(super) fn push_expanded(&mut self, mut text: &str, quoted: bool) -> Result<(), Stop> {
        let Some(separators) = self.separators.as_ref().filter(|_| !quoted) else { return self.push(text, quoted) };
        let mut separators: Vec<char> = separators.chars().collect();
        separators.sort_unstable();
        while !text.is_empty() {
            let length = text.find(|c| separators.binary_search(&c).is_ok()).unwrap_or(text.len());
            if length > 0 {
                self.push(&text[..length], false)?;
            }
            let mut rest = text[length..].chars();
            match rest.next() {
                Some(' ' | '\t' | '\n') => self.after_blank |= self.end_field(),
                Some(_) if core::mem::take(&mut self.after_blank) => {}
                Some(_) => {
                    self.push("", false)?;
                    self.end_field();
                }
                None => {}
            }
            text = rest.as_str();
        }
        Ok(())
    }

    /// Says whether there was one.
    pub(super) fn end_field(&mut self) -> bool {
        self.current.take().map(|field| self.done.push(field)).is_some()
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Field> {
        self.after_blank = false;
        self.done.drain(..).chain(self.current.take())
    }

    /// The one field of a word that is not split.
    pub(super) fn into_field(self) -> Field {
        Field { _lease: self.lease, ..self.current.unwrap_or_default() }
    }
}

impl Field {
    /// Its text, with a backslash before each quoted character that is one of `special`.
    pub(super) fn escaping(&self, special: &str) -> String {
        let (mut escaped, mut done) = (String::with_capacity(self.text.len()), 0);
        for range in &self.quoted {
            escaped.push_str(&self.text[done..range.start]);
            for c in self.text[range.clone()].chars() {
                escaped.extend(special.contains(c).then_some('\\').into_iter().chain([c]));
            }
            done = range.end;
        }
        escaped + &self.text[done..]
    }

    pub(super) fn as_pattern(&self) -> String {
        self.escaping(r"*?[]\!^-")
    }
}
