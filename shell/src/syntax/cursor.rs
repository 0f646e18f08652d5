//! The parser's place in the script.

use super::redirect::HereDocument;
use super::{Part, SyntaxError, braces};
use crate::prelude::*;
use crate::text::excerpt;

const MAX_NESTING: usize = 64;

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub(super) struct Parser<'a> {
    source: &'a str,
    pub(super) at: usize,
    pub(super) depth: usize,
    /// Those whose text starts on the next line.
    pub(super) documents: Vec<HereDocument>,
    /// What is left for all the brace expansions of the script.
    pub(super) brace_budget: usize,
    /// What the NULs in the source stand for. A script itself has none, and any further one is the item of `xargs -I`.
    pub(super) holes: vec::IntoIter<Part>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self {
            source,
            at: 0,
            depth: 0,
            documents: Vec::new(),
            brace_budget: braces::BUDGET,
            holes: Vec::new().into_iter(),
        }
    }

    /// Parses `source`, which was cut out of the script just before this place.
    pub(super) fn within<T>(&mut self, source: &str, parse: impl FnOnce(&mut Parser<'_>) -> Parsed<T>) -> Parsed<T> {
        let mut inner = Parser { depth: self.depth, brace_budget: self.brace_budget, ..Parser::new(source) };
        let parsed = inner.nested(parse).map_err(|error| self.error(error.message));
        self.brace_budget = inner.brace_budget;
        parsed
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("it nests more than {MAX_NESTING} deep; use variables for the inner parts")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        &self.source[start..self.at]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn bump(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub(super) fn take(&mut self, length: usize) -> &'a str {
        self.at += length;
        self.since(self.at - length)
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len()))
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.eat_any(&[text]).is_some()
    }

    pub(super) fn eat_any<'t>(&mut self, texts: &[&'t str]) -> Option<&'t str> {
        texts.iter().copied().find(|text| self.rest().starts_with(text)).inspect(|text| self.at += text.len())
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// The text up to the next blank or operator.
    pub(super) fn token(&self) -> &'a str {
        self.rest().split(ends_word).next().unwrap_or_default()
    }

    /// Whether a word starts here.
    pub(super) fn at_word(&self) -> bool {
        self.peek().is_some_and(|c| !ends_word(c)) || matches!(self.rest().as_bytes(), [b'<' | b'>', b'(', ..])
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        let rest = self.rest().strip_prefix(keyword);
        rest.is_some_and(|rest| rest.chars().next().is_none_or(ends_word)) && self.eat(keyword)
    }

    pub(super) fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    /// Skips blanks and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.peek() == Some('#') {
            self.take_while(|c| c != '\n');
        }
    }

    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub(super) fn expected(&self, what: &str) -> SyntaxError {
        self.error(match self.rest().lines().next() {
            None => format!("expected {what} before the end of the script"),
            Some("") => format!("expected {what} before the end of the line"),
            Some(rest) => format!("expected {what} at `{}`", excerpt(rest)),
        })
    }

    pub(super) fn unsupported(&self, what: &str, instead: &str) -> SyntaxError {
        self.error(format!("{what} is not supported; {instead}"))
    }

    pub(super) fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: 1 + self.since(0).matches('\n').count(), message: message.into() }
    }
}

pub(super) fn ends_word(c: char) -> bool {
    " \t\n;&|<>()".contains(c)
}
