//! Assignments, arrays and subscripts.

use super::cursor::{Parsed, Parser};
use super::word::Quoting;
use super::{Assigned, Assignment, Element, Subscript, Word};
use crate::prelude::*;
use crate::text::name_length;

/// How far to look for the end of a subscript, to tell an assignment from a pattern.
const MAX_SUBSCRIPT_BYTES: usize = 1 << 10;

impl Parser<'_> {
    pub(super) fn starts_assignment(&self) -> bool {
        let (name, rest) = self.rest().split_at(name_length(self.rest()));
        !name.is_empty() && (rest.starts_with('=') || rest.starts_with("+=") || starts_keyed_value(rest))
    }

    pub(super) fn starts_array(&self) -> bool {
        let (name, rest) = self.rest().split_at(name_length(self.rest()));
        !name.is_empty() && (rest.starts_with("=(") || rest.starts_with("+=("))
    }

    pub(super) fn assignment(&mut self) -> Parsed<Assignment> {
        let name = self.take(name_length(self.rest())).into();
        let subscript = self.eat("[").then(|| self.subscript()).transpose()?;
        let append = self.eat("+");
        self.expect("=")?;
        if subscript.is_some() || !self.eat("(") {
            return Ok(Assignment { name, subscript, append, value: Assigned::Text(self.word()?) });
        }
        let (mut elements, mut words) = (Vec::new(), Vec::new());
        self.skip_lines()?;
        while self.at_word() {
            if starts_keyed_value(self.rest()) && self.eat("[") {
                let key = Some(self.key()?);
                self.expect("=")?;
                elements.push(Element { key, value: self.word()? });
            } else {
                self.words_into(&mut words)?;
                elements.extend(words.drain(..).map(|value| Element { key: None, value }));
            }
            self.skip_lines()?;
        }
        self.expect(")").map(|()| Assignment { name, subscript, append, value: Assigned::Array(elements) })
    }

    /// What follows a `[`, through its `]`.
    pub(super) fn subscript(&mut self) -> Parsed<Subscript> {
        let key = self.key()?;
        Ok(Subscript { index: self.arithmetic_of(core::slice::from_ref(&key)).ok(), key })
    }

    fn key(&mut self) -> Parsed<Word> {
        let mut depth = 0;
        let ends = |c| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth < 0
        };
        let parts = self.nested(|parser| parser.parts(Quoting::None, ends))?;
        self.expect("]").map(|()| Word::new(parts))
    }
}

/// Whether `text` starts with `[…]=` or `[…]+=`.
fn starts_keyed_value(text: &str) -> bool {
    let (mut depth, mut quote) = (0, None);
    for (at, byte) in text.bytes().enumerate().take(if text.starts_with('[') { MAX_SUBSCRIPT_BYTES } else { 0 }) {
        match (byte, quote) {
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) => quote = quote.filter(|_| byte != open),
            (b'[', None) => depth += 1,
            (b']', None) if depth == 1 => return text[at..].starts_with("]=") || text[at..].starts_with("]+="),
            (b']', None) => depth -= 1,
            _ => {}
        }
    }
    false
}
