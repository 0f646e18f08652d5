//! From the text of a program to the steps of a stack machine.

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::cursor::{is_digit, is_letter};
use super::number::Number;
use crate::memory;
use crate::meter::Meter;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::take_while;

const MAX_NESTING: usize = 200;
/// The names that have these numbers.
pub(super) const SPECIAL: [&str; 4] = ["scale", "ibase", "obase", "last"];
const KEYWORDS: &str = "auto break continue define else for halt if length print quit return sqrt while";
/// With how tightly each binds. One that starts another comes after it.
const OPERATORS: [(&str, u8); 14] = [
    ("||", 1),
    ("&&", 2),
    ("==", 4),
    ("!=", 4),
    ("<=", 4),
    (">=", 4),
    ("<", 4),
    (">", 4),
    ("+", 6),
    ("-", 6),
    ("*", 7),
    ("/", 7),
    ("%", 7),
    ("^", 8),
];
const NOT: u8 = 3;
const ASSIGNMENT: u8 = 5;
const SIGN: u8 = 9;

pub(super) type Names = IndexSet<String, FixedState>;

/// A variable, or an array's item whose index is on the stack.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) name: usize,
    pub(super) is_array: bool,
}

pub(super) enum Step {
    /// Its text, and its value in base ten.
    Constant(Box<str>, Number),
    Load(Place),
    /// It leaves the value on the stack.
    Store(Place),
    Duplicate,
    Discard,
    Negate,
    Not,
    Binary(&'static str),
    /// `sqrt`, `length` or `scale`.
    Measure(&'static str),
    /// The function, and for each argument the array that it is, unless it is on the stack.
    Call(usize, Box<[Option<usize>]>),
    Return,
    Jump(usize),
    JumpIfZero(usize),
    Print {
        newline: bool,
    },
    Text(Box<[u8]>),
    Halt,
}

#[derive(Default)]
pub(super) struct Function {
    pub(super) steps: Vec<Step>,
    /// The parameters come first.
    pub(super) locals: Vec<Place>,
    pub(super) parameters: usize,
}

pub(super) struct Compiler<'a> {
    pub(super) rest: &'a [u8],
    names: &'a mut Names,
    meter: &'a Meter,
    steps: Vec<Step>,
    /// For each loop, where `continue` goes and the jumps that leave it.
    loops: Vec<(usize, Vec<usize>)>,
    depth: usize,
    pub(super) quits: bool,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(text: &'a [u8], names: &'a mut Names, meter: &'a Meter) -> Self {
        Self { rest: text, names, meter, steps: Vec::new(), loops: Vec::new(), depth: 0, quits: false }
    }

    /// The next definition with its name, or the statements of the next line.
    pub(super) fn item(&mut self) -> Result<(Option<usize>, Function)> {
        let (mut name, mut function) = (None, Function::default());
        if self.eat("define") {
            name = Some(self.name()?);
            self.expect("(")?;
            if !self.eat(")") {
                self.locals(&mut function.locals)?;
                self.expect(")")?;
            }
            function.parameters = function.locals.len();
            self.skip_lines();
            self.expect("{")?;
            self.skip_lines();
            if self.eat("auto") {
                self.locals(&mut function.locals)?;
            }
            self.statements("}")?;
            self.steps.extend([constant(0), Step::Return]);
        } else {
            self.statements("\n")?;
        }
        Ok((name, Function { steps: core::mem::take(&mut self.steps), ..function }))
    }

    fn locals(&mut self, locals: &mut Vec<Place>) -> Result<()> {
        loop {
            let name = Some(self.name()?).filter(|name| *name >= SPECIAL.len()).ok_or_else(|| self.unexpected())?;
            locals.push(Place { name, is_array: self.eat("[]") });
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn statements(&mut self, end: &str) -> Result<()> {
        while !self.eat(end) && !self.quits {
            if self.sees("define") && end == "\n" {
                break;
            } else if !self.eat(";") && !self.eat("\n") {
                self.statement()?;
                if !self.ends_statement() {
                    return Err(self.unexpected());
                }
            }
        }
        Ok(())
    }

    fn ends_statement(&mut self) -> bool {
        [";", "\n", "}", "else"].iter().any(|end| self.sees(end))
    }

    fn statement(&mut self) -> Result<()> {
        self.descend()?;
        self.skip_lines();
        if self.eat("{") {
            self.statements("}")?;
        } else if self.sees("\"") {
            let text = self.text()?;
            self.steps.push(Step::Text(text.into()));
        } else if self.eat("if") {
            self.bracketed()?;
            let mut skip = self.jump(Step::JumpIfZero(0));
            self.statement()?;
            if self.eat("else") {
                let end = self.jump(Step::Jump(0));
                self.land(core::mem::replace(&mut skip, end));
                self.statement()?;
            }
            self.land(skip);
        } else if self.eat("while") {
            let start = self.steps.len();
            self.bracketed()?;
            let leave = self.jump(Step::JumpIfZero(0));
            self.loop_body(start, leave)?;
        } else if self.eat("for") {
            self.for_loop()?;
        } else if self.eat("break") {
            let (leave, problem) = (self.jump(Step::Jump(0)), self.unexpected());
            self.loops.last_mut().ok_or(problem)?.1.push(leave);
        } else if self.eat("continue") {
            self.steps.push(Step::Jump(self.loops.last().ok_or_else(|| self.unexpected())?.0));
        } else if self.eat("return") {
            match self.eat("()") || self.ends_statement() {
                true => self.steps.push(constant(0)),
                false => self.expression(0).map(drop)?,
            }
            self.steps.push(Step::Return);
        } else if self.eat("print") {
            self.print()?;
        } else if self.eat("halt") {
            self.steps.push(Step::Halt);
        } else if self.eat("quit") {
            self.quits = true;
        } else {
            let assigns = self.expression(0)?;
            self.steps.push(if assigns { Step::Discard } else { Step::Print { newline: true } });
        }
        self.depth -= 1;
        Ok(())
    }

    fn for_loop(&mut self) -> Result<()> {
        self.expect("(")?;
        self.clause(";")?;
        self.steps.push(Step::Discard);
        let test = self.steps.len();
        self.clause(";")?;
        let (leave, enter) = (self.jump(Step::JumpIfZero(0)), self.jump(Step::Jump(0)));
        self.clause(")")?;
        self.steps.extend([Step::Discard, Step::Jump(test)]);
        self.land(enter);
        self.loop_body(enter + 1, leave)
    }

    fn clause(&mut self, end: &str) -> Result<()> {
        match self.sees(end) {
            true => self.steps.push(constant(1)),
            false => self.expression(0).map(drop)?,
        }
        self.expect(end)
    }

    fn loop_body(&mut self, again: usize, leave: usize) -> Result<()> {
        self.loops.push((again, vec![leave]));
        if !self.sees(";") {
            self.statement()?;
        }
        self.steps.push(Step::Jump(again));
        self.loops.pop().unwrap_or_default().1.into_iter().for_each(|leave| self.land(leave));
        Ok(())
    }

    fn print(&mut self) -> Result<()> {
        loop {
            let step = if self.sees("\"") {
                let (mut bytes, mut text) = (self.text()?.iter().copied(), Vec::new());
                while let Some(byte) = bytes.next() {
                    let escape = |letter| crate::text::control_character(letter).or((letter == b'q').then_some(b'"'));
                    text.extend(if byte == b'\\' { bytes.next().and_then(escape) } else { Some(byte) });
                }
                Step::Text(text.into())
            } else {
                self.expression(0).map(|_| Step::Print { newline: false })?
            };
            self.steps.push(step);
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn bracketed(&mut self) -> Result<()> {
        self.expect("(")?;
        self.expression(0)?;
        self.expect(")")
    }

    /// An expression whose operators bind at least as tightly as `least`. It says whether it is an assignment.
    fn expression(&mut self, least: u8) -> Result<bool> {
        self.descend()?;
        let mut assigns = self.operand()?;
        while let Some((sign, binding)) =
            OPERATORS.into_iter().find(|(sign, _)| self.sees(sign)).filter(|(_, binding)| *binding >= least)
        {
            self.eat(sign);
            // `&&` stops at a 0, and `||` works out both sides, as in GNU's.
            let skip = (sign == "&&").then(|| {
                self.steps.push(Step::Duplicate);
                self.jump(Step::JumpIfZero(0))
            });
            self.expression(binding + u8::from(sign != "^"))?;
            self.steps.push(Step::Binary(sign));
            skip.into_iter().for_each(|skip| self.land(skip));
            assigns = false;
        }
        self.depth -= 1;
        Ok(assigns)
    }

    fn operand(&mut self) -> Result<bool> {
        let measure = ["sqrt", "length", "scale"]
            .into_iter()
            .find(|name| self.sees(name) && self.rest[name.len()..].trim_ascii_start().starts_with(b"("));
        if let Some(sign) = self.eat_any(&["++", "--"]) {
            let place = self.name().and_then(|name| self.place(name))?;
            self.count(place, &sign[1..]);
        } else if let Some(sign) = self.eat_any(&["-", "!"]) {
            self.expression(if sign == "-" { SIGN } else { NOT })?;
            self.steps.push(if sign == "-" { Step::Negate } else { Step::Not });
        } else if self.sees("(") {
            self.bracketed()?;
        } else if let Some(name) = measure {
            self.eat(name);
            self.bracketed()?;
            self.steps.push(Step::Measure(name));
        } else if self.rest.first().is_some_and(is_digit) {
            let mut text = String::new();
            while self.rest.first().is_some_and(is_digit) {
                text.extend(take_while(&mut self.rest, is_digit).iter().copied().map(char::from));
                self.rest = self.rest.strip_prefix(b"\\\n").unwrap_or(self.rest);
            }
            self.steps.push(match &*text {
                "." => Step::Load(Place { name: SPECIAL.len() - 1, is_array: false }),
                _ if text.matches('.').count() > 1 => return Err(self.unexpected()),
                _ => Step::Constant(text.as_str().into(), Number::parse(&text, 10)?),
            });
        } else {
            return self.named();
        }
        Ok(false)
    }

    fn named(&mut self) -> Result<bool> {
        let name = self.name()?;
        if self.eat("(") {
            let mut arguments = Vec::new();
            while !self.eat(")") {
                if !arguments.is_empty() {
                    self.expect(",")?;
                }
                let start = self.rest;
                let array = self.name().ok().filter(|_| self.eat("[]"));
                if array.is_none() {
                    self.rest = start;
                    self.expression(0)?;
                }
                arguments.push(array);
            }
            self.steps.push(Step::Call(name, arguments.into()));
            return Ok(false);
        }
        let place = self.place(name)?;
        if let Some(sign) = self.eat_any(&["++", "--"]) {
            self.count(place, &sign[1..]);
            self.steps.extend([constant(1), Step::Binary(if sign == "++" { "-" } else { "+" })]);
        } else if let Some(sign) = self.eat_any(&["+=", "-=", "*=", "/=", "%=", "^="]) {
            self.steps.extend(place.is_array.then_some(Step::Duplicate).into_iter().chain([Step::Load(place)]));
            self.expression(ASSIGNMENT)?;
            self.steps.extend([Step::Binary(&sign[..1]), Step::Store(place)]);
            return Ok(true);
        } else if !self.sees("==") && self.eat("=") {
            self.expression(ASSIGNMENT)?;
            self.steps.push(Step::Store(place));
            return Ok(true);
        } else {
            self.steps.push(Step::Load(place));
        }
        Ok(false)
    }

    fn count(&mut self, place: Place, sign: &'static str) {
        self.steps.extend(place.is_array.then_some(Step::Duplicate));
        self.steps.extend([Step::Load(place), constant(1), Step::Binary(sign), Step::Store(place)]);
    }

    fn place(&mut self, name: usize) -> Result<Place> {
        let is_array = self.eat("[");
        if is_array {
            self.expression(0)?;
            self.expect("]")?;
        }
        Ok(Place { name, is_array })
    }

    fn name(&mut self) -> Result<usize> {
        self.skip_blanks();
        let mut rest = self.rest;
        let name = str::from_utf8(take_while(&mut rest, is_letter)).unwrap_or_default();
        if ["read", "limits", "warranty", "void", "history"].contains(&name) {
            return Err(Halt::lacking(1, format!("{name} is not supported; write the numbers into the program")));
        }
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) || KEYWORDS.split(' ').any(|keyword| keyword == name) {
            return Err(self.unexpected());
        }
        self.rest = rest;
        Ok(self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0))
    }

    fn text(&mut self) -> Result<&'a [u8]> {
        self.expect("\"")?;
        let text = take_while(&mut self.rest, |byte| *byte != b'"');
        self.expect("\"").map(|()| text)
    }

    fn descend(&mut self) -> Result<()> {
        self.meter.work(256)?;
        memory::fits((self.steps.len() + 4 * self.names.len()) * 2 * size_of::<Step>())?;
        self.depth += 1;
        if self.depth > MAX_NESTING {
            Err(Halt::lacking(1, format!("it nests more than {MAX_NESTING} deep")))
        } else {
            Ok(())
        }
    }

    fn jump(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// Has that `jump` lead here.
    fn land(&mut self, jump: usize) {
        let here = self.steps.len();
        if let Step::Jump(target) | Step::JumpIfZero(target) = &mut self.steps[jump] {
            *target = here;
        }
    }
}

fn constant(value: i64) -> Step {
    Step::Constant(value.to_string().into(), value.into())
}
