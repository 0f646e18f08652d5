//! The `%` conversions of `printf`, for the command and for `awk`.

use core::fmt::{self, Write};
use core::iter::repeat_n;

use crate::memory;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::take_while;

pub(crate) const MAX_PRECISION: usize = 1_000;

#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub(crate) letter: u8,
    pub(crate) width: usize,
    pub(crate) precision: Option<usize>,
    left: bool,
    zeros: bool,
    alternate: bool,
    /// What stands before a number that is not negative.
    plus: &'static str,
}

impl Conversion {
    /// Takes what follows a `%`, with a letter of 0 if that ends early. `star` gives the value of each `*`.
    pub(crate) fn parse(format: &mut &[u8], mut star: impl FnMut() -> i64) -> Self {
        let flags = take_while(format, |byte| matches!(byte, b'-' | b'+' | b' ' | b'#' | b'0' | b'\''));
        let mut count = |format: &mut &[u8]| {
            if let Some(rest) = format.strip_prefix(b"*") {
                *format = rest;
                return star();
            }
            let digits = take_while(format, u8::is_ascii_digit).iter();
            digits.fold(0, |count: i64, digit| count.saturating_mul(10).saturating_add((digit - b'0').into()))
        };
        let width = count(format);
        let precision = (!take_while(format, |byte| *byte == b'.').is_empty()).then(|| count(format));
        take_while(format, |byte| matches!(byte, b'h' | b'l' | b'L' | b'j' | b'z' | b't'));
        let has = |flag| !flags.is_empty() && flags.contains(&flag);
        Self {
            letter: format.split_off_first().copied().unwrap_or(0),
            width: usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX),
            precision: precision.and_then(|precision| usize::try_from(precision).ok()),
            left: has(b'-') || width < 0,
            zeros: has(b'0'),
            alternate: has(b'#'),
            plus: [(b'+', "+"), (b' ', " ")].into_iter().find(|(flag, _)| has(*flag)).map_or("", |(_, sign)| sign),
        }
    }

    /// Fails unless its padding and digits can be added to so many bytes.
    pub(crate) fn admit(&self, bytes: usize) -> Result<()> {
        if !matches!(self.letter, b's' | b'b') && self.precision > Some(MAX_PRECISION) {
            return Err(Halt::failed(format!("a precision is at most {MAX_PRECISION}")));
        }
        Ok(memory::fits(self.width.saturating_add(bytes))?)
    }

    /// Pads a text that takes so many `columns`.
    pub(crate) fn text(&self, text: &[u8], columns: usize, out: &mut Vec<u8>) {
        let padding = self.width.saturating_sub(columns);
        out.extend(repeat_n(b' ', if self.left { 0 } else { padding }));
        out.extend_from_slice(text);
        out.extend(repeat_n(b' ', if self.left { padding } else { 0 }));
    }

    /// For `d`, `i`, `u`, `o`, `x` and `X`.
    pub(crate) fn integer(&self, value: i64, out: &mut Vec<u8>) {
        let marked = |prefix| if self.alternate && value != 0 { prefix } else { "" };
        let (prefix, radix, value) = match self.letter {
            b'u' => ("", 10, value as u64),
            b'o' => (marked("0"), 8, value as u64),
            b'x' => (marked("0x"), 16, value as u64),
            b'X' => (marked("0X"), 16, value as u64),
            _ => (self.sign(value < 0), 10, value.unsigned_abs()),
        };
        let mut buffer = [0; DIGITS];
        let digits = if value == 0 && self.precision == Some(0) { &[] } else { digits(value, radix, &mut buffer) };
        self.number(prefix, self.precision.is_none(), out, |out| {
            out.extend(repeat_n(b'0', self.precision.unwrap_or(0).saturating_sub(digits.len())));
            out.extend_from_slice(digits);
        });
    }

    /// For `f`, `e` and `g`, and their capitals.
    pub(crate) fn real(&self, value: f64, out: &mut Vec<u8>) {
        self.number(self.sign(value.is_sign_negative()), value.is_finite(), out, |out| {
            let (value, precision, start) = (value.abs(), self.precision.unwrap_or(6), out.len());
            let (letter, decimals) = (self.letter.to_ascii_lowercase(), precision.max(1) - 1);
            let exponent = match letter {
                _ if !value.is_finite() => return out.extend(if value.is_nan() { b"nan" } else { b"inf" }),
                b'f' => fixed(value, precision, out),
                b'e' => scientific(value, precision, out),
                _ => match scientific(value, decimals, out) {
                    Some(exponent) if (-4..=decimals as i32).contains(&exponent) => {
                        out.truncate(start);
                        fixed(value, (decimals as i32 - exponent) as usize, out)
                    }
                    exponent => exponent,
                },
            };
            match (out[start..].contains(&b'.'), self.alternate) {
                (false, true) => out.push(b'.'),
                (true, false) if letter == b'g' => {
                    while out.pop_if(|byte| *byte == b'0').is_some() {}
                    out.pop_if(|byte| *byte == b'.');
                }
                _ => {}
            }
            exponent.into_iter().for_each(|exponent| print(format_args!("e{exponent:+03}"), out));
        });
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative { "-" } else { self.plus }
    }

    fn number(&self, prefix: &str, takes_zeros: bool, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.extend_from_slice(prefix.as_bytes());
        body(out);
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        let (at, filler) = match () {
            () if out.len() - start >= self.width => return,
            () if self.left => (out.len(), b' '),
            () if self.zeros && takes_zeros => (start + prefix.len(), b'0'),
            () => (start, b' '),
        };
        let (end, padding) = (out.len(), self.width - (out.len() - start));
        out.resize(end + padding, filler);
        out.copy_within(at..end, at + padding);
        out[at..at + padding].fill(filler);
    }
}

