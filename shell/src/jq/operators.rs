//! What jaq needs of a value, with jq's meanings.

use core::ops::{Add, Div, Mul, Neg, Range, Rem, Sub};

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::{Error, ValR, ValT, ValX};

use super::value::{Object, Value};
use crate::memory;
use crate::prelude::*;

pub(super) type Outcome<T = Value> = ValR<T, Value>;

impl ValT for Value {
    fn from_num(digits: &str) -> Outcome {
        digits.parse().map(Self::Int).or_else(|_| digits.parse().map(Self::Float)).map_err(Error::str)
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> Outcome {
        let mut object = Object::default();
        for (key, value) in entries {
            let Self::Text(key) = key else {
                return Err(Error::str(format!("Cannot use {} as object key", key.described())));
            };
            object.insert(key, value);
        }
        Ok(Self::Object(Rc::new(object)))
    }

    fn key_values(self) -> BoxIter<'static, Outcome<(Self, Self)>> {
        match self {
            Self::Array(array) => {
                Box::new(array.into_items().enumerate().map(|(index, item)| Ok((index.into(), item))))
            }
            Self::Object(object) => Box::new((0..object.len()).map(move |index| {
                Ok(object
                    .get_index(index)
                    .map(|(key, value)| (Self::Text(key.clone()), value.clone()))
                    .unwrap_or_default())
            })),
            other => box_once(Err(Error::str(format!("Cannot iterate over {}", other.described())))),
        }
    }

    fn values(self) -> Box<dyn Iterator<Item = Outcome>> {
        Box::new(self.key_values().map(|entry| entry.map(|(_, value)| value)))
    }

    fn index(self, index: &Self) -> Outcome {
        match (&self, index) {
            (Self::Object(object), Self::Text(key)) => Ok(object.get(key).cloned().unwrap_or_default()),
            (Self::Array(array), Self::Int(_) | Self::Float(_)) => {
                Ok(position(index, array.len()).and_then(|at| array.get(at)).cloned().unwrap_or_default())
            }
            (Self::Null, Self::Text(_) | Self::Int(_) | Self::Float(_) | Self::Object(_)) => Ok(Self::Null),
            (Self::Array(_) | Self::Text(_), Self::Object(ends)) => self.range(ends.get("start")..ends.get("end")),
            _ => Err(cannot_index(&self, index)),
        }
    }

    fn range(self, ends: Range<Option<&Self>>) -> Outcome {
        match &self {
            Self::Null => Ok(Self::Null),
            Self::Array(array) => Ok(array[span(ends, array.len())?].iter().cloned().collect()),
            Self::Text(text) => {
                let span = span(ends, text.chars().count())?;
                Ok(text.chars().skip(span.start).take(span.len()).collect::<String>().into())
            }
            _ => Err(Error::str(format!("Cannot slice {}", self.described()))),
        }
    }

    // Every assignment is rewritten to work on paths, as jq's do, so jaq never asks for these three.
    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        Err(Error::path_expr(self).into())
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: &Self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        self.map_values(opt, update)
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: Range<Option<&Self>>,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        self.map_values(opt, update)
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    fn into_string(self) -> Self {
        if let Self::Text(_) = self { self } else { self.to_json().into() }
    }
}

impl From<Range<Option<Self>>> for Value {
    fn from(ends: Range<Option<Self>>) -> Self {
        Self::object([("start", ends.start.unwrap_or_default()), ("end", ends.end.unwrap_or_default())])
    }
}

pub(super) fn cannot_index(value: &Value, index: &Value) -> Error<Value> {
    let index = if let Value::Text(_) = index { index.to_string() } else { index.kind().into() };
    Error::str(format!("Cannot index {} with {index}", value.kind()))
}

/// The place of `index`, which counts from the end if it is negative.
pub(super) fn position(index: &Value, length: usize) -> Option<usize> {
    let index = libm::floor(index.as_number()?);
    Some(if index < 0.0 { index + length as f64 } else { index })
        .filter(|index| *index >= 0.0)
        .map(|index| index as usize)
}

pub(super) fn span(ends: Range<Option<&Value>>, length: usize) -> Outcome<Range<usize>> {
    let end = |end: Option<&Value>, open: usize, round: fn(f64) -> f64| match end.map(|end| (end, end.as_number())) {
        None | Some((Value::Null, _)) => Ok(open),
        Some((_, Some(end))) => Ok((round(if end < 0.0 { end + length as f64 } else { end }) as usize).min(length)),
        Some(_) => Err(Error::str("Start and end indices of a slice must be numbers")),
    };
    let start = end(ends.start, 0, libm::floor)?;
    Ok(start..end(ends.end, length, libm::ceil)?.max(start))
}

