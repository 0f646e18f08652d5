//! One `tools/call` request, from its sending to its answer.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::mcp::connection::Connection;
use crate::mcp::fault::Fault;
use crate::mcp::message::{
    Answer, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR, RpcError, VISITS_REQUIRED, take,
};
use crate::mcp::rpc::{CALL, Request};

/// What a server answers to a call.
pub(super) enum Reply {
    Complete(Value),
    /// It has put the call aside, and goes on when it is handed its `state` and the answers to its `requests`.
    Input {
        state: Option<String>,
        requests: Vec<(String, Value)>,
    },
    /// It has not begun, and takes the call once the user has visited these pages.
    Visits(Vec<Value>),
}

impl Reply {
    pub(super) fn of(answer: Answer) -> Result<Self, Fault> {
        match answer {
            Ok(mut result) if result["resultType"] == "input_required" => {
                let requests =
                    if let Value::Object(all) = take(&mut result, "inputRequests") { all } else { Default::default() };
                Ok(Self::Input {
                    state: result["requestState"].as_str().map(String::from),
                    requests: requests.into_iter().collect(),
                })
            }
            Ok(result) if is_complete(&result) => Ok(Self::Complete(result)),
            Ok(_) => Err(Fault::malformed()),
            Err(error) => match error.data["elicitations"].as_array() {
                Some(pages) if error.code == VISITS_REQUIRED && !pages.is_empty() => Ok(Self::Visits(pages.clone())),
                _ => Err(fault_of(error)),
            },
        }
    }
}

/// An empty result is one too. One with only fields that we do not know might say anything.
fn is_complete(result: &Value) -> bool {
    let Some(fields) = result.as_object() else { return false };
    let is_known = ["content", "structuredContent", "isError"].iter().any(|field| fields.contains_key(*field));
    (is_known || fields.keys().all(|field| field == "_meta" || field == "resultType"))
        && result["resultType"].as_str().is_none_or(|kind| kind == "complete")
        && matches!(
            (&result["content"], &result["isError"]),
            (Value::Null | Value::Array(_), Value::Null | Value::Bool(_))
        )
}

/// Any error may be the tool's own exception, unless it is about the request.
fn fault_of(error: RpcError) -> Fault {
    let words = error.message.to_lowercase();
    let is_about_the_request = match error.code {
        PARSE_ERROR | INVALID_REQUEST | METHOD_NOT_FOUND => true,
        // The SDKs give this code to an output that does not fit its schema too.
        INVALID_PARAMS => !words.contains("output") && !words.contains("structured content"),
        _ => false,
    };
    match error.into() {
        Fault::Refused(cause) if !is_about_the_request => Fault::Failed(cause),
        fault => fault,
    }
}

/// A call in flight. Dropping it cancels the request, in the way of the connection's revision.
pub(super) struct Exchange {
    connection: Arc<Connection>,
    pub(super) id: u64,
    /// Until it is answered.
    request: Option<Request>,
    /// The user has a question of this call, which must outlive the exchange.
    is_asking: bool,
}

impl Exchange {
    pub(super) fn begin(connection: &Arc<Connection>, params: Value, schema: &Value) -> Self {
        connection.link.questions.begin_call();
        let request = connection.link.begin(CALL, params, schema);
        Self { connection: connection.clone(), id: request.id, request: Some(request), is_asking: false }
    }

    pub(super) fn set_asking(&mut self, is_asking: bool) {
        if std::mem::replace(&mut self.is_asking, is_asking) != is_asking {
            self.connection.link.questions.count_open(is_asking);
        }
    }

    /// Dropping this future loses nothing. Once it has given the reply, it must not be called again.
    pub(super) async fn reply(&mut self) -> Result<Reply, Fault> {
        let answer = (&mut self.request.as_mut().ok_or_else(Fault::malformed)?.answer).await;
        self.request = None;
        Reply::of(answer?)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let link = &self.connection.link;
        link.endpoint.note_change();
        if link.questions.end_call(self.id) {
            link.ended.cancel();
        }
        // Without sessions, closing the request's stream is what cancels it.
        let needs_notice = !(self.is_asking || link.is_stateless() && link.is_streamable());
        let abandoned = self.request.take().map(|request| request.id).filter(|_| needs_notice);
        if let Some((id, runtime)) = abandoned.zip(Handle::try_current().ok()) {
            let connection = self.connection.clone();
            runtime.spawn(
                async move { connection.link.notify("notifications/cancelled", json!({"requestId": id})).await },
            );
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
