//! How a call could go on, if its values are copied from the request or from a result.

use agentlib_core::spoken::{Meaning, Text};
use agentlib_core::tool::ToolSpec;
use serde_json::{Deserializer, Map, Value, json};

use super::setting::{LIKELY, POSSIBLE, STARTS, Setting, UNLIKELY};
use crate::prompt::intent::Intent;

/// No more of what follows is looked at.
const AHEAD_BYTES: usize = 32;
/// No more arguments are weighed as the next.
const KEYS: usize = 16;

/// Texts that may follow, each with a weight from 0 to 1.
type Continuations = Vec<(String, f32)>;

pub(super) struct Copier<'a> {
    pub(super) intent: &'a Intent,
    pub(super) tool: &'a ToolSpec,
    /// Such a model is left to find its numbers, since one that it makes up is then seen for what it is.
    pub(super) is_trained: bool,
}

impl Copier<'_> {
    /// After what has been `written` before the first key.
    pub(super) fn at_start(&self, written: &str) -> Continuations {
        rests(self.next_keys(&Map::new(), " {", " {}}"), written)
    }

    /// After what has been `written` of the value of `key`, and beyond. The arguments before it are `given`.
    pub(super) fn at_value(&self, given: &Map<String, Value>, key: &str, written: &str) -> Continuations {
        let with = |value: Value| given.clone().into_iter().chain([(key.into(), value)]).collect::<Map<_, _>>();
        let mut values = Deserializer::from_str(written).into_iter::<Value>();
        let whole = values
            .next()
            .and_then(Result::ok)
            .filter(|value| !value.is_number() || values.byte_offset() < written.len());
        if let Some(value) = whole {
            return rests(self.next_keys(&with(value), ", ", "}}</"), &written[values.byte_offset()..]);
        }
        let setting = Setting::new(self.tool, key, given, &self.intent.spent);
        // What ends a value also says whether another follows.
        let endings = |value: Value, weight: f32| {
            let next = self.next_keys(&with(value), "", "}");
            let most = next.iter().map(|(_, weight)| *weight).fold(0.0, f32::max);
            let ending = |(text, own): (String, f32)| (if text == "}" { "}}</" } else { "," }, weight + own - most);
            next.into_iter().map(ending).collect::<Vec<_>>()
        };
        let mut texts = Continuations::new();
        match written.trim_start_matches([' ', '[']).strip_prefix('"') {
            _ if self.tool.unchecked.iter().any(|name| name == key) => {}
            Some(begun) => {
                let mut ending = 0.0_f32;
                for source in &self.intent.sources {
                    spans(source, begun, &setting, &mut texts, &mut ending);
                }
                if ending > 0.0 {
                    texts.extend(
                        endings(begun.into(), ending).into_iter().map(|(end, weight)| (format!("\"{end}"), weight)),
                    );
                    texts.push(("\"]".into(), ending));
                }
            }
            None if !self.is_trained && self.is_number(key) => {
                for (value, weight) in
                    self.numbers(&setting).filter(|(value, _)| format!(" {value}").starts_with(written))
                {
                    let whole = endings(value.to_string().into(), weight)
                        .into_iter()
                        .map(|(end, weight)| (format!(" {value}{end}"), weight));
                    texts.extend(rests(whole.collect(), written));
                }
            }
            None => {}
        }
        texts
    }

    /// Each key that could come after `lead`, by how likely a value the request has left for it, and the `end`.
    fn next_keys(&self, given: &Map<String, Value>, lead: &str, end: &str) -> Continuations {
        let (schema, request) = (self.tool.schema.arguments(), &self.intent.sources[0]);
        let properties =
            schema["properties"].as_object().into_iter().flatten().filter(|(key, _)| !given.contains_key(*key));
        let weigh = |(key, property): (&String, &Value)| {
            let setting = Setting::new(self.tool, key, given, &self.intent.spent);
            let weight = match () {
                () if schema["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into())) => LIKELY,
                () if self.is_number(key) => self.numbers(&setting).map(|(_, weight)| weight).fold(UNLIKELY, f32::max),
                () if property["type"] == "string" && property["enum"].is_null() => setting.likeliest(request),
                // Of a choice there is no sign but its name.
                () if setting.is_named(request, property) => LIKELY,
                () => UNLIKELY,
            };
            (format!("{lead}{}:", json!(key)), weight)
        };
        properties.take(KEYS).map(weigh).chain([(end.into(), UNLIKELY.midpoint(POSSIBLE))]).collect()
    }

    fn is_number(&self, key: &str) -> bool {
        matches!(self.tool.schema.arguments()["properties"][key]["type"].as_str(), Some("integer" | "number"))
    }

    fn numbers(&self, setting: &Setting) -> impl Iterator<Item = (f64, f32)> {
        self.intent.sources.iter().flat_map(move |source| {
            source.mentions.iter().take(STARTS).filter_map(move |mention| {
                let Meaning::Number(value) = mention.meaning else { return None };
                Some((value, setting.number(source, mention, value)))
            })
        })
    }
}

fn rests(texts: Continuations, written: &str) -> Continuations {
    texts.into_iter().filter_map(|(text, weight)| Some((text.strip_prefix(written)?.into(), weight))).collect()
}

/// Adds how a string that has `begun` goes on in `source`, and raises the weight of its `ending` here.
fn spans(source: &Text, begun: &str, setting: &Setting, texts: &mut Continuations, ending: &mut f32) {
    let text = source.source();
    for (first, word) in source.words.iter().enumerate().take(STARTS) {
        let start = word.bytes.start - usize::from(source.gap(first).ends_with(['+', '#', '@', '/']));
        let Some(rest) = text[start..].strip_prefix(begun) else { continue };
        let end = start + begun.len();
        let next = source.words.partition_point(|word| word.bytes.end <= end);
        let [going_on, stopping] = match source.words.get(next) {
            _ if begun.is_empty() => [setting.start(source, first), 0.0],
            Some(word) if word.bytes.start <= end || next <= first => [LIKELY, 0.0],
            _ => setting.joint(source, first, next.max(first + 1)),
        };
        let escaped = json!(rest[..rest.floor_char_boundary(AHEAD_BYTES)]).to_string();
        texts.push((escaped[1..escaped.len() - 1].into(), going_on));
        *ending = ending.max(stopping);
    }
}
