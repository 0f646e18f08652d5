//! Which words could be the value of an argument. Scores are in the units of logits.

use std::ops::Range;

use serde_json::Value;

use super::{EDGE, Kind, Profile, Reading, SAME_STEM, Shape, Slot, find, items};

const UNITS: [&str; 20] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const FILLERS: [&str; 7] = ["please", "something", "someone", "somebody", "somewhere", "anything", "thanks"];
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// A text that values are taken from.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) reading: std::sync::Arc<Reading>,
    /// Which of its words are arguments already.
    pub(crate) spent: Vec<bool>,
    is_result: bool,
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
            let is_empty = is_verb || terms[at].rarity <= 0.1 || FILLERS.contains(&&*words[at].text);
            !self.is_option(at, tool) && (words[at].shape != Shape::Plain || !is_empty && self.reading.likeness(at, &tool.frame) < SAME_STEM)
        };
        (0..words.len()).filter(|at| names(*at)).count()
    }

    /// Whether word `at` names a choice of one of the tool's arguments.
    fn is_option(&self, at: usize, tool: &Profile) -> bool {
        let mut choices = tool.slots.iter().flat_map(|slot| if let Kind::Choice(choices) = &slot.kind { &choices[..] } else { &[] });
        choices.any(|(value, names, _)| value.is_string() && self.reading.likeness(at, names) >= SAME_STEM)
    }

    /// The values that it has for `slot`, in no order. One with a score above 0 is likely.
    pub(crate) fn values(&self, tool: &Profile, slot: &Slot) -> Vec<(Value, f32)> {
        match &slot.kind {
            _ if self.reading.is_cut => Vec::new(),
            Kind::Text => self.spans(tool, slot),
            Kind::Number => self.numbers(slot),
            Kind::Choice(choices) if !self.is_result => {
                let vote = |names: &[usize], cues: &[usize]| {
                    let all = (0..self.spent.len()).filter(|at| !self.spent[*at]);
                    let named = all.clone().map(|at| self.reading.likeness(at, names).powi(2)).fold(0.0, f32::max);
                    let cued: f32 = all.map(|at| self.reading.likeness(at, cues).powi(2) * self.reading.terms[at].rarity).sum();
                    knob!(VOTE, 6.0) * (named + knob!(CUE, 0.7) * cued.min(1.5)) - knob!(VBAR, 2.0)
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
            let spent = if self.spent[at] { knob!(SPENT, 4.0) } else { 0.0 };
            let in_words = if words[at].shape == Shape::Number { 0.0 } else { 1.0 };
            (value, 2.0 + self.setting(&(at..at + 1), slot) - spent - in_words - knob!(ORDER, 0.3) * order as f32)
        });
        scored.collect()
    }

    fn spans(&self, tool: &Profile, slot: &Slot) -> Vec<(Value, f32)> {
        let Reading { words, terms, .. } = &*self.reading;
        let longest = slot.seen.iter().map(|(_, length)| *length).max();
        let is_sentence = longest.is_some_and(|longest| longest >= 3);
        // From 0 for a word that names something to 1 for one that only asks for the tool.
        let frame: Vec<f32> = (0..words.len())
            .map(|at| match self.reading.likeness(at, &tool.frame) {
                _ if self.is_result && self.gap(at + 1).starts_with("\":") => 2.0,
                _ if self.is_option(at, tool) || FILLERS.contains(&&*words[at].text) => 1.0,
                _ if words[at].shape != Shape::Plain => 0.0,
                likeness if terms[at].is_common() && is_sentence => knob!(SENT, 0.3) * (1.0 + likeness),
                _ if terms[at].is_common() => 1.0,
                SAME_STEM.. => 1.0,
                likeness => (likeness * likeness * if at == 0 { 1.0 } else { 0.4 }).max(knob!(DULL, 1.0) * (1.0 - terms[at].rarity)),
            })
            .collect();
        // What it costs to part word `at` from the one before it.
        let bond = |at: usize, outside: usize| match self.gap(at) {
            _ if at == 0 || at == words.len() || self.spent[outside] => 0.0,
            "" if words[at].text.len() > 1 => knob!(BOND, 2.0) * (1.0 - frame[outside]),
            "'" | "’" if outside < at => knob!(BOND, 2.0) * 2.0,
            " " | "-" if is_sentence || words[at].shape == words[at - 1].shape => {
                knob!(BOND, 2.0) * (1.0 - frame[outside])
            }
            _ => 0.0,
        };
        let mut spans = Vec::new();
        for start in 0..words.len() {
            let shaped = slot.seen.iter().filter(|(shape, _)| *shape == words[start].shape).count() as f32;
            let shaped = match words[start].shape {
                Shape::Name if slot.seen.is_empty() => knob!(NAMED, 1.0),
                _ if slot.seen.is_empty() => 0.0,
                Shape::Name if shaped == 0.0 && slot.seen.iter().any(|(shape, _)| *shape == Shape::Plain) => 0.0,
                Shape::Plain if shaped > 0.0 || start == 0 => 0.0,
                _ if shaped == 0.0 => -knob!(MISSHAPED, 2.0),
                _ => knob!(SHAPED, 2.0) * shaped / slot.seen.len() as f32,
            };
            let mut inside = knob!(BASE, 1.0) + shaped + knob!(KNOWN, 2.0) * self.reading.likeness(start, &slot.known) * terms[start].rarity - knob!(FRAME, 3.0) * frame[start] - bond(start, start.saturating_sub(1));
            inside += if self.is_result { knob!(RESULT, 1.0) } else { 0.0 };
            for last in start..words.len() {
                if last > start {
                    let gap = self.gap(last);
                    if gap.contains(['"', '\n']) {
                        break;
                    }
                    inside -= if gap.contains([',', ':', ';', '?', '.']) && !is_sentence { 1.0 } else { 0.0 };
                    inside -= if is_sentence { knob!(INNERS, 0.2) } else { knob!(INNER, 1.0) } * frame[last];
                    inside -= if last - start >= longest.unwrap_or(2) + 1 && !is_sentence { knob!(LONG, 0.5) } else { 0.0 };
                }
                inside -= if self.spent[last] { knob!(SPENT, 4.0) } else { 0.0 };
                let end = if last > start { knob!(FRAME, 3.0) * frame[last] * knob!(END, 0.7) } else { 0.0 };
                let span = start..last + 1;
                spans.push((inside - end - bond(last + 1, last + 1) + self.setting(&span, slot), span));
            }
        }
        spans.sort_by(|a, b| b.0.total_cmp(&a.0));
        spans.into_iter().take(24).map(|(score, span)| (self.written(&span).into(), score)).collect()
    }

    /// What the words around `span` say for it.
    fn setting(&self, span: &Range<usize>, slot: &Slot) -> f32 {
        let (words, before) = (&self.reading.words, span.start.checked_sub(1));
        let text = |at: Option<usize>| at.and_then(|at| words.get(at)).map_or(EDGE, |word| &word.text);
        let labels = |at: Option<usize>| at.filter(|at| *at < words.len()).map_or(0.0, |at| self.reading.likeness(at, &slot.label));
        let quoted = self.gap(span.start).ends_with(QUOTES) && self.gap(span.end).starts_with(QUOTES);
        let near = labels(before).max(labels(Some(span.end))).max(0.7 * labels(span.start.checked_sub(2)));
        let seen = [slot.before.contains(text(before)), slot.after.contains(text(Some(span.end)))];
        let seen = if self.is_result { 0 } else { seen.into_iter().filter(|seen| *seen).count() };
        let near = if self.is_result { knob!(KEY, 1.5) * labels(before) } else if slot.seen.is_empty() { near } else { near * near * 0.5 };
        knob!(NEAR, 2.0) * (seen as f32 + near) + if quoted && !self.is_result { knob!(QUOTED, 3.0) } else { 0.0 }
    }

    /// What stands between word `at` and the one before it.
    fn gap(&self, at: usize) -> &str {
        let Reading { words, text, .. } = &*self.reading;
        let start = at.checked_sub(1).map_or(0, |before| words[before].range.end);
        &text[start..words.get(at).map_or(text.len(), |word| word.range.start)]
    }

    /// With the signs that belong to it, as in `+44`, `/tmp`, `C++` and `f(x)`.
    fn written(&self, span: &Range<usize>) -> &str {
        let Reading { words, text, .. } = &*self.reading;
        let (start, end) = (words[span.start].range.start, words[span.end - 1].range.end);
        let (before, after) = (self.gap(span.start), self.gap(span.end));
        let is_open = text[start..end].matches('(').count() > text[start..end].matches(')').count();
        let leading = before.len() - before.trim_end_matches(['+', '#', '/', '~', '@']).len();
        let trailing = after.len() - after.trim_start_matches(|sign| "+#%/".contains(sign) || is_open && sign == ')').len();
        &text[start - leading..end + trailing]
    }
}
