//! Holds a server's tokens. A refresh token may be good only once, so it is spent by one task at a
//! time, which no caller can cut short, and its successor is saved before anything else happens.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::transport::{HttpResponse, Transport};
use futures_util::FutureExt;
use futures_util::future::Shared;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::challenge::{Challenge, Demand, header_in};
use super::flow::Flow;
use super::grant::{Grant, VERSION};
use super::web::Web;
use super::{BoxError, OAuth};
use crate::mcp::fault::Fault;
use crate::mcp::secrets::Secrets;
use crate::mcp::{Settings, lock};

const STORE_TIME: Duration = Duration::from_secs(15);
const CLOSE_TIME: Duration = Duration::from_secs(2);

type Turn = tokio::sync::Mutex<()>;
pub(in crate::mcp) type SigningIn = Shared<BoxFuture<'static, Result<(), Fault>>>;

/// By address, since several `McpServer`s may share a store.
static TURNS: Mutex<BTreeMap<String, Weak<Turn>>> = Mutex::new(BTreeMap::new());

pub(in crate::mcp) struct Authority {
    oauth: OAuth,
    resource: Url,
    allow_http: bool,
    secrets: Arc<Secrets>,
    turn: Arc<Turn>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    grant: Option<Grant>,
    is_loaded: bool,
    /// The store has failed to take the grant, and has an older one.
    is_unsaved: bool,
    /// How many sign-ins have ended.
    ended: u64,
    /// The latest sign-in, which was begun after so many, and what stops it.
    sign_in: Option<(u64, SigningIn, CancellationToken)>,
    /// The scopes that the user has been asked for in this process.
    asked: Vec<String>,
}

impl Authority {
    pub(in crate::mcp) fn new(oauth: OAuth, settings: &Settings, secrets: Arc<Secrets>) -> Arc<Self> {
        let resource = resource_of(&settings.url);
        let mut turns = lock(&TURNS);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(resource.as_str()).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(resource.to_string(), Arc::downgrade(&turn));
        Arc::new(Self { oauth, resource, allow_http: settings.allow_http, secrets, turn, state: Mutex::default() })
    }

    /// The token to send, if there is one but the `rejected` one. For a request that had none, that is empty.
    pub(in crate::mcp) async fn token(
        self: &Arc<Self>,
        transport: Arc<dyn Transport>,
        rejected: Option<String>,
    ) -> Result<Option<String>, Fault> {
        {
            let state = lock(&self.state);
            let tokens = state.grant.as_ref().and_then(|grant| grant.tokens.as_ref());
            let is_good = tokens
                .map_or(rejected.is_none(), |tokens| !tokens.are_due() && Some(&tokens.access) != rejected.as_ref());
            if state.is_loaded && !state.is_unsaved && is_good {
                return Ok(tokens.map(|tokens| tokens.access.clone()));
            }
        }
        let authority = self.clone();
        let renewing = tokio::spawn(async move { authority.renewed(transport, rejected).await });
        renewing.await.unwrap_or_else(|_| Err(Fault::Unreachable("the token store has panicked".into())))
    }

    /// A mark of this moment, for the challenge that a request may get.
    pub(in crate::mcp) fn sign_ins(&self) -> u64 {
        lock(&self.state).ended
    }

    /// What `response` demands, unless a sign-in cannot help.
    pub(in crate::mcp) fn challenge(&self, response: &HttpResponse, after: u64) -> Option<Challenge> {
        let kind = if response.status == 401 { Demand::Token } else { Demand::MoreScopes };
        let header = header_in(&response.headers).map(|header| self.secrets.without_tokens(header));
        let challenge = Challenge { header, kind, after };
        let state = lock(&self.state);
        let is_new = state.ended > after || challenge.scopes().iter().any(|scope| !state.asked.contains(scope));
        (kind == Demand::Token || (challenge.lacks_scopes() && is_new)).then_some(challenge)
    }

    pub(in crate::mcp) fn has_tokens(&self) -> bool {
        lock(&self.state).grant.as_ref().is_some_and(|grant| grant.tokens.is_some())
    }

    /// For a sign-in that the app wants, unless the user is signed in.
    pub(in crate::mcp) fn wish(&self) -> Option<Challenge> {
        (!self.has_tokens()).then(|| Challenge { header: None, kind: Demand::None, after: self.sign_ins() })
    }

    /// Requests that were turned down together share one sign-in. It has a task of its own, because the
    /// app is suspended and woken while the user is in the browser.
    pub(in crate::mcp) fn sign_in(self: &Arc<Self>, transport: Arc<dyn Transport>, challenge: Challenge) -> SigningIn {
        let mut state = lock(&self.state);
        if let Some((_, latest, _)) = state.sign_in.as_ref().filter(|(begun, ..)| *begun >= challenge.after) {
            return latest.clone();
        }
        let (authority, stop) = (self.clone(), CancellationToken::new());
        let stopped = stop.clone();
        let task = tokio::spawn(async move {
            let signing_in = std::panic::AssertUnwindSafe(authority.signed_in(transport, challenge)).catch_unwind();
            let outcome = stopped.run_until_cancelled(signing_in).await;
            lock(&authority.state).ended += 1;
            outcome?.ok()
        });
        let given_up = || Err(Fault::Denied("the sign-in was given up".into()));
        let signing_in = task.map(move |outcome| outcome.ok().flatten().unwrap_or_else(given_up)).boxed().shared();
        state.sign_in = Some((state.ended, signing_in.clone(), stop));
        signing_in
    }

