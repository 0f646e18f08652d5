//! JSON-RPC over a link, whichever its carrier. No request is ever sent twice from here.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use agentlib_core::BoxFuture;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::fault::Fault;
use super::headers::Headers;
use super::link::{Carrier, Link, STATELESS_REVISION};
use super::message::{Answer, METHOD_NOT_FOUND, Message, RpcError, own_id};
use super::{handshake, headers, lock, sse, streamable};

pub(super) const DISCOVER: &str = "server/discover";
pub(super) const CALL: &str = "tools/call";

/// Those of ours that wait for an answer, which may come on any stream.
#[derive(Default)]
pub(super) struct Requests {
    count: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    /// Held while a response is sent, so that a flood of requests takes one socket.
    responding: tokio::sync::Mutex<()>,
}

/// A request, which leaves when `answer` is first polled.
pub(super) struct Request {
    pub(super) id: u64,
    pub(super) answer: BoxFuture<'static, Result<Answer, Fault>>,
}

impl Link {
    /// `params` is an object. `schema` is that of the tool which is called, or else null.
    pub(super) fn begin(self: &Arc<Self>, method: &'static str, mut params: Value, schema: &Value) -> Request {
        self.note_request();
        let (id, mut headers) = (self.requests.count.fetch_add(1, Ordering::Relaxed), Headers::new());
        if self.is_stateless() || method == DISCOVER {
            headers = headers::of_request(method, &params, schema);
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
                "io.modelcontextprotocol/clientInfo": handshake::client_info(),
                "io.modelcontextprotocol/clientCapabilities": handshake::capabilities(),
            });
        }
        if method == CALL {
            // News of progress keeps a proxy from closing the stream of a long call.
            params["_meta"]["progressToken"] = id.into();
        }
        let body = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string();
        let (link, (sender, answered)) = (self.clone(), oneshot::channel());
        let mut waiting = lock(&self.requests.waiting);
        waiting.retain(|_, sender| !sender.is_closed());
        waiting.insert(id, sender);
        let answer = Box::pin(async move {
            if link.ended.is_cancelled() {
                return Err(Fault::Expired);
            }
            let carrying = async {
                if link.is_streamable() {
                    return streamable::request(&link, id, method, body, headers).await;
                }
                link.send(body).await?;
                std::future::pending().await
            };
            tokio::select! {
                biased;
                Ok(answer) = answered => Ok(answer),
                outcome = carrying => outcome,
                () = link.ended.cancelled() => Err(link.closed()),
            }
        });
        Request { id, answer }
    }

    pub(super) fn ask(
        self: &Arc<Self>,
        method: &'static str,
        params: Value,
    ) -> BoxFuture<'static, Result<Answer, Fault>> {
        self.begin(method, params, &Value::Null).answer
    }

    pub(super) async fn notify(self: &Arc<Self>, method: &str, params: Value) -> Result<(), Fault> {
        let body = json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string();
        self.ended.run_until_cancelled(self.send(body)).await.unwrap_or_else(|| Err(self.closed()))
    }

    /// Answers a request of the server's, in the background.
    pub(super) fn respond(self: Arc<Self>, id: Value, answer: Answer) {
        let Ok(runtime) = Handle::try_current() else { return };
        runtime.spawn(async move {
            let responding = async {
                let _alone = self.requests.responding.lock().await;
                self.send(response(&id, answer)).await
            };
            self.ended.run_until_cancelled(responding).await;
        });
    }

    /// Hands on a message, which came on the stream of this `call`.
    pub(super) fn dispatch(self: &Arc<Self>, message: Message, call: Option<u64>) {
        match message {
            Message::Response { id, answer } => {
                let waiting = own_id(&id).and_then(|id| lock(&self.requests.waiting).remove(&id));
                waiting.and_then(|waiting| waiting.send(answer).ok());
            }
            Message::Request { id, method, params } => match method.as_str() {
                "elicitation/create" => self.questions.take_in(Arc::downgrade(self), id, params, call),
                "ping" => self.clone().respond(id, Ok(json!({}))),
                _ => self.clone().respond(id, Err(RpcError::new(METHOD_NOT_FOUND, method))),
            },
            Message::Notification { .. } => {}
        }
    }

    /// Sends a message, and waits for no answer.
    fn send(self: &Arc<Self>, body: String) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(async move {
            match self.carrier.get().ok_or(Fault::Expired)? {
                Carrier::Streamable => streamable::tell(self, body).await,
                Carrier::Sse(address) => sse::post(self, address, body).await,
                Carrier::Socket(queue) => {
                    queue.upgrade().and_then(|queue| queue.try_send(body).ok()).ok_or(Fault::Expired)
                }
            }
        })
    }
}

pub(super) fn response(id: &Value, answer: Answer) -> String {
    let message = match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(RpcError { code, message, .. }) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    };
    message.to_string()
}
