//! The model's side of the loop.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::mem::take;

use serde_json::Value;

use super::limits::{MAX_CALLS_PER_TURN, MAX_MESSAGE_BYTES, bytes_of, check_depth};
use super::{Effect, Machine, Rules};
use crate::judgement::Doubt;
use crate::provider::{Draft, ModelEvent};
use crate::route::Obstacle;
use crate::run::state::Step;
use crate::run::{Compaction, FailureKind, Message, Part, Record, Role, Stop, ToolCall, Usage};

/// What a turn in progress has beyond its draft.
#[derive(Debug, Default)]
pub(super) struct Turn {
    pub(super) provider: String,
    pub(super) rules: Rules,
    pub(super) calls: Vec<ToolCall>,
    /// About the calls that were taken out of `calls`.
    pub(super) doubts: Vec<Doubt>,
    call_bytes: usize,
    pub(super) opaque: Option<String>,
    usage: Usage,
    /// The cost of what was taken back.
    wasted: Usage,
    stop: Option<Stop>,
    /// Something changed while providers were being tried, so their obstacles may be gone.
    outdated: bool,
}

impl Turn {
    /// With what was taken back.
    pub(super) fn cost(&self) -> Usage {
        let mut usage = self.usage;
        usage += self.wasted;
        usage
    }

    fn message(&self, draft: &Draft) -> Message {
        let reasoning = (!draft.reasoning.is_empty()).then(|| Part::Reasoning(draft.reasoning.clone()));
        let text = (!draft.text.is_empty()).then(|| Part::Text(draft.text.clone()));
        let opaque = self.opaque.clone().map(|data| Part::Opaque { provider: self.provider.clone(), data });
        let calls = self.calls.iter().cloned().map(Part::Call);
        Message::new(Role::Assistant, reasoning.into_iter().chain(text).chain(calls).chain(opaque))
    }
}

impl Machine {
    pub(super) fn advance_turn(&mut self) {
        if self.state.step != Step::Model || self.turn.is_some() || self.stranded {
            return;
        }
        if self.state.request_turns >= self.limits.max_turns {
            self.finish(Stop::MaxTurns, String::new());
        } else if self.has_spent_budget() {
            self.finish(Stop::TokenBudget, String::new());
        } else {
            self.turn = Some(Turn::default());
            self.output.effects.push(Effect::CallModel);
        }
    }

    /// Whether the request may start no further turn, for the tokens that it has cost.
    pub fn has_spent_budget(&self) -> bool {
        let spent = self.state.usage.input_tokens.saturating_add(self.state.usage.output_tokens);
        self.limits.token_budget.is_some_and(|budget| spent >= budget)
    }

    /// One that a late result or a revert has overtaken is dropped.
    pub(super) fn handle_compacted(&mut self, revision: u64, compaction: Compaction) {
        let streaming = self.turn.as_ref().is_some_and(|turn| !turn.provider.is_empty());
        if revision != self.view.revision() || streaming {
            return;
        }
        if self.draft().is_some() {
            self.record(Record::TurnReset);
        }
        self.record_synced(Record::Compacted(compaction));
    }

    pub(super) fn handle_routed(&mut self, provider: String, reason: String, continues: bool) {
        let Some(turn) = &mut self.turn else { return };
        turn.provider.clone_from(&provider);
        if self.draft().is_some_and(|draft| !continues || draft.provider != provider) {
            self.record(Record::TurnReset);
        }
        self.record(Record::Routed { provider, reason });
    }

    pub(super) fn handle_escalated(&mut self, provider: String, reason: String) {
        if self.turn.is_some() {
            self.record(Record::Escalated { provider, reason });
        }
    }

    pub(super) fn handle_stranded(&mut self, reasons: Vec<Obstacle>) {
        if self.stop_model().is_some_and(|turn| !turn.outdated) {
            self.stranded = true;
            self.record_synced(Record::Stranded { reasons });
        }
    }

    pub(super) fn handle_reroute(&mut self) {
        self.stranded = false;
        if let Some(turn) = &mut self.turn {
            turn.outdated = true;
        }
    }

    pub(super) fn handle_gave_up(&mut self) {
        self.take_back_turn();
        if let Some(turn) = &mut self.turn {
            turn.provider.clear();
        }
    }