    /// Ends a sign-in, lets a renewal finish, and forgets what the store has.
    pub(in crate::mcp) async fn close(&self) {
        lock(&self.state).sign_in.iter().for_each(|(.., stop)| stop.cancel());
        let Ok(_turn) = timeout(CLOSE_TIME, self.turn.lock()).await else { return };
        if lock(&self.state).is_unsaved {
            timeout(CLOSE_TIME, self.catch_up()).await.ok();
        }
        lock(&self.state).is_loaded = false;
    }

    async fn renewed(&self, transport: Arc<dyn Transport>, rejected: Option<String>) -> Result<Option<String>, Fault> {
        let _turn = self.take_turn().await?;
        let Some(mut grant) = self.catch_up().await? else { return Ok(None) };
        let Some(old) = grant.tokens.clone() else { return Ok(None) };
        let still_good = Some(old.access.clone()).filter(|token| Some(token) != rejected.as_ref());
        if old.refresh.is_none() || (still_good.is_some() && !old.are_due()) {
            return Ok(still_good);
        }
        grant.tokens = match self.flow(transport).renew(&grant).await {
            // It is renewed ahead of its time, so it may do once more.
            Err(_) if still_good.is_some() => return Ok(still_good),
            renewed => renewed?,
        };
        let token = grant.tokens.as_ref().map(|tokens| tokens.access.clone());
        // If that fails, the next request tries again.
        self.keep(grant).await.ok();
        Ok(token)
    }

    async fn signed_in(&self, transport: Arc<dyn Transport>, challenge: Challenge) -> Result<(), Fault> {
        let earlier = lock(&self.state).grant.clone();
        let Some(grant) = self.flow(transport).sign_in(&challenge, earlier).await? else { return Ok(()) };
        lock(&self.state).asked.clone_from(&grant.scopes);
        let _turn = self.take_turn().await?;
        self.keep(grant).await
    }

    async fn take_turn(&self) -> Result<impl Send, Fault> {
        let in_process = self.turn.lock().await;
        let Some(store) = &self.oauth.store else { return Ok((in_process, None)) };
        Ok((in_process, Some(of_store("be locked", store.lock()).await?)))
    }

    /// The newest grant. Another process may have renewed it, or the app erased it.
    async fn catch_up(&self) -> Result<Option<Grant>, Fault> {
        let (held, is_unsaved) = {
            let state = lock(&self.state);
            (state.grant.clone(), state.is_unsaved)
        };
        let grant = match (&self.oauth.store, held) {
            (Some(_), Some(held)) if is_unsaved => {
                self.keep(held.clone()).await.ok();
                Some(held)
            }
            (Some(store), _) => {
                let text = of_store("be read", store.load()).await?.unwrap_or_default();
                let stored = serde_json::from_str::<Grant>(&text).ok();
                stored.filter(|grant| grant.version == VERSION && grant.resource == self.resource.as_str())
            }
            (None, held) => held,
        };
        grant.iter().flat_map(Grant::secrets).for_each(|secret| self.secrets.remember(secret));
        let mut state = lock(&self.state);
        (state.grant, state.is_loaded) = (grant.clone(), true);
        Ok(grant)
    }

    async fn keep(&self, grant: Grant) -> Result<(), Fault> {
        grant.secrets().for_each(|secret| self.secrets.remember(secret));
        let text = serde_json::json!(grant).to_string();
        {
            let mut state = lock(&self.state);
            (state.grant, state.is_loaded, state.is_unsaved) = (Some(grant), true, true);
        }
        if let Some(store) = &self.oauth.store {
            of_store("save", store.save(text)).await?;
        }
        lock(&self.state).is_unsaved = false;
        Ok(())
    }

    fn flow(&self, transport: Arc<dyn Transport>) -> Flow<'_> {
        let web = Web::new(transport, self.resource.clone(), self.allow_http);
        Flow { oauth: &self.oauth, web, secrets: &self.secrets }
    }
}

async fn of_store<T>(verb: &str, work: BoxFuture<'_, Result<T, BoxError>>) -> Result<T, Fault> {
    let outcome = timeout(STORE_TIME, work).await.unwrap_or_else(|_| Err("it took too long".into()));
    outcome.map_err(|error| Fault::Unreachable(format!("the token store could not {verb}: {error}")))
}

/// Without the parts that may hold a key, which are not for the authorization server to see.
fn resource_of(server: &Url) -> Url {
    let mut url = server.clone();
    url.set_scheme(if matches!(server.scheme(), "http" | "ws") { "http" } else { "https" }).ok();
    url.set_username("").and_then(|()| url.set_password(None)).ok();
    url.set_query(None);
    url.set_fragment(None);
    url
}
