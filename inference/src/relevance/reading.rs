//! One text, compared with the words of the tools.

use std::sync::Arc;

use super::{EDGE, Index, Kind, Profile, SAME_STEM, Shape, Term, Word, words};

/// Of a longer text, half as many are read at each end, where people put what they want done.
const READ_WORDS: usize = 160;

pub(crate) struct Reading {
    pub(crate) index: Arc<Index>,
    pub(crate) text: String,
    pub(crate) words: Vec<Word>,
    pub(crate) terms: Vec<Term>,
    /// It has too many words, and those of the middle are left out.
    pub(crate) is_cut: bool,
    /// Of each word to each term of the index.
    likeness: Vec<Vec<f32>>,
}

impl Reading {
    pub(crate) fn new(index: &Arc<Index>, text: &str) -> Self {
        let mut words: Vec<_> = words(text).collect();
        let is_cut = words.len() > READ_WORDS;
        if is_cut {
            words.drain(READ_WORDS / 2..words.len() - READ_WORDS / 2);
        }
        let terms: Vec<_> = words.iter().map(|word| index.lexicon.term(word)).collect();
        let compare = |term: &Term| index.terms.all.iter().map(|known| term.likeness(known)).collect();
        let likeness = terms.iter().map(compare).collect();
        Self { index: index.clone(), text: text.into(), words, terms, is_cut, likeness }
    }

    /// How like word number `at` is to the likest of `terms`.
    pub(crate) fn likeness(&self, at: usize, terms: &[usize]) -> f32 {
        terms.iter().map(|term| self.likeness[at][*term]).fold(0.0, f32::max)
    }

    /// How much the words that are `open` speak for each tool. One rare word of a tool's own gives about 1.
    pub(crate) fn scores(&self, open: impl Fn(usize) -> bool) -> Vec<f32> {
        self.scores_among(&self.index.tools, open)
    }

    /// The kind of chat that it is most like, with its score.
    pub(crate) fn chat(&self) -> (usize, f32) {
        let score = |chat: &Profile| {
            let word = |at: usize| {
                let before = at.checked_sub(1).map_or(EDGE, |before| &self.words[before].text);
                let is_paired = chat.pairs.contains(&(before.to_owned(), self.words[at].text.clone()));
                let pair = if at == 0 { knob!(CFIRST, 0.15) } else { knob!(CPAIR, 0.1) };
                self.terms[at].rarity * self.likeness(at, &chat.frame).powf(knob!(CPOW, 2.0)) + if is_paired { pair } else { 0.0 }
            };
            (0..self.words.len()).map(word).sum()
        };
        best(&self.index.chat.iter().map(score).collect::<Vec<_>>()).unwrap_or_default()
    }

    /// A tool's examples by number, the likest first.
    pub(crate) fn examples(&self, tool: usize) -> Vec<usize> {
        let score = |example: &Vec<usize>| {
            (0..self.words.len()).map(|at| self.terms[at].rarity.sqrt() * self.likeness(at, example)).sum()
        };
        ranked(&self.index.tools[tool].examples.iter().map(score).collect::<Vec<_>>())
    }

    fn scores_among(&self, profiles: &[Profile], open: impl Fn(usize) -> bool) -> Vec<f32> {
        let mut scores = vec![0.0; profiles.len()];
        for at in (0..self.words.len()).filter(|at| open(*at)) {
            let matches: Vec<_> = profiles.iter().map(|profile| self.matches(at, profile)).collect();
            // A word that many tools share says little about which is meant.
            let most = matches.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            let sharers: f32 = matches.iter().map(|each| (each / most).powi(2)).sum();
            let floor = knob!(FLOOR, 0.0) * matches.iter().sum::<f32>() / matches.len().max(4) as f32;
            let share = sharers.max(1.0).powf(-knob!(IDF, 0.4));
            let before = at.checked_sub(1).map_or(EDGE, |before| &self.words[before].text);
            let pair = (before.to_owned(), self.words[at].text.clone());
            for ((score, matched), profile) in scores.iter_mut().zip(matches).zip(profiles) {
                let weight = share * self.terms[at].rarity.max(if self.names(at, profile) { knob!(NF, 0.5) } else { 0.0 });
                *score += weight * (matched - floor).max(0.0).powf(knob!(POW, 1.0)) + if profile.pairs.contains(&pair) { if at == 0 { knob!(FIRST, 0.15) } else { knob!(PAIR, 0.15) } } else { 0.0 };
            }
        }
        scores
    }

    /// Whether word `at` is in the tool's name. Even a common one then counts, such as "call".
    fn names(&self, at: usize, profile: &Profile) -> bool {
        self.terms[at].rarity > knob!(LR, 0.1) && self.likeness(at, &profile.name) >= SAME_STEM
    }

    fn matches(&self, at: usize, profile: &Profile) -> f32 {
        let shape = self.words[at].shape;
        let fills = profile.slots.iter().any(|slot| {
            slot.seen.iter().any(|(seen, _)| *seen == shape) || matches!((&slot.kind, shape), (Kind::Number, Shape::Number))
        });
        let by_shape = if fills && shape != Shape::Plain { knob!(SHAPE, 0.5) } else { 0.0 };
        let terms = profile.terms.iter().filter(|_| shape != Shape::Number);
        terms.map(|(term, weight)| weight * self.likeness[at][*term] * self.index.terms.all[*term].rarity.powf(knob!(TR, 0.0))).fold(by_shape.max(if self.names(at, profile) { knob!(NM, 1.0) } else { 0.0 }), f32::max)
    }
}

/// The places of `scores`, from the highest down.
pub(crate) fn ranked(scores: &[f32]) -> Vec<usize> {
    let mut places: Vec<_> = (0..scores.len()).collect();
    places.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    places
}

pub(crate) fn best(scores: &[f32]) -> Option<(usize, f32)> {
    ranked(scores).first().map(|at| (*at, scores[*at]))
}
