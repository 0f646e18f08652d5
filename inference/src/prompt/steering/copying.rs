//! How a value could go on, if it is copied from the request or from a result.

use std::collections::HashSet;

use agentlib_core::judgement::spelled_out;
use agentlib_core::spoken::{Meaning, Text, Word, fold, split};
use agentlib_core::tool::ToolSpec;
use serde_json::{Map, Value, json};

use crate::prompt::intent::Intent;

/// No more words of a source can begin a value.
const STARTS: usize = 96;
/// No more of what follows is looked at.
const AHEAD_BYTES: usize = 32;
/// The weights of what is likely, possible and unlikely.
const LIKELY: f32 = 1.0;
const POSSIBLE: f32 = 0.75;
const UNLIKELY: f32 = 0.4;

pub(super) struct Copier<'a> {
    pub(super) intent: &'a Intent,
    pub(super) tool: &'a ToolSpec,
    pub(super) key: &'a str,
    /// The call's other arguments so far.
    pub(super) given: &'a Map<String, Value>,
    pub(super) is_trained: bool,
}

/// What a tool's own words and examples say of where an argument stands in a request.
#[derive(Default)]
struct Setting {
    /// The words that ask for the tool.
    frame: HashSet<String>,
    /// Those that stand before the argument's value.
    before: HashSet<String>,
    /// Those that other arguments have taken.
    spent: HashSet<String>,
    /// The most words that an example's value has.
    longest: usize,
}

impl Copier<'_> {
    /// The texts that may follow what has been `written` of the value, each with a weight from 0 to 1.
    pub(super) fn continuations(&self, written: &str) -> Vec<(String, f32)> {
        let schema = &self.tool.schema.arguments()["properties"][self.key];
        match written.trim_start_matches([' ', '[']).strip_prefix('"') {
            _ if self.tool.unchecked.iter().any(|name| name == self.key) => Vec::new(),
            Some(begun) => self.spans(begun),
            None if !self.is_trained && (schema["type"] == "integer" || schema["type"] == "number") => self.numbers(written),
            None => Vec::new(),
        }
    }

    fn numbers(&self, written: &str) -> Vec<(String, f32)> {
        let (setting, mut texts) = (self.setting(), Vec::new());
        for source in &self.intent.sources {
            for mention in source.mentions.iter().take(STARTS) {
                let Meaning::Number(value) = mention.meaning else { continue };
                let at = mention.words.start;
                let weight = if setting.spent.contains(&value.to_string()) { UNLIKELY } else { setting.start(source, at).max(POSSIBLE) };
                let whole = [",", "}}</"].map(|end| format!(" {value}{end}"));
                texts.extend(whole.iter().filter_map(|whole| Some((whole.strip_prefix(written)?.into(), weight))));
            }
        }
        texts
    }

    fn spans(&self, begun: &str) -> Vec<(String, f32)> {
        let (setting, mut texts) = (self.setting(), Vec::new());
        for source in &self.intent.sources {
            let text = source.source();
            for (first, word) in source.words.iter().enumerate().take(STARTS) {
                let start = word.bytes.start - usize::from(source.gap(first).ends_with(['+', '#', '@', '/']));
                let Some(rest) = text[start..].strip_prefix(begun) else { continue };
                let end = start + begun.len();
                let next = source.words.partition_point(|word| word.bytes.end <= end);
                let is_between = !begun.is_empty() && source.words.get(next).is_none_or(|word| word.bytes.start > end || word.bytes.start == end && begun.ends_with(' '));
                let [going_on, ending] = match is_between {
                    _ if begun.is_empty() => [setting.start(source, first), 0.0],
                    true => setting.joint(source, first, next),
                    false => [LIKELY, 0.0],
                };
                let escaped = json!(rest[..rest.floor_char_boundary(AHEAD_BYTES)]).to_string();
                texts.push((escaped[1..escaped.len() - 1].into(), going_on));
                texts.extend(["\",", "\"}}</", "\"]"].into_iter().filter(|_| is_between).map(|end| (end.into(), ending)));
            }
        }
        texts
    }

    fn setting(&self) -> Setting {
        let stems = |text: &str| split(text).iter().map(|word| word.stem().to_owned()).collect::<Vec<_>>();
        let values = |arguments: &Map<String, Value>| stems(&arguments.values().map(Value::to_string).collect::<Vec<_>>().join(" "));
        let mut setting = Setting { spent: values(self.given).into_iter().chain(stems(&self.intent.spent)).collect(), ..Setting::default() };
        setting.frame.extend(stems(&format!("{} {}", spelled_out(&self.tool.name), self.tool.description)));
        for example in &self.tool.examples {
            let (said, all) = (stems(&example.prompt), example.arguments.as_object().map(values).unwrap_or_default());
            let own = example.arguments.get(self.key).map(|value| stems(&fold(&value.to_string()))).unwrap_or_default();
            let at = said.windows(own.len().max(1)).position(|span| *span == own);
            setting.before.extend(at.and_then(|at| said.get(at.checked_sub(1)?)).cloned());
            setting.longest = setting.longest.max(own.len());
            setting.frame.extend(said.into_iter().filter(|word| !all.contains(word)));
        }
        setting
    }
}

impl Setting {
    fn is_sentence(&self) -> bool {
        self.longest > 2
    }

    fn names_nothing(&self, word: &Word) -> bool {
        word.is_grammar() || word.is_errand() || self.frame.contains(word.stem())
    }

    /// The weight of a value that begins at word `at`.
    fn start(&self, source: &Text, at: usize) -> f32 {
        let word = &source.words[at];
        let is_marked = source.gap(at).contains([':', '"', '“', '„', '«']) || at > 0 && self.before.contains(source.words[at - 1].stem());
        match () {
            () if self.spent.contains(word.stem()) && !word.is_grammar() => UNLIKELY / 2.0,
            () if self.names_nothing(word) && !(is_marked && self.is_sentence()) => UNLIKELY,
            () if is_marked => LIKELY,
            // The rest of a name is no start, and a message begins with its verb.
            () if at == 0 || !self.names_nothing(&source.words[at - 1]) && !self.spent.contains(source.words[at - 1].stem()) => (UNLIKELY + POSSIBLE) / 2.0,
            () => POSSIBLE,
        }
    }

    /// The weights of going on with word `next`, and of ending before it, for a value that began at word `first`.
    fn joint(&self, source: &Text, first: usize, next: usize) -> [f32; 2] {
        let Some(word) = source.words.get(next) else { return [0.0, LIKELY] };
        let rest_is_frame = source.words[next..].iter().all(|word| self.names_nothing(word));
        match () {
            () if source.gap(next).contains(['"', '”', '»', '\n']) => [UNLIKELY, LIKELY],
            () if source.words[first..next].iter().all(Word::is_grammar) => [LIKELY, UNLIKELY],
            () if self.is_sentence() && !rest_is_frame => [LIKELY, POSSIBLE],
            () if self.is_sentence() => [LIKELY, LIKELY],
            () if self.names_nothing(word) || self.spent.contains(word.stem()) || source.gap(next).contains([',', ':', '?']) => [POSSIBLE, LIKELY],
            () => [LIKELY, POSSIBLE],
        }
    }
}
