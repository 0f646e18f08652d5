//! What a whole task demands of an argument and of a reply.

use agentlib_core::spoken::Date;
use serde::Deserialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::file::is_alike;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a value, or an object with `one_of`, `contains`, `lacks`, `days` or `next`")]
pub(super) enum Check {
    Rule(Rule),
    Text(String),
    Number(f64),
    Truth(bool),
    List(Vec<Value>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    one_of: Option<Vec<Value>>,
    contains: Option<Words>,
    lacks: Option<Words>,
    days: Option<i32>,
    next: Option<Weekday>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Weekday {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

/// Each must occur. An inner list offers alternatives.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a string, or a list of strings and of lists of strings")]
pub(super) enum Words {
    One(String),
    All(Vec<Words>),
}

impl Check {
    pub(super) fn holds(&self, value: &Value, today: Date) -> bool {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        let equals = |expected: &Value| match expected {
            Value::String(expected) => value.is_string() && plain(expected.trim()) == plain(&text),
            _ => is_alike(expected, value),
        };
        let is_day = |days: i32| today.plus(days).is_some_and(|date| date.to_string() == text);
        match self {
            Self::Text(expected) => equals(&expected.as_str().into()),
            Self::Number(expected) => value.as_f64() == Some(*expected),
            Self::Truth(expected) => value == expected,
            Self::List(expected) => equals(&expected.clone().into()),
            Self::Rule(Rule { one_of, contains, lacks, days, next }) => {
                one_of.as_ref().is_none_or(|values| values.iter().any(equals))
                    && contains.as_ref().is_none_or(|words| !value.is_null() && words.are_in(&text))
                    && lacks.as_ref().is_none_or(|words| !words.is_any_in(&text))
                    && days.is_none_or(is_day)
                    && next.is_none_or(|weekday| is_day((weekday as i32 - today.weekday() + 6) % 7 + 1))
            }
        }
    }
}

impl Words {
    pub(super) fn are_in(&self, text: &str) -> bool {
        match self {
            Self::All(all) => all.iter().all(|words| words.is_any_in(text)),
            one => one.is_any_in(text),
        }
    }

    pub(super) fn is_any_in(&self, text: &str) -> bool {
        match self {
            Self::One(words) => plain(text).contains(&plain(words)),
            Self::All(all) => all.iter().any(|words| words.is_any_in(text)),
        }
    }
}

fn plain(text: &str) -> String {
    let sign = |sign| match sign {
        '’' | '‘' => '\'',
        '\u{a0}' | '\u{202f}' => ' ',
        '\u{2010}' | '\u{2011}' => '-',
        other => other,
    };
    text.to_lowercase().nfc().map(sign).collect()
}
