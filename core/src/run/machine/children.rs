//! What a tool that is run again gets back: its child calls, readings and checkpoint.

use alloc::format;
use alloc::vec::Vec;

use super::calls::Activity;
use super::limits::{MAX_CALL_DEPTH, MAX_CHILD_CALLS_PER_TURN, check_value};
use super::{Effect, Machine, Refusal};
use crate::run::call::{OpenCall, Stage};
use crate::run::{CallId, Checkpoint, EarlierCall, Record, ToolCall};
use crate::vfs::Reading;

impl Machine {
    pub(super) fn handle_child(&mut self, call: ToolCall, readings: Vec<Reading>) -> Result<(), Refusal> {
        let id = call.id.clone();
        let Some(parent) = id.parent().filter(|parent| self.is_call_executing(parent)) else {
            return Err(Refusal::NotWaiting(id.parent().unwrap_or(id)));
        };
        check_value(&call.arguments)?;
        let done = self.state.done.get(&id);
        let recorded = done.map(|done| &done.call).or(self.state.open_call(&id).map(|open| &open.call));
        if recorded.is_some_and(|recorded| *recorded != call) {
            return Err(Refusal::Diverged(id));
        }
        if let Some(done) = done {
            self.output.effects.push(Effect::Deliver { result: done.result.clone(), edits: done.edits.clone() });
            return Ok(());
        }
        if recorded.is_none() {
            if id.depth() > MAX_CALL_DEPTH || self.state.done.len() + self.state.open.len() >= MAX_CHILD_CALLS_PER_TURN
            {
                let limits = format!(
                    "calls nest at most {MAX_CALL_DEPTH} deep, and one turn leads to at most {MAX_CHILD_CALLS_PER_TURN}"
                );
                return Err(Refusal::OverLimit(limits));
            }
            if !readings.is_empty() {
                self.record(Record::Read { id: parent, readings });
            }
            self.record(Record::Child(call));
        }
        self.activities.entry(id).or_insert(Activity::Requested);
        Ok(())
    }

    pub(super) fn handle_checkpoint(&mut self, id: CallId, checkpoint: Checkpoint) -> Result<(), Refusal> {
        check_value(&checkpoint.value)?;
        if !self.is_call_executing(&id) {
            return Err(Refusal::NotWaiting(id));
        }
        self.record_synced(Record::Checkpoint { id, checkpoint });
        Ok(())
    }

    /// The call whose checkpoints or children have recorded writes that it has yet to commit, or
    /// readings of files. After a restart it must have the first turn at the files, or those would
    /// no longer fit.
    pub fn holder_of_files(&self) -> Option<CallId> {
        let saved = |open: &&OpenCall| {
            open.checkpoint.as_ref().is_some_and(|checkpoint| !checkpoint.edits.is_empty())
                || !open.readings.iter().all(Reading::is_clock)
        };
        let checkpointed = self.state.open.iter().filter(saved).map(|open| &open.call.id);
        let written = self.state.done.iter().filter(|(_, done)| !done.edits.is_empty()).map(|(id, _)| id);
        let will_run = |id: &CallId| self.state.open_call(id).is_some_and(|open| open.stage != Stage::Deferred);
        checkpointed.chain(written).map(CallId::top).find(will_run)
    }

    pub(super) fn earlier_calls(&self, parent: &CallId) -> Vec<EarlierCall> {
        let earlier = |id: CallId| {
            let (call, fate) = match (self.state.done.get(&id), self.state.open_call(&id)) {
                (Some(done), _) => (&done.call, if done.result.is_error { "failed" } else { "ran" }),
                (
                    None,
                    Some(OpenCall {
                        call,
                        stage: Stage::Waiting | Stage::Asking(_) | Stage::Parked,
                        inquiry: None,
                        ..
                    }),
                ) => (call, "did not run"),
                (None, open) => (&open?.call, "may have run"),
            };
            Some(EarlierCall { call: call.clone(), fate: if self.is_unsettled(&id) { "may have run" } else { fate } })
        };
        (0..).map_while(|index| earlier(parent.child(index))).collect()
    }
}
