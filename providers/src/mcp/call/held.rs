//! A call that the server holds open for an answer, after its connection or its process has ended.

use agentlib_core::BoxStream;
use agentlib_core::transport::{HttpRequest, HttpResponse};
use futures_util::StreamExt;
use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerRequest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sse_stream::Sse;
use std::sync::Arc;

use super::exchange::Reply;
use crate::mcp::connection::Connection;
use crate::mcp::endpoint::Endpoint;
use crate::mcp::events::{events, is_event_stream};
use crate::mcp::fault::Fault;
use crate::mcp::link::{Carrier, Link};
use crate::mcp::questions::{METHOD, Question, Relayed};
use crate::mcp::streamable::SESSION_HEADER;

/// A server may end a stream early, to be asked for the rest.
const MAX_RESUMPTIONS: usize = 6;

/// Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Held {
    pub(super) asked: Value,
    /// That of the server's request.
    id: RequestId,
    session: Option<String>,
    revision: String,
    /// Where the call's stream can be resumed.
    event: Option<String>,
}

/// What the server says next.
pub(super) enum Sequel {
    Reply(Reply),
    Question(Held),
}

impl Held {
    pub(super) fn new(connection: &Connection, call: &RequestId, question: &Question) -> Self {
        Self {
            asked: question.relayed.asked.clone(),
            id: question.id.clone(),
            session: connection.link.session().map(String::from),
            revision: connection.peer.peer_info().map(|info| info.protocol_version.to_string()).unwrap_or_default(),
            event: connection.link.questions.last_event(call),
        }
    }

    /// Whether an answer can reach the server over another connection.
    pub(super) fn can_be_answered(&self) -> bool {
        self.session.is_some()
    }

    /// Whether the call's result can then be had too.
    pub(super) fn can_be_resumed(&self) -> bool {
        self.can_be_answered() && self.event.is_some()
    }

    /// Fails with `Expired` if the server no longer has the call.
    pub(super) async fn answer(&self, endpoint: &Endpoint, result: &Value) -> Result<(), Fault> {
        let body = json!({"jsonrpc": "2.0", "id": self.id, "result": result}).to_string();
        let request = (HttpRequest::post("", body.into()).header("content-type", "application/json"))
            .header("accept", "application/json, text/event-stream");
        match self.send(endpoint, request).await?.status {
            200..300 => Ok(()),
            400..500 => Err(Fault::Expired),
            status => Err(Fault::Lost(format!("status {status}"))),
        }
    }

    /// Reads on in the call's stream, which repeats no request.
    pub(super) async fn sequel(mut self, endpoint: &Arc<Endpoint>) -> Result<Sequel, Fault> {
        let link = Link::new(endpoint.clone(), Arc::default(), Carrier::Streamable);
        for _ in 0..MAX_RESUMPTIONS {
            let Some(mut stream) = self.resume(&link).await else { break };
            while let Some(event) = stream.next().await {
                self.event = event.id.or(self.event);
                match event.data.and_then(|json| serde_json::from_str::<ServerJsonRpcMessage>(&json).ok()) {
                    Some(JsonRpcMessage::Response(answer)) => return Reply::of(Ok(answer.result)).map(Sequel::Reply),
                    Some(JsonRpcMessage::Error(refusal)) => return Reply::of(Err(refusal.error)).map(Sequel::Reply),
                    Some(JsonRpcMessage::Request(next)) if next.id != self.id => {
                        if let Some(Relayed { asked, .. }) = relayed(next.request) {
                            return Ok(Sequel::Question(Self { asked, id: next.id, ..self }));
                        }
                    }
                    _ => {}
                }
            }
        }
        Err(Fault::Lost("it has the user's answer, but the call's result cannot be had".into()))
    }

    async fn resume(&self, link: &Arc<Link>) -> Option<BoxStream<'static, Sse>> {
        let request = HttpRequest::get("").header("accept", "text/event-stream");
        let response = self.send(&link.endpoint, request.header("last-event-id", self.event.as_ref()?)).await.ok()?;
        is_event_stream(&response).then(|| events(response.body, link.clone(), None))
    }

    async fn send(&self, endpoint: &Endpoint, request: HttpRequest) -> Result<HttpResponse, Fault> {
        let session = self.session.as_ref().ok_or(Fault::Expired)?;
        endpoint.fetch(request.header(SESSION_HEADER, session).header("mcp-protocol-version", &self.revision)).await
    }
}

fn relayed(request: ServerRequest) -> Option<Relayed> {
    let ServerRequest::CustomRequest(request) = request else { return None };
    serde_json::from_value(request.params.filter(|_| request.method == METHOD)?).ok()
}
