//! The parser's place in a program, and the program's rules and functions.

use alloc::collections::{BTreeMap, BTreeSet};

use super::lexer::{self, Token};
use super::{Expression, Function, Kind, Section, Statement, Tree};
use crate::awk::code::{Builtin, Slot};
use crate::awk::{INVALID, special};
use crate::meter::Meter;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::excerpt;

const MAX_NESTING: usize = 500;

pub(super) struct Parser<'a> {
    source: &'a str,
    meter: &'a Meter,
    pub(super) token: Token<'a>,
    /// The text from that token on, and after it.
    pub(super) here: &'a str,
    pub(super) rest: &'a str,
    depth: usize,
    /// Here `>` and `|` redirect.
    pub(super) in_print: bool,
    pub(super) tree: Tree<'a>,
    locals: BTreeMap<&'a str, Slot>,
    functions: BTreeMap<&'a str, usize>,
    /// Each variable that is an argument, with the function and the position.
    pub(super) passed: Vec<(Slot, usize, usize)>,
}

pub(in crate::awk) fn parse<'a>(source: &'a str, meter: &'a Meter) -> Result<Tree<'a>> {
    let mut parser = Parser {
        source,
        meter,
        token: Token::End,
        here: source,
        rest: source,
        depth: 0,
        in_print: false,
        tree: Tree::default(),
        locals: BTreeMap::new(),
        functions: BTreeMap::new(),
        passed: Vec::new(),
    };
    special::NAMES.into_iter().for_each(|name| _ = parser.slot(name));
    parser.tree.arrays.extend(special::ARRAYS);
    parser.advance()?;
    while parser.skip(&["\n", ";"]).map(|()| parser.token != Token::End)? {
        parser.item()?;
    }
    parser.finish()
}

impl<'a> Parser<'a> {
    fn item(&mut self) -> Result<()> {
        let sections = [
            ("BEGIN", Section::Begin),
            ("BEGINFILE", Section::BeginFile),
            ("ENDFILE", Section::EndFile),
            ("END", Section::End),
        ];
        let (section, rule) = match sections.into_iter().find(|(name, _)| self.is(name)) {
            Some((_, section)) => {
                self.advance()?;
                (section, self.block()?)
            }
            None if self.eat("function")? || self.eat("func")? => return self.definition(),
            None if self.is("{") => (Section::Records, self.block()?),
            None => (Section::Records, self.rule()?),
        };
        self.tree.sections[section as usize].push(rule);
        Ok(())
    }

    fn rule(&mut self) -> Result<Statement> {
        let test = self.expression()?;
        let last = if self.eat(",")? { Some(self.expression()?) } else { None };
        let then = Box::new(match self.is("{") {
            true => self.block()?,
            false => self.end_statement().map(|()| Statement::Print {
                formatted: false,
                values: Vec::new(),
                target: None,
            })?,
        });
        Ok(match last {
            Some(last) => Statement::Range { patterns: [test, last], action: then },
            None => Statement::If { test, then, otherwise: None },
        })
    }

    fn definition(&mut self) -> Result<()> {
        let (name, mut parameters) = (self.name()?, Vec::new());
        let index = self.function(name);
        if self.tree.functions[index].body.is_some() {
            return Err(self.error(&format!("`{}` is defined twice", excerpt(name))));
        }
        self.expect("(")?;
        while !self.eat(")")? {
            if !parameters.is_empty() {
                self.expect(",")?;
            }
            let (name, slot) = (self.name()?, self.tree.names.len() as Slot);
            if self.locals.insert(name, slot).is_some() || special::NAMES.contains(&name) {
                return Err(self.error(&format!("`{}` cannot be a parameter here", excerpt(name))));
            }
            self.tree.names.push(name);
            parameters.push(slot);
        }
        self.skip(&["\n"])?;
        self.tree.functions[index] = Function { name, parameters, body: Some(self.block()?) };
        self.locals.clear();
        Ok(())
    }

