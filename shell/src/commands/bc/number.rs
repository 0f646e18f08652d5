//! Decimal numbers of any length, whose results are cut off and never rounded.

use core::cmp::Ordering;

use num_bigint::{BigInt, Sign};

use crate::prelude::*;
use crate::run::{Halt, Result};

/// One operation cannot be interrupted, and takes some milliseconds at this length.
pub(super) const MAX_DIGITS: usize = 50_000;

/// `digits` divided by ten to the power of `scale`.
#[derive(Clone, Default)]
pub(super) struct Number {
    digits: BigInt,
    pub(super) scale: usize,
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self { digits: value.into(), scale: 0 }
    }
}

fn ten_to(power: usize) -> BigInt {
    BigInt::from(10).pow(power as u32)
}

pub(super) fn too_long() -> Halt {
    Halt::lacking(1, format!("a number has at most {MAX_DIGITS} digits"))
}

impl Number {
    /// `text` is digits and capital letters, with a point at most. A lone digit is itself in any base.
    pub(super) fn parse(text: &str, base: u32) -> Result<Self> {
        if text.len() > MAX_DIGITS {
            return Err(too_long());
        }
        let highest = if text.len() == 1 { 35 } else { base - 1 };
        let digits: Vec<_> =
            text.chars().filter_map(|c| c.to_digit(36)).map(|digit| digit.min(highest) as u8).collect();
        let digits = BigInt::from_radix_be(Sign::Plus, &digits, highest + 1).unwrap_or_default();
        let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let digits = if base == 10 { digits } else { digits * ten_to(scale) / BigInt::from(base).pow(scale as u32) };
        Ok(Self { digits, scale })
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + (self.digits.bits() / 8) as usize
    }

    pub(super) fn is_zero(&self) -> bool {
        self.digits.sign() == Sign::NoSign
    }

    pub(super) fn whole(&self) -> Option<i64> {
        self.at_scale(0).try_into().ok()
    }

    pub(super) fn length(&self) -> usize {
        self.digits.magnitude().to_string().len().max(self.scale)
    }

    pub(super) fn negated(self) -> Self {
        Self { digits: -self.digits, ..self }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        self.at_scale(scale).cmp(&other.at_scale(scale))
    }

    /// One of `+ - * / % ^`, where the variable `scale` is `wanted`.
    pub(super) fn apply(&self, operator: u8, other: &Self, wanted: usize) -> Result<Self> {
        let finer = self.scale.max(other.scale);
        let result = match operator {
            b'+' => Self { digits: self.at_scale(finer) + other.at_scale(finer), scale: finer },
            b'-' => Self { digits: self.at_scale(finer) - other.at_scale(finer), scale: finer },
            b'*' => self.times(other).cut_to(wanted.max(finer)),
            b'/' | b'%' if other.is_zero() => return Err(Halt::failed("divide by zero")),
            b'/' => Self { digits: self.at_scale(wanted + other.scale) / &other.digits, scale: wanted },
            b'%' => self.apply(b'-', &self.apply(b'/', other, wanted)?.times(other), wanted)?,
            _ => self.power(other.whole().ok_or_else(too_long)?, wanted)?,
        };
        // A digit is 3.32 bits.
        if result.scale.max(result.digits.bits() as usize * 3 / 10) > MAX_DIGITS { Err(too_long()) } else { Ok(result) }
    }

    pub(super) fn square_root(&self, wanted: usize) -> Result<Self> {
        let scale = wanted.max(self.scale);
        match self.digits.sign() {
            Sign::Minus => Err(Halt::failed("square root of a negative number")),
            Sign::NoSign => Ok(0.into()),
            Sign::Plus if self.compare(&1.into()).is_eq() => Ok(1.into()),
            Sign::Plus => Ok(Self { digits: self.at_scale(2 * scale).sqrt(), scale }),
        }
    }

    fn power(&self, exponent: i64, wanted: usize) -> Result<Self> {
        let count = exponent.unsigned_abs();
        // The exact power is worked out, and may be longer than what is kept of it.
        let size = (self.digits.bits().saturating_sub(1) * 3).div_ceil(10).max(self.scale as u64);
        if size.saturating_mul(count) > 4 * MAX_DIGITS as u64 {
            return Err(too_long());
        }
        let count = u32::try_from(count).unwrap_or(2 + (count % 2) as u32);
        let exact = Self { digits: self.digits.pow(count), scale: self.scale * count as usize };
        if exponent < 0 { Self::from(1).apply(b'/', &exact, wanted) } else { Ok(exact.cut_to(wanted.max(self.scale))) }
    }

    fn times(&self, other: &Self) -> Self {
        Self { digits: &self.digits * &other.digits, scale: self.scale + other.scale }
    }

    fn cut_to(self, scale: usize) -> Self {
        if scale < self.scale { Self { digits: self.at_scale(scale), scale } } else { self }
    }

    fn at_scale(&self, scale: usize) -> BigInt {
        match scale.cmp(&self.scale) {
            Ordering::Equal => self.digits.clone(),
            Ordering::Greater => &self.digits * ten_to(scale - self.scale),
            Ordering::Less => &self.digits / ten_to(self.scale - scale),
        }
    }

    /// Above base 16, each digit is a decimal number with a space before it.
    pub(super) fn text(&self, base: u32) -> String {
        if self.is_zero() {
            return "0".into();
        }
        let (unit, width) = (ten_to(self.scale).into_parts().1, (base - 1).to_string().len());
        let (whole, fraction) = (self.digits.magnitude() / &unit, self.digits.magnitude() % &unit);
        let spell = |digits: &[u8]| -> String {
            match base {
                ..=16 => digits.iter().map(|digit| char::from(b"0123456789ABCDEF"[usize::from(*digit)])).collect(),
                _ => digits.iter().map(|digit| format!(" {digit:0width$}")).collect(),
            }
        };
        let mut text = String::from(if self.digits.sign() == Sign::Minus { "-" } else { "" });
        if whole.bits() > 0 {
            text += &spell(&whole.to_radix_be(base));
        }
        if self.scale > 0 {
            // As many places as tell the decimal ones apart.
            let places = (&unit - 1u8).to_radix_be(base).len();
            let digits = (fraction * num_bigint::BigUint::from(base).pow(places as u32) / unit).to_radix_be(base);
            text += ".";
            text += spell(&[vec![0; places - digits.len()], digits].concat()).trim_start();
        }
        text
    }
}
