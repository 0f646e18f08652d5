//! One connection: its health, its news of changes, and its list of tools.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

use super::fault::Fault;
use super::link::Link;
use super::lock;
use super::message::METHOD_NOT_FOUND;
use super::pages::params_at;

const CLOSE_TIME: Duration = Duration::from_secs(2);
/// Some servers hold back a stream's headers until its first event.
const LISTEN_TIME: Duration = Duration::from_millis(500);
/// A router forgets a quiet socket without a word to either end.
const TRUSTED_SILENCE: Duration = Duration::from_secs(30);
const PING_TIME: Duration = Duration::from_secs(3);

/// Dropping it ends the session in the background.
pub(super) struct Connection {
    pub(super) link: Arc<Link>,
    /// As the server states them.
    capabilities: Value,
    _ends_link: DropGuard,
    subscription: Mutex<Option<JoinHandle<()>>>,
    in_doubt: AtomicBool,
}

impl Connection {
    pub(super) fn new(link: Arc<Link>, capabilities: Value, ends_link: DropGuard) -> Self {
        Self {
            link,
            capabilities,
            _ends_link: ends_link,
            subscription: Mutex::default(),
            in_doubt: AtomicBool::new(false),
        }
    }

    pub(super) fn offers(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }

    /// Asks a quiet socket or stream first, since a call whose answer cannot come has an unknown outcome.
    pub(super) async fn is_alive(&self) -> bool {
        if self.link.ended.is_cancelled() {
            return false;
        }
        if self.in_doubt.swap(false, Ordering::Relaxed) {
            return !self.check_session().await.is_some_and(|fault| fault.puts_the_session_in_doubt());
        }
        if self.link.is_streamable() || self.link.silence() < TRUSTED_SILENCE {
            return true;
        }
        matches!(timeout(PING_TIME, self.link.ask("ping", json!({}))).await, Ok(Ok(_)))
    }

    /// Has the session checked before its next use, since the server may have been restarted.
    pub(super) fn doubt(&self) {
        self.in_doubt.store(true, Ordering::Relaxed);
    }

    /// How a request fails that any sound session would answer. Not every server has `ping`.
    pub(super) async fn check_session(&self) -> Option<Fault> {
        timeout(PING_TIME, self.page(None)).await.ok()?.err()
    }

    /// Has the server tell of changes to its list from now on, if it can.
    pub(super) async fn listen(&self) {
        if self.capabilities["tools"]["listChanged"] == true && self.link.is_stateless() {
            let mut subscription = lock(&self.subscription);
            if subscription.as_ref().is_none_or(JoinHandle::is_finished) {
                *subscription = Some(tokio::spawn(subscribe(self.link.clone())));
            }
        } else if !self.link.has_session() {
            return;
        } else if self.link.listening.is_cancelled() {
            self.link.may_listen.notify_one();
        }
        timeout(LISTEN_TIME, self.link.listening.cancelled()).await.ok();
    }

    pub(super) async fn page(&self, cursor: Option<&str>) -> Result<Value, Fault> {
        match self.link.ask("tools/list", params_at(cursor)).await? {
            // It has only resources.
            Err(error) if !self.offers("tools") && error.code == METHOD_NOT_FOUND => Ok(json!({"tools": []})),
            page => Ok(page?),
        }
    }

    pub(super) async fn close(&self) {
        timeout(CLOSE_TIME, self.link.close()).await.ok();
    }
}

/// Keeps a subscription open. The link itself notes the changes.
async fn subscribe(link: Arc<Link>) {
    link.ask("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})).await.ok();
    link.listening.cancel();
    if link.is_subscribed.swap(false, Ordering::Relaxed) && !link.ended.is_cancelled() {
        link.mark_stale();
    }
}
