//! What a connection shares with the transport under it, which rmcp owns.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerNotification};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use super::fault::Fault;
use super::questions::Questions;
use super::{lock, message};

/// Between two requests of ours. rmcp starts a task for each.
const MAX_SERVER_REQUESTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Carrier {
    Streamable,
    Sse,
    Socket,
}

pub(super) struct Link {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) carrier: Carrier,
    pub(super) questions: Questions,
    /// Stops all that is being read, and refuses what is yet to be sent.
    pub(super) ended: CancellationToken,
    /// The server has answered the first request for news of changes, with yes or no.
    pub(super) listening: CancellationToken,
    /// Lets a session's stream of news be opened once more.
    pub(super) may_listen: Notify,
    /// Ends that stream.
    pub(super) stop_listening: Notify,
    stale: Arc<AtomicBool>,
    session: OnceLock<String>,
    failure: OnceLock<String>,
    heard: Mutex<Option<Instant>>,
    server_requests: AtomicUsize,
}

impl Link {
    /// `stale` is set whenever the list of tools may have changed.
    pub(super) fn new(endpoint: Arc<Endpoint>, stale: Arc<AtomicBool>, carrier: Carrier) -> Arc<Self> {
        let link = Self {
            endpoint,
            carrier,
            questions: Questions::default(),
            ended: CancellationToken::new(),
            listening: CancellationToken::new(),
            may_listen: Notify::new(),
            stop_listening: Notify::new(),
            stale,
            session: OnceLock::new(),
            failure: OnceLock::new(),
            heard: Mutex::default(),
            server_requests: AtomicUsize::new(0),
        };
        link.may_listen.notify_one();
        Arc::new(link)
    }

    /// The message in `json`, if there is one, which came on the stream of this `call`. A server that
    /// goes past a limit loses the connection.
    pub(super) fn take_in(&self, json: &[u8], call: Option<&RequestId>) -> Option<ServerJsonRpcMessage> {
        let message =
            message::decode(json, call, &self.endpoint.secrets).inspect_err(|excess| self.fail(excess)).ok()??;
        self.note_heard();
        match &message {
            // Noted here and not by a handler's task, so that it counts before a result that follows it.
            JsonRpcMessage::Notification(news) => match news.notification {
                ServerNotification::ToolListChangedNotification(_) => self.mark_stale(),
                ServerNotification::ResourceListChangedNotification(_) => self.endpoint.note_change(),
                _ => {}
            },
            JsonRpcMessage::Request(_)
                if self.server_requests.fetch_add(1, Ordering::Relaxed) >= MAX_SERVER_REQUESTS =>
            {
                self.fail("it sends too many requests");
            }
            _ => {}
        }
        Some(message)
    }

    pub(super) fn note_request(&self) {
        self.server_requests.store(0, Ordering::Relaxed);
    }

    pub(super) fn fail(&self, cause: &str) {
        self.failure.get_or_init(|| cause.into());
        self.ended.cancel();
    }

    /// rmcp says only that a connection closed, and not why.
    pub(super) fn explain(&self, error: ServiceError) -> Fault {
        match (error.into(), self.failure.get()) {
            (Fault::Lost(_), Some(cause)) => Fault::Lost(cause.clone()),
            (fault, _) => fault,
        }
    }

    pub(super) fn mark_stale(&self) {
        self.stale.store(true, Ordering::Relaxed);
    }

    pub(super) fn note_session(&self, session: &str) {
        self.session.get_or_init(|| session.into());
    }

    pub(super) fn session(&self) -> Option<&str> {
        self.session.get().map(String::as_str)
    }

    /// Whether the server keeps state for us that outlives a socket.
    pub(super) fn has_session(&self) -> bool {
        self.session.get().is_some()
    }

    pub(super) fn note_heard(&self) {
        *lock(&self.heard) = Some(Instant::now());
    }

    /// Whether the server has said anything in the protocol.
    pub(super) fn has_heard(&self) -> bool {
        lock(&self.heard).is_some()
    }

    pub(super) fn silence(&self) -> Duration {
        lock(&self.heard).map_or(Duration::ZERO, |heard| heard.elapsed())
    }
}
