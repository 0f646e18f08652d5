//! Keeps a recurrent state in step with the cache's tokens, through checkpoints.
//!
//! A checkpoint goes into the cache's file, and stays in memory only if it cannot.

use agentlib_core::decode::{Engine, Token};
use agentlib_models::limits::Demand;

use super::Tuned;
use crate::engines::checkpoints::Checkpoint;

/// So that a kill costs little, the state is also filed every so often: as often as writes this much for a token.
const FILED_BYTES_PER_TOKEN: usize = 64 << 10;
const FEWEST_TOKENS_BETWEEN: usize = 128;

impl Tuned<'_> {
    /// Brings the state back to the cache's last token, or both to an earlier one. Returns the tokens that this costs.
    pub(super) fn follow_cache(&mut self) -> Vec<Token> {
        let length = self.tokens().len();
        self.checkpoints.forget_after(length);
        if !self.needs_checkpoints() || self.decoder.undo(length) { Vec::new() } else { self.return_to_latest(None) }
    }

    /// The same once the cache has other files and tokens, of which the first `common` are those of before.
    pub(super) fn follow_restored_cache(&mut self, common: usize) {
        if !self.needs_checkpoints() {
            return;
        }
        let length = self.tokens().len();
        let (checkpoints, common) = (&mut self.checkpoints, common.min(length));
        checkpoints.kept.retain(|each| each.position <= common && !each.state.is_empty());
        for position in self.cache.states() {
            checkpoints.kept.retain(|each| each.position != position);
            if checkpoints.make_room(position, 0) {
                checkpoints.kept.push(Checkpoint { position, state: Vec::new() });
                checkpoints.kept.sort_by_key(|each| each.position);
            }
        }
        let live = self.decoder.undo(common).then_some(common);
        self.return_to_latest(live);
        self.checkpoints.expect_fork(self.cache.tokens().len(), length);
    }

    pub(super) fn take_due_checkpoint(&mut self) {
        let (position, bytes) = (self.tokens().len(), self.decoder.state_bytes());
        if !self.checkpoints.is_due(position) {
            self.file_the_state(FEWEST_TOKENS_BETWEEN.max(bytes / FILED_BYTES_PER_TOKEN));
        } else if !self.file_the_state(1)
            && Demand::data(bytes as u64).check().is_ok()
            && self.checkpoints.make_room(position, bytes)
        {
            self.checkpoints.kept.push(Checkpoint { position, state: self.decoder.state().0.into() });
        }
    }

    /// Takes a checkpoint in the file, if the last one is at least `fewest` tokens back, and says whether it has.
    pub(super) fn file_the_state(&mut self, fewest: usize) -> bool {
        let position = self.tokens().len();
        if !self.needs_checkpoints()
            || !self.cache.is_writing()
            || position < self.checkpoints.latest() + fewest
            || !self.checkpoints.make_room(position, 0)
        {
            return false;
        }
        let kept = &mut self.checkpoints.kept;
        self.cache.retain_states(|position| kept.iter().any(|each| each.position == position));
        if !self.cache.has_room_for_state() {
            return false;
        }
        let (state, team) = self.decoder.state();
        let is_filed = self.cache.store_state(state, team);
        kept.extend(is_filed.then(|| Checkpoint { position, state: Vec::new() }));
        is_filed
    }

    /// Goes to the last checkpoint that can be read, unless the state is `live` at a later position, or else
    /// to the start. Returns the tokens that the cache had after that.
    fn return_to_latest(&mut self, mut live: Option<usize>) -> Vec<Token> {
        let reached = loop {
            let latest = self.checkpoints.latest();
            if let Some(live) = live.take().filter(|live| *live >= latest) {
                break live;
            }
            let state = self.decoder.replace_state(latest);
            match self.checkpoints.kept.last() {
                None => state.fill(0),
                Some(held) if !held.state.is_empty() => state.copy_from_slice(&held.state),
                Some(_) if self.cache.read_state(latest, state) => {}
                Some(_) => {
                    self.checkpoints.kept.pop();
                    continue;
                }
            }
            break latest;
        };
        let lost = self.tokens()[reached..].to_vec();
        self.cache.truncate(reached);
        lost
    }
}
