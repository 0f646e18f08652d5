//! `[[ … ]]`.

use super::Word;
use super::cursor::{Parsed, Parser};
use super::word::Quoting;
use crate::prelude::*;

pub(crate) const BINARY_TESTS: [&str; 13] =
    ["==", "=", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot"];

pub(crate) fn is_unary_test(operator: &str) -> bool {
    matches!(operator.as_bytes(), [b'-', letter] if b"nzvefdsrwxLhtbcpSgkuGNOR".contains(letter))
}

pub(crate) enum Condition {
    Not(Box<Self>),
    /// True as soon as one is, or if `all`, false as soon as one is.
    Several {
        all: bool,
        conditions: Vec<Self>,
    },
    Unary(String, Word),
    Binary(Word, &'static str, Word),
}

impl Parser<'_> {
    pub(super) fn condition(&mut self) -> Parsed<Condition> {
        self.expect("[[")?;
        let condition = self.several(false)?;
        match self.eat_keyword("]]") {
            true => Ok(condition),
            false => Err(self.expected("`]]`, `&&`, `||`, or one of == != =~ < > -eq -ne -lt -le -gt -ge -nt -ot")),
        }
    }

    fn several(&mut self, all: bool) -> Parsed<Condition> {
        let mut conditions = Vec::new();
        while conditions.is_empty() || self.eat(if all { "&&" } else { "||" }) {
            conditions.push(if all { self.nested(Self::test)? } else { self.several(true)? });
            self.skip_lines()?;
        }
        Ok(Condition::Several { all, conditions })
    }

    fn test(&mut self) -> Parsed<Condition> {
        self.skip_lines()?;
        if self.eat_keyword("!") {
            return Ok(Condition::Not(Box::new(self.nested(Self::test)?)));
        }
        if self.eat("(") {
            let inner = self.several(false)?;
            return self.expect(")").map(|()| inner);
        }
        let left = self.tested()?;
        if let Some(operator) = left.bare().filter(|operator| is_unary_test(operator)) {
            return Ok(Condition::Unary(operator.into(), self.tested()?));
        }
        if self.eat_keyword("=~") {
            self.skip_blanks();
            let mut depth = 0;
            let ends = |c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth < 0 || (depth == 0 && " \t\n;&<>".contains(c))
            };
            return Ok(Condition::Binary(left, "=~", Word::new(self.parts(Quoting::None, ends)?)));
        }
        match self.eat_any(&["<", ">"]).or_else(|| BINARY_TESTS.into_iter().find(|operator| self.eat_keyword(operator)))
        {
            Some(operator) => Ok(Condition::Binary(left, operator, self.tested()?)),
            None => Ok(Condition::Unary("-n".into(), left)),
        }
    }

    fn tested(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        if self.token() == "]]" { Err(self.expected("a value")) } else { self.operand("a value") }
    }
}