    fn take_back_turn(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        (turn.calls, turn.call_bytes, turn.opaque) = Default::default();
        turn.wasted += take(&mut turn.usage);
        if self.draft().is_some() {
            self.record(Record::TurnReset);
        }
    }

    pub(super) fn handle_model(&mut self, event: ModelEvent) {
        let Some(turn) = &mut self.turn else { return };
        let draft = &mut self.state.draft;
        match event {
            ModelEvent::Text(text) => draft.text.push_str(&text),
            ModelEvent::Reasoning(text) => draft.reasoning.push_str(&text),
            ModelEvent::Progress(notes) => draft.progress.push_str(&notes),
            ModelEvent::Opaque(data) => turn.opaque = Some(data),
            ModelEvent::Usage(usage) => turn.usage = usage,
            ModelEvent::Call { .. } if turn.calls.len() >= MAX_CALLS_PER_TURN => {
                return self.fail(
                    FailureKind::Other,
                    format!("the model made more than {MAX_CALLS_PER_TURN} calls in one turn"),
                );
            }
            ModelEvent::Call { name, arguments } => {
                // A string fails validation, so the model is told.
                let arguments =
                    check_depth(&arguments).map_or_else(|refusal| Value::String(refusal.to_string()), |()| arguments);
                let id = format!("{}.{}", self.state.turns.saturating_add(1), turn.calls.len());
                turn.call_bytes += name.len() + bytes_of(&arguments);
                turn.calls.push(ToolCall::new(id, name, arguments));
            }
            ModelEvent::Confidence(sure) => {
                let is_sound = [sure.call, sure.name, sure.argument].iter().all(|it| (0.0..=1.0).contains(it));
                turn.calls.last_mut().into_iter().for_each(|call| call.confidence = is_sound.then_some(sure));
            }
            ModelEvent::Reset => return self.take_back_turn(),
            ModelEvent::Done(stop) => {
                turn.stop = Some(stop);
                turn.check_calls(self.view.messages());
                if turn.calls.is_empty() && !turn.doubts.is_empty() {
                    return self.take_back_doubted();
                }
                self.output.effects.push(Effect::ReviewTurn(turn.message(draft), stop));
            }
        }
        // An empty draft is not stored, so it must not differ from none.
        if !draft.is_empty() {
            draft.provider.clone_from(&turn.provider);
        }
        let Draft { text, reasoning, progress, .. } = draft;
        let opaque = turn.opaque.as_ref().map_or(0, String::len);
        if text.len() + reasoning.len() + progress.len() + opaque + turn.call_bytes > MAX_MESSAGE_BYTES {
            self.fail(FailureKind::Other, "the model's turn is longer than 32 MiB".into());
        }
    }

    pub(super) fn accept_turn(&mut self) {
        if let Some(turn @ Turn { stop: Some(stop), .. }) = self.stop_model() {
            self.commit_turn(turn, stop);
        }
    }

    /// Keeps the text that the user has seen, and drops the calls.
    pub(super) fn cancel_turn(&mut self) {
        let turn = self.stop_model().unwrap_or_default();
        self.commit_turn(Turn { calls: Vec::new(), doubts: Vec::new(), opaque: None, ..turn }, Stop::Cancelled);
    }

    pub(super) fn fail(&mut self, kind: FailureKind, error: String) {
        if self.stop_model().is_none() {
            return;
        }
        if self.draft().is_some() {
            self.record(Record::TurnReset);
        }
        self.end(Record::Failed { error, kind });
    }

    pub(super) fn stop_model(&mut self) -> Option<Turn> {
        self.output.stop_model = true;
        self.turn.take()
    }

    fn commit_turn(&mut self, turn: Turn, stop: Stop) {
        let counted = i64::try_from(turn.usage.input_tokens).ok().filter(|tokens| *tokens > 0);
        let overhead = counted.map(|tokens| tokens.saturating_sub_unsigned(self.view.tokens()));
        let message = turn.message(&self.state.draft);
        let text = message.text();
        self.record(Record::Turn { message, usage: turn.cost(), overhead });
        self.record_doubts(turn.doubts, None);
        // A turn with calls is synced along with the first of their intents or results.
        match self.state.step {
            Step::Tools => {
                self.stop_repeats();
                self.keep_to(&turn.rules);
            }
            _ => self.finish(stop, text),
        }
    }
}
