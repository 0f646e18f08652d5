//! What a connection shares with the tasks that read from its server.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use agentlib_core::BoxFuture;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::endpoint::Endpoint;
use super::fault::Fault;
use super::lock;
use super::message::{self, Message};
use super::questions::Questions;
use super::rpc::Requests;

/// The first revision with no handshake and no session, in which each request says all that the server needs.
pub(super) const STATELESS_REVISION: &str = "2026-07-28";
/// Between two requests of ours. Each takes a task.
const MAX_SERVER_REQUESTS: usize = 1000;

/// How messages get to the server.
#[derive(Clone)]
pub(super) enum Carrier {
    Streamable,
    Sse(Url),
    Socket(mpsc::WeakSender<String>),
}

pub(super) struct Link {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) carrier: OnceLock<Carrier>,
    /// Once it is agreed on.
    pub(super) revision: OnceLock<&'static str>,
    pub(super) requests: Requests,
    pub(super) questions: Questions,
    /// Stops all that is being read, and refuses what is yet to be sent.
    pub(super) ended: CancellationToken,
    /// The server has answered the first request for news of changes, with yes or no.
    pub(super) listening: CancellationToken,
    /// Lets a session's stream of news be opened once more.
    pub(super) may_listen: Notify,
    /// Ends that stream.
    pub(super) stop_listening: Notify,
    /// The server has taken a subscription to news.
    pub(super) is_subscribed: AtomicBool,
    /// The task that reads while no request waits, and that takes leave of the server.
    keeper: Mutex<Option<JoinHandle<()>>>,
    stale: Arc<AtomicBool>,
    session: OnceLock<String>,
    failure: OnceLock<String>,
    heard: Mutex<Option<Instant>>,
    server_requests: AtomicUsize,
}

impl Link {
    /// `stale` is set whenever the list of tools may have changed.
    pub(super) fn new(endpoint: Arc<Endpoint>, stale: Arc<AtomicBool>) -> Arc<Self> {
        let link = Self {
            endpoint,
            carrier: OnceLock::new(),
            revision: OnceLock::new(),
            requests: Requests::default(),
            questions: Questions::default(),
            ended: CancellationToken::new(),
            listening: CancellationToken::new(),
            may_listen: Notify::new(),
            stop_listening: Notify::new(),
            is_subscribed: AtomicBool::new(false),
            keeper: Mutex::default(),
            stale,
            session: OnceLock::new(),
            failure: OnceLock::new(),
            heard: Mutex::default(),
            server_requests: AtomicUsize::new(0),
        };
        link.may_listen.notify_one();
        Arc::new(link)
    }

    /// The link ends with `task`, as it does when the task's runtime shuts down.
    pub(super) fn keep(&self, task: BoxFuture<'static, ()>) {
        let ends = self.ended.clone().drop_guard();
        *lock(&self.keeper) = Some(tokio::spawn(async move {
            task.await;
            drop(ends);
        }));
    }

    pub(super) async fn close(&self) {
        self.ended.cancel();
        let Some(keeper) = lock(&self.keeper).take() else { return };
        keeper.await.ok();
    }

    pub(super) fn is_streamable(&self) -> bool {
        matches!(self.carrier.get(), Some(Carrier::Streamable))
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.revision.get() == Some(&STATELESS_REVISION)
    }

    /// The message in `json`, if there is one. A server that goes past a limit loses the connection.
    pub(super) fn take_in(&self, json: &[u8]) -> Option<Message> {
        let message = message::decode(json, &self.endpoint.secrets).inspect_err(|excess| self.fail(excess)).ok()??;
        self.note_heard();
        match &message {
            Message::Notification { method, params } => match method.as_str() {
                "notifications/tools/list_changed" => self.mark_stale(),
                "notifications/resources/list_changed" => self.endpoint.note_change(),
                "notifications/cancelled" => self.questions.withdraw(&params["requestId"]),
                "notifications/subscriptions/acknowledged" => {
                    self.is_subscribed.store(true, Ordering::Relaxed);
                    self.listening.cancel();
                }
                _ => {}
            },
            Message::Request { .. } if self.server_requests.fetch_add(1, Ordering::Relaxed) >= MAX_SERVER_REQUESTS => {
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

    /// For a request whose answer can no longer come.
    pub(super) fn closed(&self) -> Fault {
        Fault::Lost(self.failure.get().map_or("the connection closed", String::as_str).into())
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
