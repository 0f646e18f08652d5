//! A program's syntax tree, and its parser. Each variable has its slot from here on.

mod expressions;
mod lexer;
mod parser;
mod statements;

use alloc::collections::{BTreeMap, BTreeSet};

pub(super) use lexer::unescape;
pub(super) use parser::parse;

use super::code::{Arithmetic, Builtin, Mode, Orders, Slot, Source};
use crate::prelude::*;

#[derive(Default)]
pub(super) struct Tree<'a> {
    /// The actions of `BEGIN`, `BEGINFILE`, the records, `ENDFILE` and `END`.
    pub(super) sections: [Vec<Statement>; 5],
    pub(super) functions: Vec<Function<'a>>,
    pub(super) globals: BTreeMap<&'a str, Slot>,
    /// The name in each slot.
    pub(super) names: Vec<&'a str>,
    /// The globals that are used as arrays.
    pub(super) indexed: BTreeSet<Slot>,
    /// The variables that are used as arrays, or passed to a function that does so.
    pub(super) arrays: BTreeSet<Slot>,
    /// Likewise those that are run as commands.
    pub(super) commands: BTreeSet<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Begin,
    BeginFile,
    Records,
    EndFile,
    End,
}

pub(super) struct Function<'a> {
    pub(super) name: &'a str,
    pub(super) parameters: Vec<Slot>,
    /// There is none until it has been defined.
    pub(super) body: Option<Statement>,
}

pub(super) enum Statement {
    Block(Vec<Statement>),
    Evaluate(Expression),
    Print {
        formatted: bool,
        values: Vec<Expression>,
        target: Option<(Mode, Expression)>,
    },
    If {
        test: Expression,
        then: Box<Statement>,
        otherwise: Option<Box<Statement>>,
    },
    /// A rule from a record that matches the first pattern through one that matches the second.
    Range {
        patterns: [Expression; 2],
        action: Box<Statement>,
    },
    Loop {
        tests_first: bool,
        test: Option<Expression>,
        step: Option<Expression>,
        body: Box<Statement>,
    },
    Each {
        key: Expression,
        array: Expression,
        body: Box<Statement>,
    },
    /// A case without a value is the default.
    Switch {
        subject: Expression,
        cases: Vec<(Option<Expression>, Statement)>,
    },
    /// An element, or a whole array.
    Delete(Expression),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expression>),
    Return(Option<Expression>),
}

pub(super) struct Expression {
    pub(super) kind: Kind,
    pub(super) operands: Vec<Expression>,
    /// It may change a variable.
    pub(super) has_effects: bool,
    height: usize,
}

pub(super) enum Kind {
    Number(f64),
    Text(Vec<u8>),
    Regex(String),
    Variable(Slot),
    Field,
    /// Of the array that is the first operand.
    Element,
    /// Whatever is in parentheses or brackets.
    List,
    Assign(Option<Arithmetic>),
    Increment {
        by: f64,
        gives_old: bool,
    },
    Choice,
    /// `&&` if it needs `all`, and otherwise `||`.
    Several {
        all: bool,
    },
    Not,
    In,
    Matches,
    Compare(Orders),
    Join,
    Calculate(Arithmetic),
    Call(usize),
    Builtin(Builtin),
    /// Its operands are the place to read into, and the file or the command.
    Getline(Source),
}

impl Expression {
    fn new(kind: Kind, operands: Vec<Self>) -> Self {
        let changes = match kind {
            Kind::Builtin(builtin) => builtin.changes_variables(),
            _ => matches!(kind, Kind::Assign(_) | Kind::Increment { .. } | Kind::Call(_) | Kind::Getline(_)),
        };
        let has_effects = changes || operands.iter().any(|operand| operand.has_effects);
        let height = 1 + operands.iter().map(|operand| operand.height).max().unwrap_or(0);
        Self { kind, operands, has_effects, height }
    }

    /// `$0`.
    fn record() -> Self {
        Self::new(Kind::Field, vec![Self::new(Kind::Number(0.0), Vec::new())])
    }

    pub(super) fn is_record(&self) -> bool {
        matches!((&self.kind, &self.operands[..]), (Kind::Field, [Self { kind: Kind::Number(0.0), .. }]))
    }

    /// Without the parentheses around it.
    pub(super) fn bare(&self) -> &Self {
        if let (Kind::List, [inner]) = (&self.kind, &self.operands[..]) { inner.bare() } else { self }
    }

    pub(super) fn is_place(&self) -> bool {
        matches!(self.kind, Kind::Variable(_) | Kind::Field | Kind::Element)
    }
}
