//! The journal's records, and what each does to a run's state.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem::take;

use serde::{Deserialize, Serialize};

use super::call::{DoneCall, OpenCall, Stage, Terms};
use super::state::{Step, Unsettled, Writes};
use super::{
    CallId, Checkpoint, FailureKind, Message, Part, Question, Role, RunState, Snapshot, Stop, ToolCall, ToolResult,
    Usage,
};
use crate::provider::Draft;
use crate::route::Obstacle;
use crate::vfs::{Edit, Reading};

/// One change to a run. Its JSON is a stored format, described in `docs/formats.md`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Record {
    /// The first record of a journal: a new run, or an imported one.
    Base(Box<RunState>),
    /// The next records come from a new `owner`, which found a draft with so many bytes of `text`
    /// and `reasoning`, and perhaps `unfinished` work.
    Opened { owner: u32, unfinished: bool, text: usize, reasoning: usize },
    /// The run's data must stay on the device from now on.
    LocalOnly,
    /// The user's message.
    User(Message),
    /// The `provider` of the next turn.
    Routed { provider: String, reason: String },
    /// This `provider` is the last choice for the rest of the request.
    Escalated { provider: String, reason: String },
    /// No provider can serve the turn now.
    Stranded { reasons: Vec<Obstacle> },
    /// The draft is discarded.
    TurnReset,
    /// A finished turn. Its calls are now open.
    Turn { message: Message, usage: Usage },
    /// What a tool saw of the clock and the files, on its way to the `Child` that follows.
    Read { id: CallId, readings: Vec<Reading> },
    /// A call that a tool made.
    Child(ToolCall),
    /// The user is asked about a call to the `tool` with this fingerprint.
    Asked { question: Question, tool: String },
    /// The user said yes.
    Approved { id: CallId },
    /// The intent to run a call on these `terms`. It is `lasting` if a revert cannot undo it.
    Started { id: CallId, terms: Terms, idempotent: bool, lasting: bool },
    /// A call's progress.
    Checkpoint { id: CallId, checkpoint: Checkpoint },
    /// A call's result will come from outside.
    Deferred { id: CallId },
    /// A call never left the device, so it can be started again.
    Parked { id: CallId, reason: String },
    /// A call was cut off. Making it again needs consent until it is settled.
    Unknown { id: CallId, name: String, reason: String },
    /// Writes that take effect together, and the result that follows once they have. Where some
    /// are in mounts, they are applied between this record and `Written`.
    Writing(Writes),
    /// The writes were applied, apart from these `failed` paths.
    Written { failed: Vec<String> },
    /// A call's one result, with a child's `edits`. Unless it is `known`, the call stays unsettled.
    Result { result: ToolResult, edits: Vec<Edit>, known: bool },
    /// The true result of a call that has a result saying it is unknown.
    Settled(ToolResult),
    /// A snapshot.
    Snapshot(Snapshot),
    /// The transcript goes back to this `snapshot`. The undoing of writes follows as `Writing`.
    Reverted { snapshot: u64 },
    /// The request is over.
    Finished { stop: Stop, text: String, usage: Usage },
    /// The request is over, and failed.
    Failed {
        error: String,
        #[serde(default)]
        kind: FailureKind,
    },
    /// The run belongs to another device.
    HandedOver,
}

impl RunState {
    /// Applies the record with the next sequence number. A record that fits nothing changes only
    /// that number, so no journal can cause a panic.
    #[doc(hidden)]
    pub fn apply(&mut self, record: Record) {
        self.seq = self.seq.saturating_add(1);
        let buffered = matches!(
            record,
            Record::Opened { .. }
                | Record::User(_)
                | Record::Routed { .. }
                | Record::Escalated { .. }
                | Record::TurnReset
                | Record::Turn { .. }
                | Record::Read { .. }
                | Record::Child(_)
        );
        if !buffered {
            self.synced_seq = self.seq;
        }
        match record {
            Record::Base(state) => *self = *state,
            Record::Opened { owner, .. } => self.lineage.join(owner, self.seq),
            Record::LocalOnly => self.local_only = true,
            Record::User(message) => {
                (self.step, self.request_turns, self.usage) = (Step::Model, 0, Usage::default());
                self.push(message);
            }
            Record::Routed { provider, .. } => {
                (self.routing.last, self.routing.stranded) = (Some(provider), Vec::new())
            }
            Record::Escalated { provider, reason } => drop(self.routing.escalated.insert(provider, reason)),
            Record::Stranded { reasons } => self.routing.stranded = reasons,
            Record::TurnReset => self.draft = Draft::default(),
            Record::Turn { message, usage } => self.apply_turn(message, usage),
            Record::Read { id, readings } => self.update(&id, |open| open.readings.extend(readings)),
            Record::Child(call) => self.open.push(OpenCall::new(call)),
            Record::Asked { question: Question { call, text }, tool } => self.update(&call.id, |open| {
                (open.stage, open.approved) = (Stage::Asking(text), false);
                open.terms = Some(Terms { arguments: call.arguments, tool });
            }),
            Record::Approved { id } => self.update(&id, |open| (open.stage, open.approved) = (Stage::Waiting, true)),
            Record::Started { id, terms, idempotent, lasting } => {
                self.update(&id, |open| {
                    if open.terms.as_ref() != Some(&terms) {
                        (open.approved, open.checkpoint) = (false, None);
                    }
                    (open.stage, open.terms) = (Stage::Started { idempotent }, Some(terms));
                });
                if let Some(call) = self.open_call(&id).filter(|_| lasting).map(OpenCall::effective) {
                    self.timeline.note_effect(call);
                }
            }
            Record::Checkpoint { id, checkpoint } => self.update(&id, |open| {
                open.checkpoint = Some(checkpoint);
                open.readings.retain(|reading| !reading.is_clock());
            }),
            Record::Parked { id, .. } => {
                // It gives up its turn at the files.
                self.update(&id, |open| {
                    open.stage = Stage::Parked;
                    open.readings.retain(Reading::is_clock);
                });
                self.timeline.forget_effect(&id);
            }
            Record::Deferred { id } => self.update(&id, |open| open.stage = Stage::Deferred),
            Record::Unknown { id, reason, .. } => {
                self.update(&id, |open| open.stage = Stage::Unknown(reason));
                let unsettled = self
                    .open_call(&id)
                    .map(|open| Unsettled { call: open.call.clone(), ran_with: open.effective().arguments });
                self.unsettled.extend(unsettled);
            }
            Record::Writing(writes) => self.writes = Some(writes),
            Record::Written { failed } => self.apply_writes(&failed),
            Record::Result { result, edits, known } => self.apply_result(result, edits, known),
            Record::Settled(result) => self.apply_settlement(result),
            Record::Snapshot(snapshot) => {
                let open = self.open.iter().map(|open| open.call.id.clone()).filter(|id| id.depth() == 0);
                self.timeline.push(snapshot, open.collect());
            }
            Record::Reverted { snapshot } => self.apply_revert(snapshot),
            Record::Finished { .. } | Record::Failed { .. } => {
                (self.step, self.draft) = (Step::Idle, Draft::default());
                (self.routing.escalated, self.routing.stranded) = Default::default();
            }
            Record::HandedOver => self.handed_over = true,
        }
    }

