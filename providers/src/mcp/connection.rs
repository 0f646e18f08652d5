//! One connection: its health, its news of changes, and its list of tools.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{ClientRequest, ErrorCode, ListToolsResult, PaginatedRequestParams, PingRequest, SubscriptionFilter};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

use super::fault::Fault;
use super::handshake::Service;
use super::link::{Carrier, Link};
use super::lock;

const CLOSE_TIME: Duration = Duration::from_secs(2);
/// Some servers hold back a stream's headers until its first event.
const LISTEN_TIME: Duration = Duration::from_millis(500);
/// A router forgets a quiet socket without a word to either end.
const TRUSTED_SILENCE: Duration = Duration::from_secs(30);
const PING_TIME: Duration = Duration::from_secs(3);

/// Dropping it ends the session in the background.
pub(super) struct Connection {
    pub(super) link: Arc<Link>,
    pub(super) peer: Peer<RoleClient>,
    /// Before the service, whose end would otherwise answer a question that is left open.
    _ends_link: DropGuard,
    service: Mutex<Option<Service>>,
    subscription: Mutex<Option<JoinHandle<()>>>,
    listed: AtomicBool,
    in_doubt: AtomicBool,
}

impl Connection {
    pub(super) fn new(link: Arc<Link>, service: Service, ends_link: DropGuard) -> Self {
        Self {
            link,
            peer: service.peer().clone(),
            _ends_link: ends_link,
            service: Mutex::new(Some(service)),
            subscription: Mutex::default(),
            listed: AtomicBool::new(false),
            in_doubt: AtomicBool::new(false),
        }
    }

    /// Asks a quiet socket or stream first, since a call whose answer cannot come has an unknown outcome.
    pub(super) async fn is_alive(&self) -> bool {
        if self.link.ended.is_cancelled() || self.peer.is_transport_closed() {
            return false;
        }
        if self.in_doubt.swap(false, Ordering::Relaxed) {
            return !self.check_session().await.is_some_and(|fault| fault.puts_the_session_in_doubt());
        }
        if self.link.carrier == Carrier::Streamable || self.link.silence() < TRUSTED_SILENCE {
            return true;
        }
        let ping = self.peer.send_request(ClientRequest::PingRequest(PingRequest::default()));
        matches!(timeout(PING_TIME, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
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
        let Some(info) = self.peer.peer_info() else { return };
        let announces = info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        if announces && !info.protocol_version.has_initialize() {
            let mut subscription = lock(&self.subscription);
            if subscription.as_ref().is_none_or(JoinHandle::is_finished) {
                *subscription = Some(tokio::spawn(subscribe(self.peer.clone(), self.link.clone())));
            }
        } else if !self.link.has_session() {
            return;
        } else if self.link.listening.is_cancelled() {
            self.link.may_listen.notify_one();
        }
        timeout(LISTEN_TIME, self.link.listening.cancelled()).await.ok();
    }

    pub(super) async fn page(&self, cursor: Option<String>) -> Result<ListToolsResult, Fault> {
        self.link.note_request();
        let page = self.peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await;
        let has_tools = self.peer.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        match page {
            // It has only resources.
            Err(ServiceError::McpError(error)) if !has_tools && error.code == ErrorCode::METHOD_NOT_FOUND => {
                Ok(ListToolsResult::default())
            }
            page => page.map_err(|error| self.link.explain(error)),
        }
    }

    pub(super) fn note_listed(&self) {
        self.listed.store(true, Ordering::Relaxed);
    }

    /// Whether rmcp has seen the tools' schemas, from which it learns which arguments go in headers too.
    pub(super) fn has_listed(&self) -> bool {
        self.listed.load(Ordering::Relaxed)
    }

    pub(super) async fn close(&self) {
        let service = lock(&self.service).take();
        self.link.ended.cancel();
        if let Some(mut service) = service {
            service.close_with_timeout(CLOSE_TIME).await.ok();
        }
    }
}

/// Keeps a subscription open. The link itself notes the changes.
async fn subscribe(peer: Peer<RoleClient>, link: Arc<Link>) {
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    let following = async {
        let subscription = peer.listen(filter).await;
        link.listening.cancel();
        if let Ok(mut subscription) = subscription {
            while let Ok(Some(_)) = subscription.next().await {}
            link.mark_stale();
        }
    };
    link.ended.run_until_cancelled(following).await;
}
