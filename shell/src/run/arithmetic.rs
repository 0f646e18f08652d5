use super::{Halt, Io, Result, Shell};
use crate::prelude::*;
use crate::syntax::{Arithmetic, Node, parse_integer};

impl Shell {
    pub(super) async fn calculate(&mut self, arithmetic: &Arithmetic, io: &Io) -> Result<i64> {
        let mut operands = Vec::new();
        for word in &arithmetic.words {
            operands.push(self.field(word, io).await?);
        }
        let operands: Vec<_> = operands.iter().map(|field| field.text.as_str()).collect();
        self.evaluate(&arithmetic.root, &operands)
    }

    fn evaluate(&mut self, node: &Node, operands: &[&str]) -> Result<i64> {
        Ok(match node {
            Node::Number(number) => *number,
            Node::Variable(name) => self.number_in(name)?,
            Node::Word(index) => self.integer(operands[*index])?,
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
            Node::Assign { name, operator, value, postfix } => {
                let old = if operator.is_empty() { 0 } else { self.number_in(name)? };
                let new = apply(operator, old, self.evaluate(value, operands)?)?;
                self.variables.set(name, new.to_string())?;
                if *postfix { old } else { new }
            }
        })
    }

    fn number_in(&self, name: &str) -> Result<i64> {
        match self.variables.get(name) {
            None if name == "RANDOM" || name == "SECONDS" => {
                Err(Halt::Abort(format!("{name} is not supported; use $(date +%s%N)")))
            }
            None if self.options.nounset => Err(Halt::Abort(format!("{name}: unbound variable"))),
            text => self.integer(text.unwrap_or_default()),
        }
    }

    pub(super) fn integer(&self, text: &str) -> Result<i64> {
        self.meter().work(text.len() + 16)?;
        parse_integer(text).map_err(Halt::Abort)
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
