//! Going back in a conversation, in the run itself or in a new one. What the calls that are left behind have done is
//! carried along, so that none of it is done again.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem::take;

use super::state::Step;
use super::{Message, Part, Refusal, Role, Routing, RunState, Usage, Window};
use crate::judgement::last_request;

/// For the driver and its stores.
#[doc(hidden)]
impl RunState {
    /// A new run that has had this conversation.
    pub fn with_history(self, mut messages: Vec<Message>) -> Result<Self, Refusal> {
        let is_plain = |message: &Message| match message.role() {
            Role::User => super::machine::check_message(message).is_ok() && message.unheard().next().is_none(),
            Role::Assistant => matches!(message.parts(), [Part::Text(text)] if !text.trim().is_empty()),
            Role::Tool => false,
        };
        messages.iter_mut().zip(1..).for_each(|(message, id)| message.id = Some(id));
        let ids_taken = messages.last().and_then(Message::id);
        match messages.iter().position(|message| !is_plain(message)) {
            Some(index) => Err(Refusal::Unreadable(alloc::format!(
                "message {index} cannot be imported; give only the user's texts and pictures and the assistant's texts, none of them empty"
            ))),
            None => Ok(Self { messages: Arc::new(messages), ids_taken, ..self }),
        }
    }

    /// A new, idle run with the first `count` messages and the run's own files as they are now.
    pub fn fork(&self, count: usize, id: String, nonce: u32) -> Result<Self, Refusal> {
        if count != self.messages.len() || self.step != Step::Idle {
            self.check_request(count)?;
        }
        let mut fork = Self {
            local_only: self.local_only,
            turns: self.turns,
            messages: self.messages.clone(),
            ids_taken: Some(self.latest_id()),
            window: self.window.clone(),
            unsettled: self.unsettled.clone(),
            effects: self.effects.clone(),
            past_effects: self.past_effects.clone(),
            files: self.files.clone(),
            attributes: self.attributes.clone(),
            title: self.title.clone(),
            metadata: self.metadata.clone(),
            ..Self::new(id, self.agent.clone(), nonce)
        };
        fork.cut(count, count);
        Ok(fork)
    }

    /// The same run under another id. An unfinished one keeps its own, which its calls' idempotency keys have.
    pub fn renamed(self, id: &str) -> Option<Self> {
        (self.id == id || self.step == Step::Idle).then(|| Self { id: id.into(), ..self })
    }

    /// The transcript, and then the results that wait for the others of their turn.
    pub fn messages_so_far(&self) -> Vec<Message> {
        let calls = self.messages.last().into_iter().flat_map(Message::calls);
        let results: Vec<_> =
            calls.filter_map(|call| self.done.get(&call.id)).map(|done| Part::Result(done.result.clone())).collect();
        self.messages.iter().cloned().chain((!results.is_empty()).then(|| Message::new(Role::Tool, results))).collect()
    }
}

impl RunState {
    pub(super) fn check_request(&self, index: usize) -> Result<(), Refusal> {
        let request = self.messages.get(index).filter(|message| message.role() == Role::User);
        request.map(drop).ok_or(Refusal::NoRequest)
    }

    pub(super) fn end_effects(&mut self) {
        let effects = Some(take(&mut self.effects)).filter(|effects| !effects.is_empty());
        self.past_effects.extend(effects.map(|effects| (last_request(&self.messages).unwrap_or(0), effects)));
    }

    pub(super) fn apply_rewind(&mut self, keep: usize, again: bool) {
        let Some(kept) = self.messages.get(..keep).filter(|_| self.step == Step::Idle) else { return };
        if kept.last().is_some_and(|last| last.calls().next().is_some()) {
            return;
        }
        let request = last_request(kept).filter(|_| again);
        self.cut(keep, request.unwrap_or(keep));
        if request.is_some() {
            (self.step, self.request_turns, self.usage, self.copy) = (Step::Model, 0, Usage::default(), false);
        }
    }

    /// The effects of the requests from message number `request` on count for the next one.
    fn cut(&mut self, keep: usize, request: usize) {
        for (_, effects) in self.past_effects.extract_if(.., |(index, _)| *index >= request) {
            self.effects.absorb(effects);
        }
        self.timeline.cut(keep);
        unshow(&mut self.routing, &mut self.window, keep, &Window::default());
        Arc::make_mut(&mut self.messages).truncate(keep);
    }
}

/// Forgets that the models were shown more than `keep` messages. A window that reaches further becomes `earlier`.
pub(super) fn unshow(routing: &mut Routing, window: &mut Window, keep: usize, earlier: &Window) {
    routing.seen.values_mut().for_each(|seen| *seen = keep.min(*seen));
    if window.reach() > keep {
        window.revert_to(earlier, keep);
        routing.forget_prompts();
    }
}
