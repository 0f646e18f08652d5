//! JSON values as a schema compares them: 1.0 is 1, and 0.3 is a multiple of 0.1.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::{Number, Value};

/// A text that is the same for equal values alone.
pub(super) fn identity(value: &Value) -> String {
    match value {
        Value::Number(number) => whole(number).map_or_else(|| number.to_string(), |whole| whole.to_string()),
        Value::Array(items) => format!("[{}]", items.iter().map(identity).collect::<Vec<_>>().join(",")),
        Value::Object(properties) => {
            let mut sorted = BTreeMap::new();
            sorted.extend(properties.iter().map(|(name, value)| (name.clone(), identity(value))));
            sorted.iter().fold("{".to_owned(), |text, (name, value)| text + &format!("{name:?}:{value},")) + "}"
        }
        _ => value.to_string(),
    }
}

pub(super) fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match (whole(left), whole(right)) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64().partial_cmp(&right.as_f64()),
    }
}

pub(super) fn is_multiple(number: &Number, of: &Number) -> Option<bool> {
    let ((digits, exponent), (divisor, unit)) = (decimal(number)?, decimal(of)?);
    let rest = (unit..exponent).fold(digits.checked_rem(divisor)?, |rest, _| rest * 10 % divisor);
    // The last digit is not 0, so nothing with a larger unit divides it.
    Some(digits == 0 || exponent >= unit && rest == 0)
}

/// Exact, where a float would round an integer of 64 bits.
fn whole(number: &Number) -> Option<i128> {
    let float = || number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e38);
    number.as_i128().or_else(|| float().map(|float| float as i128))
}

/// The digits as they were written, without zeros at their end, and the power of ten of the last.
fn decimal(number: &Number) -> Option<(u128, i32)> {
    let text = number.to_string();
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (before, after) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits: u128 = format!("{}{after}", before.trim_start_matches('-')).parse().ok()?;
    let mut exponent = exponent.parse::<i32>().ok()? - after.len() as i32;
    while digits != 0 && digits.is_multiple_of(10) {
        (digits, exponent) = (digits / 10, exponent + 1);
    }
    Some((digits, exponent))
}
