//! The compiler's place in a program.

use super::compile::Compiler;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::excerpt;

impl Compiler<'_> {
    pub(super) fn skip_blanks(&mut self) {
        loop {
            self.rest = match self.rest {
                [b' ' | b'\t' | b'\r', rest @ ..] | [b'\\', b'\n', rest @ ..] => rest,
                [b'#', rest @ ..] => &rest[memchr::memchr(b'\n', rest).unwrap_or(rest.len())..],
                [b'/', b'*', rest @ ..] => &rest[memchr::memmem::find(rest, b"*/").map_or(rest.len(), |end| end + 2)..],
                _ => return,
            }
        }
    }

    pub(super) fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub(super) fn sees(&mut self, text: &str) -> bool {
        self.skip_blanks();
        let is_word = text.starts_with(|c: char| c.is_ascii_lowercase());
        self.rest.strip_prefix(text.as_bytes()).is_some_and(|rest| !(is_word && rest.first().is_some_and(is_letter)))
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let sees = self.sees(text);
        self.rest = &self.rest[if sees { text.len() } else { 0 }..];
        sees
    }

    pub(super) fn eat_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.eat(text))
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn unexpected(&self) -> Halt {
        Halt::failed(match self.rest.split(|byte| *byte == b'\n').next().unwrap_or_default() {
            [] => "syntax error at the end of a line".into(),
            rest => format!("syntax error at `{}`", excerpt(&String::from_utf8_lossy(&rest[..rest.len().min(100)]))),
        })
    }
}

pub(super) fn is_digit(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'A'..=b'Z' | b'.')
}

pub(super) fn is_letter(byte: &u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')
}
