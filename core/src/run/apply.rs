//! What each record does to a run's state.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem::take;

use super::branch::unshow;
use super::call::{DoneCall, OpenCall, Stage, Terms};
use super::state::{Step, Unsettled};
use super::{CallId, Compaction, Ending, Message, Part, Question, Record, Role, RunState, ToolResult, Usage};
use crate::judgement::Doubts;
use crate::provider::Draft;
use crate::vfs::{Attributes, Edit, MEMORY, Reading, Version};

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
                | Record::Doubted { .. }
                | Record::Subagent { .. }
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
                self.copy = false;
                self.push(message);
            }
            Record::Transcribed { words } => {
                Arc::make_mut(&mut self.messages).last_mut().into_iter().for_each(|last| last.hear(words.clone()))
            }
            Record::Routed { provider, .. } => {
                (self.routing.last, self.routing.stranded) = (Some(provider), Vec::new())
            }
            Record::Escalated { provider, reason } => drop(self.routing.escalated.insert(provider, reason)),
            Record::Stranded { reasons } => self.routing.stranded = reasons,
            Record::TurnReset => self.draft = Draft::default(),
            Record::Compacted(compaction) => self.apply_compaction(compaction),
            Record::Turn { message, usage, overhead } => {
                self.routing.overhead.extend(self.routing.last.clone().zip(overhead));
                self.apply_turn(message, usage);
            }
            Record::Doubted { doubts, usage } => {
                self.usage += usage.unwrap_or_default();
                self.doubts.note(&doubts, usage.is_some());
            }
            Record::Subagent { id, records } => self.apply_subagent(&id, records),
            Record::Read { id, readings } => self.open.update(&id, |open| open.readings.extend(readings)),
            Record::Child(call) => self.open.push(OpenCall::new(call)),
            Record::Asked { question: Question { call, text, needs_user, .. }, tool } => {
                self.open.update(&call.id, |open| {
                    (open.stage, open.approved, open.needs_user) = (Stage::Asking(text), false, needs_user);
                    open.terms = Some(Terms { arguments: call.arguments, tool });
                })
            }
            Record::Approved { id } => {
                self.open.update(&id, |open| (open.stage, open.approved) = (Stage::Waiting, true))
            }
            Record::Always { grant } => drop(self.always.insert(grant)),
            Record::Repeated { id, key } => self.effects.tell(&key, id),
            Record::Started { id, terms, idempotent, lasting, once } => {
                let is_first_start = self.open_call(&id).is_some_and(|open| open.terms.is_none());
                self.open.update(&id, |open| {
                    if open.terms.as_ref() != Some(&terms) {
                        (open.approved, open.checkpoint) = (false, None);
                    }
                    (open.stage, open.terms) = (Stage::Started { idempotent }, Some(terms));
                });
                self.count_effect(&id, once);
                if let Some(call) = self.open_call(&id).filter(|_| lasting).map(OpenCall::effective)
                    && (is_first_start || !self.timeline.has_noted(&id))
                {
                    self.timeline.note_effect(call);
                }
            }
            Record::Inquired { call, inquiry } => self.open.update(&call.id, |open| {
                (open.stage, open.inquiry, open.response) = (Stage::Inquiring, Some(Box::new(inquiry)), None);
            }),
            Record::Responded { id, response } => {
                self.open.update(&id, |open| (open.stage, open.response) = (Stage::Waiting, Some(Box::new(response))))
            }
            Record::Checkpoint { id, checkpoint } => self.open.update(&id, |open| {
                open.checkpoint = Some(checkpoint);
                open.readings.retain(|reading| !reading.is_clock());
            }),
            Record::Parked { id, .. } => {
                // It gives up its turn at the files.
                self.open.update(&id, |open| {
                    open.stage = Stage::Parked;
                    open.readings.retain(Reading::is_clock);
                });
                // What it did before it asked the user stands.
                if self.open_call(&id).is_none_or(|open| open.inquiry.is_none()) {
                    self.timeline.forget_effect(&id);
                    self.count_effect(&id, false);
                }
            }
            Record::Deferred { id, since_ms } => {
                self.open.update(&id, |open| (open.stage, open.deferred_ms) = (Stage::Deferred, since_ms))
            }
            Record::Unknown { id, reason, .. } => {
                self.open.update(&id, |open| open.stage = Stage::Unknown(reason));
                let unsettled = self
                    .open_call(&id)
                    .map(|open| Unsettled { call: open.call.clone(), ran_with: open.effective().arguments });
                self.unsettled.extend(unsettled);
            }
            Record::Writing(writes) => self.writes = Some(writes),
            Record::Written { failed } => self.apply_writes(&failed.into_iter().collect()),
            Record::Result { result, edits, known } => self.apply_result(result, edits, known),
            Record::Settled(result) => self.apply_settlement(result),
            Record::Snapshot(snapshot) => {
                let open = self.open.iter().map(|open| open.call.id.clone()).filter(|id| id.depth() == 0);
                self.timeline.push(snapshot, open.collect(), self.window.clone());
            }
            Record::Reverted { snapshot } => self.apply_revert(snapshot),
            Record::Finished { .. } | Record::Failed { .. } => {
                (self.step, self.draft) = (Step::Idle, Draft::default());
                self.end_effects();
                self.doubts = Doubts::default();
                (self.routing.escalated, self.routing.stranded) = Default::default();
            }
            Record::Rewound { keep, again } => self.apply_rewind(keep, again),
            Record::Described { title, metadata } => {
                self.title = title.unwrap_or(take(&mut self.title));
                self.metadata = metadata.unwrap_or(take(&mut self.metadata));
            }
            Record::HandedOver => self.handed_over = true,
        }
    }

    pub(super) fn latest_id(&self) -> u64 {
        self.seq.saturating_add(self.ids_taken.unwrap_or(0))
    }

    fn push(&mut self, mut message: Message) {
        message.id = Some(self.latest_id());
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn count_effect(&mut self, id: &CallId, counted: bool) {
        if self.open_call(id).is_some_and(|open| open.counted != counted) {
            self.open.update(id, |open| open.counted = counted);
            self.effects.count(&self.open, id, counted);
        }
    }

    fn apply_turn(&mut self, message: Message, usage: Usage) {
        self.turns = self.turns.saturating_add(1);
        self.request_turns = self.request_turns.saturating_add(1);
        self.usage += usage;
        self.draft = Draft::default();
        self.doubts.after_turn(&message);
        self.open = message.calls().cloned().map(OpenCall::new).collect();
        if !self.open.is_empty() {
            self.step = Step::Tools;
        }
        if !message.parts().is_empty() {
            self.push(message);
            self.routing.seen.extend(self.routing.last.clone().map(|provider| (provider, self.messages.len())));
        }
    }

    fn apply_compaction(&mut self, Compaction { window, usage, .. }: Compaction) {
        self.usage += usage;
        if window.fits(&self.messages) {
            self.window = window;
        }
        self.routing.forget_prompts();
    }

    fn apply_subagent(&mut self, id: &CallId, records: Vec<Record>) {
        self.open.update(id, |open| {
            let inner = open.subagent.get_or_insert_with(|| Box::new(Self::of_subagent(&open.call)));
            for record in records {
                match &record {
                    Record::Turn { usage, .. }
                    | Record::Doubted { usage: Some(usage), .. }
                    | Record::Compacted(Compaction { usage, .. }) => self.usage += *usage,
                    Record::Finished { stop, text, .. } => open.ending = Some(Ending::Finished(*stop, text.clone())),
                    Record::Failed { error, .. } => open.ending = Some(Ending::Failed(error.clone())),
                    _ => {}
                }
                inner.apply(record);
            }
        });
    }

    fn apply_writes(&mut self, failed: &BTreeSet<String>) {
        let Some(writes) = self.writes.take() else { return };
        for edit in writes.edits.into_iter().filter(|edit| !failed.contains(&edit.path)) {
            if !edit.mounted {
                self.files.apply(&edit);
                self.note_attributes(&edit);
            } else if edit.path.strip_prefix(MEMORY).is_some_and(|rest| rest.starts_with('/')) {
                let own = self.memories.remove(&edit.path).unwrap_or(Version::Absent);
                // What a revert brings back may be another run's.
                let is_own = own == edit.before && (writes.revertible || own != Version::Absent);
                if is_own && edit.after != Version::Absent {
                    self.memories.insert(edit.path.clone(), edit.after.clone());
                }
            }
            if writes.revertible {
                self.timeline.note_edit(edit);
            }
        }
    }

    fn note_attributes(&mut self, edit: &Edit) {
        let kept = self.attributes.remove(&edit.path).and_then(|earlier| earlier.mode);
        let attributes = Attributes { mode: edit.becomes.mode.or(kept), ..edit.becomes };
        if edit.after != Version::Absent && !attributes.is_empty() {
            self.attributes.insert(edit.path.clone(), attributes);
        }
    }

    fn apply_result(&mut self, result: ToolResult, edits: Vec<Edit>, known: bool) {
        if known && !result.has_run() {
            self.count_effect(&result.id, false);
        }
        if let Some(open) = self.open.get(&result.id).filter(|open| matches!(open.stage, Stage::Asking(_))) {
            self.effects.decline(&open.call, open.arguments());
        }
        let Some(OpenCall { call, .. }) = self.open.remove(&result.id) else { return };
        if known {
            self.unsettled.retain(|unsettled| unsettled.call.id != result.id);
        }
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
        if !result.has_run() {
            self.effects.forget(&result.id);
        }
        if let Some(done) = self.done.get_mut(&result.id) {
            done.result = result;
            return;
        }
        let holder = self.messages.iter().rposition(|message| message.results().any(|old| old.id == result.id));
        let Some(index) = holder else { return };
        if index < self.window.start {
            let call = self.messages[..index].last().and_then(|turn| turn.calls().find(|call| call.id == result.id));
            call.inspect(|call| self.window.note_late_result(call, &result));
        }
        if let Some(old) = Arc::make_mut(&mut self.messages)[index].results_mut().find(|old| old.id == result.id) {
            *old = result;
        }
    }

    /// Calls that were open at the snapshot stay in the transcript with a result that says what
    /// became of them, so that neither the machine nor the model makes them again.
    fn apply_revert(&mut self, snapshot: u64) {
        let Some(span) = self.timeline.rewind(snapshot) else { return };
        let count = span.snapshot.message_count;
        unshow(&mut self.routing, &mut self.window, count, &span.window);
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
