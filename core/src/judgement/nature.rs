//! What a tool does and what its arguments are, from its names and its schema.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde_json::Value;

use super::addresses::Shape;
use crate::decode::Variant;
use crate::spoken::{Date, parse_time};
use crate::tool::ToolSpec;

// Tools and arguments are named in English, whatever the user speaks.
const READING: &str = "get search find list read lookup look fetch query view status calculate convert translate";
const ACTING: &str = "set send add create delete remove update book order pay cancel start stop switch turn toggle move \
    save write post share play call dial lock unlock open close dim assign transfer schedule reserve control block log";
const IDS: &str = "id ids uuid reference ref sku iban handle";
const RECIPIENTS: &str =
    "to recipient recipients contact payee who person user username attendee attendees assignee cc bcc";
const COUNTS: &str = "quantity qty count copies";
/// A description says what a value is within so many words.
const HEAD_WORDS: usize = 5;
/// With fewer it may be a name, as `UTF-8` is.
const SAMPLE_DIGITS: usize = 3;
const UNITS: [(&str, f64); 5] = [
    ("ms milliseconds", 0.001),
    ("seconds secs", 1.0),
    ("minutes mins", 60.0),
    ("hours", 3600.0),
    ("days nights", 86_400.0),
];

/// What a call of a tool does to the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// Nothing.
    Reads,
    /// Something.
    Acts,
    /// Its spec does not say, so it is taken to act. It may still serve a question.
    Unknown,
}

impl Nature {
    /// As the tool is marked, or else as the verb of its name says.
    pub fn of(tool: &ToolSpec) -> Self {
        let name = spelled_out(&tool.name);
        // In `order_status` and `get_order`, the last or the first word is the verb.
        let own = spelled_out(tool.name.rsplit('.').next().unwrap_or_default());
        let is_led_by = |verbs| own.split(' ').next().is_some_and(|first| has_any(first, verbs));
        let is_ended_by = |verbs| own.rsplit(' ').next().is_some_and(|last| has_any(last, verbs));
        match tool.read_only {
            Some(true) => Self::Reads,
            Some(false) => Self::Acts,
            None if is_led_by(READING)
                && !has_any(&own, "and or")
                && !(own.starts_with("list ") && is_ended_by(ACTING)) =>
            {
                Self::Reads
            }
            None if has_any(&name, ACTING) && is_ended_by(READING) => Self::Unknown,
            None if has_any(&name, ACTING) => Self::Acts,
            None if is_ended_by(READING) && !is_ended_by("list status") => Self::Reads,
            None => Self::Unknown,
        }
    }
}

/// `getWeather` and `get_weather` as `get weather`.
pub fn spelled_out(name: &str) -> String {
    let mut text = String::new();
    for (last, letter) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        text.extend((last.is_lowercase() && letter.is_uppercase()).then_some(' '));
        text.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    text.to_lowercase()
}

/// Whether the argument of this name holds words for a person to read.
pub(super) fn is_wording(key: &str) -> bool {
    has_any(&spelled_out(key), "text body message content note title subject")
}

pub(super) fn has_any(words: &str, wanted: &str) -> bool {
    words.split_whitespace().any(|word| wanted.split(' ').any(|each| each == word))
}

/// What an argument holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Date,
    Time,
    DateTime,
    Number,
    Address(Shape),
    /// Someone's name or address.
    Recipient,
    /// One of the schema's own values.
    Choice,
    Text,
}

/// One value among a call's arguments.
pub(super) struct Slot {
    /// A JSON pointer.
    pub(super) place: String,
    pub(super) key: String,
    pub(super) sort: Sort,
    pub(super) value: Value,
    pub(super) is_required: bool,
    pub(super) schema: Option<Variant>,
    /// The words of its key and of its description.
    pub(super) name: String,
    pub(super) about: String,
}

impl Slot {
    /// Those of a call, less what the tool leaves unchecked.
    pub(super) fn all(tool: &ToolSpec, arguments: &Value) -> Vec<Self> {
        let (root, mut slots) = (tool.schema.arguments(), Vec::new());
        let mut open = Vec::from([(String::new(), "", root.clone(), arguments, true)]);
        while let Some((place, key, schema, value, is_required)) = open.pop() {
            let variants = Variant::all_of(&schema, root);
            let fitting = variants.iter().find(|it| it.fits(value)).or(variants.iter().find(|it| it.kind() != "null"));
            match value {
                Value::Object(members) => {
                    for (name, member) in members.iter().rev().filter(|(name, _)| !tool.unchecked.contains(name)) {
                        let place = format!("{place}/{}", name.replace('~', "~0").replace('/', "~1"));
                        let is_required =
                            fitting.is_none_or(|object| object.required().any(|required| required == name));
                        let schema = fitting.map_or(Value::Null, |object| object.property(name).clone());
                        open.push((place, name, schema, member, is_required));
                    }
                }
                Value::Array(items) => {
                    let schema = fitting.and_then(|list| list.get("items")).unwrap_or_default();
                    let numbered = items.iter().enumerate().rev();
                    open.extend(numbered.map(|(at, item)| (format!("{place}/{at}"), key, schema.clone(), item, true)));
                }
                Value::Null => {}
                _ => {
                    let about = spelled_out(&schema["description"].as_str().unwrap_or_default().to_lowercase());
                    let (key, name, value, schema) = (key.into(), spelled_out(key), value.clone(), fitting.cloned());
                    let mut slot = Self { place, key, sort: Sort::Text, value, is_required, schema, name, about };
                    slot.sort = slot.sort_in(tool);
                    slots.push(slot);
                }
            }
        }
        slots
    }

