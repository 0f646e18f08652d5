//! Before revision 2026-07-28 a server asks the user by a request of its own, while it holds the call open.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use rmcp::model::{ClientConfig, CustomRequest, CustomResult, ErrorCode, ErrorData, RequestId};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, RoleClient};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::lock;

/// What `elicitation/create` is renamed to. rmcp would refuse a form that it has no type for, and
/// reorder the fields of any other.
pub(super) const METHOD: &str = "agentlib/elicitation";

/// The parameters of that method.
#[derive(Serialize, Deserialize)]
pub(super) struct Relayed {
    /// As the server sent them.
    pub(super) asked: Value,
    /// The call on whose stream it came. Only Streamable HTTP shows that, and not always.
    pub(super) call: Option<RequestId>,
}

pub(super) struct Question {
    pub(super) id: RequestId,
    pub(super) relayed: Relayed,
    /// The server no longer wants an answer.
    pub(super) withdrawn: CancellationToken,
    /// If this is dropped the server hears nothing, and another process may answer.
    reply: oneshot::Sender<Result<Value, ErrorData>>,
}

impl Question {
    pub(super) fn answer(self, answer: Result<Value, ErrorData>) {
        self.reply.send(answer).ok();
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
    last_events: HashMap<RequestId, String>,
    /// How many the user has. For their sake the session outlives the connection.
    open: usize,
}

impl Questions {
    pub(super) fn begin_call(&self) {
        lock(&self.state).calls += 1;
    }

    /// Says whether the connection is only in the way of an answer from now on.
    pub(super) fn end_call(&self, call: Option<&RequestId>) -> bool {
        let mut state = lock(&self.state);
        state.calls -= 1;
        let is_last = state.calls == 0;
        state.last_events.retain(|other, _| !is_last && Some(other) != call);
        let is_orphan = |question: &mut Question| is_last || (call.is_some() && question.relayed.call.as_ref() == call);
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
    pub(super) async fn claim(&self, call: &RequestId) -> Question {
        let may_be_own = |question: &mut Question| question.relayed.call.as_ref().is_none_or(|own| own == call);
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

    pub(super) fn note_event(&self, call: &RequestId, event: &str) {
        lock(&self.state).last_events.insert(call.clone(), event.into());
    }

    pub(super) fn last_event(&self, call: &RequestId) -> Option<String> {
        lock(&self.state).last_events.get(call).cloned()
    }

    /// The call whose stream has got as far as `event`.
    pub(super) fn call_at(&self, event: &str) -> Option<RequestId> {
        lock(&self.state).last_events.iter().find(|(_, last)| *last == event).map(|(call, _)| call.clone())
    }
}

pub(super) struct Handler {
    pub(super) config: ClientConfig,
    pub(super) link: Arc<Link>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        let params = request.params.filter(|_| request.method == METHOD);
        let Some(relayed) = params.and_then(|params| serde_json::from_value(params).ok()) else {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        };
        let (reply, replied) = oneshot::channel();
        self.link.questions.offer(Question { id: context.id, relayed, withdrawn: context.ct.clone(), reply });
        tokio::select! {
            biased;
            Ok(answer) = replied => return answer.map(CustomResult),
            () = context.ct.cancelled() => {}
            () = self.link.ended.cancelled() => {}
        }
        Ok(CustomResult(json!({"action": "cancel"})))
    }
}
