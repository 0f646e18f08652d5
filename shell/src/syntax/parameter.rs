//! `$name` and `${…}`.

use super::cursor::{Parsed, Parser};
use super::word::Quoting;
use super::{Index, Operation, Parameter, Part, Word};
use crate::prelude::*;
use crate::text::name_length;

/// bash sets these itself, so an empty value would be a wrong answer.
const UNSUPPORTED: [&str; 8] = ["!", "-", "SRANDOM", "SECONDS", "LINENO", "EPOCHREALTIME", "FUNCNAME", "BASHPID"];

impl Parser<'_> {
    /// What follows a `$` with no bracket, which may be the `$` alone.
    pub(super) fn plain_parameter(&mut self) -> Parsed<Part> {
        Ok(match self.parameter_name(false)? {
            "" => Part::Bare("$".into()),
            name => parameter(name, Index::None, false, Operation::Value),
        })
    }

    pub(super) fn braced_parameter(&mut self, quoting: Quoting) -> Parsed<Part> {
        let indirect = !self.rest().starts_with("!}") && self.eat("!");
        let length = !indirect && !self.rest().starts_with("#}") && self.eat("#");
        let name = self.parameter_name(true)?;
        if name.is_empty() {
            return Err(self.expected("a variable's name"));
        }
        let index = match self.eat_any(&["[@]", "[*]", "["]) {
            None => Index::None,
            Some("[") => Index::At(self.subscript()?),
            Some(all) => Index::All { joined: all == "[*]" },
        };
        let operation = if length { Operation::Length } else { self.operation(quoting)? };
        if !self.eat("}") {
            let forms = "`}` (the forms are ${x:-a} ${x:=a} ${x:+a} ${x:?a} ${#x} ${x#p} ${x%p} ${x/p/r} ${x:1:2} ${x^^} ${x,,})";
            return Err(self.expected(forms));
        }
        Ok(parameter(name, index, indirect, operation))
    }

    fn operation(&mut self, quoting: Quoting) -> Parsed<Operation> {
        let signs = [
            ":-", ":=", ":+", ":?", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,",
            ",", ":", "@Q", "@U", "@L", "@u",
        ];
        let Some(sign) = self.eat_any(&signs) else { return Ok(Operation::Value) };
        let (double, last) = (sign.len() == 2, sign.chars().next_back().unwrap_or_default());
        Ok(match sign {
            "@Q" => Operation::Quote,
            "@U" | "@L" | "@u" => Operation::Case { upper: last != 'L', all: last != 'u' },
            ":" => {
                let offset = self.arithmetic(0)?;
                Operation::Slice { offset, length: self.eat(":").then(|| self.arithmetic(0)).transpose()? }
            }
            _ if sign.starts_with('/') => {
                let pattern = self.until("/}", Quoting::None)?;
                let with = if self.eat("/") { self.until("}", Quoting::None)? } else { Word::default() };
                Operation::Replace { scope: double.then_some(last), pattern, with }
            }
            _ if "#%".contains(last) => {
                Operation::Trim { suffix: last == '%', longest: double, pattern: self.until("}", Quoting::None)? }
            }
            _ if "^,".contains(last) => Operation::Case { upper: last == '^', all: double },
            _ => {
                let quoting = if quoting == Quoting::None { quoting } else { Quoting::Double };
                Operation::Default { sign: last, colon: double, word: self.until("}", quoting)? }
            }
        })
    }

    fn until(&mut self, ends: &str, quoting: Quoting) -> Parsed<Word> {
        self.parts(quoting, |c| ends.contains(c)).map(Word::new)
    }
}

impl<'a> Parser<'a> {
    fn parameter_name(&mut self, braced: bool) -> Parsed<&'a str> {
        let name = match self.peek() {
            Some('0'..='9') if braced => self.take_while(|c| c.is_ascii_digit()),
            Some('0'..='9' | '?' | '#' | '@' | '*' | '$' | '!' | '-') => self.take(1),
            _ => self.take(name_length(self.rest())),
        };
        if UNSUPPORTED.contains(&name) {
            return Err(
                self.unsupported(&format!("`${name}`"), r"use $RANDOM or $(date +%s.%N), or \$ for a dollar sign")
            );
        }
        Ok(name)
    }
}

pub(super) fn item() -> Part {
    parameter(super::ITEM, Index::None, false, Operation::Value)
}

fn parameter(name: &str, index: Index, indirect: bool, operation: Operation) -> Part {
    let (name, index) =
        if name == "@" || name == "*" { ("@", Index::All { joined: name == "*" }) } else { (name, index) };
    Part::Parameter(Rc::new(Parameter { name: name.into(), index, indirect, operation }))
}
