//! Going back in a cache that cannot be cut just anywhere.
//!
//! A recurrent layer has one state for all tokens, and a sliding window lets go of old ones. A
//! checkpoint is a copy of those layers alone. The other layers are cut as usual.

use agentlib_core::decode::{EngineError, Interrupt, Token};

use super::context::Context;
use crate::engines::memory::{MAX_CHECKPOINT_BYTES, MAX_CHECKPOINTS};

/// An interruption costs a recurrent model its batch, and at most so many tokens before it.
const AT_RISK: usize = 32;

#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) position: usize,
    pub(super) state: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Checkpoints {
    /// By position.
    pub(super) kept: Vec<Checkpoint>,
    /// Where checkpoints should be, the most useful first.
    pub(super) wanted: Vec<usize>,
    /// Moves along with a recurrent model, whose state is half updated if a batch fails.
    recent: Checkpoint,
}

impl Checkpoints {
    /// Computes a batch with logits for its last `rows` tokens, and stops on the way for checkpoints.
    pub(super) fn feed(
        &mut self,
        context: &mut Context<'_>,
        mut tokens: &[Token],
        rows: usize,
        interrupt: &Interrupt,
    ) -> Result<(), EngineError> {
        while !tokens.is_empty() {
            if interrupt() {
                return Err(EngineError::Interrupted);
            }
            let position = context.tokens().len();
            let ahead = self.wanted.iter().filter_map(|wanted| wanted.checked_sub(position));
            let stop = ahead.filter(|ahead| (1..=tokens.len() - rows).contains(ahead)).min();
            let (part, rest) = tokens.split_at(stop.unwrap_or(tokens.len()));
            self.prepare(context, part.len());
            if let Err(error) = context.feed(part, if rest.is_empty() { rows } else { 0 }, interrupt) {
                self.rewind(context, position);
                return Err(error);
            }
            tokens = rest;
        }
        Ok(())
    }

    /// Goes back to `position`, or else to the last checkpoint before it, or else to the start.
    pub(super) fn rewind(&mut self, context: &mut Context<'_>, position: usize) {
        if position >= context.tokens().len() {
            return;
        }
        if !context.cut(position) {
            let earlier = self.all().filter(|each| (1..=position).contains(&each.position));
            let nearest = earlier.max_by_key(|each| each.position);
            if !nearest.is_some_and(|each| context.return_to(each.position, &each.state)) {
                context.clear();
            }
        }
        self.forget_after(context.tokens().len());
    }

    pub(super) fn forget_after(&mut self, position: usize) {
        self.kept.retain(|each| each.position <= position);
        if self.recent.position > position {
            self.recent.position = 0;
        }
    }

    fn all(&self) -> impl Iterator<Item = &Checkpoint> {
        self.kept.iter().chain([&self.recent])
    }

    /// Takes the checkpoint that is due before a batch of `count` tokens.
    fn prepare(&mut self, context: &Context<'_>, count: usize) {
        let position = context.tokens().len();
        let is_new = self.kept.last().map_or(0, |last| last.position) < position;
        if is_new && self.wanted.contains(&position) && self.make_room(position, context.partial_bytes()) {
            let mut state = Vec::new();
            if context.copy_partial(&mut state) {
                self.kept.push(Checkpoint { position, state });
            }
        }
        let latest = self.all().map(|each| each.position).max().unwrap_or(0);
        if context.is_recurrent() && latest < position && latest + AT_RISK < position + count {
            self.recent.position = if context.copy_partial(&mut self.recent.state) { position } else { 0 };
        }
    }

    /// Drops checkpoints that are of less use than one at `position`, and says whether that one fits.
    fn make_room(&mut self, position: usize, bytes: usize) -> bool {
        let rank = |position: usize| self.wanted.iter().position(|wanted| *wanted == position).unwrap_or(usize::MAX);
        while self.kept.len() >= MAX_CHECKPOINTS
            || self.kept.iter().map(|each| each.state.len()).sum::<usize>() + bytes > MAX_CHECKPOINT_BYTES
        {
            // Of those that are no longer wanted, the one that saves the fewest tokens goes first.
            let at = |index: usize| self.kept[index].position;
            let saves = |index: usize| at(index) - index.checked_sub(1).map_or(0, at);
            let lesser = (0..self.kept.len()).filter(|index| rank(at(*index)) > rank(position));
            let Some(index) = lesser.min_by_key(|index| (usize::MAX - rank(at(*index)), saves(*index))) else {
                return false;
            };
            self.kept.remove(index);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_256_mib_the_least_useful_is_dropped() {
        let kept = [10, 20].map(|position| Checkpoint { position, state: vec![0; 100 << 20] });
        let mut checkpoints = Checkpoints { kept: kept.into(), wanted: vec![10, 30, 20], ..Checkpoints::default() };
        assert!(checkpoints.make_room(30, 56 << 20) && checkpoints.kept.len() == 2);
        assert!(checkpoints.make_room(30, (56 << 20) + 1));
        assert!(matches!(checkpoints.kept[..], [Checkpoint { position: 10, .. }]));
        assert!(!checkpoints.make_room(30, 157 << 20));
    }
}
