//! Before revision 2026-07-28 a server asks the user by a request of its own, while it holds the call open.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::lock;
use super::message::Answer;

/// If it is dropped the server hears nothing, and another process may answer.
pub(super) struct Question {
    pub(super) id: Value,
    /// The parameters of `elicitation/create`.
    pub(super) asked: Value,
    /// The call on whose stream it came. Only Streamable HTTP shows that, and not always.
    pub(super) call: Option<u64>,
    /// The server no longer wants an answer.
    pub(super) withdrawn: Arc<CancellationToken>,
    link: Weak<Link>,
}

impl Question {
    pub(super) fn answer(self, answer: Answer) {
        if let Some(link) = self.link.upgrade().filter(|_| !self.withdrawn.is_cancelled()) {
            link.respond(self.id, answer);
        }
    }

    pub(super) fn dismiss(self) {
        self.answer(Ok(json!({"action": "cancel"})));
    }
}

/// Brings a connection's questions together with its calls.
#[derive(Default)]
pub(super) struct Questions {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    calls: usize,
    unclaimed: Vec<Question>,
    /// Where the stream of each call could be resumed.
    last_events: HashMap<u64, String>,
    withdrawable: Vec<(Value, Weak<CancellationToken>)>,
    /// How many the user has. For their sake the session outlives the connection.
    open: usize,
}

impl Questions {
    pub(super) fn begin_call(&self) {
        lock(&self.state).calls += 1;
    }

    /// Says whether the connection is only in the way of an answer from now on.
    pub(super) fn end_call(&self, call: u64) -> bool {
        let mut state = lock(&self.state);
        state.calls -= 1;
        let is_last = state.calls == 0;
        state.last_events.retain(|other, _| !is_last && *other != call);
        let is_orphan = |question: &mut Question| is_last || question.call == Some(call);
        state.unclaimed.extract_if(.., is_orphan).for_each(Question::dismiss);
        is_last && state.open > 0
    }

    pub(super) fn count_open(&self, opens: bool) {
        let mut state = lock(&self.state);
        state.open = if opens { state.open + 1 } else { state.open - 1 };
    }

    pub(super) fn any_open(&self) -> bool {
        lock(&self.state).open > 0
    }

    pub(super) fn take_in(&self, link: Weak<Link>, id: Value, asked: Value, call: Option<u64>) {
        let withdrawn = Arc::default();
        {
            let withdrawable = &mut lock(&self.state).withdrawable;
            withdrawable.retain(|(_, token)| token.strong_count() > 0);
            withdrawable.push((id.clone(), Arc::downgrade(&withdrawn)));
        }
        self.offer(Question { id, asked, call, withdrawn, link });
    }

    pub(super) fn withdraw(&self, id: &Value) {
        let state = lock(&self.state);
        let named = state.withdrawable.iter().filter(|(other, _)| other == id);
        named.filter_map(|(_, token)| token.upgrade()).for_each(|token| token.cancel());
    }

    /// Offers it to the calls in flight. Without one there is no run to put it in.
    pub(super) fn offer(&self, question: Question) {
        let mut state = lock(&self.state);
        if state.calls == 0 {
            return question.dismiss();
        }
        state.unclaimed.push(question);
        self.arrived.notify_waiters();
    }

    /// The next question that is, or may be, this call's.
    pub(super) async fn claim(&self, call: u64) -> Question {
        let may_be_own = |question: &mut Question| question.call.is_none_or(|own| own == call);
        loop {
            let mut arrived = pin!(self.arrived.notified());
            arrived.as_mut().enable();
            let claimed = lock(&self.state).unclaimed.extract_if(.., may_be_own).next();
            match claimed {
                Some(question) if question.withdrawn.is_cancelled() => {}
                Some(question) => return question,
                None => arrived.await,
            }
        }
    }

    pub(super) fn note_event(&self, call: u64, event: &str) {
        lock(&self.state).last_events.insert(call, event.into());
    }

    pub(super) fn last_event(&self, call: u64) -> Option<String> {
        lock(&self.state).last_events.get(&call).cloned()
    }
}
