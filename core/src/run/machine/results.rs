//! How a call gets its one result, and how its writes are committed.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::calls::Activity;
use super::limits::bounded;
use super::{Effect, Machine, Outcome, Refusal};
use crate::run::call::{OpenCall, Stage};
use crate::run::message::UNKNOWN;
use crate::run::state::Writes;
use crate::run::{CallId, HookEvent, Record, ToolCall, ToolResult};
use crate::vfs::{Edit, SCRATCH, Unwritten};

impl Machine {
    /// What the model is told of a call that was cut off for `reason` and not settled.
    pub fn unknown_result(id: CallId, reason: &str) -> ToolResult {
        let advice = "It may or may not have taken effect. Do not repeat it; tell the user.";
        ToolResult::error(id, format!("{UNKNOWN} the call {reason}. {advice}"))
    }

    pub(super) fn handle_returned(&mut self, id: CallId, outcome: Outcome) {
        let executing = self.is_call_executing(&id);
        match outcome {
            Outcome::Done(result, edits) if executing || self.is_unsettled(&id) => {
                self.complete(bounded(result), edits)
            }
            Outcome::Deferred(edits, now_ms) if executing => {
                // A child stays requested, which shows that its parent only waits.
                match id.depth() {
                    0 => self.activities.remove(&id),
                    _ => self.activities.insert(id.clone(), Activity::Requested),
                };
                self.output.effects.push(Effect::Abandon(id.clone()));
                self.record_synced(Record::Deferred { id: id.clone(), since_ms: Some(now_ms) });
                if !edits.is_empty() && id.depth() == 0 {
                    self.write(Writes { edits, result: None, revertible: true });
                }
            }
            Outcome::NotSent(reason) if executing => {
                let next = if self.overtaken.remove(&id) { Activity::Requested } else { Activity::Parked };
                self.activities.insert(id.clone(), next);
                self.output.effects.push(Effect::Abandon(id.clone()));
                self.record_synced(Record::Parked { id, reason });
            }
            Outcome::NotSent(reason) if self.is_unsettled(&id) => {
                self.complete(ToolResult::error(id, reason), Vec::new())
            }
            Outcome::Cut(reason) if executing => {
                self.start_again(&id);
                match self.state.open_call(&id).map(|open| &open.stage) {
                    Some(Stage::Started { idempotent: false }) => self.mark_unknown(&id, &reason),
                    _ => self.refuse(&id, format!("The call {reason}.")),
                }
            }
            _ => {}
        }
    }

    pub(super) fn handle_resolved(&mut self, result: ToolResult, known: bool) {
        if matches!(self.activities.get(&result.id), Some(Activity::Settling)) {
            self.conclude(bounded(result), Vec::new(), known);
        }
    }

    /// The call of this `id`, if it can be given a result from outside.
    pub fn awaiting(&self, id: &CallId) -> Option<ToolCall> {
        // A quick server can answer before the tool that asked it has returned.
        let started = |open: &&OpenCall| matches!(open.stage, Stage::Started { .. } | Stage::Deferred);
        let unsettled = || self.state.unsettled_calls().find(|call| call.id == *id).cloned();
        self.state.open_call(id).filter(started).map(OpenCall::effective).or_else(unsettled)
    }

    pub(super) fn handle_supplied(&mut self, result: ToolResult) -> Result<(), Refusal> {
        self.awaiting(&result.id).ok_or_else(|| Refusal::NotWaiting(result.id.clone()))?;
        self.conclude(bounded(result), Vec::new(), true);
        Ok(())
    }

    /// The work may well have been done, so a result that comes after all still settles it.
    pub(super) fn handle_overdue(&mut self, id: &CallId) {
        if self.state.open_call(id).is_some_and(|open| open.stage == Stage::Deferred) {
            self.mark_unknown(id, "was started elsewhere, and its result did not come in time");
        }
    }

