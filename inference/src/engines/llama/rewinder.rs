//! Going back in a cache that cannot be cut just anywhere.
//!
//! A recurrent layer has one state for all tokens, and a sliding window lets go of old ones. A
//! checkpoint is a copy of those layers alone. The other layers are cut as usual.

use agentlib_core::decode::{EngineError, Interrupt, Token};

use super::context::Context;
use crate::engines::checkpoints::{Checkpoint, Checkpoints};

/// An interruption costs a recurrent model its batch, and at most so many tokens before it.
const AT_RISK: usize = 32;

#[derive(Default)]
pub(super) struct Rewinder {
    pub(super) checkpoints: Checkpoints,
    /// Moves along with a recurrent model, whose state is half updated if a batch fails.
    recent: Checkpoint,
}

impl Rewinder {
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
            let (part, rest) = tokens.split_at(self.checkpoints.until_next(position, tokens.len(), rows));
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
            let all = self.checkpoints.kept.iter().chain([&self.recent]);
            let nearest = all.filter(|each| (1..=position).contains(&each.position)).max_by_key(|each| each.position);
            if !nearest.is_some_and(|each| context.return_to(each.position, &each.state)) {
                context.clear();
            }
        }
        self.forget_after(context.tokens().len());
    }

    pub(super) fn forget_after(&mut self, position: usize) {
        self.checkpoints.forget_after(position);
        if self.recent.position > position {
            self.recent.position = 0;
        }
    }

    /// Takes the checkpoint that is due before a batch of `count` tokens.
    fn prepare(&mut self, context: &Context<'_>, count: usize) {
        let position = context.tokens().len();
        if self.checkpoints.is_due(position) && self.checkpoints.make_room(position, context.partial_bytes()) {
            let mut state = Vec::new();
            if context.copy_partial(&mut state) {
                self.checkpoints.kept.push(Checkpoint { position, state });
            }
        }
        let latest = self.checkpoints.latest().max(self.recent.position);
        if context.is_recurrent() && latest < position && latest + AT_RISK < position + count {
            self.recent.position = if context.copy_partial(&mut self.recent.state) { position } else { 0 };
        }
    }
}
