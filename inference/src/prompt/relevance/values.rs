//! Which words could be the value of an argument. Scores are in the units of logits.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::spans::Spans;
use super::{EDGE, Kind, Profile, Reading, SAME_STEM, Shape, Slot, Word, find, items};

const UNITS: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
pub(super) const FILLERS: [&str; 7] = ["please", "something", "someone", "somebody", "somewhere", "anything", "thanks"];
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];
/// What a word loses that is an argument already.
pub(super) const SPENT: f32 = 4.0;
/// What a value gains from each neighbour that it has in an example, from quotes, and from its key in a result.
const NEIGHBOUR: f32 = 2.0;
const QUOTED: f32 = 3.0;
const KEYED: f32 = 3.0;
/// A number's score, and what it loses for each number before it.
const NUMBER: f32 = 2.0;
const LATER_NUMBER: f32 = 0.3;
/// A choice's score with nothing for it, and what it gains from its name and from the words of its examples.
const UNNAMED_CHOICE: f32 = -2.0;
const CHOICE_NAME: f32 = 4.5;
const CHOICE_CUE: f32 = 3.15;

/// A text that values are taken from.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) reading: Arc<Reading>,
    /// Which of its words are arguments already.
    pub(crate) spent: Vec<bool>,
    pub(super) is_result: bool,
}

impl Source {
    pub(crate) fn new(reading: Reading, is_result: bool) -> Self {
        Self { spent: vec![false; reading.words.len()], reading: reading.into(), is_result }
    }

    pub(crate) fn spend(&mut self, arguments: &Value) {
        for value in arguments.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(items) {
            if let Some(span) = find(value, &self.reading.words) {
                self.spent[span].fill(true);
            }
        }
    }

    /// How many separate things it names, beside asking for the tool.
    pub(crate) fn phrases(&self, tool: &Profile) -> usize {
        let Reading { words, terms, .. } = &*self.reading;
        let names = |at: usize| {
            let is_verb = at == 0 && terms[at].rarity < 0.7;
            let is_empty = is_verb || terms[at].is_commonest() || FILLERS.contains(&&*words[at].text);
            !self.is_option(at, tool)
                && (words[at].shape != Shape::Plain || !is_empty && self.reading.likeness(at, &tool.frame) < SAME_STEM)
        };
        (0..words.len()).filter(|at| names(*at)).count()
    }

    /// Whether word `at` names a choice of one of the tool's arguments.
    pub(super) fn is_option(&self, at: usize, tool: &Profile) -> bool {
        let mut choices =
            tool.slots.iter().flat_map(|slot| if let Kind::Choice(choices) = &slot.kind { &choices[..] } else { &[] });
        choices.any(|(value, names, _)| value.is_string() && self.reading.likeness(at, names) >= SAME_STEM)
    }

    /// The values that it has for `slot`, in no order. One with a score above 0 is likely.
    pub(crate) fn values(&self, tool: &Profile, slot: &Slot) -> Vec<(Value, f32)> {
        match &slot.kind {
            _ if self.reading.is_cut => Vec::new(),
            Kind::Text => Spans::new(self, tool, slot).best(),
            Kind::Number => self.numbers(slot),
            Kind::Choice(choices) if !self.is_result => {
                let vote = |names: &[usize], cues: &[usize]| {
                    let all = (0..self.spent.len()).filter(|at| !self.spent[*at]);
                    let named = all.clone().map(|at| self.reading.likeness(at, names)).fold(0.0, f32::max);
                    let named = named.powi(2) + named.powi(8);
                    let cued: f32 =
                        all.map(|at| self.reading.likeness(at, cues).powi(2) * self.reading.terms[at].rarity).sum();
                    UNNAMED_CHOICE + CHOICE_NAME * named + CHOICE_CUE * cued.min(1.5)
                };
                choices.iter().map(|(value, names, cues)| (value.clone(), vote(names, cues))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn numbers(&self, slot: &Slot) -> Vec<(Value, f32)> {
        let Reading { words, text, .. } = &*self.reading;
        let number = |at: usize| -> Option<Value> {
            let word = &words[at].text;
            let spelled = |word: &str| {
                let unit = UNITS.iter().position(|unit| *unit == word);
                unit.or_else(|| Some(20 + 10 * TENS.iter().position(|ten| *ten == word)?))
            };
            if words[at].shape != Shape::Number {
                return word.split('-').map(spelled).sum::<Option<usize>>().map(Value::from);
            }
            let before = &text[..words[at].range.start];
            let is_negative = before.strip_suffix('-').is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
            let digits = word.trim_end_matches(char::is_alphabetic).replace(',', "");
            Some(Value::Number(format!("{}{digits}", if is_negative { "-" } else { "" }).parse().ok()?))
        };
        let found = (0..words.len()).filter_map(|at| Some((at, number(at)?)));
        let scored = found.enumerate().map(|(order, (at, value))| {
            let spent = if self.spent[at] { SPENT } else { 0.0 };
            let in_words = if words[at].shape == Shape::Number { 0.0 } else { 1.0 };
            (value, NUMBER + self.setting(&(at..at + 1), slot) - spent - in_words - LATER_NUMBER * order as f32)
        });
        scored.collect()
    }

    /// What the words around `span` say for it.
    pub(super) fn setting(&self, span: &Range<usize>, slot: &Slot) -> f32 {
        let (words, before) = (&self.reading.words, span.start.checked_sub(1));
        let text = |at: Option<usize>| at.and_then(|at| words.get(at)).map_or(EDGE, Word::as_neighbour);
        let labels = |at: Option<usize>| {
            at.filter(|at| *at < words.len()).map_or(0.0, |at| self.reading.likeness(at, &slot.label))
        };
        if self.is_result {
            return KEYED * labels(before);
        }
        let quoted = self.gap(span.start).ends_with(QUOTES) && self.gap(span.end).starts_with(QUOTES);
        let label = labels(before).max(labels(Some(span.end))).max(0.7 * labels(span.start.checked_sub(2)));
        // The argument's name is a poor guide beside examples.
        let label = if slot.seen.is_empty() { label } else { label * label / 2.0 };
        let seen =
            usize::from(slot.before.contains(text(before))) + usize::from(slot.after.contains(text(Some(span.end))));
        NEIGHBOUR * (seen as f32 + label) + if quoted { QUOTED } else { 0.0 }
    }

    /// What stands between word `at` and the one before it.
    pub(super) fn gap(&self, at: usize) -> &str {
        let Reading { words, text, .. } = &*self.reading;
        let start = at.checked_sub(1).map_or(0, |before| words[before].range.end);
        &text[start..words.get(at).map_or(text.len(), |word| word.range.start)]
    }
}
