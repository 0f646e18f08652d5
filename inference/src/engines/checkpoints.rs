//! Where an engine keeps copies of a state that cannot be cut back to just any position.

use super::memory::{MAX_CHECKPOINT_BYTES, MAX_CHECKPOINTS};

/// Fewer tokens than this are quicker to compute again than to split a batch for.
const WORTH_A_CHECKPOINT: usize = 16;

#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) position: usize,
    /// It is empty if the engine has it in a file.
    pub(super) state: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Checkpoints {
    /// By position.
    pub(super) kept: Vec<Checkpoint>,
    /// Where checkpoints should be, the most useful first.
    pub(super) wanted: Vec<usize>,
}

impl Checkpoints {
    /// How many of a batch's tokens to compute from `position` on, so as to stop where a checkpoint is wanted.
    /// The last `rows` stay together, for their logits.
    pub(super) fn until_next(&self, position: usize, count: usize, rows: usize) -> usize {
        let ahead = self.wanted.iter().filter_map(|wanted| wanted.checked_sub(position));
        ahead.filter(|ahead| (1..=count - rows).contains(ahead)).min().unwrap_or(count)
    }

    /// The position of the last one, or 0.
    pub(super) fn latest(&self) -> usize {
        self.kept.last().map_or(0, |last| last.position)
    }

    pub(super) fn is_due(&self, position: usize) -> bool {
        self.latest() < position && self.wanted.contains(&position)
    }

    pub(super) fn forget_after(&mut self, position: usize) {
        self.kept.retain(|each| each.position <= position);
    }

    /// Where one prompt has left the cache, the next may well do so too.
    pub(super) fn expect_fork(&mut self, reached: usize, fork: usize) {
        if reached + WORTH_A_CHECKPOINT <= fork {
            self.wanted.push(fork);
        }
    }

    /// Drops checkpoints that are of less use than one at `position`, and says whether that one fits.
    /// Among those that are not wanted, a new one is of more use.
    pub(super) fn make_room(&mut self, position: usize, bytes: usize) -> bool {
        let rank = |position: usize| self.wanted.iter().position(|wanted| *wanted == position).unwrap_or(usize::MAX);
        while self.kept.len() >= MAX_CHECKPOINTS
            || self.kept.iter().map(|each| each.state.len()).sum::<usize>() + bytes > MAX_CHECKPOINT_BYTES
        {
            // Of those that are no longer wanted, the one that saves the fewest tokens goes first.
            let at = |index: usize| self.kept[index].position;
            let saves = |index: usize| at(index) - index.checked_sub(1).map_or(0, at);
            let lesser = (0..self.kept.len()).filter(|index| rank(at(*index)) >= rank(position));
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
        let mut checkpoints = Checkpoints { kept: kept.into(), wanted: vec![10, 30, 20] };
        assert!(checkpoints.make_room(30, 56 << 20) && checkpoints.kept.len() == 2);
        assert!(checkpoints.make_room(30, (56 << 20) + 1));
        assert!(matches!(checkpoints.kept[..], [Checkpoint { position: 10, .. }]));
        assert!(!checkpoints.make_room(30, 157 << 20));
    }
}
