//! Words: quotes, and what a `$` starts.

use super::cursor::{Parsed, Parser, ends_word};
use super::parameter::item;
use super::{List, Part, Word, braces};
use crate::prelude::*;
use crate::text::{Escapes, decode, unescape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    None,
    Double,
    /// A here-document, in which quotes are text.
    Document,
}

impl Parser<'_> {
    /// A word that may be empty.
    pub(super) fn word(&mut self) -> Parsed<Word> {
        let home = self
            .rest()
            .strip_prefix('~')
            .is_some_and(|rest| rest.chars().next().is_none_or(|c| c == '/' || ends_word(c)));
        let mut parts = Vec::from_iter((home && self.eat("~")).then_some(Part::Home));
        parts.extend(self.parts(Quoting::None, ends_word)?);
        while let Some(opening) = self.eat_any(&["<(", ">("]) {
            parts.push(Part::Process { list: self.enclosed_list()?, reads: opening == ">(" });
            parts.extend(self.parts(Quoting::None, ends_word)?);
        }
        Ok(Word::new(parts))
    }

    /// A word that must be there, without the blanks around it.
    pub(super) fn operand(&mut self, what: &str) -> Parsed<Word> {
        self.skip_blanks();
        if !self.at_word() {
            return Err(self.expected(what));
        }
        self.word().inspect(|_| self.skip_blanks())
    }

    /// Adds a word, or those that its braces stand for.
    pub(super) fn words_into(&mut self, words: &mut Vec<Word>) -> Parsed<()> {
        let word = self.word()?;
        braces::expand(word, &mut self.brace_budget, words).map_err(|problem| self.error(problem))
    }

    pub(super) fn parts(&mut self, quoting: Quoting, mut ends: impl FnMut(char) -> bool) -> Parsed<Vec<Part>> {
        let mut parts = Vec::new();
        while let Some(c) = self.peek().filter(|c| !ends(*c)) {
            self.bump();
            let part = match c {
                '\\' if self.eat("\n") => continue,
                '\\' => {
                    let escapes = |next: &char| match quoting {
                        Quoting::None => true,
                        Quoting::Double => "$`\\\"".contains(*next) || (*next == '}' && ends('}')),
                        Quoting::Document => "$`\\".contains(*next),
                    };
                    Part::Quoted(self.peek().filter(escapes).and_then(|_| self.bump()).unwrap_or(c).into())
                }
                '\'' if quoting == Quoting::None => {
                    let text = self.take_while(|c| c != '\'');
                    let (before, last) =
                        text.rsplit_once('\0').map_or((None, text), |(before, last)| (Some(before), last));
                    for piece in before.iter().flat_map(|before| before.split('\0')) {
                        parts.extend([Part::Quoted(piece.into()), Part::DoubleQuoted([item()].into())]);
                    }
                    self.expect("'").map(|()| Part::Quoted(last.into()))?
                }
                '"' if quoting != Quoting::Document => self.double_quoted()?,
                '`' => self.backquoted(quoting)?,
                '$' => self.dollar(quoting)?,
                '\0' => self.holes.next().unwrap_or_else(item),
                _ => {
                    match parts.last_mut() {
                        Some(Part::Bare(text)) => text.push(c),
                        _ => parts.push(Part::Bare(c.into())),
                    }
                    continue;
                }
            };
            parts.push(part);
        }
        Ok(parts)
    }

    pub(super) fn double_quoted(&mut self) -> Parsed<Part> {
        let parts = self.parts(Quoting::Double, is_double_quote)?;
        self.expect("\"").map(|()| Part::DoubleQuoted(parts.into()))
    }

    /// What follows a `$`.
    pub(super) fn dollar(&mut self, quoting: Quoting) -> Parsed<Part> {
        let openings =
            if quoting == Quoting::None { &["((", "(", "{", "[", "'", "\""][..] } else { &["((", "(", "{", "["] };
        match self.eat_any(openings) {
            Some("((") => Ok(Part::Arithmetic(Rc::new(self.nested(|parser| parser.arithmetic_until("))", 0))?))),
            Some("(") => self.enclosed_list().map(Part::Command),
            Some("{") => self.nested(|parser| parser.braced_parameter(quoting)),
            Some("[") => Err(self.unsupported("`$[…]`", "write $((…))")),
            Some("'") => self.escaped_string(),
            Some(_) => self.double_quoted(),
            None => self.plain_parameter(),
        }
    }

    /// The commands that follow `$(` or `<(`, through their `)`.
    fn enclosed_list(&mut self) -> Parsed<Rc<List>> {
        // Its lines are not those that an earlier here-document waits for.
        let waiting = core::mem::take(&mut self.documents);
        let list = self.nested(Self::list)?;
        self.documents.splice(..0, waiting);
        self.expect(")").map(|()| Rc::new(list))
    }

    fn escaped_string(&mut self) -> Parsed<Part> {
        let start = self.at;
        while self.peek().is_some_and(|c| c != '\'') {
            if self.bump() == Some('\\') && self.bump() == Some('c') {
                return Err(self.unsupported(r"`\c`", r"write the character as \xHH"));
            }
        }
        let mut bytes = Vec::new();
        unescape(self.since(start).as_bytes(), Escapes::Format, &mut bytes);
        let before_nul = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        self.expect("'").map(|()| Part::Quoted(decode(before_nul)))
    }

    pub(super) fn backquoted(&mut self, quoting: Quoting) -> Parsed<Part> {
        let mut script = String::new();
        while !self.eat("`") {
            let escapes =
                if quoting == Quoting::Double { &["\\$", "\\`", "\\\\", "\\\""][..] } else { &["\\$", "\\`", "\\\\"] };
            match self.eat_any(escapes) {
                Some(escape) => script.push_str(&escape[1..]),
                None => script.push(self.bump().ok_or_else(|| self.expected("a closing backquote"))?),
            }
        }
        Ok(Part::Command(Rc::new(self.within(&script, |inner| inner.script())?)))
    }
}

fn is_double_quote(c: char) -> bool {
    c == '"'
}
