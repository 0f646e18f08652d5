//! Finds the transport and the revision that a server speaks.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::future::select_ok;
use futures_util::{FutureExt, TryFutureExt};
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, ElicitationCapability, Implementation, ProtocolVersion};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, RunningService};
use tokio::time::timeout;

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::fault::Fault;
use super::link::{Carrier, Link};
use super::questions::Handler;
use super::socket::Socket;
use super::sse::Sse;
use super::streamable;

/// Some old servers never answer a request that they do not know. A new one may only be slow, so
/// after this time both handshakes go on side by side.
const PROBE_TIME: Duration = Duration::from_millis(1500);

pub(super) type Service = RunningService<RoleClient, Handler>;

pub(super) async fn open(endpoint: &Arc<Endpoint>, stale: &Arc<AtomicBool>) -> Result<Connection, Fault> {
    let carrier = if endpoint.settings.url.scheme().starts_with("ws") { Carrier::Socket } else { Carrier::Streamable };
    let link = |carrier| Link::new(endpoint.clone(), stale.clone(), carrier);
    let old = || async {
        match shake_hands(link(carrier), ClientLifecycleMode::Initialize).await {
            Err(fault) if fault.may_be_a_rebuff() && carrier == Carrier::Streamable => {
                let oldest = link(Carrier::Sse);
                let opened = shake_hands(oldest.clone(), ClientLifecycleMode::Initialize).await;
                opened.map_err(|later| if oldest.has_heard() { later } else { fault })
            }
            opened => opened,
        }
    };
    let either =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
    let probed = link(carrier);
    let mut probe = pin!(shake_hands(probed.clone(), either));
    let opened = match timeout(PROBE_TIME, &mut probe).await {
        Ok(opened) => opened,
        Err(_) if probed.has_heard() => probe.await,
        Err(_) => return select_ok([probe.boxed(), old().boxed()]).map_ok(|(first, _)| first).await,
    };
    match opened {
        // rmcp falls back only after a well-formed error. Old servers also give a bare status, or hang up.
        Err(fault) if fault.may_be_a_rebuff() || matches!(fault, Fault::Busy(_)) => old().await,
        // Some let anyone in, but only by the methods that they know.
        Err(fault @ (Fault::Denied(_) | Fault::SignIn(_))) if endpoint.is_anonymous() => old().await.or(Err(fault)),
        opened => opened,
    }
}

async fn shake_hands(link: Arc<Link>, mode: ClientLifecycleMode) -> Result<Connection, Fault> {
    let ends_link = link.ended.clone().drop_guard();
    let mut config = ClientConfig::default();
    config.client_info = Implementation::new("agentlib", env!("CARGO_PKG_VERSION"));
    config.protocol_version = ProtocolVersion::V_2025_11_25;
    let elicitation = ElicitationCapability::new().with_form(Default::default()).with_url(Default::default());
    config.capabilities.elicitation = Some(elicitation);
    let client = Handler { config, link: link.clone() };
    let service = match link.carrier {
        Carrier::Streamable => Box::pin(client.serve_with_lifecycle(streamable::transport(link.clone()), mode)).await?,
        Carrier::Sse => Box::pin(client.serve_with_lifecycle(Sse::open(link.clone()).await?, mode)).await?,
        Carrier::Socket => Box::pin(client.serve_with_lifecycle(Socket::open(link.clone()).await?, mode)).await?,
    };
    // Its cache would answer for a server that is down.
    service.set_response_cache_config(ClientCacheConfig::disabled()).await;
    Ok(Connection::new(link, service, ends_link))
}