/// The most that a number of 64 bits has, in octal.
pub(crate) const DIGITS: usize = 22;

#[inline]
pub(crate) fn digits(mut value: u64, radix: u64, buffer: &mut [u8; DIGITS]) -> &[u8] {
    for at in (0..DIGITS).rev() {
        let digit;
        // A division by a constant is several times as fast.
        (value, digit) = if radix == 10 { (value / 10, value % 10) } else { (value / radix, value % radix) };
        buffer[at] = b"0123456789abcdef"[digit as usize];
        if value == 0 {
            return &buffer[at..];
        }
    }
    buffer
}

fn fixed(value: f64, precision: usize, out: &mut Vec<u8>) -> Option<i32> {
    let Some(scaled) = scaled(value, precision) else {
        print(format_args!("{value:.precision$}"), out);
        return None;
    };
    let mut buffer = [0; DIGITS];
    let digits = digits(scaled, 10, &mut buffer);
    let (whole, decimals) = digits.split_at(digits.len().saturating_sub(precision));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.extend((precision > 0).then_some(b'.'));
    out.resize(out.len() + precision - decimals.len(), b'0');
    out.extend_from_slice(decimals);
    None
}

/// A positive `value` times 10 to the `precision`, rounded exactly and ties to even, if integers can hold all that.
fn scaled(value: f64, precision: usize) -> Option<u64> {
    let bits = value.to_bits();
    let shift = 1075u64.checked_sub(bits >> 52).filter(|shift| (1..128).contains(shift))?;
    let product =
        u128::from(bits & ((1 << 52) - 1) | 1 << 52) * u128::from(10u64.checked_pow(precision.try_into().ok()?)?);
    let (whole, rest, half) = (product >> shift, product & ((1 << shift) - 1), 1 << (shift - 1));
    (whole + u128::from(rest > half || rest == half && whole % 2 == 1)).try_into().ok()
}

/// Writes the digits, and gives the exponent.
fn scientific(value: f64, precision: usize, out: &mut Vec<u8>) -> Option<i32> {
    print(format_args!("{value:.precision$e}"), out);
    let at = out.iter().rposition(|byte| *byte == b'e')?;
    str::from_utf8(&out[at + 1..]).ok()?.parse().ok().inspect(|_| out.truncate(at))
}

fn print(arguments: fmt::Arguments<'_>, out: &mut Vec<u8>) {
    struct Bytes<'a>(&'a mut Vec<u8>);

    impl Write for Bytes<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.extend_from_slice(text.as_bytes());
            Ok(())
        }
    }

    Bytes(out).write_fmt(arguments).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fixed_numbers_have_the_digits_of_the_standard_library() {
        let spread =
            (1..20_000u64).map(|n| f64::from_bits((940 << 52) + n.wrapping_mul(0x9e37_79b9_7f4a_7c15) % (150 << 52)));
        let ties = (0..2_000).map(|n| f64::from(n) / 64.0);
        for (value, precision) in spread.chain(ties).flat_map(|value| [0, 1, 2, 5, 19, 20].map(|it| (value, it))) {
            let mut out = Vec::new();
            fixed(value, precision, &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), format!("{value:.precision$}"));
        }
    }
}