    fn finish(self) -> Result<Tree<'a>> {
        let (mut tree, mut arguments) = (self.tree, BTreeMap::<Slot, Vec<Slot>>::new());
        for Function { name, body, .. } in &tree.functions {
            let problem = match body {
                None => "is neither built in nor defined",
                Some(_) if tree.globals.contains_key(name) => "is used as a variable; write no space before its `(`",
                Some(_) => continue,
            };
            return Err(Halt::lacking(INVALID, format!("the function `{}` {problem}", excerpt(name))));
        }
        for (argument, function, position) in self.passed {
            if let Some(parameter) = tree.functions[function].parameters.get(position) {
                arguments.entry(*parameter).or_default().push(argument);
            }
        }
        let spread = |used: &mut BTreeSet<Slot>| {
            let mut waiting: Vec<_> = used.iter().copied().collect();
            while let Some(parameter) = waiting.pop() {
                waiting.extend(arguments.get(&parameter).into_iter().flatten().filter(|slot| used.insert(**slot)));
            }
        };
        tree.indexed = tree.globals.values().copied().filter(|slot| tree.arrays.contains(slot)).collect();
        spread(&mut tree.arrays);
        spread(&mut tree.commands);
        Ok(tree)
    }

    pub(super) fn slot(&mut self, name: &'a str) -> Slot {
        let Tree { globals, names, .. } = &mut self.tree;
        self.locals.get(name).copied().unwrap_or_else(|| {
            *globals.entry(name).or_insert_with(|| {
                names.push(name);
                names.len() as Slot - 1
            })
        })
    }

    pub(super) fn function(&mut self, name: &'a str) -> usize {
        *self.functions.entry(name).or_insert_with(|| {
            self.tree.functions.push(Function { name, parameters: Vec::new(), body: None });
            self.tree.functions.len() - 1
        })
    }

    pub(super) fn use_as_array(&mut self, expression: &Expression) -> Result<()> {
        match expression.kind {
            Kind::Variable(slot) if slot >= special::ARRAYS[0] => _ = self.tree.arrays.insert(slot),
            Kind::Element => {}
            _ => return Err(self.error("expected an array")),
        }
        Ok(())
    }

    pub(super) fn use_as_command(&mut self, expression: &Expression) {
        if let Kind::Variable(slot) = expression.bare().kind {
            self.tree.commands.insert(slot);
        }
    }

    pub(super) fn node(&self, kind: Kind, operands: impl Into<Vec<Expression>>) -> Result<Expression> {
        let expression = Expression::new(kind, operands.into());
        if expression.height > MAX_NESTING { Err(self.too_deep()) } else { Ok(expression) }
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn too_deep(&self) -> Halt {
        self.error(&format!("it nests more than {MAX_NESTING} deep"))
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        match self.token {
            Token::Name(name) if Builtin::named(name).is_none() => self.advance().map(|()| name),
            Token::Name(_) => Err(self.error("this name is a built-in function's")),
            _ => Err(self.error("expected a name")),
        }
    }

    pub(super) fn advance(&mut self) -> Result<()> {
        let joins_lines = matches!(self.token, Token::Sign("," | "&&" | "||" | "?" | ":" | "{" | "do" | "else"));
        loop {
            self.meter.work(64)?;
            self.here = lexer::skip_blanks(self.rest);
            let (token, length) = lexer::token(self.here).map_err(|problem| self.error(problem))?;
            (self.token, self.rest) = (token, &self.here[length..]);
            if !(joins_lines && self.is("\n")) {
                return Ok(());
            }
        }
    }

    pub(super) fn is(&self, sign: &str) -> bool {
        matches!(self.token, Token::Sign(found) if found == sign)
    }

    pub(super) fn eat(&mut self, sign: &str) -> Result<bool> {
        if self.is(sign) { self.advance().map(|()| true) } else { Ok(false) }
    }

    pub(super) fn expect(&mut self, sign: &str) -> Result<()> {
        if self.eat(sign)? { Ok(()) } else { Err(self.error(&format!("expected `{sign}`"))) }
    }

    pub(super) fn skip(&mut self, signs: &[&str]) -> Result<()> {
        while signs.iter().any(|sign| self.is(sign)) {
            self.advance()?;
        }
        Ok(())
    }

    /// Another awk may take the program, so the script is stopped as for anything that Sh lacks.
    pub(super) fn error(&self, problem: &str) -> Halt {
        let line = 1 + self.source[..self.source.len() - self.here.len()].matches('\n').count();
        let place = match self.here.lines().next() {
            Some("") => "the line's end".into(),
            Some(text) => format!("`{}`", excerpt(text)),
            None => "the end".into(),
        };
        Halt::lacking(INVALID, format!("syntax error in line {line}, at {place}: {problem}"))
    }
}
