//! The syntax tree, and its parser. Only a script's own text is ever parsed.

mod arithmetic;
mod assignment;
mod braces;
mod compound;
mod condition;
mod cursor;
mod parameter;
mod parser;
mod redirect;
mod word;

use core::cell::OnceCell;

pub(crate) use arithmetic::{Arithmetic, Node, Place, parse_formula, parse_integer};
pub(crate) use condition::{BINARY_TESTS, Condition, is_unary_test};
pub(crate) use parser::{ITEM, parse, parse_inner};

use crate::prelude::*;

/// Why a script was refused, before any of it ran. The message says what to write instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    line: usize,
    message: String,
}

pub(crate) type List = Vec<AndOr>;

/// Pipelines, each with whether it needs the status so far to be a success.
pub(crate) type AndOr = Vec<(Option<bool>, Pipeline)>;

pub(crate) struct Pipeline {
    pub(crate) negated: bool,
    pub(crate) stages: Vec<Command>,
}

pub(crate) struct Command {
    pub(crate) kind: Kind,
    pub(crate) redirects: Vec<Redirect>,
}

pub(crate) enum Kind {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
        /// Those of `declare name=(…)` and its like, which has only their names among its words.
        arrays: Vec<Assignment>,
    },
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: List,
    },
    For {
        name: String,
        words: Option<Vec<Word>>,
        body: List,
    },
    /// `for ((start; test; step))`.
    Count {
        header: Box<[Arithmetic; 3]>,
        body: List,
    },
    While {
        until: bool,
        test: List,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, List)>,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    Condition(Condition),
    Arithmetic(Arithmetic),
    /// `trap … EXIT`.
    AtExit(Rc<List>),
}

pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) subscript: Option<Subscript>,
    pub(crate) append: bool,
    pub(crate) value: Assigned,
}

pub(crate) enum Assigned {
    Text(Word),
    Array(Vec<Element>),
}

/// `value` or `[key]=value`.
pub(crate) struct Element {
    pub(crate) key: Option<Word>,
    pub(crate) value: Word,
}

/// What stands in an item's brackets, read in both ways. The array's kind picks one as the script runs.
pub(crate) struct Subscript {
    pub(crate) key: Word,
    pub(crate) index: Option<Arithmetic>,
}

pub(crate) enum Redirect {
    /// Opens a file under a number, which is 0 for the input.
    Read(usize, Word),
    /// `<&3`.
    InputFrom(usize),
    /// A here-document's text comes after the rest of its line.
    Text(Rc<OnceCell<Word>>),
    /// `streams` says whether it is for the output, and for the errors.
    Write {
        streams: [bool; 2],
        append: bool,
        path: Word,
    },
    ErrorToOutput,
    OutputToError,
}

#[derive(Clone, Default)]
pub(crate) struct Word {
    pub(crate) parts: Vec<Part>,
    /// It is an assignment after `declare` or its like, so it is not split.
    pub(crate) whole: bool,
}

#[derive(Clone)]
pub(crate) enum Part {
    Bare(String),
    Quoted(String),
    /// Plain text after `sh -c`, which may therefore be run.
    Script(Rc<str>),
    DoubleQuoted(Rc<[Part]>),
    Parameter(Rc<Parameter>),
    Command(Rc<List>),
    /// `<(…)`, or `>(…)` if it `reads`.
    Process {
        list: Rc<List>,
        reads: bool,
    },
    Arithmetic(Rc<Arithmetic>),
    Home,
}

pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) index: Index,
    /// `${!…}`: the keys of an array, or else the variable whose name this one holds.
    pub(crate) indirect: bool,
    pub(crate) operation: Operation,
}

pub(crate) enum Index {
    None,
    /// `@`, or `*` if `joined`.
    All {
        joined: bool,
    },
    At(Subscript),
}

pub(crate) enum Operation {
    Value,
    Length,
    /// One of `-`, `=`, `+` and `?`. With a `colon`, an empty value counts as unset.
    Default {
        sign: char,
        colon: bool,
        word: Word,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    /// `scope` is `/` for every match, `#` for the start, `%` for the end, or none for the first.
    Replace {
        scope: Option<char>,
        pattern: Word,
        with: Word,
    },
    Slice {
        offset: Arithmetic,
        length: Option<Arithmetic>,
    },
    Case {
        upper: bool,
        all: bool,
    },
    /// `@Q`.
    Quote,
}

impl Word {
    fn new(parts: Vec<Part>) -> Self {
        Self { parts, whole: false }
    }

    /// Its text, if it has no expansions.
    fn literal(&self) -> Option<String> {
        let (mut text, mut holes) = (String::new(), Vec::new());
        arithmetic::flatten(&self.parts, &mut text, &mut holes);
        (holes.is_empty() && !text.contains('\0')).then_some(text)
    }

    /// Its text, if it has neither quotes nor expansions.
    pub(crate) fn bare(&self) -> Option<&str> {
        if let [Part::Bare(text)] = &self.parts[..] { Some(text) } else { None }
    }
}
