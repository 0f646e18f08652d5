//! Which runs of words could be a text argument. Scores are in the units of logits.

use std::ops::Range;

use serde_json::Value;

use super::values::{FILLERS, SPENT, Source};
use super::{Profile, Reading, SAME_STEM, Shape, Slot};

const KEPT: usize = 24;
/// An argument whose examples have so many words takes a sentence, common words and all.
const SENTENCE_WORDS: usize = 3;
/// What a span loses for a word that only asks for the tool: at its start, at its end, inside, and inside a sentence.
const FRAME_FIRST: f32 = 3.0;
const FRAME_LAST: f32 = 2.1;
const FRAME_INSIDE: f32 = 1.0;
const FRAME_IN_SENTENCE: f32 = 0.2;
/// What it loses for ending between two words that belong together.
const BOND: f32 = 2.0;
/// What it loses for each word beyond the length of the examples, and for each comma or stop.
const TOO_LONG: f32 = 0.5;
const PUNCTUATION: f32 = 1.0;
/// What its first word gains from the shape and from the meaning of the examples' values.
const LIKE_EXAMPLES: f32 = 2.0;

pub(super) struct Spans<'a> {
    source: &'a Source,
    slot: &'a Slot,
    /// The most words that an example's value has.
    longest: usize,
    /// From 0 for a word that names something to 1 for one that only asks for the tool.
    frame: Vec<f32>,
}

impl<'a> Spans<'a> {
    pub(super) fn new(source: &'a Source, tool: &Profile, slot: &'a Slot) -> Self {
        let Reading { words, terms, .. } = &*source.reading;
        let longest = slot.seen.iter().map(|(_, length)| *length).max().unwrap_or(2);
        let frame = |at: usize| match source.reading.likeness(at, &tool.frame) {
            _ if source.is_result && source.gap(at + 1).starts_with("\":") => 2.0,
            _ if source.is_option(at, tool) || FILLERS.contains(&&*words[at].text) => 1.0,
            _ if words[at].shape != Shape::Plain => 0.0,
            likeness if terms[at].is_common() && longest >= SENTENCE_WORDS => 0.3 * (1.0 + likeness),
            _ if terms[at].is_common() => 1.0,
            SAME_STEM.. => 1.0,
            likeness => (likeness * likeness * if at == 0 { 1.0 } else { 0.4 }).max((1.0 - terms[at].rarity) / 2.0),
        };
        Self { source, slot, longest, frame: (0..words.len()).map(frame).collect() }
    }

    pub(super) fn best(&self) -> Vec<(Value, f32)> {
        let (source, mut spans) = (self.source, Vec::new());
        for first in 0..self.frame.len() {
            let mut score = self.opening(first);
            for last in first..self.frame.len() {
                if last > first {
                    let Some(cost) = self.cost_of_going_on(first, last) else { break };
                    score -= cost;
                }
                score -= if source.spent[last] { SPENT } else { 0.0 };
                let end =
                    self.bond(last + 1, last + 1) + if last > first { FRAME_LAST * self.frame[last] } else { 0.0 };
                let span = first..last + 1;
                spans.push((score - end + source.setting(&span, self.slot), span));
            }
        }
        spans.sort_by(|a, b| b.0.total_cmp(&a.0));
        spans.into_iter().take(KEPT).map(|(score, span)| (self.written(&span).into(), score)).collect()
    }

    /// The score of a span that begins at word `at`, whatever follows.
    fn opening(&self, at: usize) -> f32 {
        let (reading, seen) = (&self.source.reading, &self.slot.seen);
        let count = |wanted: Shape| seen.iter().filter(|(shape, _)| *shape == wanted).count();
        let by_shape = match (reading.words[at].shape, count(reading.words[at].shape)) {
            (Shape::Name, _) if seen.is_empty() => 1.0,
            _ if seen.is_empty() => 0.0,
            (Shape::Name, 0) if count(Shape::Plain) > 0 => 0.0,
            (Shape::Plain, alike) if alike > 0 || at == 0 => 0.0,
            (_, 0) => -LIKE_EXAMPLES,
            (_, alike) => LIKE_EXAMPLES * alike as f32 / seen.len() as f32,
        };
        let by_meaning = LIKE_EXAMPLES * reading.likeness(at, &self.slot.known) * reading.terms[at].rarity;
        // What a tool has just looked up is what the next call is likely to want.
        let base = if self.source.is_result { 2.0 } else { 1.0 };
        base + by_shape + by_meaning - FRAME_FIRST * self.frame[at] - self.bond(at, at.saturating_sub(1))
    }

    /// `None` if a span cannot go on to word `next`.
    fn cost_of_going_on(&self, first: usize, next: usize) -> Option<f32> {
        let gap = Some(self.source.gap(next)).filter(|gap| !gap.contains(['"', '\n']))?;
        if self.longest >= SENTENCE_WORDS {
            return Some(FRAME_IN_SENTENCE * self.frame[next]);
        }
        let punctuation = if gap.contains([',', ':', ';', '?', '.']) { PUNCTUATION } else { 0.0 };
        Some(FRAME_INSIDE * self.frame[next] + punctuation + if next - first > self.longest { TOO_LONG } else { 0.0 })
    }

    /// What it costs to part word `at` from the one before it. Of the two, `outside` is left out of the span.
    fn bond(&self, at: usize, outside: usize) -> f32 {
        let (source, Reading { words, text, .. }) = (self.source, &*self.source.reading);
        // A field of a result, or a result of a few words, is one value.
        let is_data = source.is_result && (words.len() <= 4 || text.starts_with(['{', '[']));
        let strength = match source.gap(at) {
            _ if at == 0 || at == words.len() || source.spent[outside] => 0.0,
            "" if words[at].text.len() > 1 => 1.0 - self.frame[outside],
            "'" | "’" if outside < at => 2.0,
            " " | "-" if is_data => 1.5,
            " " | "-" if self.longest >= SENTENCE_WORDS || words[at].shape == words[at - 1].shape => {
                1.0 - self.frame[outside]
            }
            _ => 0.0,
        };
        BOND * strength
    }

    /// With the signs that belong to it, as in `+44`, `/tmp`, `C++` and `f(x)`.
    fn written(&self, span: &Range<usize>) -> &str {
        let Reading { words, text, .. } = &*self.source.reading;
        let (start, end) = (words[span.start].range.start, words[span.end - 1].range.end);
        let (before, after) = (self.source.gap(span.start), self.source.gap(span.end));
        let is_open = text[start..end].matches('(').count() > text[start..end].matches(')').count();
        let leading = before.len() - before.trim_end_matches(['+', '#', '/', '~', '@']).len();
        let trailing =
            after.len() - after.trim_start_matches(|sign| "+#%/".contains(sign) || is_open && sign == ')').len();
        &text[start - leading..end + trailing]
    }
}
