//! A call's way to its execution: review, consent and intent.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use serde_json::Value;

use super::limits::check_value;
use super::{Answer, Effect, Input, Machine, Verdict};
use crate::digest::digest;
use crate::run::call::{OpenCall, Stage, Terms};
use crate::run::{CallId, Execution, Record, ToolCall, ToolResult};
use crate::tool::ToolSpec;

/// What the machine needs to know of a tool.
#[derive(Debug, Clone)]
pub(super) struct Traits {
    pub(super) idempotent: bool,
    pub(super) repeatable: bool,
    high_impact: bool,
    local_only: bool,
    pub(super) remote: bool,
    fingerprint: String,
}

impl Traits {
    pub(super) fn by_name(specs: &[ToolSpec]) -> BTreeMap<String, Self> {
        let traits = |spec: &ToolSpec| {
            let &ToolSpec { idempotent, repeatable, high_impact, local_only, remote, .. } = spec;
            let fingerprint = spec.fingerprint();
            (spec.name.clone(), Self { idempotent, repeatable, high_impact, local_only, remote, fingerprint })
        };
        specs.iter().map(traits).collect()
    }

    /// Whether a revert cannot undo a call of it.
    pub(super) fn lasts(&self) -> bool {
        self.high_impact || !self.idempotent
    }

    pub(super) fn runs_once(&self) -> bool {
        !self.idempotent && !self.repeatable
    }
}

/// What this process is doing about an open call. A call with none has not been looked at yet.
#[derive(Debug, Clone)]
pub(super) enum Activity {
    /// Its parent, executing in this process, has asked for it.
    Requested,
    Reviewing,
    Allowed {
        arguments: Value,
        questions: Vec<String>,
    },
    Executing {
        stalled: bool,
    },
    Settling,
    /// It waits for the network to change.
    Parked,
}

/// The calls that an input can set going. A step of one must not cost a look at thousands of others.
pub(super) enum Concern {
    AllCalls,
    /// This call, and those above and below it.
    Family(CallId),
    NoCall,
}

impl Concern {
    pub(super) fn of(input: &Input) -> Self {
        match input {
            Input::Answer { answer: Answer::Always, .. } => Self::AllCalls,
            Input::Answer { id, .. }
            | Input::Respond { id, .. }
            | Input::Reviewed { id, .. }
            | Input::Returned { id, .. }
            | Input::Overdue(id)
            | Input::Child { call: ToolCall { id, .. }, .. }
            | Input::Supply(ToolResult { id, .. })
            | Input::Resolved { result: ToolResult { id, .. }, .. } => Self::Family(id.clone()),
            Input::Stalled { .. }
            | Input::Checkpoint { .. }
            | Input::Inquire { .. }
            | Input::Idle { .. }
            | Input::GoingOn(_) => Self::NoCall,
            _ => Self::AllCalls,
        }
    }
}

impl Machine {
    pub(super) fn advance_calls(&mut self, concern: &Concern) {
        let ids = match concern {
            Concern::AllCalls => self.state.open.ids(),
            Concern::Family(id) => self.state.open.family(id),
            Concern::NoCall => return,
        };
        let was_local_only = self.state.local_only;
        // Children first: a parent is settled only once they are.
        ids.iter().rev().for_each(|id| self.recover(id));
        ids.iter().for_each(|id| self.advance_call(id));
        // The label rules out the remote calls that still wait for consent.
        if self.state.local_only != was_local_only {
            self.advance_calls(&Concern::AllCalls);
        }
    }

    /// Finds the calls that a kill cut off, and that must not run again.
    fn recover(&mut self, id: &CallId) {
        let Some(open) = self.state.open_call(id) else { return };
        let Stage::Started { idempotent } = open.stage else { return };
        let still_idempotent = self.tool_of(&open.call).is_none_or(|tool| tool.idempotent);
        if !(self.is_call_executing(id) || idempotent && still_idempotent) {
            self.mark_unknown(id, "was interrupted by a restart");
        }
    }

    fn advance_call(&mut self, id: &CallId) {
        let Some(open) = self.state.open_call(id) else { return };
        let activity = self.activities.get(id);
        if let Stage::Unknown(reason) = &open.stage {
            let is_unknown = |other: &OpenCall| matches!(other.stage, Stage::Unknown(_));
            if !matches!(activity, Some(Activity::Settling)) && !self.state.open.below(id).any(is_unknown) {
                let (call, idempotency_key) = (open.effective(), self.idempotency_key(open));
                self.output.effects.push(Effect::Settle { call, idempotency_key, reason: reason.clone() });
                self.activities.insert(id.clone(), Activity::Settling);
            }
            return;
        }
        if self.is_call_executing(id) {
            return self.pass_on_response(id);
        }
        let wanted = id.parent().is_none_or(|parent| activity.is_some() && self.is_call_executing(&parent));
        if !wanted || matches!(open.stage, Stage::Deferred | Stage::Inquiring) {
            return;
        }
        match activity {
            // Also after a restart, because an app update may have changed the tools or the hooks.
            None | Some(Activity::Requested) => {
                self.output.effects.push(Effect::Review(open.call.clone()));
                self.activities.insert(id.clone(), Activity::Reviewing);
            }
            Some(Activity::Allowed { arguments, questions }) => {
                self.ask_or_start(open.clone(), arguments.clone(), questions.clone())
            }
            Some(_) => {}
        }
    }

