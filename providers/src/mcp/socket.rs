//! MCP over a WebSocket. It is not in the specification, and the convention is one message a frame.

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib_core::transport::HttpRequest;
use futures_util::{StreamExt, stream};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::events::Body;
use super::fault::Fault;
use super::link::Link;
use super::lock;

const MAX_QUEUED: usize = 256;
const CLOSE_TIME: Duration = Duration::from_secs(1);

pub(super) struct Socket {
    link: Arc<Link>,
    /// Until it is closed.
    outgoing: Option<mpsc::Sender<String>>,
    incoming: Body,
}

impl Socket {
    pub(super) async fn open(link: Arc<Link>) -> Result<Self, Fault> {
        let (outgoing, queue) = mpsc::channel(MAX_QUEUED);
        // Each attempt is offered the queue, and only the last reads it.
        let queue = Arc::new(Mutex::new(queue));
        let messages = move || {
            let queue = queue.clone();
            stream::poll_fn(move |context| lock(&queue).poll_recv(context)).boxed()
        };
        let request = HttpRequest::get("").header("sec-websocket-protocol", "mcp");
        let response =
            link.endpoint.send(request, &|transport, request| transport.websocket(request, messages())).await?;
        match response.status {
            101 => Ok(Self { link, outgoing: Some(outgoing), incoming: response.body.fuse().boxed() }),
            status @ 400..500 => Err(Fault::Refused(format!("status {status}"))),
            status => Err(Fault::Unreachable(format!("status {status} came in place of a WebSocket"))),
        }
    }
}

impl rmcp::transport::Transport<RoleClient> for Socket {
    type Error = Fault;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        let outgoing = self.outgoing.as_ref().filter(|_| !self.link.ended.is_cancelled());
        let text = serde_json::to_string(&message).map_err(|error| Fault::Refused(error.to_string()));
        ready(text.and_then(|text| outgoing.and_then(|queue| queue.try_send(text).ok()).ok_or(Fault::Expired)))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            match self.link.ended.run_until_cancelled(self.incoming.next()).await? {
                Some(Ok(json)) => match self.link.take_in(&json, None) {
                    Some(message) => return Some(message),
                    None => continue,
                },
                Some(Err(error)) => self.link.fail(&error.to_string()),
                None => self.link.ended.cancel(),
            }
            self.link.mark_stale();
        }
    }

    async fn close(&mut self) -> Result<(), Fault> {
        self.outgoing = None;
        // Reading is what sends the rest of the queue, and then the closing frame.
        timeout(CLOSE_TIME, async { while let Some(Ok(_)) = self.incoming.next().await {} }).await.ok();
        Ok(())
    }
}
