//! One text, compared with the words of the tools.

use std::sync::Arc;

use super::{EDGE, Index, Kind, Profile, SAME_STEM, Shape, Slot, Term, Word, words};

/// Of a longer text, half as many are read at each end, where people put what they want done.
const READ_WORDS: usize = 160;
/// What a word adds that follows the same word as in a tool's example.
const PAIR: f32 = 0.05;
/// Likewise for chat, which shows more in its form, and most in how it begins.
const CHAT_PAIR: f32 = 0.1;
const CHAT_OPENING: f32 = 0.15;
/// A word that `n` tools share counts `n` to this power.
const SHARED: f32 = -0.4;
/// The least rarity of a word that is in a tool's name.
const NAME_RARITY: f32 = 0.4;
/// How well a name, a number or an address matches a tool that takes one.
const FITTING_SHAPE: f32 = 0.3;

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
        let tools = &self.index.tools;
        let mut scores = vec![0.0; tools.len()];
        for at in (0..self.words.len()).filter(|at| open(*at)) {
            let matches: Vec<_> = tools.iter().map(|tool| self.matches(at, tool)).collect();
            // A word that many tools share says little about which is meant.
            let most = matches.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            let sharers: f32 = matches.iter().map(|each| (each / most).powi(2)).sum();
            let floor = matches.iter().sum::<f32>() / matches.len().max(4) as f32 / 2.0;
            let (share, pair) = (sharers.max(1.0).powf(SHARED), self.pair(at));
            for ((score, matched), tool) in scores.iter_mut().zip(matches).zip(tools) {
                let rarity = self.terms[at].rarity.max(if self.names(at, tool) { NAME_RARITY } else { 0.0 });
                *score += share * rarity * (matched - floor).max(0.0);
                *score += if tool.pairs.contains(&pair) { PAIR } else { 0.0 };
            }
        }
        scores
    }

    /// The kind of chat that it is most like, with its score.
    pub(crate) fn chat(&self) -> (usize, f32) {
        let score = |chat: &Profile| {
            let word = |at: usize| {
                let pair = if at == 0 { CHAT_OPENING } else { CHAT_PAIR };
                let by_meaning = self.terms[at].rarity * self.likeness(at, &chat.frame).powi(2);
                by_meaning + if chat.pairs.contains(&self.pair(at)) { pair } else { 0.0 }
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

    /// A tool's claim to word `at`, for comparing: first that it is in the name, and then that it is an uncommon word
    /// of the description or the examples.
    pub(super) fn claim(&self, at: usize, tool: &Profile) -> (bool, bool) {
        (self.names(at, tool), !self.terms[at].is_common() && self.likeness(at, &tool.frame) >= SAME_STEM)
    }

    /// Word `at`, after the one before it.
    fn pair(&self, at: usize) -> (String, String) {
        let before = at.checked_sub(1).map_or(EDGE, |before| &self.words[before].text);
        (before.into(), self.words[at].text.clone())
    }

    /// Whether word `at` is in the tool's name. Even a common one then counts, such as "call".
    fn names(&self, at: usize, tool: &Profile) -> bool {
        !self.terms[at].is_commonest() && self.likeness(at, &tool.name) >= SAME_STEM
    }

    fn matches(&self, at: usize, tool: &Profile) -> f32 {
        let shape = self.words[at].shape;
        let takes = |slot: &Slot| {
            slot.seen.iter().any(|(seen, _)| *seen == shape)
                || matches!((&slot.kind, shape), (Kind::Number, Shape::Number))
        };
        let least = match shape {
            _ if self.names(at, tool) => 1.0,
            Shape::Plain => 0.0,
            _ if tool.slots.iter().any(takes) => FITTING_SHAPE,
            _ => 0.0,
        };
        let like = |(term, weight): &(usize, f32)| {
            weight * self.likeness[at][*term] * self.index.terms.all[*term].rarity.sqrt()
        };
        tool.terms.iter().filter(|_| shape != Shape::Number).map(like).fold(least, f32::max)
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