    fn ask_or_start(&mut self, open: OpenCall, mut arguments: Value, questions: Vec<String>) {
        let ToolCall { id, name, .. } = open.call.clone();
        let Some(tool) = self.tool_of(&open.call).cloned() else {
            return self.refuse(&id, format!("There is no tool named {name}."));
        };
        if tool.remote && self.state.local_only {
            return self
                .refuse(&id, format!("{name} cannot be used, because this run's data must stay on the device."));
        }
        // A call that is run again keeps the arguments that it was started on.
        if let Some(terms) = &open.terms
            && (open.inquiry.is_some() || matches!(open.stage, Stage::Started { .. }) && terms.tool == tool.fingerprint)
        {
            arguments = terms.arguments.clone();
        }
        let terms = Terms { arguments, tool: tool.fingerprint.clone() };
        if !self.clear(&open, &tool, &terms, questions) {
            return;
        }
        if tool.local_only && !self.state.local_only {
            self.record(Record::LocalOnly);
        }
        let lasting = tool.lasts();
        if lasting {
            self.snapshot_before(&id);
        }
        let (idempotent, once) = (tool.idempotent, tool.runs_once());
        self.record_synced(Record::Started { id: id.clone(), terms, idempotent, lasting, once });
        let Some(started) = self.state.open_call(&id) else { return };
        self.output.effects.push(Effect::Execute(Execution {
            run_id: self.state.id.clone(),
            call: started.effective(),
            idempotency_key: self.idempotency_key(started),
            checkpoint: started.checkpoint.clone(),
            readings: started.readings.clone(),
            earlier_calls: self.earlier_calls(&id),
            answered: started.answered(),
        }));
        self.activities.insert(id, Activity::Executing { stalled: false });
    }

    pub(super) fn handle_reviewed(&mut self, id: CallId, verdict: Verdict) {
        if !matches!(self.activities.get(&id), Some(Activity::Reviewing)) {
            return;
        }
        match verdict {
            Verdict::Deny(output) => self.conclude(ToolResult::error(id, output), Vec::new(), true),
            Verdict::Done(result) => self.conclude(result, Vec::new(), true),
            Verdict::Allow { arguments, questions } => match check_value(&arguments) {
                Ok(()) => drop(self.activities.insert(id, Activity::Allowed { arguments, questions })),
                Err(refusal) => self.refuse(&id, refusal.to_string()),
            },
        }
    }

    /// Lets the calls that wait for a network try again.
    pub(super) fn unpark(&mut self) {
        self.overtaken = self.activities.keys().filter(|id| self.is_call_executing(id)).cloned().collect();
        let parked = self.activities.values_mut().filter(|activity| matches!(activity, Activity::Parked));
        parked.for_each(|activity| *activity = Activity::Requested);
    }

    pub(super) fn handle_stalled(&mut self, id: &CallId, now: bool) {
        if let Some(Activity::Executing { stalled }) = self.activities.get_mut(id) {
            *stalled = now;
        }
    }

    /// One snapshot covers a call and all its children.
    pub(super) fn snapshot_before(&mut self, id: &CallId) {
        let top = id.top();
        let covered = self.state.timeline.snapshots().rev().any(|snapshot| snapshot.before_call.as_ref() == Some(&top));
        if let Some(open) = self.state.open_call(&top).filter(|_| !covered) {
            self.take_snapshot(open.call.name.clone(), Some(top));
        }
    }

    /// Whether the run has open calls, none of which can move without outside help.
    pub(super) fn all_calls_wait(&self) -> bool {
        if !self.state.open.any_waits() {
            return false;
        }
        let waits_outside = |open: &OpenCall| match (&open.stage, self.activities.get(&open.call.id)) {
            (Stage::Asking(_), Some(Activity::Allowed { .. })) | (_, Some(Activity::Parked)) => true,
            (stage, _) => matches!(stage, Stage::Deferred | Stage::Inquiring),
        };
        // Otherwise the call whose turn it was has ended, and a stalled one is about to go on.
        let may_hold_turn = |id: &CallId| id.depth() > 0 || self.holder_of_files().as_ref() == Some(id);
        let turn_may_be_held = self.state.open.iter().any(|open| waits_outside(open) && may_hold_turn(&open.call.id));
        let dormant = |open: &OpenCall| match self.activities.get(&open.call.id) {
            None => open.call.id.depth() > 0,
            Some(Activity::Executing { stalled: true }) => turn_may_be_held,
            Some(Activity::Executing { .. }) => !self.is_working(&open.call.id),
            Some(_) => false,
        };
        self.state.open.iter().any(waits_outside)
            && self.state.open.iter().all(|open| waits_outside(open) || dormant(open))
    }

    /// Whether some tool's code is running, and not just waiting for the run.
    pub(super) fn is_executing(&self) -> bool {
        let stalled =
            self.activities.values().any(|activity| matches!(activity, Activity::Executing { stalled: true }));
        let turn_may_be_held = self.activities.keys().any(|id| id.depth() > 0) || self.holder_of_files().is_some();
        self.activities.keys().any(|id| self.is_working(id)) || (stalled && !turn_may_be_held)
    }

    pub(super) fn is_call_executing(&self, id: &CallId) -> bool {
        matches!(self.activities.get(id), Some(Activity::Executing { .. }))
    }

    fn is_working(&self, id: &CallId) -> bool {
        matches!(self.activities.get(id), Some(Activity::Executing { stalled: false }))
            && self.activities.range(id.descendants()).next().is_none()
            && !self.is_inquiring(id)
    }

    /// It covers the arguments, because a run resumed from an old export may give a new call an
    /// old id.
    fn idempotency_key(&self, open: &OpenCall) -> String {
        digest(serde_json::json!([self.state.id, self.state.nonce, open.call]).to_string())
    }
}
