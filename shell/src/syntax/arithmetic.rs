//! `$((…))`. What a variable or a command gives is an operand, and never more of the expression.

use super::cursor::{Parsed, Parser};
use super::word::Quoting;
use super::{Part, Subscript, Word};
use crate::prelude::*;
use crate::text::is_name;

const MAX_OPERANDS: usize = 1_000;
/// With how tightly each binds. One that starts another comes after it.
const OPERATORS: [(&str, u8); 20] = [
    ("**", 13),
    ("<<", 10),
    (">>", 10),
    ("<=", 9),
    (">=", 9),
    ("==", 8),
    ("!=", 8),
    ("&&", 4),
    ("||", 3),
    ("*", 12),
    ("/", 12),
    ("%", 12),
    ("+", 11),
    ("-", 11),
    ("<", 9),
    (">", 9),
    ("&", 7),
    ("^", 6),
    ("|", 5),
    (",", 0),
];
const ASSIGNMENTS: [&str; 11] = ["<<=", ">>=", "+=", "-=", "*=", "/=", "%=", "&=", "^=", "|=", "="];
const ASSIGNMENT: u8 = 1;
const CHOICE: u8 = 2;

pub(crate) struct Arithmetic {
    /// These are expanded first.
    pub(crate) words: Vec<Word>,
    /// And then the subscripts of these arrays.
    pub(crate) items: Vec<(String, Subscript)>,
    pub(crate) root: Node,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) name: String,
    /// Which of the expression's items it is, if it is one.
    pub(crate) item: Option<usize>,
}

pub(crate) enum Node {
    Number(i64),
    Variable(Place),
    Word(usize),
    Unary(char, Box<Self>),
    Binary(&'static str, Box<[Self; 2]>),
    Choice(Box<[Self; 3]>),
    /// With an `operator` such as `+`, or none. A `postfix` one gives the old value.
    Assign {
        place: Place,
        operator: &'static str,
        value: Box<Self>,
        postfix: bool,
    },
}

#[derive(Default)]
struct Operands {
    words: Vec<Word>,
    items: Vec<(String, Subscript)>,
    count: usize,
}

impl Parser<'_> {
    pub(super) fn arithmetic_until(&mut self, end: &str, if_empty: i64) -> Parsed<Arithmetic> {
        let arithmetic = self.arithmetic(if_empty)?;
        if self.eat(end) { Ok(arithmetic) } else { Err(self.expected(&format!("an operator or `{end}`"))) }
    }

    pub(super) fn arithmetic(&mut self, if_empty: i64) -> Parsed<Arithmetic> {
        let mut operands = Operands::default();
        self.skip_spaces();
        let empty = self.rest().starts_with([')', ';', ':', '}']);
        let root = if empty { Node::Number(if_empty) } else { self.expression(0, &mut operands)? };
        Ok(Arithmetic { words: operands.words, items: operands.items, root })
    }

    /// Reads words again as expressions, as `let` does. Their expansions stay operands.
    pub(super) fn arithmetic_of(&mut self, words: &[Word]) -> Parsed<Arithmetic> {
        let (mut source, mut holes) = (String::new(), Vec::new());
        for (index, word) in words.iter().enumerate() {
            source.extend((index > 0).then_some(','));
            flatten(&word.parts, &mut source, &mut holes);
        }
        self.within(&source, |inner| {
            inner.holes = holes.into_iter();
            inner.whole_arithmetic()
        })
    }

    fn whole_arithmetic(&mut self) -> Parsed<Arithmetic> {
        let arithmetic = self.arithmetic(0)?;
        if self.peek().is_none() { Ok(arithmetic) } else { Err(self.expected("an operator")) }
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn expression(&mut self, least: u8, operands: &mut Operands) -> Parsed<Node> {
        let mut left = self.nested(|parser| parser.unary(operands))?;
        loop {
            self.skip_spaces();
            let mut right = |parser: &mut Self, least| parser.nested(|parser| parser.expression(least, operands));
            if let (Node::Variable(place), true) = (&left, least <= ASSIGNMENT && !self.rest().starts_with("=="))
                && let Some(sign) = self.eat_any(&ASSIGNMENTS)
            {
                let value = Box::new(right(self, ASSIGNMENT)?);
                left =
                    Node::Assign { place: place.clone(), operator: sign.trim_end_matches('='), value, postfix: false };
            } else if least <= CHOICE && self.eat("?") {
                let then = right(self, 0)?;
                self.expect(":")?;
                left = Node::Choice(Box::new([left, then, right(self, CHOICE)?]));
            } else {
                let operator = OPERATORS.into_iter().find(|(sign, _)| self.rest().starts_with(sign));
                let Some((sign, binding)) = operator.filter(|(_, binding)| *binding >= least) else { return Ok(left) };
                self.eat(sign);
                left = Node::Binary(sign, Box::new([left, right(self, binding + u8::from(sign != "**"))?]));
            }
        }
    }

    fn unary(&mut self, operands: &mut Operands) -> Parsed<Node> {
        operands.count += 1;
        if operands.count > MAX_OPERANDS {
            return Err(self.error(format!("an expression has at most {MAX_OPERANDS} operands; use a loop")));
        }
        let counted = |place: Place, sign: &'static str, postfix| Node::Assign {
            place,
            operator: &sign[1..],
            value: Box::new(Node::Number(1)),
            postfix,
        };
        self.skip_spaces();
        match self.eat_any(&["++", "--", "+", "-", "!", "~", "("]) {
            Some("(") => self.expression(0, operands).and_then(|inner| self.expect(")").map(|()| inner)),
            Some(sign) => Ok(match (sign, self.nested(|parser| parser.unary(operands))?) {
                ("++" | "--", Node::Variable(place)) => counted(place, sign, false),
                ("++" | "--" | "+", operand) => Node::Unary('+', Box::new(operand)),
                (_, operand) => Node::Unary(char::from(sign.as_bytes()[0]), Box::new(operand)),
            }),
            None => Ok(match self.arithmetic_operand(operands)? {
                Node::Variable(place) => match self.eat_any(&["++", "--"]) {
                    Some(sign) => counted(place, sign, true),
                    None => Node::Variable(place),
                },
                other => other,
            }),
        }
    }