/// `whole` if both are integers and it has an answer, and else `real`.
fn calculate(
    left: &Value,
    right: &Value,
    whole: fn(i64, i64) -> Option<i64>,
    real: fn(f64, f64) -> f64,
    verb: &str,
) -> Outcome {
    let exact = if let (Value::Int(left), Value::Int(right)) = (left, right) {
        whole(*left, *right).map(Value::Int)
    } else {
        None
    };
    let outcome = exact.or_else(|| Some(real(left.as_number()?, right.as_number()?).into()));
    outcome.ok_or_else(|| cannot(left, right, verb))
}

fn cannot(left: &Value, right: &Value, verb: &str) -> Error<Value> {
    Error::str(format!("{} and {} cannot be {verb}", left.described(), right.described()))
}

const BY_ZERO: &str = "divided because the divisor is zero";

impl Add for Value {
    type Output = Outcome;

    fn add(mut self, right: Self) -> Outcome {
        match (&mut self, right) {
            (_, Self::Null) => {}
            (Self::Null, right) => return Ok(right),
            (Self::Text(left), Self::Text(right)) => left.push(&right),
            (Self::Array(left), Self::Array(right)) => {
                let left = Rc::make_mut(left);
                right.into_items().take_while(|_| !memory::is_overdrawn()).for_each(|item| left.push(item));
            }
            (Self::Object(left), Self::Object(right)) => {
                let left = Rc::make_mut(left);
                right.iter().for_each(|(key, value)| left.insert(key.clone(), value.clone()));
            }
            (left, right) => return calculate(left, &right, i64::checked_add, f64::add, "added"),
        }
        Ok(self)
    }
}

impl Sub for Value {
    type Output = Outcome;

    fn sub(self, right: Self) -> Outcome {
        let (Self::Array(items), Self::Array(removed)) = (&self, &right) else {
            return calculate(&self, &right, i64::checked_sub, f64::sub, "subtracted");
        };
        let mut sorted = alloc::collections::BTreeSet::new();
        // One at a time, since a sort may panic if huge integers and floats compare inconsistently.
        sorted.extend(removed.iter());
        Ok(items.iter().filter(|item| !sorted.contains(item)).cloned().collect())
    }
}

impl Mul for Value {
    type Output = Outcome;

    fn mul(self, right: Self) -> Outcome {
        match (self, right) {
            (Self::Text(text), count @ (Self::Int(_) | Self::Float(_)))
            | (count @ (Self::Int(_) | Self::Float(_)), Self::Text(text)) => {
                let Some(count) = count.as_number().filter(|count| *count > 0.0).map(|count| (count as usize).max(1))
                else {
                    return Ok(Self::Null);
                };
                let fits = memory::fits(text.len().saturating_mul(count)).inspect_err(|_| memory::overdraw()).is_ok();
                Ok(text.repeat(if fits && !text.is_empty() { count } else { 0 }).into())
            }
            (Self::Object(mut left), Self::Object(right)) => {
                for (key, value) in right.iter() {
                    let merged = match (Rc::make_mut(&mut left).replace(key, Self::Null), value) {
                        (Some(old @ Self::Object(_)), Self::Object(_)) => (old * value.clone())?,
                        _ => value.clone(),
                    };
                    Rc::make_mut(&mut left).insert(key.clone(), merged);
                }
                Ok(Self::Object(left))
            }
            (left, right) => calculate(&left, &right, i64::checked_mul, f64::mul, "multiplied"),
        }
    }
}

impl Div for Value {
    type Output = Outcome;

    fn div(self, right: Self) -> Outcome {
        match (&self, &right) {
            (Self::Text(text), Self::Text(glue)) if glue.is_empty() || text.is_empty() => {
                Ok(text.chars().map(|c| String::from(c).into()).collect())
            }
            (Self::Text(text), Self::Text(glue)) => Ok(text.split(&**glue).map(Self::from).collect()),
            _ if self.as_number().is_some() && right.as_number() == Some(0.0) => Err(cannot(&self, &right, BY_ZERO)),
            _ => calculate(
                &self,
                &right,
                |left, right| left.checked_div(right).filter(|_| left % right == 0),
                f64::div,
                "divided",
            ),
        }
    }
}

impl Rem for Value {
    type Output = Outcome;

    fn rem(self, right: Self) -> Outcome {
        if right.as_number().is_some_and(|divisor| divisor as i64 == 0) {
            return Err(cannot(&self, &right, BY_ZERO));
        }
        calculate(
            &self,
            &right,
            i64::checked_rem,
            |left, right| (left as i64).wrapping_rem(right as i64) as f64,
            "divided",
        )
    }
}

impl Neg for Value {
    type Output = Outcome;

    fn neg(self) -> Outcome {
        match self {
            Self::Int(number) if number != i64::MIN => Ok(Self::Int(-number)),
            _ => self
                .as_number()
                .map(|number| (-number).into())
                .ok_or_else(|| Error::str(format!("{} cannot be negated", self.described()))),
        }
    }
}
