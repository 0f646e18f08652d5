//! A call that the server holds open for an answer, after its connection or its process has ended.

use std::sync::Arc;

use agentlib_core::transport::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::exchange::Reply;
use crate::mcp::connection::Connection;
use crate::mcp::endpoint::Endpoint;
use crate::mcp::events::{Event, Events, is_event_stream};
use crate::mcp::fault::Fault;
use crate::mcp::headers::REVISION_HEADER;
use crate::mcp::link::Link;
use crate::mcp::message::Message;
use crate::mcp::questions::Question;
use crate::mcp::rpc::response;
use crate::mcp::streamable::{SESSION_HEADER, get_events, post};

/// A server may end a stream early, to be asked for the rest.
const MAX_RESUMPTIONS: usize = 6;

/// Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Held {
    pub(super) asked: Value,
    /// That of the server's request.
    id: Value,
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
    pub(super) fn new(connection: &Connection, call: u64, question: &Question) -> Self {
        Self {
            asked: question.asked.clone(),
            id: question.id.clone(),
            session: connection.link.session().map(String::from),
            revision: connection.link.revision.get().copied().unwrap_or_default().into(),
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
        match self.send(endpoint, post(response(&self.id, Ok(result.clone())))).await?.status {
            200..300 => Ok(()),
            400..500 => Err(Fault::Expired),
            status => Err(Fault::Lost(format!("status {status}"))),
        }
    }

    /// Reads on in the call's stream, which repeats no request.
    pub(super) async fn sequel(mut self, endpoint: &Arc<Endpoint>) -> Result<Sequel, Fault> {
        let link = Link::new(endpoint.clone(), Arc::default());
        for _ in 0..MAX_RESUMPTIONS {
            let Some(mut stream) = self.resume(&link).await else { break };
            while let Some(event) = stream.next().await {
                match event {
                    Event::Mark(id) => self.event = Some(id),
                    Event::Message(Message::Response { answer, .. }) => return Reply::of(answer).map(Sequel::Reply),
                    Event::Message(Message::Request { id, method, params })
                        if id != self.id && method == "elicitation/create" =>
                    {
                        return Ok(Sequel::Question(Self { asked: params, id, ..self }));
                    }
                    _ => {}
                }
            }
        }
        Err(Fault::Lost("it has the user's answer, but the call's result cannot be had".into()))
    }

    async fn resume(&self, link: &Arc<Link>) -> Option<Events> {
        let response =
            self.send(&link.endpoint, get_events().header("last-event-id", self.event.as_ref()?)).await.ok()?;
        is_event_stream(&response).then(|| Events::new(response.body, link.clone()))
    }

    async fn send(&self, endpoint: &Endpoint, request: HttpRequest) -> Result<HttpResponse, Fault> {
        let session = self.session.as_ref().ok_or(Fault::Expired)?;
        endpoint.fetch(request.header(SESSION_HEADER, session).header(REVISION_HEADER, &self.revision)).await
    }
}
