//! HTTP+SSE, the transport of revision 2024-11-05: all that the server says comes on one stream,
//! whose first event names the address to post to.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxStream;
use agentlib_core::transport::HttpRequest;
use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::Url;

use super::events::{ENDPOINT_EVENT, events, is_event_stream, whole};
use super::fault::Fault;
use super::link::Link;

/// A server of another transport may open a stream too, and say nothing on it.
const NAMING_TIME: Duration = Duration::from_secs(5);

pub(super) struct Sse {
    link: Arc<Link>,
    address: Url,
    stream: BoxStream<'static, sse_stream::Sse>,
    /// Some servers answer in the body of the post.
    answers: (mpsc::UnboundedSender<ServerJsonRpcMessage>, mpsc::UnboundedReceiver<ServerJsonRpcMessage>),
}

impl Sse {
    pub(super) async fn open(link: Arc<Link>) -> Result<Self, Fault> {
        let response = link.endpoint.fetch(HttpRequest::get("").header("accept", "text/event-stream")).await?;
        if !is_event_stream(&response) {
            return Err(Fault::Refused(format!("status {}", response.status)));
        }
        let mut stream = events(response.body, link.clone(), None);
        let mut naming = stream.by_ref().filter(|event| ready(event.event.as_deref() == Some(ENDPOINT_EVENT)));
        let named = timeout(NAMING_TIME, naming.next()).await.ok().flatten().and_then(|event| event.data);
        let named = named.ok_or(Fault::Lost("its stream named no address".into()))?;
        link.note_heard();
        // Neither the token nor the arguments go anywhere else.
        let own = &link.endpoint.settings.url;
        let address = own.join(named.trim()).ok().filter(|address| address.origin() == own.origin());
        let address = address.ok_or(Fault::Refused("its stream names an address on another origin".into()))?;
        Ok(Self { link, address, stream, answers: mpsc::unbounded_channel() })
    }
}

impl rmcp::transport::Transport<RoleClient> for Sse {
    type Error = Fault;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        let (link, address, answers) = (self.link.clone(), self.address.clone(), self.answers.0.clone());
        async move {
            if link.ended.is_cancelled() {
                return Err(Fault::Expired);
            }
            let posted = link.ended.run_until_cancelled(post(&link, address, message)).await;
            let answer = posted.ok_or(Fault::Lost("the connection closed".into()))??;
            if let Some(answer) = answer {
                answers.send(answer).ok();
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = tokio::select! {
                biased;
                answer = self.answers.1.recv() => return answer,
                event = self.stream.next() => event,
            };
            let Some(event) = event else {
                self.link.ended.cancel();
                self.link.mark_stale();
                return None;
            };
            if let Some(message) = event.data.and_then(|json| serde_json::from_str(&json).ok()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Fault> {
        self.link.ended.cancel();
        Ok(())
    }
}

async fn post(link: &Link, address: Url, message: ClientJsonRpcMessage) -> Result<Option<ServerJsonRpcMessage>, Fault> {
    let body = serde_json::to_vec(&message).map_err(|error| Fault::Refused(error.to_string()))?;
    let request = HttpRequest::post(address, body).header("content-type", "application/json");
    let response = link.endpoint.fetch(request).await?;
    match response.status {
        200 => Ok(whole(response.body).await.ok().and_then(|body| link.take_in(&body, None))),
        201..300 => Ok(None),
        // The message was not taken, and the usual cause is that the stream's session is gone.
        400 | 404 | 410 => Err(Fault::Expired),
        status @ 400..500 => Err(Fault::Refused(format!("status {status}"))),
        status => Err(Fault::Lost(format!("status {status} came without a result"))),
    }
}
