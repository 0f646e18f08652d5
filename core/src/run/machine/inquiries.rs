//! A call that waits midway, for the user's answer or for something else. While it waits nothing of
//! it is on its way, so a kill leaves no doubt. Its intent is committed anew before it goes on.

use alloc::format;
use alloc::string::String;

use super::limits::check_value;
use super::{Effect, Machine, Refusal};
use crate::run::call::Stage;
use crate::run::{CallId, Inquiry, Record, Response};

impl Machine {
    pub(super) fn handle_inquiry(&mut self, id: CallId, inquiry: Inquiry) -> Result<(), Refusal> {
        check_value(&inquiry.state)?;
        inquiry.form.iter().try_for_each(|form| check_value(form.as_json()))?;
        let open = self.state.open_call(&id).filter(|_| self.is_call_executing(&id)).ok_or(Refusal::NotWaiting(id))?;
        self.record_synced(Record::Inquired { call: open.effective(), inquiry });
        Ok(())
    }

    pub(super) fn handle_response(&mut self, id: CallId, response: Response) -> Result<(), Refusal> {
        if !self.is_inquiring(&id) {
            return Err(Refusal::NoQuestion(id));
        }
        if let Response::Accepted(values) = &response {
            check_value(&values.clone().into())?;
        }
        self.record_synced(Record::Responded { id, response });
        Ok(())
    }

    pub(super) fn handle_idle(&mut self, id: CallId, reason: String) -> Result<(), Refusal> {
        if !self.is_call_executing(&id) {
            return Err(Refusal::NotWaiting(id));
        }
        self.record_synced(Record::Parked { id, reason });
        Ok(())
    }

    pub(super) fn handle_going_on(&mut self, id: CallId) -> Result<(), Refusal> {
        if !self.is_call_executing(&id) {
            return Err(Refusal::NotWaiting(id));
        }
        self.start_again(&id);
        Ok(())
    }

    /// Gives an executing call the answer that it waits for, if that has come.
    pub(super) fn pass_on_response(&mut self, id: &CallId) {
        let Some(open) = self.state.open_call(id).filter(|open| open.stage == Stage::Waiting) else { return };
        let Some(response) = open.response.as_deref().cloned() else { return };
        if self.state.local_only && self.tool_of(&open.call).is_none_or(|tool| tool.remote) {
            let cause = "this run's data must stay on the device";
            return self.refuse(id, format!("The user's answer was not passed on, because {cause}."));
        }
        self.start_again(id);
        self.output.effects.push(Effect::Respond { id: id.clone(), response });
    }

    /// Ends the wait of an executing call.
    pub(super) fn start_again(&mut self, id: &CallId) {
        let Some(open) = self.state.open_call(id).filter(|open| !matches!(open.stage, Stage::Started { .. })) else {
            return;
        };
        let Some(terms) = open.terms.clone() else { return };
        let tool = self.tool_of(&open.call);
        let (idempotent, lasting, once) =
            tool.map_or((false, true, true), |tool| (tool.idempotent, tool.lasts(), tool.runs_once()));
        self.record_synced(Record::Started { id: id.clone(), terms, idempotent, lasting, once });
    }

    pub(super) fn is_inquiring(&self, id: &CallId) -> bool {
        self.state.open_call(id).is_some_and(|open| open.stage == Stage::Inquiring)
    }
}
