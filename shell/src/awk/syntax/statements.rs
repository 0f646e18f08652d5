use super::lexer::Token;
use super::parser::Parser;
use super::{Expression, Kind, Statement};
use crate::awk::code::Mode;
use crate::prelude::*;
use crate::run::Result;

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Result<Statement> {
        self.expect("{")?;
        let block = self.statements()?;
        self.expect("}").map(|()| block)
    }

    fn statements(&mut self) -> Result<Statement> {
        let mut statements = Vec::new();
        loop {
            self.skip(&["\n", ";"])?;
            if matches!(self.token, Token::End | Token::Sign("}" | "case" | "default")) {
                return Ok(Statement::Block(statements));
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        self.skip(&["\n"])?;
        self.nested(|parser| match parser.token {
            Token::Sign("{") => parser.block(),
            Token::Sign(";") => parser.advance().map(|()| Statement::Block(Vec::new())),
            Token::Sign(keyword @ ("if" | "while" | "do" | "for" | "switch")) => {
                parser.advance()?;
                parser.compound(keyword)
            }
            _ => parser.simple().and_then(|statement| parser.end_statement().map(|()| statement)),
        })
    }

    fn compound(&mut self, keyword: &str) -> Result<Statement> {
        Ok(match keyword {
            "if" => {
                let (test, then) = (self.condition()?, self.body()?);
                self.skip(&["\n", ";"])?;
                Statement::If { test, then, otherwise: if self.eat("else")? { Some(self.body()?) } else { None } }
            }
            "while" => {
                Statement::Loop { tests_first: true, test: Some(self.condition()?), step: None, body: self.body()? }
            }
            "do" => {
                let body = self.body()?;
                self.skip(&["\n", ";"])?;
                self.expect("while")?;
                Statement::Loop { tests_first: false, test: Some(self.condition()?), step: None, body }
            }
            "for" => self.for_loop()?,
            _ => self.switch()?,
        })
    }

    fn for_loop(&mut self) -> Result<Statement> {
        self.expect("(")?;
        let mut start = self.optional()?;
        if let Some(membership) = start.take_if(|start| matches!(start.kind, Kind::In) && self.is(")")) {
            return match <[_; 2]>::try_from(membership.operands) {
                Ok([key @ Expression { kind: Kind::Variable(_), .. }, array]) => {
                    self.advance()?;
                    Ok(Statement::Each { key, array, body: self.body()? })
                }
                _ => Err(self.error("expected `for (name in array)`")),
            };
        }
        let mut part = || {
            self.expect(";")?;
            self.skip(&["\n"])?;
            self.optional()
        };
        let (test, step) = (part()?, part()?);
        self.expect(")")?;
        let repeated = Statement::Loop { tests_first: true, test, step, body: self.body()? };
        Ok(Statement::Block(start.map(Statement::Evaluate).into_iter().chain([repeated]).collect()))
    }

    fn switch(&mut self) -> Result<Statement> {
        let (subject, mut cases) = (self.condition()?, Vec::new());
        self.skip(&["\n"])?;
        self.expect("{")?;
        while !self.eat("}")? {
            let value =
                if self.eat("default")? { None } else { Some(self.expect("case").and_then(|()| self.expression())?) };
            self.expect(":")?;
            cases.push((value, self.statements()?));
        }
        Ok(Statement::Switch { subject, cases })
    }

    fn simple(&mut self) -> Result<Statement> {
        let Token::Sign(
            keyword @ ("print" | "printf" | "delete" | "break" | "continue" | "next" | "nextfile" | "exit" | "return"),
        ) = self.token
        else {
            return self.expression().map(Statement::Evaluate);
        };
        self.advance()?;
        Ok(match keyword {
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "next" => Statement::Next,
            "nextfile" => Statement::NextFile,
            "exit" => Statement::Exit(self.optional()?),
            "return" => Statement::Return(self.optional()?),
            "delete" => {
                let deleted = self.primary()?;
                self.use_as_array(deleted.bare()).map(|()| Statement::Delete(deleted))?
            }
            _ => self.print(keyword == "printf")?,
        })
    }

    fn print(&mut self, formatted: bool) -> Result<Statement> {
        self.in_print = true;
        let is_empty = self.is_at_end() || matches!(self.token, Token::Sign(">" | ">>" | "|"));
        let mut values = if is_empty { Vec::new() } else { self.expressions()? };
        if let [Expression { kind: Kind::List, operands, .. }] = &mut values[..] {
            values = core::mem::take(operands);
        }
        if formatted && is_empty {
            return Err(self.error("printf needs a format"));
        }
        let modes = [(">", Mode::Replace), (">>", Mode::Append), ("|", Mode::Pipe)];
        let mut target = None;
        if let Some((_, mode)) = modes.into_iter().find(|(sign, _)| self.is(sign)) {
            self.advance()?;
            let (_, name) = target.insert((mode, self.joined()?));
            if mode == Mode::Pipe {
                self.use_as_command(name);
            }
        }
        self.in_print = false;
        Ok(Statement::Print { formatted, values, target })
    }

    pub(super) fn end_statement(&mut self) -> Result<()> {
        match self.token {
            Token::Sign(";" | "\n") => self.advance(),
            Token::Sign("}") | Token::End => Ok(()),
            _ => Err(self.error("expected `;` or a new line")),
        }
    }

    fn is_at_end(&self) -> bool {
        matches!(self.token, Token::End | Token::Sign(";" | "\n" | "}" | ")"))
    }

    fn optional(&mut self) -> Result<Option<Expression>> {
        if self.is_at_end() { Ok(None) } else { self.expression().map(Some) }
    }

    fn condition(&mut self) -> Result<Expression> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")").map(|()| condition)
    }

    fn body(&mut self) -> Result<Box<Statement>> {
        self.statement().map(Box::new)
    }
}