    fn sort_in(&self, tool: &ToolSpec) -> Sort {
        let (name, about, text) = (&*self.name, &*self.about, self.text());
        let last = name.rsplit(' ').next().unwrap_or_default();
        let has_day = text.get(..10).and_then(Date::parse).is_some();
        let (wants_day, wants_clock) = (about.contains("yyyy mm dd"), about.contains("hh mm"));
        let shape = match self.keyword("format").as_str() {
            _ if self.value.is_boolean() || !self.keyword("const").is_null() => return Sort::Choice,
            _ if self.value.is_number() => return Sort::Number,
            Some("date") => return Sort::Date,
            Some("time") => return Sort::Time,
            Some("date-time") => return Sort::DateTime,
            Some("email") => Shape::Email,
            Some("uri" | "url") => Shape::Link,
            Some("uuid") => Shape::Code,
            _ if last == "email" || name == "email address" || about.contains("email address") => Shape::Email,
            _ if has_any(last, "phone tel mobile") || name == "phone number" || about.contains("phone number") => {
                Shape::Phone
            }
            _ if has_any(last, "url link") => Shape::Link,
            _ if has_any(last, IDS) || last == "number" || has_any(about, "id handle") => Shape::Code,
            _ if has_day && text.get(11..16).and_then(parse_time).is_some() || wants_day && wants_clock => {
                return Sort::DateTime;
            }
            _ if has_day && text.len() == 10 || wants_day => return Sort::Date,
            _ if text.len() <= 8 && parse_time(text).is_some() && !text.contains(' ') || wants_clock => {
                return Sort::Time;
            }
            _ if self.is_described_as_code(tool) => Shape::Code,
            _ if has_any(name, RECIPIENTS) && !name.contains(' ') => return Sort::Recipient,
            _ => return Sort::Text,
        };
        // "A name or a phone number", and an example with a name, allow more than the one shape.
        let mut examples = tool.examples.iter().filter_map(|example| example.arguments.pointer(&self.place)?.as_str());
        let allowed = about.split(" not ").next().unwrap_or_default();
        let is_wider =
            has_any(allowed, "or") && has_any(allowed, "name") || examples.any(|example| Shape::of(example).is_none());
        if is_wider { Sort::Recipient } else { Sort::Address(shape) }
    }

    /// As by "An account number", "Starts with AC-", or a sample such as `AC-1042` there or in an example.
    fn is_described_as_code(&self, tool: &ToolSpec) -> bool {
        let head: Vec<_> = self.about.split_whitespace().take(HEAD_WORDS + 1).collect();
        let is_number = |at: usize| {
            has_any(head[at], "number identifier iban")
                && !head.get(at + 1).is_some_and(|next| has_any(next, "of from between"))
        };
        let is_sample = |text: &str| {
            text.split_once('-').is_some_and(|(letters, rest)| {
                !letters.is_empty()
                    && letters.bytes().all(|byte| byte.is_ascii_uppercase())
                    && rest.bytes().take_while(u8::is_ascii_digit).count() >= SAMPLE_DIGITS
            })
        };
        let described = self.keyword("description").as_str().unwrap_or_default().split([' ', '(', '"', '`', '\'']);
        let shown = tool.examples.iter().filter_map(|example| example.arguments.pointer(&self.place)?.as_str());
        (1..head.len().min(HEAD_WORDS)).any(is_number)
            || ["starts with", "starting with", "begins with"].iter().any(|words| self.about.contains(words))
            || !is_wording(&self.key) && described.chain(shown).any(is_sample)
    }

    pub(super) fn keyword(&self, keyword: &str) -> &Value {
        self.schema.as_ref().and_then(|schema| schema.get(keyword)).unwrap_or_default()
    }

    /// It is empty unless the value is a string.
    pub(super) fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    /// The seconds of the unit in which it takes a length of time.
    pub(super) fn unit(&self) -> Option<f64> {
        let only = |words: &str| match *UNITS.iter().filter(|(names, _)| has_any(words, names)).collect::<Vec<_>>() {
            [(_, seconds)] => Some(*seconds),
            _ => None,
        };
        only(&self.name).or_else(|| only(&self.about))
    }

    /// Whether "a" or no number at all means one.
    pub(super) fn is_count(&self) -> bool {
        has_any(&self.name, COUNTS)
    }

    pub(super) fn is_id(&self) -> bool {
        has_any(&self.name, IDS)
    }

    /// Its required arguments, as far as their schemas tell.
    pub(super) fn required_by(tool: &ToolSpec) -> Vec<Self> {
        let required = tool.schema.arguments()["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Self::all(tool, &required.map(|name| (name, "")).collect())
    }
}
