use super::fields::Field;
use super::{Halt, Io, Key, Result, Shell};
use crate::prelude::*;
use crate::syntax::{Arithmetic, Node, Place, parse_formula, parse_integer};
use crate::text::is_name;

/// What has been expanded for an expression.
#[derive(Default)]
struct Operands {
    words: Vec<Field>,
    keys: Vec<Key>,
}

impl Shell {
    pub(super) async fn calculate(&mut self, arithmetic: &Arithmetic, io: &Io) -> Result<i64> {
        let mut operands = Operands::default();
        for word in &arithmetic.words {
            operands.words.push(self.field(word, io).await?);
        }
        for (name, subscript) in &arithmetic.items {
            operands.keys.push(self.key(name, subscript, io).await?);
        }
        self.evaluate(&arithmetic.root, &operands)
    }

    fn evaluate(&mut self, node: &Node, operands: &Operands) -> Result<i64> {
        Ok(match node {
            Node::Number(number) => *number,
            Node::Variable(place) => self.number_in(place, operands)?,
            Node::Word(index) => self.integer(&operands.words[*index].text)?,
            Node::Unary(sign, operand) => match (sign, self.evaluate(operand, operands)?) {
                ('-', value) => value.wrapping_neg(),
                ('!', value) => (value == 0).into(),
                ('~', value) => !value,
                (_, value) => value,
            },
            Node::Binary(operator, sides) => match (*operator, self.evaluate(&sides[0], operands)?) {
                ("&&", 0) => 0,
                ("||", left) if left != 0 => 1,
                (_, left) => apply(operator, left, self.evaluate(&sides[1], operands)?)?,
            },
            Node::Choice(parts) => {
                let chosen = if self.evaluate(&parts[0], operands)? != 0 { &parts[1] } else { &parts[2] };
                self.evaluate(chosen, operands)?
            }
            Node::Assign { place, operator, value, postfix } => {
                let old = if operator.is_empty() { 0 } else { self.number_in(place, operands)? };
                let new = apply(operator, old, self.evaluate(value, operands)?)?;
                self.store(&place.name, place.item.map(|item| &operands.keys[item]), &new.to_string(), false)?;
                if *postfix { old } else { new }
            }
        })
    }

    fn number_in(&mut self, Place { name, item }: &Place, operands: &Operands) -> Result<i64> {
        if let Some(number) = self.changing(name) {
            return Ok(number);
        }
        match self.variables.item(name, item.map_or(&Key::FIRST, |item| &operands.keys[item])) {
            None if name == "SRANDOM" || name == "SECONDS" => {
                Err(Halt::lacking(1, format!("{name} is not supported; use RANDOM or EPOCHSECONDS")))
            }
            None if self.options.nounset && item.is_none() => Err(Halt::Abort(format!("{name}: unbound variable"))),
            None => Ok(0),
            Some(text) => {
                self.meter().work(text.len() + 16)?;
                parse_integer(text).map_err(|_| String::from(text)).or_else(|text| self.integer(&text))
            }
        }
    }

    /// A number, or a sum that has only numbers. bash would take a name in it for a variable.
    pub(super) fn integer(&mut self, text: &str) -> Result<i64> {
        self.meter().work(text.len() + 16)?;
        let problem = match parse_integer(text) {
            Ok(number) => return Ok(number),
            Err(problem) => problem,
        };
        match parse_formula(text) {
            Some(formula) if !text.contains(|c: char| c.is_alphabetic() || c == '_') => {
                self.evaluate(&formula, &Operands::default())
            }
            // bash would refuse these too.
            None if !text.contains(['+', '-', '*', '[', '=']) => Err(Halt::Abort(problem)),
            _ => Err(Halt::lacking(1, problem)),
        }
    }

    /// The same, with names that stand for variables.
    pub(super) fn formula(&mut self, text: &str) -> Result<i64> {
        self.meter().work(text.len() + 16)?;
        match text.contains(|c: char| c.is_alphabetic() || c == '_').then(|| parse_formula(text)).flatten() {
            Some(formula) => self.evaluate(&formula, &Operands::default()),
            None => self.integer(text),
        }
    }

    /// For `[[ … -eq … ]]`, where a word that names no variable is more likely a mistake than a 0.
    pub(super) fn formula_or_number(&mut self, text: &str) -> Result<i64> {
        if is_name(text) && self.variables.get(text).is_some() { self.formula(text) } else { self.integer(text) }
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Result<i64> {
    Ok(match operator {
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "*" => left.wrapping_mul(right),
        "/" | "%" if right == 0 => return Err(Halt::Abort("division by 0".into())),
        "/" => left.wrapping_div(right),
        "%" => left.wrapping_rem(right),
        "**" => left.wrapping_pow(right.try_into().map_err(|_| Halt::Abort("the exponent is out of range".into()))?),
        "<<" => left.wrapping_shl(right as u32),
        ">>" => left.wrapping_shr(right as u32),
        "&" => left & right,
        "^" => left ^ right,
        "|" => left | right,
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "&&" | "||" => (right != 0).into(),
        _ => right,
    })
}
