//! MCP over a WebSocket. It is not in the specification, and the convention is one message a frame.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib_core::transport::HttpRequest;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::events::Body;
use super::fault::Fault;
use super::link::{Carrier, Link};
use super::lock;

const MAX_QUEUED: usize = 256;
const CLOSE_TIME: Duration = Duration::from_secs(1);

pub(super) async fn open(link: &Arc<Link>) -> Result<Carrier, Fault> {
    let (outgoing, queue) = mpsc::channel(MAX_QUEUED);
    // Each attempt is offered the queue, and only the last reads it.
    let queue = Arc::new(Mutex::new(queue));
    let messages = move || {
        let queue = queue.clone();
        stream::poll_fn(move |context| lock(&queue).poll_recv(context)).boxed()
    };
    let request = HttpRequest::get("").header("sec-websocket-protocol", "mcp");
    let response = link.endpoint.send(request, &|transport, request| transport.websocket(request, messages())).await?;
    match response.status {
        101 => {
            let carrier = Carrier::Socket(outgoing.downgrade());
            link.keep(Box::pin(read(link.clone(), response.body.fuse().boxed(), outgoing)));
            Ok(carrier)
        }
        status @ 400..500 => Err(Fault::Refused(format!("status {status}"))),
        status => Err(Fault::Unreachable(format!("status {status} came in place of a WebSocket"))),
    }
}

/// The socket stays open for as long as `outgoing` is held.
async fn read(link: Arc<Link>, mut incoming: Body, outgoing: mpsc::Sender<String>) {
    while let Some(frame) = link.ended.run_until_cancelled(incoming.next()).await {
        match frame {
            Some(Ok(json)) => {
                link.take_in(&json).into_iter().for_each(|message| link.dispatch(message, None));
                continue;
            }
            Some(Err(error)) => link.fail(&error.to_string()),
            None => link.ended.cancel(),
        }
        link.mark_stale();
    }
    drop(outgoing);
    // Reading is what sends the rest of the queue, and then the closing frame.
    timeout(CLOSE_TIME, async { while let Some(Ok(_)) = incoming.next().await {} }).await.ok();
}
