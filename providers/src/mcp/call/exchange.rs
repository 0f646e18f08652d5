//! One `tools/call` request, from its sending to its answer.

use std::sync::Arc;

use agentlib_core::BoxFuture;
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientRequest, ErrorCode,
    ErrorData, RequestId, ServerResult,
};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;
use tokio::runtime::Handle;

use crate::mcp::connection::Connection;
use crate::mcp::fault::{Fault, VISITS_REQUIRED};
use crate::mcp::message::INPUT_REQUESTS;

/// What a server answers to a call.
pub(super) enum Reply {
    Complete(CallToolResult),
    /// It has put the call aside, and goes on when it is handed its `state` and the answers to its `requests`.
    Input {
        state: Option<String>,
        requests: Vec<(String, Value)>,
    },
    /// It has not begun, and takes the call once the user has visited these pages.
    Visits(Vec<Value>),
}

impl Reply {
    pub(super) fn of(answer: Result<ServerResult, ErrorData>) -> Result<Self, Fault> {
        match answer {
            Ok(ServerResult::CallToolResult(result)) => Ok(Self::Complete(result)),
            Ok(ServerResult::InputRequiredResult(wanted)) => {
                let requests = wanted.meta.as_ref().and_then(|meta| meta.get(INPUT_REQUESTS)?.as_object().cloned());
                Ok(Self::Input { state: wanted.request_state, requests: requests.into_iter().flatten().collect() })
            }
            Ok(ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_)) => Ok(Self::Complete(Default::default())),
            Ok(ServerResult::CustomResult(custom)) if is_only_meta(&custom.0) => Ok(Self::Complete(Default::default())),
            Ok(_) => Err(Fault::Lost("its result is malformed".into())),
            Err(error) => match error.data.as_ref().and_then(|data| data["elicitations"].as_array()) {
                Some(pages) if error.code == VISITS_REQUIRED && !pages.is_empty() => Ok(Self::Visits(pages.clone())),
                _ => Err(fault_of(error)),
            },
        }
    }
}

fn is_only_meta(result: &Value) -> bool {
    result.as_object().is_some_and(|fields| fields.keys().all(|key| key == "_meta"))
}

/// Any error may be the tool's own exception, unless it is about the request.
fn fault_of(error: ErrorData) -> Fault {
    let words = error.message.to_lowercase();
    let is_about_the_request = match error.code {
        ErrorCode::PARSE_ERROR | ErrorCode::INVALID_REQUEST | ErrorCode::METHOD_NOT_FOUND => true,
        // The SDKs give this code to an output that does not fit its schema too.
        ErrorCode::INVALID_PARAMS => !words.contains("output") && !words.contains("structured content"),
        _ => false,
    };
    match error.into() {
        Fault::Refused(cause) if !is_about_the_request => Fault::Failed(cause),
        fault => fault,
    }
}

/// Dropping it cancels the request, in the way of the connection's revision.
pub(super) struct Exchange {
    pub(super) id: RequestId,
    pub(super) answer: BoxFuture<'static, Result<ServerResult, ServiceError>>,
    pub(super) flight: Flight,
}

pub(super) struct Flight {
    connection: Arc<Connection>,
    id: Option<RequestId>,
    is_answered: bool,
    /// The user has a question of this call, which must outlive the exchange.
    is_asking: bool,
}

impl Exchange {
    pub(super) async fn begin(connection: &Arc<Connection>, request: CallToolRequestParams) -> Result<Self, Fault> {
        connection.link.note_request();
        connection.link.questions.begin_call();
        let mut flight = Flight { connection: connection.clone(), id: None, is_answered: false, is_asking: false };
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(request));
        let sent = connection.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let handle = sent.map_err(|error| connection.link.explain(error))?;
        flight.id = Some(handle.id.clone());
        Ok(Self { id: handle.id.clone(), answer: Box::pin(handle.await_response()), flight })
    }
}

impl Flight {
    pub(super) fn set_asking(&mut self, is_asking: bool) {
        if std::mem::replace(&mut self.is_asking, is_asking) != is_asking {
            self.connection.link.questions.count_open(is_asking);
        }
    }

    pub(super) fn reply(&mut self, answer: Result<ServerResult, ServiceError>) -> Result<Reply, Fault> {
        self.is_answered = true;
        match answer {
            Ok(result) => Reply::of(Ok(result)),
            Err(ServiceError::McpError(error)) => Reply::of(Err(error)),
            Err(error) => Err(self.connection.link.explain(error)),
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let link = &self.connection.link;
        link.endpoint.note_change();
        if link.questions.end_call(self.id.as_ref()) {
            link.ended.cancel();
        }
        let abandoned = self.id.take().filter(|_| !self.is_answered && !self.is_asking);
        if let Some((id, runtime)) = abandoned.zip(Handle::try_current().ok()) {
            let connection = self.connection.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { connection.peer.notify_cancelled(notice).await });
        }
    }
}

/// Whether `fault` would be the same for any request, because the session is gone. Servers say that in
/// many ways, so the proof is that a listing is turned down in the very same words.
pub(super) async fn shows_a_lost_session(connection: &Connection, fault: &Fault) -> bool {
    fault.refusal().is_some()
        && connection.link.has_session()
        && connection.check_session().await.is_some_and(|other| other.refusal() == fault.refusal())
}
