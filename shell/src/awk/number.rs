//! Numbers from text, and as text.

use super::text::Text;
use crate::conversion::{self, Conversion};
use crate::prelude::*;

/// A double holds so many decimal digits exactly.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The number that `text` starts with, or 0, and whether only blanks are around it.
#[inline]
pub(super) fn leading(text: &[u8]) -> (f64, bool) {
    let text = text.trim_ascii_start();
    let (is_negative, digits) = match text {
        [sign @ (b'-' | b'+'), digits @ ..] => (*sign == b'-', digits),
        _ => (false, text),
    };
    match decimal(digits) {
        (_, 0) if digits.len() < text.len() && digits.eq_ignore_ascii_case(b"inf") => {
            (if is_negative { f64::NEG_INFINITY } else { f64::INFINITY }, true)
        }
        (_, 0) => (0.0, false),
        (value, length) => (if is_negative { -value } else { value }, digits[length..].trim_ascii_start().is_empty()),
    }
}

/// The number that `text` starts with, and its length. As in C, it may be hexadecimal or octal.
pub(super) fn with_radix(text: &[u8]) -> (f64, usize) {
    let in_radix = |skipped: usize, radix: u32| {
        let digits = text[skipped..].iter().map_while(|digit| char::from(*digit).to_digit(radix));
        digits.fold((0.0, skipped), |(value, length), digit| (value * f64::from(radix) + f64::from(digit), length + 1))
    };
    match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => in_radix(2, 16),
        [b'0', ..] if in_radix(0, 8).1 == decimal(text).1 => in_radix(0, 8),
        _ => decimal(text),
    }
}

#[inline]
fn decimal(text: &[u8]) -> (f64, usize) {
    let mut whole = 0u64;
    let mut digits_from = |mut at: usize| {
        while let Some(digit) = text.get(at).filter(|digit| digit.is_ascii_digit()) {
            (whole, at) = (whole.wrapping_mul(10).wrapping_add((digit - b'0').into()), at + 1);
        }
        at
    };
    let point = digits_from(0);
    let end = if text.get(point) == Some(&b'.') { digits_from(point + 1) } else { point };
    let decimals = (end - point).saturating_sub(1);
    match text.get(end) {
        _ if point + decimals == 0 => (0.0, 0),
        Some(b'e' | b'E') => exactly(text, end),
        _ if point + decimals > EXACT_DIGITS => exactly(text, end),
        _ if decimals == 0 => (whole as i64 as f64, end),
        _ => (whole as i64 as f64 / POWERS_OF_TEN[decimals], end),
    }
}

/// Takes an exponent too, if there is one at `end`.
#[cold]
fn exactly(text: &[u8], mut end: usize) -> (f64, usize) {
    if let [b'e' | b'E', rest @ ..] = &text[end..] {
        let sign = usize::from(matches!(rest, [b'-' | b'+', ..]));
        let digits = rest[sign..].iter().take_while(|digit| digit.is_ascii_digit()).count();
        end += if digits > 0 { 1 + sign + digits } else { 0 };
    }
    (str::from_utf8(&text[..end]).ok().and_then(|text| text.parse().ok()).unwrap_or(0.0), end)
}

#[inline]
pub(super) fn as_integer(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && integer != i64::MAX).then_some(integer)
}

/// A whole number is written in full, and any other by the `fraction`'s format.
#[inline]
pub(super) fn write(number: f64, fraction: &Conversion, out: &mut Vec<u8>) {
    match as_integer(number) {
        Some(integer) => write_integer(integer, out),
        None if number.is_finite() && libm::trunc(number) != number => convert(number, fraction, out),
        None if number.is_finite() => Conversion::parse(&mut &b".0f"[..], || 0).real(number, out),
        None => Conversion::parse(&mut &b"+f"[..], || 0).real(number, out),
    }
}

#[inline]
pub(super) fn write_integer(integer: i64, out: &mut Vec<u8>) {
    out.extend((integer < 0).then_some(b'-'));
    out.extend_from_slice(conversion::digits(integer.unsigned_abs(), 10, &mut [0; conversion::DIGITS]));
}

pub(super) fn is_conversion(letter: u8) -> bool {
    matches!(letter, b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'f' | b'F' | b'e' | b'E' | b'g' | b'G')
}

pub(super) fn convert(number: f64, conversion: &Conversion, out: &mut Vec<u8>) {
    let mut conversion = *conversion;
    match conversion.letter {
        _ if !number.is_finite() => {
            let mut word = Vec::new();
            write(number, &conversion, &mut word);
            conversion.text(&word, word.len(), out);
        }
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' => conversion.real(number, out),
        _ if number.abs() < i64::MAX as f64 => conversion.integer(number as i64, out),
        b'u' | b'o' | b'x' | b'X' if (0.0..u64::MAX as f64).contains(&number) => {
            conversion.integer(number as u64 as i64, out)
        }
        _ => {
            (conversion.letter, conversion.precision) = (b'f', Some(0));
            conversion.real(number, out);
        }
    }
}

pub(super) fn integer_text(integer: i64) -> Text {
    let mut buffer = [0; conversion::DIGITS];
    let digits = conversion::digits(integer.unsigned_abs(), 10, &mut buffer);
    if integer < 0 { Text::new(&[b"-", digits].concat()) } else { Text::new(digits) }
}

/// What `CONVFMT` and `OFMT` start as.
pub(super) const USUAL_FORMAT: &str = "%.6g";

pub(super) fn usual_fraction() -> Conversion {
    Conversion::parse(&mut &USUAL_FORMAT.as_bytes()[1..], || 0)
}

pub(super) fn text(number: f64, fraction: &Conversion) -> Text {
    as_integer(number).map(integer_text).unwrap_or_else(|| {
        let mut bytes = Vec::new();
        write(number, fraction, &mut bytes);
        Text::new(&bytes)
    })
}
