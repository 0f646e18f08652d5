//! Changes at paths. A value that is not shared is changed in place.

use alloc::collections::{BTreeMap, BTreeSet};

use jaq_core::{Error, ValT, ValX};

use super::operators::{cannot_index, position, span};
use super::value::{MAX_DEPTH, SLOT_BYTES, Value};
use crate::memory;
use crate::prelude::*;

type Change<'c, 'a> = &'c mut dyn FnMut(Value) -> ValX<'a, Value>;

/// `value` with what is at `path` changed. What is missing on the way is made.
pub(super) fn edit<'a>(value: Value, path: &[Value], change: Change<'_, 'a>) -> ValX<'a, Value> {
    let Some((key, rest)) = path.split_first() else { return change(value) };
    if path.len() >= MAX_DEPTH {
        return Err(Error::str("the path is too long").into());
    }
    match (value, key) {
        (Value::Null, Value::Text(_)) => edit(Value::object::<&str>([]), path, change),
        (Value::Null, Value::Int(_) | Value::Float(_) | Value::Object(_)) => edit(Value::from_iter([]), path, change),
        (Value::Object(mut object), Value::Text(key)) => {
            let entries = Rc::make_mut(&mut object);
            let changed = edit(entries.replace(key, Value::Null).unwrap_or_default(), rest, change)?;
            entries.insert(key.clone(), changed);
            Ok(Value::Object(object))
        }
        (Value::Array(mut array), Value::Int(_) | Value::Float(_)) => {
            let at = position(key, array.len()).ok_or_else(|| Error::str("Out of bounds negative array index"))?;
            let missing = at.saturating_add(1).saturating_sub(array.len());
            memory::fits(missing.saturating_mul(SLOT_BYTES)).inspect_err(|_| memory::overdraw()).map_err(Error::str)?;
            let items = Rc::make_mut(&mut array);
            (0..missing).for_each(|_| items.push(Value::Null));
            let changed = edit(items.replace(at, Value::Null), rest, change)?;
            items.replace(at, changed);
            Ok(Value::Array(array))
        }
        (Value::Array(array), Value::Object(ends)) => {
            let span = span(ends.get("start")..ends.get("end"), array.len())?;
            let Value::Array(middle) = edit(array[span.clone()].iter().cloned().collect(), rest, change)? else {
                return Err(Error::str("A slice of an array can only be assigned another array").into());
            };
            Ok(array[..span.start].iter().chain(middle.iter()).chain(&array[span.end..]).cloned().collect())
        }
        (value, key) => Err(cannot_index(&value, key).into()),
    }
}

/// `value` without what is at `paths`, all of which speak of it as it is now.
pub(super) fn delete<'a>(
    mut value: Value,
    paths: &[&[Value]],
    tick: &dyn Fn() -> ValX<'a, (), Value>,
) -> ValX<'a, Value> {
    let (mut below, mut keys, mut spans) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), Vec::new());
    for path in paths {
        tick()?;
        match (&value, *path) {
            (Value::Null, _) | (_, []) => return Ok(Value::Null),
            (Value::Object(_), [Value::Text(key)]) => drop(keys.insert(&**key)),
            (Value::Array(array), [index @ (Value::Int(_) | Value::Float(_))]) => {
                spans.extend(position(index, array.len()).map(|at| at..at.saturating_add(1)));
            }
            (Value::Array(array), [Value::Object(ends)]) => {
                spans.push(span(ends.get("start")..ends.get("end"), array.len())?)
            }
            (_, [key]) => return Err(cannot_index(&value, key).into()),
            (_, [key, rest @ ..]) => below.entry(key).or_default().push(rest),
        }
    }
    for (key, paths) in below {
        if value.clone().index(key)? != Value::Null {
            value = edit(value, core::slice::from_ref(key), &mut |inner| delete(inner, &paths, tick))?;
        }
    }
    spans.sort_unstable_by_key(|span| core::cmp::Reverse(span.start));
    let mut deleted_until = 0;
    Ok(match value {
        Value::Object(object) if !keys.is_empty() => Value::object(
            object.iter().filter(|(key, _)| !keys.contains(&***key)).map(|(key, value)| (key.clone(), value.clone())),
        ),
        Value::Array(array) if !spans.is_empty() => {
            let kept = array.into_items().enumerate().filter(|(index, _)| {
                while let Some(span) = spans.pop_if(|span| span.start <= *index) {
                    deleted_until = span.end.max(deleted_until);
                }
                *index >= deleted_until
            });
            kept.map(|(_, item)| item).collect()
        }
        value => value,
    })
}
