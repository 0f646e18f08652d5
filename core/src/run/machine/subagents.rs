//! A sub-agent has a machine of its own for its conversation. The run's machine keeps that one's
//! records, and takes its calls as children of the call that started it.

use alloc::format;
use alloc::vec::Vec;
use core::iter::successors;

use super::calls::Traits;
use super::{Limits, Machine, Refusal};
use crate::run::{CallId, Ending, HookEvent, Message, Record, RunState, ToolCall, ToolResult, View};
use crate::tool::ToolSpec;
use crate::vfs::Edit;

impl Machine {
    /// The machine of the sub-agent that `call` starts, or has started before. Its `Review` of a
    /// call is answered with the result that this machine gives the call.
    pub fn for_subagent(&self, call: &ToolCall, limits: Limits) -> Self {
        let state = self.state.subagent(&call.id).cloned().unwrap_or_else(|| RunState::of_subagent(call));
        let view = View::new(&state, format!("{}-", call.id.as_str().replace('/', "-")));
        Self { view, opening: None, ..Self::new(state, &[], limits, self.owner) }
    }

    /// The writes of the calls whose results that sub-agent has had, in their order.
    pub fn subagent_edits(&self, id: &CallId) -> Vec<Vec<Edit>> {
        let Some(inner) = self.state.subagent(id) else { return Vec::new() };
        let finished =
            inner.messages.iter().flat_map(Message::calls).filter(|call| inner.open_call(&call.id).is_none());
        finished.filter_map(|call| self.state.done.get(&id.within(&call.id))).map(|done| done.edits.clone()).collect()
    }

    /// How that sub-agent has ended, if it has.
    pub fn subagent_ending(&self, id: &CallId) -> Option<Ending> {
        self.state.open_call(id)?.ending.clone()
    }

    pub(super) fn handle_subagent(&mut self, id: CallId, records: Vec<Record>) -> Result<(), Refusal> {
        let Some(open) = self.state.open_call(&id).filter(|_| self.is_call_executing(&id)) else {
            return Err(Refusal::NotWaiting(id));
        };
        if open.subagent.is_none() {
            self.notify(HookEvent::OnSubagentStart { name: open.call.name.clone(), call: open.effective() });
        }
        self.record(Record::Subagent { id, records });
        Ok(())
    }

    pub(super) fn handle_subagent_tools(&mut self, id: CallId, tools: &[ToolSpec]) -> Result<(), Refusal> {
        if !self.is_call_executing(&id) {
            return Err(Refusal::NotWaiting(id));
        }
        self.subagent_tools.insert(id, Traits::by_name(tools));
        Ok(())
    }

    /// For a call that is about to get its `result`.
    pub(super) fn end_subagent(&mut self, result: &ToolResult) {
        self.subagent_tools.remove(&result.id);
        let Some(open) = self.state.open_call(&result.id) else { return };
        let Some(usage) = open.subagent.as_ref().map(|inner| inner.usage) else { return };
        let (name, call) = (open.call.name.clone(), open.effective());
        self.notify(HookEvent::OnSubagentEnd { name, call, result: result.clone(), usage });
    }

    /// A sub-agent's tools are not known after a restart, until it is running again.
    pub(super) fn tool_of(&self, call: &ToolCall) -> Option<&Traits> {
        match successors(call.id.parent(), CallId::parent).find(|above| self.state.subagent(above).is_some()) {
            Some(subagent) => self.subagent_tools.get(&subagent)?.get(&call.name),
            None => self.tools.get(&call.name),
        }
    }
}
