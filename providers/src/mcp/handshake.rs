//! Finds the transport and the revision that a server speaks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use agentlib_core::BoxFuture;
use futures_util::future::select_ok;
use futures_util::{FutureExt, TryFutureExt};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::fault::Fault;
use super::link::{Carrier, Link, STATELESS_REVISION};
use super::message::{UNSUPPORTED_REVISION, take};
use super::rpc::DISCOVER;
use super::{socket, sse, streamable};

/// Some old servers never answer a request that they do not know. A new one may only be slow, so
/// after this time both handshakes go on side by side.
const PROBE_TIME: Duration = Duration::from_millis(1500);
const DISCOVERY_TIME: Duration = Duration::from_secs(10);
const OFFERED_REVISION: &str = "2025-11-25";
const REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", OFFERED_REVISION, STATELESS_REVISION];

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// By `server/discover`, or else by `initialize`.
    Either,
    Old,
    /// By `initialize`, over HTTP+SSE.
    Oldest,
}

pub(super) async fn open(endpoint: &Arc<Endpoint>, stale: &Arc<AtomicBool>) -> Result<Connection, Fault> {
    let link = || Link::new(endpoint.clone(), stale.clone());
    let old = || {
        Box::pin(async {
            match shake_hands(link(), Way::Old).await {
                Err(fault) if fault.may_be_a_rebuff() && !is_socket(endpoint) => {
                    let oldest = link();
                    let opened = shake_hands(oldest.clone(), Way::Oldest).await;
                    opened.map_err(|later| if oldest.has_heard() { later } else { fault })
                }
                opened => opened,
            }
        })
    };
    let probed = link();
    let mut probe = shake_hands(probed.clone(), Way::Either);
    let opened = match timeout(PROBE_TIME, &mut probe).await {
        Ok(opened) => opened,
        Err(_) if probed.has_heard() => probe.await,
        Err(_) => return select_ok([probe, old().boxed()]).map_ok(|(first, _)| first).await,
    };
    match opened {
        // Old servers also give a bare status, or hang up.
        Err(fault) if fault.may_be_a_rebuff() || matches!(fault, Fault::Busy(_)) => old().await,
        // Some let anyone in, but only by the methods that they know.
        Err(fault @ (Fault::Denied(_) | Fault::SignIn(_))) if endpoint.is_anonymous() => old().await.or(Err(fault)),
        opened => opened,
    }
}

pub(super) fn client_info() -> Value {
    json!({"name": "agentlib", "version": env!("CARGO_PKG_VERSION")})
}

pub(super) fn capabilities() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}})
}

fn is_socket(endpoint: &Endpoint) -> bool {
    endpoint.settings.url.scheme().starts_with("ws")
}

fn shake_hands(link: Arc<Link>, way: Way) -> BoxFuture<'static, Result<Connection, Fault>> {
    Box::pin(async move {
        let ends_link = link.ended.clone().drop_guard();
        let carrier = match way {
            _ if is_socket(&link.endpoint) => socket::open(&link).await?,
            Way::Oldest => sse::open(&link).await?,
            _ => Carrier::Streamable,
        };
        link.carrier.get_or_init(|| carrier);
        let discovered = if way == Way::Either { discover(&link).await? } else { None };
        let mut greeting = match discovered {
            Some(greeting) => greeting,
            None => initialize(&link).await?,
        };
        Ok(Connection::new(link, take(&mut greeting, "capabilities"), ends_link))
    })
}

/// Gives nothing if the link is sound, and the server does not speak the stateless revision.
async fn discover(link: &Arc<Link>) -> Result<Option<Value>, Fault> {
    let has_it = |revisions: &Value| revisions.as_array().is_some_and(|all| all.contains(&STATELESS_REVISION.into()));
    for _ in 0..2 {
        let Ok(answer) = timeout(DISCOVERY_TIME, link.ask(DISCOVER, json!({}))).await else { break };
        match answer? {
            Ok(greeting) if has_it(&greeting["supportedVersions"]) => {
                link.revision.get_or_init(|| STATELESS_REVISION);
                return Ok(Some(greeting));
            }
            // Behind one address there may be servers of several ages.
            Err(error) if error.code == UNSUPPORTED_REVISION && has_it(&error.data["supported"]) => {}
            _ => break,
        }
    }
    Ok(None)
}

async fn initialize(link: &Arc<Link>) -> Result<Value, Fault> {
    let offer =
        json!({"protocolVersion": OFFERED_REVISION, "capabilities": capabilities(), "clientInfo": client_info()});
    let greeting = link.ask("initialize", offer).await??;
    let theirs = &greeting["protocolVersion"];
    let unknown = || Fault::Refused(format!("it speaks revision {theirs}, which this client does not"));
    link.revision.set(REVISIONS.into_iter().find(|revision| theirs == revision).ok_or_else(unknown)?).ok();
    link.notify("notifications/initialized", json!({})).await?;
    if link.has_session() {
        link.keep(Box::pin(streamable::keep_session(link.clone())));
    }
    Ok(greeting)
}
