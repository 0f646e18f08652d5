//! Guesses the next tokens from the context, and learns how often such guesses come true.
//!
//! Every guess is scored against the token that was really sampled, whether or not it was drafted.
//! Learning therefore costs no pass, and text that copies nothing is never speculated on.

use std::ops::Range;
use std::sync::Arc;

use agentlib_core::decode::{Token, Vocabulary};

/// A longer match says no more.
const LONGEST: usize = 6;
/// About so many guesses make up a rate.
const MEMORY: f32 = 12.0;

/// The chance that the token after a match comes next, by the length of the match.
type Rates = [f32; LONGEST];

/// Examples show the form of an answer and seldom its content.
const FROM_EXAMPLES: Rates = [0.05, 0.1, 0.2, 0.3, 0.3, 0.3];
const IN_FREE_TEXT: Rates = [0.15, 0.3, 0.5, 0.6, 0.7, 0.8];
const IN_A_CALL: Rates = [0.5, 0.6, 0.7, 0.7, 0.7, 0.8];

pub(super) struct Lookup {
    vocabulary: Arc<dyn Vocabulary>,
    /// For each token that has been seen, a hash that ignores case and spaces. An argument starts
    /// with another token than the same word has in a sentence.
    spellings: Vec<u32>,
    /// Those of the context.
    context: Vec<u32>,
    /// Where the instructions and examples end.
    start: usize,
    /// For free text and for a grammar's, for matches before `start` and after it.
    rates: [[Rates; 2]; 2],
}

/// An earlier place where the context ended as it does now.
#[derive(Clone, Copy)]
pub(super) struct Match {
    /// The position after it.
    pub(super) next: usize,
    length: usize,
    constrained: bool,
}

impl Lookup {
    pub(super) fn new(vocabulary: Arc<dyn Vocabulary>) -> Self {
        let rates = [[FROM_EXAMPLES, IN_FREE_TEXT], [FROM_EXAMPLES, IN_A_CALL]];
        Self { spellings: vec![0; vocabulary.size()], vocabulary, context: Vec::new(), start: 0, rates }
    }

    /// Starts a turn whose first `start` tokens are the agent's own.
    pub(super) fn begin(&mut self, start: usize) {
        self.context.clear();
        self.start = start;
    }

    /// The best match among the agent's own tokens, and in the conversation. `tokens` only grows.
    pub(super) fn matches(&mut self, tokens: &[Token], constrained: bool) -> impl Iterator<Item = Match> + use<> {
        for token in &tokens[self.context.len()..] {
            let spelling = self.spelling(*token);
            self.context.push(spelling);
        }
        let start = self.start.clamp(1, tokens.len());
        [1..start, start..tokens.len()].map(|places| self.best_match(places, constrained)).into_iter().flatten()
    }

    /// For each token after the match, the chance that it and those before it come true.
    pub(super) fn chances(&self, found: Match) -> impl Iterator<Item = f32> + use<> {
        let rates = self.rates[usize::from(found.constrained)][usize::from(found.next >= self.start)];
        (found.length..).scan(1.0, move |chance, length| {
            *chance *= rates[length.min(LONGEST) - 1];
            Some(*chance)
        })
    }

    pub(super) fn score(&mut self, found: Match, came_true: bool) {
        let rates = &mut self.rates[usize::from(found.constrained)][usize::from(found.next >= self.start)];
        let rate = &mut rates[found.length - 1];
        *rate += (f32::from(came_true) - *rate) / MEMORY;
    }

    /// The longest, and of those the latest.
    fn best_match(&self, places: Range<usize>, constrained: bool) -> Option<Match> {
        let (last, mut best) = (self.context.last()?, None::<Match>);
        for next in places.rev().filter(|next| self.context[next - 1] == *last) {
            let pairs = self.context[..next].iter().rev().zip(self.context.iter().rev());
            let length = pairs.take(LONGEST).take_while(|(earlier, now)| earlier == now).count();
            if best.is_none_or(|best| length > best.length) {
                best = Some(Match { next, length, constrained });
            }
            if length == LONGEST {
                break;
            }
        }
        best
    }

    fn spelling(&mut self, token: Token) -> u32 {
        let Some(spelling) = self.spellings.get_mut(token as usize) else { return 0 };
        if *spelling == 0 {
            let mut bytes = Vec::new();
            self.vocabulary.piece(token, &mut bytes);
            bytes.make_ascii_lowercase();
            let word = Some(bytes.trim_ascii_start()).filter(|word| !word.is_empty());
            *spelling = crc32fast::hash(word.unwrap_or(&bytes)) | 1;
        }
        *spelling
    }
}
