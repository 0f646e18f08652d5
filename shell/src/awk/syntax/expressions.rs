use super::lexer::{self, Token};
use super::parser::Parser;
use super::{Expression, Kind};
use crate::awk::code::{Arithmetic, Builtin, Orders, Source};
use crate::prelude::*;
use crate::run::Result;

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Any,
    Choice,
    Or,
    And,
    In,
    Match,
    Compare,
    Pipe,
    Join,
    Sum,
    Product,
    Power,
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.above(Level::Any)
    }

    pub(super) fn expressions(&mut self) -> Result<Vec<Expression>> {
        let mut list = vec![self.expression()?];
        while self.eat(",")? {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// One without a comparison or a choice, so that `print a > b ? c : d` makes no file by mistake.
    pub(super) fn joined(&mut self) -> Result<Expression> {
        self.above(Level::Pipe)
    }

    /// An expression whose operators bind more tightly than `floor`.
    fn above(&mut self, floor: Level) -> Result<Expression> {
        self.nested(|parser| {
            let mut left = parser.operand()?;
            while let Some((level, kind)) = parser.operator().filter(|(level, _)| *level > floor) {
                left = parser.operation(left, level, kind)?;
            }
            Ok(left)
        })
    }

    fn operator(&self) -> Option<(Level, Kind)> {
        Some(match self.token {
            Token::End => return None,
            Token::Number(_) | Token::Text(_) | Token::Name(_) | Token::Sign("$" | "(" | "!" | "++" | "--") => {
                (Level::Join, Kind::Join)
            }
            Token::Sign(">" | "|") if self.in_print => return None,
            Token::Sign("?") => (Level::Choice, Kind::Choice),
            Token::Sign("||") => (Level::Or, Kind::Several { all: false }),
            Token::Sign("&&") => (Level::And, Kind::Several { all: true }),
            Token::Sign("in") => (Level::In, Kind::In),
            Token::Sign("~" | "!~") => (Level::Match, Kind::Matches),
            Token::Sign("|") => (Level::Pipe, Kind::Getline(Source::Command)),
            Token::Sign(sign) => match Arithmetic::named(sign) {
                Some(sum @ (Arithmetic::Add | Arithmetic::Subtract)) => (Level::Sum, Kind::Calculate(sum)),
                Some(Arithmetic::Power) => (Level::Power, Kind::Calculate(Arithmetic::Power)),
                Some(product) => (Level::Product, Kind::Calculate(product)),
                None => (Level::Compare, Kind::Compare(Orders::named(sign)?)),
            },
        })
    }

    fn operation(&mut self, left: Expression, level: Level, kind: Kind) -> Result<Expression> {
        let (negated, mut operands) = (self.is("!~"), vec![left]);
        if level != Level::Join {
            self.advance()?;
        }
        match level {
            Level::Choice => {
                operands.push(self.expression()?);
                self.skip(&["\n"])?;
                self.expect(":")?;
                operands.push(self.expression()?);
            }
            Level::In => {
                operands.push(self.primary()?);
                self.use_as_array(&operands[1])?;
            }
            Level::Pipe => {
                self.expect("getline")?;
                self.use_as_command(&operands[0]);
                operands.insert(0, self.read_place()?);
            }
            Level::Power => operands.push(self.above(Level::Product)?),
            _ => operands.push(self.above(level)?),
        }
        while level == Level::Join && self.operator().is_some_and(|(level, _)| level == Level::Join) {
            operands.push(self.above(level)?);
        }
        let operation = self.node(kind, operands)?;
        if negated { self.node(Kind::Not, [operation]) } else { Ok(operation) }
    }

    /// With what may follow a place: `++`, `--` or an assignment.
    fn operand(&mut self) -> Result<Expression> {
        let operand = self.prefixed(|parser| parser.above(Level::Product))?;
        let (Token::Sign(sign), true) = (&self.token, operand.is_place()) else { return Ok(operand) };
        let kind = match *sign {
            "++" => Kind::Increment { by: 1.0, gives_old: true },
            "--" => Kind::Increment { by: -1.0, gives_old: true },
            "=" => Kind::Assign(None),
            sign => match sign.strip_suffix('=').and_then(Arithmetic::named) {
                None => return Ok(operand),
                arithmetic => Kind::Assign(arithmetic),
            },
        };
        self.advance()?;
        let value = if let Kind::Assign(_) = kind { Some(self.expression()?) } else { None };
        self.node(kind, [operand].into_iter().chain(value).collect::<Vec<_>>())
    }

    /// A primary, or a sign and the `inner` expression that it takes.
    fn prefixed(&mut self, inner: fn(&mut Self) -> Result<Expression>) -> Result<Expression> {
        let Token::Sign(sign @ ("!" | "-" | "+" | "++" | "--")) = self.token else { return self.primary() };
        self.advance()?;
        let by = if sign.starts_with('-') { -1.0 } else { 1.0 };
        let operand = if sign.len() == 2 { self.primary()? } else { inner(self)? };
        match (sign, &operand.kind) {
            ("!", _) => self.node(Kind::Not, [operand]),
            ("-" | "+", Kind::Number(number)) => self.node(Kind::Number(by * number), []),
            ("-" | "+", _) => {
                self.node(Kind::Calculate(Arithmetic::Multiply), [operand, self.node(Kind::Number(by), [])?])
            }
            _ if operand.is_place() => self.node(Kind::Increment { by, gives_old: false }, [operand]),
            _ => Err(self.error("`++` and `--` need a variable")),
        }
    }

    fn field_number(&mut self) -> Result<Expression> {
        self.nested(|parser| parser.prefixed(Self::field_number))
    }

    pub(super) fn primary(&mut self) -> Result<Expression> {
        let kind = match &mut self.token {
            Token::Number(number) => Kind::Number(*number),
            Token::Text(text) => Kind::Text(core::mem::take(text)),
            Token::Sign("/" | "/=") => {
                let text = &self.here[1..];
                let length = lexer::quoted_length(text, true).ok_or_else(|| self.error("a closing `/` is missing"))?;
                self.rest = &text[length + 1..];
                Kind::Regex(text[..length].into())
            }
            Token::Sign("$") => {
                self.advance()?;
                return self.field_number().and_then(|number| self.node(Kind::Field, [number]));
            }
            Token::Sign("(") => return self.list(")"),
            Token::Sign("getline") => return self.nested(Self::getline),
            Token::Name(name) => {
                return match Builtin::named(name) {
                    Some(builtin) => self.builtin(builtin),
                    None if self.rest.starts_with('(') => self.call(),
                    None => self.variable(),
                };
            }
            _ => return Err(self.error("expected a value")),
        };
        self.advance()?;
        self.node(kind, [])
    }

    fn variable(&mut self) -> Result<Expression> {
        let name = self.name()?;
        if ["SYMTAB", "FUNCTAB"].contains(&name) {
            return Err(self.error("SYMTAB and FUNCTAB are not supported"));
        }
        let mut place = Expression::new(Kind::Variable(self.slot(name)), Vec::new());
        while self.is("[") {
            self.use_as_array(&place)?;
            let key = self.list("]")?;
            place = self.node(Kind::Element, [place, key])?;
        }
        Ok(place)
    }

    fn call(&mut self) -> Result<Expression> {
        let name = self.name()?;
        let (function, arguments) = (self.function(name), self.enclosed(")")?);
        for (position, argument) in arguments.iter().enumerate() {
            if let Kind::Variable(slot) = argument.kind {
                self.passed.push((slot, function, position));
            }
        }
        self.node(Kind::Call(function), arguments)
    }

    fn builtin(&mut self, builtin: Builtin) -> Result<Expression> {
        let (name, least, kinds) = builtin.signature();
        self.advance()?;
        if !self.is("(") && builtin != Builtin::Length {
            return Err(self.error(&format!("`{name}` is a function, and cannot be a variable")));
        }
        let mut arguments = if self.is("(") { self.enclosed(")")? } else { Vec::new() };
        if arguments.len() < least || (arguments.len() > kinds.len() && !kinds.ends_with('*')) {
            return Err(self.error(&format!("`{name}` does not take {} arguments", arguments.len())));
        }
        if arguments.len() < kinds.len() && builtin.defaults_to_record() {
            arguments.push(Expression::record());
        }
        for (argument, kind) in arguments.iter().zip(kinds.chars()) {
            match kind {
                'a' => self.use_as_array(argument)?,
                'c' => self.use_as_command(argument),
                _ => {}
            }
        }
        self.node(Kind::Builtin(builtin), arguments)
    }

    fn getline(&mut self) -> Result<Expression> {
        self.advance()?;
        let place = self.read_place()?;
        match self.eat("<")? {
            true => self.above(Level::Join).and_then(|file| self.node(Kind::Getline(Source::File), [place, file])),
            false => self.node(Kind::Getline(Source::Main), [place]),
        }
    }

    fn read_place(&mut self) -> Result<Expression> {
        match self.token {
            Token::Name(_) => self.variable(),
            Token::Sign("$") => self.primary(),
            _ => Ok(Expression::record()),
        }
    }

    fn list(&mut self, closing: &str) -> Result<Expression> {
        match self.enclosed(closing)? {
            list if list.is_empty() => Err(self.error("a value is missing before this")),
            list => self.node(Kind::List, list),
        }
    }

    /// Takes an opening bracket, and what follows it through the `closing` one.
    fn enclosed(&mut self, closing: &str) -> Result<Vec<Expression>> {
        let in_print = core::mem::take(&mut self.in_print);
        self.advance()?;
        self.skip(&["\n"])?;
        let list = if self.is(closing) { Vec::new() } else { self.expressions()? };
        self.in_print = in_print;
        self.skip(&["\n"])?;
        self.expect(closing).map(|()| list)
    }
}
