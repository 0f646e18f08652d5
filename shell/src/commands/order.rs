//! The ways in which `sort` can compare two keys.

use core::cmp::Ordering;

use crate::text::take_while;

pub(super) type Compare = fn(&[u8], &[u8]) -> Ordering;

/// Decimal numbers of any length. What is not one counts as 0.
pub(super) fn numeric(left: &[u8], right: &[u8]) -> Ordering {
    let (left, right) = (Decimal::read(left), Decimal::read(right));
    let magnitude =
        (left.whole.len(), left.whole, left.fraction).cmp(&(right.whole.len(), right.whole, right.fraction));
    left.sign.cmp(&right.sign).then(if left.sign < 0 { magnitude.reverse() } else { magnitude })
}

/// Sizes such as `2K` and `1.5G`.
pub(super) fn human(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |text| {
        let Decimal { sign, next, .. } = Decimal::read(text);
        let unit =
            b"KMGTPEZY".iter().position(|unit| Some(unit) == next.map(|next| if *next == b'k' { &b'K' } else { next }));
        sign * unit.map_or(0, |unit| unit as i8 + 1)
    };
    rank(left).cmp(&rank(right)).then_with(|| numeric(left, right))
}

/// Floating-point numbers, after whatever is not one.
pub(super) fn general(left: &[u8], right: &[u8]) -> Ordering {
    let value = |text: &[u8]| {
        let text = text.trim_ascii_start();
        let length =
            text.iter().take(400).take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        (1..=length)
            .rev()
            .find_map(|end| str::from_utf8(&text[..end]).ok()?.parse::<f64>().ok())
            .filter(|value| !value.is_nan())
    };
    value(left).partial_cmp(&value(right)).unwrap_or(Ordering::Equal)
}

/// The names of months, after whatever is not one.
pub(super) fn month(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |text: &[u8]| {
        let start = text.trim_ascii_start().get(..3)?;
        b"janfebmaraprmayjunjulaugsepoctnovdec".chunks(3).position(|name| name.eq_ignore_ascii_case(start))
    };
    rank(left).cmp(&rank(right))
}

/// Names with version numbers in them. Hidden names come first, and extensions count last.
pub(super) fn version(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |name: &[u8]| {
        [&b""[..], b".", b".."]
            .iter()
            .position(|special| *special == name)
            .unwrap_or(3 + usize::from(!name.starts_with(b".")))
    };
    rank(left).cmp(&rank(right)).then_with(|| runs(stem(left), stem(right))).then_with(|| runs(left, right))
}

fn stem(mut name: &[u8]) -> &[u8] {
    while let Some(dot) = name.iter().rposition(|byte| !byte.is_ascii_alphanumeric() && *byte != b'~')
        && dot > 0
        && matches!(name[dot..], [b'.', first, ..] if !first.is_ascii_digit())
    {
        name = &name[..dot];
    }
    name
}

/// Compares text and digits by turns.
fn runs<'a>(mut left: &'a [u8], mut right: &'a [u8]) -> Ordering {
    // The end of the text comes after a tilde, and before all else.
    let weights = |text: &[u8], index: usize| match text.get(index) {
        Some(b'~') => -1,
        None => 0,
        Some(byte) => i32::from(*byte) + if byte.is_ascii_alphabetic() { 0 } else { 256 },
    };
    while !left.is_empty() || !right.is_empty() {
        let [first, second] = [&mut left, &mut right].map(|name| take_while(name, |byte| !byte.is_ascii_digit()));
        let differences =
            (0..first.len().max(second.len())).map(|index| weights(first, index).cmp(&weights(second, index)));
        let order = differences.fold(Ordering::Equal, Ordering::then);
        let [first, second] = [&mut left, &mut right].map(|name| take_while(name, u8::is_ascii_digit));
        let order = order.then_with(|| numeric(first, second));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

struct Decimal<'a> {
    sign: i8,
    /// Without leading zeros.
    whole: &'a [u8],
    /// Without trailing zeros.
    fraction: &'a [u8],
    next: Option<&'a u8>,
}

impl<'a> Decimal<'a> {
    fn read(mut text: &'a [u8]) -> Self {
        take_while(&mut text, |byte| b" \t".contains(byte));
        let negative = text.strip_prefix(b"-").inspect(|rest| text = rest).is_some();
        take_while(&mut text, |byte| *byte == b'0');
        let whole = take_while(&mut text, u8::is_ascii_digit);
        let point = text.strip_prefix(b".").inspect(|rest| text = rest).is_some();
        let fraction = take_while(&mut text, |byte| point && byte.is_ascii_digit());
        let fraction = &fraction[..fraction.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1)];
        let sign = i8::from(!whole.is_empty() || !fraction.is_empty()) * if negative { -1 } else { 1 };
        Self { sign, whole, fraction, next: text.first() }
    }
}