    fn push(&mut self, message: Message) {
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn update(&mut self, id: &CallId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.open.iter_mut().find(|open| open.call.id == *id) {
            change(open);
        }
    }

    fn apply_turn(&mut self, message: Message, usage: Usage) {
        self.turns = self.turns.saturating_add(1);
        self.request_turns = self.request_turns.saturating_add(1);
        self.usage += usage;
        self.draft = Draft::default();
        self.open = message.calls().cloned().map(OpenCall::new).collect();
        if !self.open.is_empty() {
            self.step = Step::Tools;
        }
        if !message.parts().is_empty() {
            self.push(message);
            self.routing.seen.extend(self.routing.last.clone().map(|provider| (provider, self.messages.len())));
        }
    }

    fn apply_writes(&mut self, failed: &[String]) {
        let Some(writes) = self.writes.take() else { return };
        for edit in writes.edits.into_iter().filter(|edit| !failed.contains(&edit.path)) {
            if !edit.mounted {
                self.files.apply(&edit);
            }
            if writes.revertible {
                self.timeline.note_edit(edit);
            }
        }
    }

    fn apply_result(&mut self, result: ToolResult, edits: Vec<Edit>, known: bool) {
        let Some(index) = self.open.iter().position(|open| open.call.id == result.id) else { return };
        if known {
            self.unsettled.retain(|unsettled| unsettled.call.id != result.id);
        }
        let call = self.open.remove(index).call;
        self.done.insert(call.id.clone(), DoneCall { call, result, edits });
        if self.open.is_empty() {
            let mut done = take(&mut self.done);
            let calls = self.messages.last().into_iter().flat_map(Message::calls);
            let results = calls.filter_map(|call| done.remove(&call.id)).map(|done| Part::Result(done.result));
            self.push(Message::new(Role::Tool, results));
            self.step = Step::Model;
        }
    }

    fn apply_settlement(&mut self, result: ToolResult) {
        self.unsettled.retain(|unsettled| unsettled.call.id != result.id);
        if let Some(done) = self.done.get_mut(&result.id) {
            done.result = result;
            return;
        }
        let holder = self.messages.iter().rposition(|message| message.results().any(|old| old.id == result.id));
        if let Some(index) = holder
            && let Some(old) = Arc::make_mut(&mut self.messages)[index].results_mut().find(|old| old.id == result.id)
        {
            *old = result;
        }
    }

    /// Calls that were open at the snapshot stay in the transcript with a result that says what
    /// became of them, so that neither the machine nor the model makes them again.
    fn apply_revert(&mut self, snapshot: u64) {
        let Some(span) = self.timeline.rewind(snapshot) else { return };
        let count = span.snapshot.message_count;
        self.routing.seen.values_mut().for_each(|seen| *seen = count.min(*seen));
        let messages = Arc::make_mut(&mut self.messages);
        messages.truncate(count.saturating_add(usize::from(!span.open.is_empty())));
        let results = messages.get_mut(count).into_iter().flat_map(Message::results_mut);
        for result in results.filter(|result| span.open.contains(&result.id)) {
            let stands = span.effects.iter().any(|call| call.id == result.id || call.id.descends_from(&result.id));
            let output = match stands {
                true => {
                    "The user undid this call's file changes. It had run, and its other effects remain. Do not repeat it."
                }
                false => "The user undid this call. Do not repeat it.",
            };
            *result = ToolResult::error(result.id.clone(), output);
        }
    }
}
