//! One connection: its handshake, its news of changes, and its requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientConfig, ClientRequest, Implementation,
    ListToolsResult, PaginatedRequestParams, PingRequest, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;

use super::endpoint::Endpoint;
use super::fault::Fault;
use super::link::Link;
use super::socket::Socket;
use super::{lock, streamable};

const CLOSE_TIME: Duration = Duration::from_secs(2);
/// Some servers hold back a stream's headers until its first event.
const LISTEN_TIME: Duration = Duration::from_millis(500);
/// A router forgets a quiet socket without a word to either end.
const TRUSTED_SILENCE: Duration = Duration::from_secs(30);
const PING_TIME: Duration = Duration::from_secs(3);
const MAX_CONTINUATIONS: u32 = 8;
const CONTINUATION_PAUSE: Duration = Duration::from_millis(50);

/// Dropping it ends the session in the background.
pub(super) struct Connection {
    pub(super) link: Arc<Link>,
    peer: Peer<RoleClient>,
    service: Mutex<Option<RunningService<RoleClient, ClientConfig>>>,
    subscription: Mutex<Option<JoinHandle<()>>>,
    listed: AtomicBool,
    _ends_link: DropGuard,
}

impl Connection {
    pub(super) async fn open(endpoint: &Arc<Endpoint>, stale: &Arc<AtomicBool>) -> Result<Self, Fault> {
        let link = || Link::new(endpoint.clone(), stale.clone());
        let either =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        match Self::shake_hands(link(), either).await {
            // rmcp falls back only after a well-formed error. Old servers also give a bare status, or hang up.
            Err(Fault::Refused(_) | Fault::Lost(_)) => Self::shake_hands(link(), ClientLifecycleMode::Initialize).await,
            opened => opened,
        }
    }

    async fn shake_hands(link: Arc<Link>, mode: ClientLifecycleMode) -> Result<Self, Fault> {
        let _ends_link = link.ended.clone().drop_guard();
        let mut client = ClientConfig::default();
        client.client_info = Implementation::new("agentlib", env!("CARGO_PKG_VERSION"));
        client.protocol_version = ProtocolVersion::V_2025_11_25;
        let service = match is_socket(&link) {
            true => client.serve_with_lifecycle(Socket::open(link.clone()).await?, mode).await?,
            false => client.serve_with_lifecycle(streamable::transport(link.clone()), mode).await?,
        };
        // Its cache would answer for a server that is down.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let (peer, service) = (service.peer().clone(), Mutex::new(Some(service)));
        Ok(Self { link, peer, service, subscription: Mutex::default(), listed: AtomicBool::new(false), _ends_link })
    }

    /// Asks a quiet socket first, since a call that is written to a dead one has an unknown outcome.
    pub(super) async fn is_alive(&self) -> bool {
        if self.link.ended.is_cancelled() || self.peer.is_transport_closed() {
            return false;
        }
        if !is_socket(&self.link) || self.link.silence() < TRUSTED_SILENCE {
            return true;
        }
        let ping = self.peer.send_request(ClientRequest::PingRequest(PingRequest::default()));
        matches!(timeout(PING_TIME, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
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
        let page = page.map_err(|error| self.link.explain(error))?;
        self.listed.fetch_or(page.next_cursor.is_none(), Ordering::Relaxed);
        Ok(page)
    }

    /// Whether rmcp has seen the tools' schemas, from which it learns which arguments go in headers too.
    pub(super) fn has_listed(&self) -> bool {
        self.listed.load(Ordering::Relaxed)
    }

    /// Dropping the future cancels the request, in the way of the connection's revision.
    pub(super) async fn call(&self, mut request: CallToolRequestParams) -> Result<CallToolResult, Fault> {
        for round in 0..=MAX_CONTINUATIONS {
            self.link.note_request();
            let response = self.peer.call_tool_once(request.clone()).await.map_err(|error| match error {
                ServiceError::McpError(error) => error.into(),
                // An earlier round has run.
                error if round > 0 => Fault::Lost(format!("it broke off midway, and {}", self.link.explain(error))),
                error => self.link.explain(error),
            })?;
            request.request_state = match response {
                CallToolResponse::Complete(result) => return Ok(result),
                CallToolResponse::InputRequired(wanted) if wanted.input_requests.iter().flatten().next().is_some() => {
                    return Err(Fault::Refused("the tool asks for input, which this client cannot give".into()));
                }
                // The server has put the call aside, and asks to be handed its state to go on from.
                CallToolResponse::InputRequired(paused) if paused.request_state.is_some() => paused.request_state,
                _ => break,
            };
            sleep(CONTINUATION_PAUSE * round).await;
        }
        Err(Fault::Lost("it did not finish the call".into()))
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

fn is_socket(link: &Link) -> bool {
    link.endpoint.settings.url.scheme().starts_with("ws")
}
