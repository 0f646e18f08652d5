//! Arrays and objects.

use jaq_core::ValT;
use jaq_core::native::Fun;

use super::{Jq, State, Thrown, array, simple, wrong};
use crate::jq::operators::Outcome;
use crate::jq::value::Value;
use crate::prelude::*;

pub(super) fn all() -> Vec<Fun<Jq>> {
    simple! {
        "type" => |_, input| input.kind().into(),
        "length" => |_, input| match &input {
            Value::Null => Value::Int(0),
            Value::Bool(_) => wrong(&input, "has no length")?,
            Value::Text(text) => text.chars().count().into(),
            Value::Array(items) => items.len().into(),
            Value::Object(entries) => entries.len().into(),
            _ if input < Value::Int(0) => (-input)?,
            _ => input,
        },
        "keys_unsorted" => |_, input| match input {
            Value::Array(_) | Value::Object(_) => input.key_values().map(|entry| Ok(entry?.0)).collect::<Outcome>()?,
            _ => wrong(&input, "has no keys")?,
        },
        "has" => |_, input, key| match (&input, &key, key.as_number()) {
            (Value::Object(entries), Value::Text(key), _) => entries.contains_key(key).into(),
            (Value::Array(items), _, Some(index)) => (0.0..items.len() as f64).contains(&index).into(),
            (Value::Null, ..) => false.into(),
            _ => wrong(&input, &format!("cannot have a {} as a key", key.kind()))?,
        },
        "contains" => |state, input, part| match input.kind() == part.kind() {
            true => contains(&input, &part, state)?.into(),
            false => wrong(&input, &format!("cannot contain {}", part.described()))?,
        },
        "indices" => |state, input, part| match (&input, &part) {
            (Value::Null, _) => Value::Null,
            (Value::Text(text), Value::Text(part)) => indices(&Vec::from_iter(text.chars()), &Vec::from_iter(part.chars()), part.len(), state)?,
            (_, Value::Array(items)) => indices(array(&input)?, items, part.weight(), state)?,
            _ => indices(array(&input)?, core::slice::from_ref(&part), part.weight(), state)?,
        },
        "reverse" => |_, input| match &input {
            Value::Null => Value::from_iter([]),
            Value::Text(text) => text.chars().rev().collect::<String>().into(),
            _ => array(&input)?.iter().rev().cloned().collect(),
        },
        "_sorted" => |state, input, keys, grouped| {
            let mut pairs: Vec<_> = array(&keys)?.iter().zip(array(&input)?.iter()).collect();
            state.unless_stopped(state.meter.sort(&mut pairs, |(key, _)| key.weight(), |(left, _), (right, _)| left.cmp(right)))?;
            let items = |pairs: &[(&Value, &Value)]| pairs.iter().map(|(_, item)| (*item).clone()).collect();
            if grouped.as_bool() { pairs.chunk_by(|(left, _), (right, _)| left == right).map(items).collect() } else { items(&pairs) }
        },
    }
}

fn contains<'a>(whole: &Value, part: &Value, state: &State<'_>) -> Thrown<'a, bool> {
    state.unless_stopped(state.meter.work(whole.weight()))?;
    let among = |items: &mut dyn Iterator<Item = &Value>, part| {
        items.map(|item| contains(item, part, state)).find(|found| !matches!(found, Ok(false))).unwrap_or(Ok(false))
    };
    let missing = |found: &Thrown<'a, bool>| !matches!(found, Ok(true));
    match (whole, part) {
        (Value::Text(whole), Value::Text(part)) => Ok(whole.contains(&**part)),
        (Value::Array(whole), Value::Array(parts)) => {
            parts.iter().map(|part| among(&mut whole.iter(), part)).find(missing).unwrap_or(Ok(true))
        }
        (Value::Object(whole), Value::Object(parts)) => parts
            .iter()
            .map(|(key, part)| among(&mut whole.get(key).into_iter(), part))
            .find(missing)
            .unwrap_or(Ok(true)),
        _ => Ok(whole == part),
    }
}

fn indices<'a, T: PartialEq>(items: &[T], part: &[T], work: usize, state: &State<'_>) -> Thrown<'a> {
    let found = items.windows(part.len().max(1)).enumerate().filter_map(|(index, window)| {
        state.meter.work(work + 1).map(|()| (window == part).then(|| Value::from(index))).transpose()
    });
    state.unless_stopped(found.collect())
}
