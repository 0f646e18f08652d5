//! The calls that have had an effect in the current request, so that none runs twice by mistake.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use core::iter::successors;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::open_calls::OpenCalls;
use super::{CallId, ToolCall};
use crate::digest::digest;

/// By the [`key`] of a tool and its arguments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Effects(BTreeMap<String, Made>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Made {
    /// Each call of this kind, with how many effects it and the calls below it have had.
    calls: BTreeMap<CallId, u32>,
    /// The first repeat since then, of which the model was told.
    pub(super) told: Option<CallId>,
    /// The user does not want it again.
    pub(super) declined: bool,
}

impl Effects {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is known of the others that are like `call`, as it was made or with these `arguments`, and its key.
    pub(super) fn earlier(&self, call: &ToolCall, arguments: &Value) -> Option<(&String, &Made)> {
        let known = keys(call, arguments).filter_map(|key| self.0.get_key_value(&key));
        known.into_iter().find(|(_, made)| made.calls.keys().any(|id| *id != call.id))
    }

    /// Counts an effect of the open call `id`, for it and for the model's calls above it. Or takes that back.
    pub(super) fn count(&mut self, open: &OpenCalls, id: &CallId, happens: bool) {
        let owners = successors(Some(id.clone()), CallId::parent).filter(|owner| owner == id || owner.is_by_model());
        for owner in owners.filter_map(|owner| open.get(&owner)) {
            for key in keys(&owner.call, owner.arguments()) {
                let made = self.0.entry(key).or_default();
                let count = made.calls.entry(owner.call.id.clone()).or_default();
                *count = if happens { count.saturating_add(1) } else { count.saturating_sub(1) };
                if *count == 0 {
                    made.calls.remove(&owner.call.id);
                } else if happens {
                    made.told = None;
                }
            }
        }
    }

    /// Takes in those of a request that is made anew, of which the model has yet to be told.
    pub(super) fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, made)| self.0.entry(key).or_default().calls.extend(made.calls));
    }

    /// The call `id` has turned out to have had no effect.
    pub(super) fn forget(&mut self, id: &CallId) {
        self.0.values_mut().for_each(|made| _ = made.calls.remove(id));
    }

    pub(super) fn tell(&mut self, key: &str, id: CallId) {
        if let Some(made) = self.0.get_mut(key) {
            made.told.get_or_insert(id);
        }
    }

    pub(super) fn decline(&mut self, call: &ToolCall, arguments: &Value) {
        for key in keys(call, arguments) {
            self.0.entry(key).and_modify(|made| made.declined = true);
        }
    }
}

fn keys<'a>(call: &'a ToolCall, arguments: &'a Value) -> impl Iterator<Item = String> {
    let rewritten = Some(arguments).filter(|arguments| **arguments != call.arguments);
    [&call.arguments].into_iter().chain(rewritten).map(|arguments| key(&call.name, arguments))
}

/// The same for arguments that differ only in their order, or in how a number or a missing value is spelled.
fn key(name: &str, arguments: &Value) -> String {
    digest(format!("{name} {}", canonical(arguments)))
}

/// Whether two calls of one tool have the same [`key`]. It stops at the first difference.
pub(super) fn are_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(fields), Value::Object(others)) => {
            fields.iter().all(|(name, value)| are_alike(value, &other[name]))
                && others.iter().all(|(name, value)| value.is_null() || fields.contains_key(name))
        }
        (Value::Array(items), Value::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(item, other)| are_alike(item, other))
        }
        (Value::Number(_), Value::Number(_)) => canonical(one) == canonical(other),
        _ => one == other,
    }
}

fn canonical(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let sorted: BTreeMap<_, _> = fields.iter().filter(|(_, value)| !value.is_null()).collect();
            sorted.into_iter().map(|(name, value)| (name.clone(), canonical(value))).collect()
        }
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|real| *real == (*real as i64) as f64);
            whole.map_or_else(|| value.clone(), |whole| (whole as i64).into())
        }
        other => other.clone(),
    }
}