    fn arithmetic_operand(&mut self, operands: &mut Operands) -> Parsed<Node> {
        let word = Word::new(self.parts(Quoting::Double, |c| !c.is_ascii_alphanumeric() && !"_#$\"`\0".contains(c))?);
        match word.bare() {
            _ if self.peek() == Some('.') => {
                return Err(self.unsupported("a fraction", "$((…)) takes whole numbers, so use bc -l <<< '1.5 * 2'"));
            }
            Some(name) if is_name(name) => {
                let subscript = self.eat("[").then(|| self.subscript()).transpose()?;
                let item = subscript.is_some().then_some(operands.items.len());
                operands.items.extend(subscript.map(|subscript| (name.into(), subscript)));
                self.skip_spaces();
                return Ok(Node::Variable(Place { name: name.into(), item }));
            }
            Some(digits) => return parse_integer(digits).map(Node::Number).map_err(|problem| self.error(problem)),
            None if word.parts.is_empty() => return Err(self.expected("a number or a variable")),
            None => {}
        }
        operands.words.push(word);
        Ok(Node::Word(operands.words.len() - 1))
    }

    fn skip_spaces(&mut self) {
        while self.eat_any(&[" ", "\t", "\n", "\\\n"]).is_some() {}
    }
}

/// Puts a NUL in `source` for each expansion.
pub(super) fn flatten(parts: &[Part], source: &mut String, holes: &mut Vec<Part>) {
    for part in parts {
        match part {
            Part::Bare(text) | Part::Quoted(text) => source.push_str(text),
            Part::DoubleQuoted(parts) => flatten(parts, source, holes),
            expansion => {
                source.push('\0');
                holes.push(expansion.clone());
            }
        }
    }
}

/// An expression in data. It can hold numbers, names and operators, and can neither expand nor assign.
pub(crate) fn parse_formula(text: &str) -> Option<Node> {
    fn only_reads(node: &Node) -> bool {
        match node {
            Node::Number(_) | Node::Variable(_) => true,
            Node::Word(_) | Node::Assign { .. } => false,
            Node::Unary(_, operand) => only_reads(operand),
            Node::Binary(_, sides) => sides.iter().all(only_reads),
            Node::Choice(parts) => parts.iter().all(only_reads),
        }
    }
    let is_plain = !text.contains(['$', '`', '"', '[', '\\', '\0']);
    is_plain.then(|| Parser::new(text).whole_arithmetic().ok())?.map(|parsed| parsed.root).filter(only_reads)
}

/// A number as arithmetic reads it: decimal, `0x1f`, `017` or `BASE#DIGITS`. Nothing is 0.
pub(crate) fn parse_integer(text: &str) -> Result<i64, String> {
    let trimmed = text.trim_ascii();
    let unsigned = trimmed.strip_prefix(['-', '+']).unwrap_or(trimmed);
    let (radix, digits) = match (unsigned.split_once('#'), unsigned.as_bytes()) {
        (Some((radix, digits)), _) => (radix.parse().ok().filter(|radix| (2..=36).contains(radix)), digits),
        (None, [b'0', b'x' | b'X', ..]) => (Some(16), &unsigned[2..]),
        (None, [b'0', ..]) => (Some(8), unsigned),
        (None, _) => (Some(10), unsigned),
    };
    let value = radix.and_then(|radix| {
        let add = |value: i64, digit: char| {
            Some(value.wrapping_mul(radix.into()).wrapping_add(digit.to_digit(radix)?.into()))
        };
        digits.chars().try_fold(0, add)
    });
    let advice = if radix == Some(8) { "; a leading 0 means octal, so write 10#$name" } else { "" };
    let value = value.ok_or_else(|| format!("{:?} is not a whole number{advice}", crate::text::excerpt(text)))?;
    Ok(if trimmed.starts_with('-') { value.wrapping_neg() } else { value })
}
