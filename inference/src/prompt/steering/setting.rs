//! Where in a text an argument is likely to stand, from the tool's own words and its examples.

use std::collections::HashSet;

use agentlib_core::judgement::spelled_out;
use agentlib_core::spoken::{Mention, Text, split};
use agentlib_core::tool::ToolSpec;
use serde_json::{Map, Value};

/// No more words of a text can begin a value.
pub(super) const STARTS: usize = 96;
/// The three weights.
pub(super) const LIKELY: f32 = 1.0;
pub(super) const POSSIBLE: f32 = 0.75;
pub(super) const UNLIKELY: f32 = 0.4;
const READ_EXAMPLES: usize = 8;

/// It holds the stems of words.
#[derive(Default)]
pub(super) struct Setting {
    /// Those that ask for the tool.
    frame: HashSet<String>,
    /// Those of the argument's name.
    label: Vec<String>,
    /// Those that stand before its value and after it, and those that stand before another's.
    before: HashSet<String>,
    after: HashSet<String>,
    before_other: HashSet<String>,
    /// Those that other arguments have taken.
    spent: HashSet<String>,
    /// Its examples' values are sentences, or they are all names, or none is.
    is_sentence: bool,
    is_name: Option<bool>,
}

fn stems(text: &str) -> Vec<String> {
    split(text).iter().map(|word| word.stem().into()).collect()
}

impl Setting {
    /// Of the argument `key`, in a call that is `given` others, after calls with the `spent` arguments.
    pub(super) fn new(tool: &ToolSpec, key: &str, given: &Map<String, Value>, spent: &str) -> Self {
        let values = |all: &Map<String, Value>| all.values().flat_map(|it| stems(&it.to_string())).collect::<Vec<_>>();
        let mut setting = Self { label: stems(&spelled_out(key)), ..Self::default() };
        setting.spent.extend(values(given).into_iter().chain(stems(spent)));
        setting.frame.extend(stems(&format!("{} {}", spelled_out(&tool.name), tool.description)));
        for example in tool.examples.iter().take(READ_EXAMPLES) {
            let (said, arguments) =
                (stems(&example.prompt), example.arguments.as_object().cloned().unwrap_or_default());
            for (name, value) in &arguments {
                let own = stems(&value.to_string());
                let at = said.windows(own.len().max(1)).position(|span| *span == own);
                let before = at.and_then(|at| said.get(at.checked_sub(1)?)).cloned();
                if name != key {
                    setting.before_other.extend(before);
                    continue;
                }
                let is_name = value.as_str().is_some_and(|text| text.starts_with(char::is_uppercase));
                setting.before.extend(before);
                setting.after.extend(at.and_then(|at| said.get(at + own.len())).cloned());
                setting.is_sentence |= own.len() > 2 && !is_name;
                setting.is_name = Some(is_name && setting.is_name != Some(false));
            }
            let taken = values(&arguments);
            setting.frame.extend(said.into_iter().filter(|word| !taken.contains(word)));
        }
        setting
    }

    fn names_nothing(&self, text: &Text, at: usize) -> bool {
        let word = &text.words[at];
        !is_capital(text, at) && (word.is_grammar() || word.is_errand() || self.frame.contains(word.stem()))
    }

    fn is_spent(&self, text: &Text, at: usize) -> bool {
        let word = &text.words[at];
        let is_value = |it: &Mention| {
            !it.is_weak && it.words.contains(&at) && !is_capital(text, at)
                || it.words.contains(&at) && word.text.starts_with(|first: char| first.is_ascii_digit())
        };
        self.spent.contains(word.stem()) && !word.is_grammar()
            || self.is_name == Some(true) && text.mentions.iter().any(is_value)
    }

    /// Whether the word before, or the one before a small word there, is among `words`.
    fn follows(text: &Text, at: usize, words: &HashSet<String>) -> bool {
        let is_among = |back: usize| at.checked_sub(back).is_some_and(|at| words.contains(text.words[at].stem()));
        is_among(1) || is_among(2) && text.words[at - 1].is_grammar() && !is_capital(text, at - 1)
    }

    /// The weight of a value that begins at word `at`.
    pub(super) fn start(&self, text: &Text, at: usize) -> f32 {
        let is_dictated = text.content(0..text.words.len()).is_some_and(|content| content.start == at);
        let is_marked = Self::follows(text, at, &self.before);
        let is_inside = (at.saturating_sub(3)..at)
            .rfind(|at| is_capital(text, *at))
            .is_some_and(|last| self.goes_on_with_name(text, last, at));
        let is_run_on = at > 1
            && text.gap(at) == " "
            && !self.names_nothing(text, at - 1)
            && !self.is_spent(text, at - 1)
            && !is_capital(text, at);
        match () {
            () if self.is_spent(text, at) => UNLIKELY / 2.0,
            () if is_dictated && (self.is_sentence || !self.names_nothing(text, at)) => LIKELY,
            () if is_marked
                && self.is_sentence
                && (0..at).all(|at| self.names_nothing(text, at) || self.is_spent(text, at)) =>
            {
                LIKELY
            }
            () if self.names_nothing(text, at) || is_inside => UNLIKELY,
            () if is_marked && !is_run_on || self.is_labelled(text, at) => LIKELY,
            () if Self::follows(text, at, &self.before_other) => UNLIKELY.midpoint(POSSIBLE),
            () if is_capital(text, at) => {
                if self.is_name == Some(false) && !self.is_sentence {
                    UNLIKELY
                } else {
                    POSSIBLE.midpoint(LIKELY)
                }
            }
            // A message begins with its verb.
            () if at == 0 || is_run_on || self.is_name == Some(true) => UNLIKELY.midpoint(POSSIBLE),
            () => POSSIBLE,
        }
    }