    pub(super) fn handle_written(&mut self, unwritten: Option<Unwritten>) {
        let Some(writes) = &self.state.writes else { return };
        let (mut result, mut failed) = (writes.result.clone(), Vec::new());
        if let Some(Unwritten { cause, paths }) = unwritten {
            let rest = if paths.len() < writes.edits.len() { ", and only some of its other changes stand" } else { "" };
            result = result.map(|result| result.unsaved(&format!("{cause}{rest}")));
            // A revert restores the scratch values with the messages, whatever becomes of the files.
            failed = paths.into_iter().filter(|path| writes.revertible || !path.starts_with(SCRATCH)).collect();
        }
        self.record_synced(Record::Written { failed });
        if let Some(result) = result {
            self.conclude(result, Vec::new(), true);
        }
    }

    /// Commits the edits, and then the result. Edits of mounts need a step of the driver in between.
    pub(super) fn write(&mut self, writes: Writes) {
        let in_state = writes.edits.iter().all(|edit| !edit.mounted);
        self.record_synced(Record::Writing(writes));
        if in_state {
            self.handle_written(None);
        }
    }

    fn complete(&mut self, result: ToolResult, edits: Vec<Edit>) {
        if edits.is_empty() || result.id.depth() > 0 {
            return self.conclude(result, edits, true);
        }
        if !edits.iter().all(Edit::is_scratch) {
            self.snapshot_before(&result.id);
        }
        self.write(Writes { edits, result: Some(result), revertible: true });
    }

    /// Gives a call its result, or settles it if it has been given one already.
    pub(super) fn conclude(&mut self, result: ToolResult, edits: Vec<Edit>, known: bool) {
        let id = result.id.clone();
        if self.state.open_call(&id).is_some() {
            let below = self.state.open.family(&id).into_iter().filter(|other| other.descends_from(&id));
            self.close_calls(below.collect(), "outlived the call that made it");
            self.end_subagent(&result);
            self.record_synced(Record::Result { result: result.clone(), edits: edits.clone(), known });
        } else {
            self.record_synced(Record::Settled(result.clone()));
        }
        if self.activities.remove(&id).is_some() {
            self.output.effects.push(Effect::Abandon(id));
        }
        self.output.effects.push(Effect::Deliver { result, edits });
    }

    /// Ends a call with an error that no hook has seen.
    pub(super) fn refuse(&mut self, id: &CallId, output: String) {
        self.conclude_unseen(ToolResult::error(id.clone(), output), true);
    }

    fn conclude_unseen(&mut self, result: ToolResult, known: bool) {
        let Some(call) = self.state.open_call(&result.id).map(OpenCall::effective) else { return };
        self.conclude(result.clone(), Vec::new(), known);
        self.notify(HookEvent::OnToolError { call, result });
    }

    /// Ends these open calls at once. They are in the order of their making, so children go first.
    pub(super) fn close_calls(&mut self, ids: Vec<CallId>, reason: &str) {
        for id in ids.into_iter().rev() {
            let Some(open) = self.state.open_call(&id) else { continue };
            match &open.stage {
                Stage::Waiting | Stage::Asking(_) | Stage::Parked if open.subagent.is_some() => {
                    self.refuse(&id, format!("The call {reason}."))
                }
                Stage::Waiting | Stage::Asking(_) | Stage::Parked if open.inquiry.is_none() => {
                    self.refuse(&id, format!("The call {reason}, and did not run."))
                }
                Stage::Waiting | Stage::Asking(_) | Stage::Parked | Stage::Inquiring => self
                    .refuse(&id, format!("The call {reason} after it had asked the user. A part of it may have run.")),
                Stage::Started { idempotent: true } => self.refuse(&id, format!("The call {reason}.")),
                Stage::Unknown(earlier) => self.conclude_unseen(Self::unknown_result(id, earlier), false),
                Stage::Started { idempotent: false } | Stage::Deferred => {
                    self.mark_unknown(&id, reason);
                    self.conclude_unseen(Self::unknown_result(id, reason), false);
                }
            }
        }
    }

    pub(super) fn mark_unknown(&mut self, id: &CallId, reason: &str) {
        let Some(name) = self.state.open_call(id).map(|open| open.call.name.clone()) else { return };
        self.record_synced(Record::Unknown { id: id.clone(), name, reason: reason.into() });
        if self.is_call_executing(id) {
            self.activities.remove(id);
            self.output.effects.push(Effect::Abandon(id.clone()));
        }
    }

    pub(super) fn is_unsettled(&self, id: &CallId) -> bool {
        self.state.unsettled.iter().any(|unsettled| unsettled.call.id == *id)
    }
}
