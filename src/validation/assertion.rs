//! The keywords that hold no schema, and what a model is told when it misses one.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde_json::{Number, Value};

use super::formats::Format;
use super::pattern::Pattern;
use super::values::{compare, identity, is_multiple};

pub(super) const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
/// Of a longer list, the model has the rest in the schema.
const MAX_CHOICES_NAMED: usize = 12;

pub(super) enum Assertion {
    Never,
    Types(Vec<&'static str>),
    Choices { identities: HashSet<String>, in_words: String },
    Bound { limit: Number, refused: Ordering, is_exclusive: bool },
    MultipleOf(Number),
    Count { of: Counted, limit: u64, refused: Ordering },
    Pattern(Pattern, String),
    Format(Format, String),
    UniqueItems,
    Required(String),
}

#[derive(Clone, Copy)]
pub(super) enum Counted {
    Characters,
    Items,
    Properties,
}

impl Assertion {
    pub(super) fn choices(choices: &[Value]) -> Self {
        let mut named: Vec<_> = choices.iter().take(MAX_CHOICES_NAMED).map(Value::to_string).collect();
        if choices.len() > named.len() {
            named.push(format!("{} more", choices.len() - named.len()));
        }
        Self::Choices { identities: choices.iter().map(identity).collect(), in_words: alternatives(&named) }
    }

    /// One that is about another type of value holds.
    pub(super) fn holds(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Never, _) => false,
            (Self::Types(types), _) => types.iter().any(|name| has_type(value, name)),
            (Self::Choices { identities, .. }, _) => identities.contains(&identity(value)),
            (Self::Bound { limit, refused, is_exclusive }, Value::Number(number)) => {
                compare(number, limit).is_some_and(|order| order != *refused && !(order.is_eq() && *is_exclusive))
            }
            (Self::MultipleOf(divisor), Value::Number(number)) => is_multiple(number, divisor) == Some(true),
            (Self::Count { of, limit, refused }, _) => {
                of.count(value).is_none_or(|count| (count as u64).cmp(limit) != *refused)
            }
            (Self::Pattern(pattern, _), Value::String(text)) => pattern.matches(text),
            (Self::Format(format, _), Value::String(text)) => format.fits(text),
            (Self::UniqueItems, Value::Array(items)) => {
                items.iter().map(identity).collect::<HashSet<_>>().len() == items.len()
            }
            (Self::Required(name), Value::Object(properties)) => properties.contains_key(name),
            _ => true,
        }
    }

    /// It leaves out the value, which may be long or a secret.
    pub(super) fn complaint(&self) -> String {
        match self {
            Self::Never => "no value is allowed".into(),
            Self::Types(types) => {
                let names: Vec<_> = types.iter().map(|name| format!("{name:?}")).collect();
                format!("value is not of type {}", alternatives(&names))
            }
            Self::Choices { identities, in_words } if identities.len() == 1 => format!("value must be {in_words}"),
            Self::Choices { in_words, .. } => format!("value is not one of {in_words}"),
            Self::Bound { limit, refused, is_exclusive } => match (refused, is_exclusive) {
                (Ordering::Less, false) => format!("value is less than the minimum of {limit}"),
                (Ordering::Less, true) => format!("value must be greater than {limit}"),
                (_, false) => format!("value is greater than the maximum of {limit}"),
                (_, true) => format!("value must be less than {limit}"),
            },
            Self::MultipleOf(divisor) => format!("value is not a multiple of {divisor}"),
            Self::Count { of, limit, refused } => {
                format!(
                    "value must have at {} {limit} {}",
                    if refused.is_lt() { "least" } else { "most" },
                    of.noun(*limit)
                )
            }
            Self::Pattern(_, source) => format!("value does not match \"{source}\""),
            Self::Format(_, name) => format!("value is not a {name:?}"),
            Self::UniqueItems => "value has an item twice".into(),
            Self::Required(name) => format!("{name:?} is a required property"),
        }
    }
}

impl Counted {
    fn count(self, value: &Value) -> Option<usize> {
        Some(match self {
            Self::Characters => value.as_str()?.chars().count(),
            Self::Items => value.as_array()?.len(),
            Self::Properties => value.as_object()?.len(),
        })
    }

    pub(super) fn noun(self, count: u64) -> &'static str {
        let (one, many) = match self {
            Self::Characters => ("character", "characters"),
            Self::Items => ("item", "items"),
            Self::Properties => ("property", "properties"),
        };
        if count == 1 { one } else { many }
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(_) => name == "number" || name == "integer" && value.as_f64().is_some_and(|it| it.fract() == 0.0),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

fn alternatives(names: &[String]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}