    /// Whether the words from `at` on lead to the argument's name, or to the word that follows it in an example.
    fn is_labelled(&self, text: &Text, at: usize) -> bool {
        let is_own = |at: &usize| !self.names_nothing(text, *at) && !self.is_spent(text, *at);
        let end = (at..text.words.len()).find(|at| !is_own(at)).unwrap_or(text.words.len());
        let is_sign = |at: usize| {
            text.words.get(at).is_some_and(|it| {
                !it.is_grammar() && (self.after.contains(it.stem()) || self.label.iter().any(|own| own == it.stem()))
            })
        };
        (at == 0 || !is_own(&(at - 1))) && at > 0 && (is_sign(end) || end > at + 1 && is_sign(end - 1))
    }

    /// That of the likeliest value, where an argument may be left out. A mere word is no sign of one.
    pub(super) fn likeliest(&self, text: &Text) -> f32 {
        let weights =
            (0..text.words.len().min(STARTS)).map(|at| self.start(text, at)).filter(|weight| *weight > POSSIBLE);
        // An argument that no example has is seldom wanted.
        weights
            .map(|weight| if self.is_name.is_none() && weight < LIKELY { POSSIBLE } else { weight })
            .fold(UNLIKELY, f32::max)
    }

    /// Whether the text has the name of an argument with a few choices, or one of those.
    pub(super) fn is_named(&self, text: &Text, schema: &Value) -> bool {
        let choices = schema["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .flat_map(|it| stems(&spelled_out(it)));
        let signs: Vec<_> = choices.chain(self.label.iter().cloned()).collect();
        text.words.iter().any(|word| !word.is_grammar() && signs.iter().any(|sign| sign == word.stem()))
    }

    pub(super) fn number(&self, text: &Text, mention: &Mention, value: f64) -> f32 {
        let is_followed = text
            .words
            .get(mention.words.end)
            .is_some_and(|it| self.after.contains(it.stem()) || self.label.iter().any(|own| own == it.stem()));
        let is_part =
            text.mentions.iter().any(|it| it != mention && !it.is_weak && it.words.contains(&mention.words.start));
        match () {
            () if self.spent.contains(&value.to_string()) => UNLIKELY / 2.0,
            () if is_followed && !text.words[mention.words.end].is_grammar()
                || Self::follows(text, mention.words.start, &self.before) && !is_part =>
            {
                LIKELY
            }
            () if is_part || mention.is_weak => UNLIKELY,
            () => POSSIBLE,
        }
    }

    /// Whether a name that has word `last` goes on as far as word `reach`, as "Toad" does with "in the Hole".
    fn goes_on_with_name(&self, text: &Text, last: usize, reach: usize) -> bool {
        let is_small = |at: &usize| !is_capital(text, *at) && text.words[*at].is_grammar();
        let Some(next) = (last + 1..text.words.len()).take(3).find(|at| !is_small(at)) else { return false };
        let leads_to_value =
            |at: usize| [&self.before, &self.before_other].iter().any(|it| it.contains(text.words[at].stem()));
        let is_parted =
            (last + 1..next).any(leads_to_value) || (last + 1..=next).any(|at| !text.gap(at).trim().is_empty());
        is_capital(text, last) && is_capital(text, next) && next >= reach && !is_parted && !self.is_spent(text, last)
    }

    /// The weights of going on with word `next`, and of ending before it, for a value that began at word `first`.
    pub(super) fn joint(&self, text: &Text, first: usize, next: usize) -> [f32; 2] {
        match () {
            () if next >= text.words.len() => [0.0, LIKELY],
            () if text.gap(next).contains(['"', '”', '»', '\n']) => [UNLIKELY, LIKELY],
            () if text.words[next - 1].is_grammar() && (!self.is_sentence || next == first + 1) => [LIKELY, UNLIKELY],
            () if self.is_sentence && (next..text.words.len()).all(|at| self.names_nothing(text, at)) => {
                [LIKELY, LIKELY]
            }
            () if self.is_sentence || self.goes_on_with_name(text, next - 1, next) => [LIKELY, POSSIBLE],
            () if self.names_nothing(text, next)
                || self.is_spent(text, next)
                || text.gap(next).contains([',', ':', '?']) =>
            {
                [POSSIBLE, LIKELY]
            }
            () if is_capital(text, next - 1) && !is_capital(text, next) => [POSSIBLE, LIKELY],
            () => [LIKELY, POSSIBLE],
        }
    }
}

/// Whether the word has a capital, and begins no sentence.
fn is_capital(text: &Text, at: usize) -> bool {
    let is_inside = at > 0 && !text.gap(at).contains(['.', '?', '!']) && !text.written(at..at + 1).starts_with("I ");
    is_inside && text.words[at].text.len() > 1 && text.written(at..at + 1).starts_with(char::is_uppercase)
}
