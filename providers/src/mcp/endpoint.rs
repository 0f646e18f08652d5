//! Requests to a server's address, with their credentials and redirects.

use std::future::ready;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::provider::ModelError;
use agentlib_core::transport::{HttpRequest, HttpResponse, Transport, TransportError};
use futures_util::FutureExt;
use url::Url;

use super::fault::Fault;
use super::oauth::{Authority, Challenge, SigningIn};
use super::secrets::Secrets;
use super::{Settings, start_of};
use crate::HttpTransport;
use crate::credential::Credentials;

const MAX_REDIRECTS: usize = 3;
const MAX_ERROR_BYTES: usize = 1000;
/// Requests have shorter limits of their own. This one finds a stream of news that has died.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Either of the two ways in which a [`Transport`] sends.
pub(super) type Dispatch<'a> =
    &'a (dyn Fn(&dyn Transport, HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> + Sync);

pub(super) struct Endpoint {
    pub(super) settings: Arc<Settings>,
    pub(super) authority: Option<Arc<Authority>>,
    transport: OnceLock<Arc<dyn Transport>>,
    /// Held while the app fetches one, so that requests which fail together refresh it once.
    token: tokio::sync::Mutex<Option<String>>,
    pub(super) secrets: Arc<Secrets>,
    responses: AtomicU64,
    changes: AtomicU64,
}

impl Endpoint {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        let secrets = Arc::<Secrets>::default();
        Self {
            transport: settings.transport.clone().map(OnceLock::from).unwrap_or_default(),
            authority: settings.oauth.clone().map(|oauth| Authority::new(oauth, &settings, secrets.clone())),
            settings,
            token: tokio::sync::Mutex::default(),
            secrets,
            responses: AtomicU64::new(0),
            changes: AtomicU64::new(0),
        }
    }

    /// [`send`](Self::send), over plain HTTP.
    pub(super) async fn fetch(&self, mut request: HttpRequest) -> Result<HttpResponse, Fault> {
        request.idle_timeout = self.settings.timeout.unwrap_or_default().max(IDLE_TIMEOUT);
        self.send(request, &|transport, request| transport.send(request)).await
    }

    /// Sends `request` to the server, or to the address on its origin that it has. It is sent again only
    /// after a 401, 307 or 308, each of which says that it did not run.
    pub(super) async fn send(&self, mut request: HttpRequest, dispatch: Dispatch<'_>) -> Result<HttpResponse, Fault> {
        let (transport, mut redirects) = (self.transport()?, 0);
        let mut url = Url::parse(&request.url).unwrap_or_else(|_| self.settings.url.clone());
        let mut may_refresh = self.authority.is_some() || matches!(self.settings.credentials, Credentials::Fetched(_));
        let sign_ins = self.authority.as_ref().map_or(0, |authority| authority.sign_ins());
        let mut token = self.token(None).await?;
        request.headers.extend(self.settings.headers.iter().cloned());
        loop {
            let mut attempt = request.clone();
            attempt.url = url.to_string();
            if let Some(token) = &token {
                attempt = attempt.header("authorization", format!("Bearer {token}"));
            }
            let response = dispatch(&*transport, attempt).await?;
            self.responses.fetch_add(1, Ordering::Relaxed);
            if response.status == 401 && std::mem::take(&mut may_refresh) {
                token = self.token(Some(token.unwrap_or_default())).await?;
                if token.is_some() {
                    continue;
                }
            }
            let next = response.header("location").and_then(|location| url.join(location).ok());
            match (response.status, next) {
                (status @ (401 | 403), _) => {
                    let challenge =
                        self.authority.as_ref().and_then(|authority| authority.challenge(&response, sign_ins));
                    return Err(challenge.map_or_else(|| Fault::Denied(format!("status {status}")), Fault::SignIn));
                }
                (307 | 308, Some(next)) if next.origin() == url.origin() && redirects < MAX_REDIRECTS => {
                    (url, redirects) = (next, redirects + 1);
                }
                // Neither the token nor the arguments go anywhere else.
                (307 | 308, _) => return Err(Fault::Refused("it redirects, which is not followed".into())),
                _ => return Ok(response),
            }
        }
    }

    pub(super) fn sign_in(&self, challenge: Challenge) -> SigningIn {
        let authority = self.authority.as_ref().ok_or_else(|| Fault::SignIn(challenge.clone()));
        let begun = authority.and_then(|authority| Ok(authority.sign_in(self.transport()?, challenge)));
        begun.unwrap_or_else(|fault| ready(Err(fault)).boxed().shared())
    }

    pub(super) fn is_anonymous(&self) -> bool {
        matches!(self.settings.credentials, Credentials::None)
            && self.authority.as_ref().is_none_or(|authority| !authority.has_tokens())
    }

    /// Grows whenever the server shows that it is there.
    pub(super) fn responses(&self) -> u64 {
        self.responses.load(Ordering::Relaxed)
    }

    /// Grows whenever the server's resources may have changed.
    pub(super) fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    pub(super) fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn reconnect(&self) {
        self.note_change();
        self.transport.get().inspect(|transport| transport.reconnect());
    }

    pub(super) async fn forget_token(&self) {
        self.note_change();
        // If it is locked, a new one is on its way.
        if let Ok(mut held) = self.token.try_lock() {
            *held = None;
        }
        if let Some(authority) = &self.authority {
            authority.close().await;
        }
    }

    /// A sentence for the model or the app.
    pub(super) fn describe(&self, fault: &Fault) -> String {
        let text = self.redacted(format!("the MCP server {} {fault}", self.settings.name));
        start_of(&text, MAX_ERROR_BYTES).into()
    }

    pub(super) fn redacted(&self, error: String) -> String {
        self.secrets.redacted(&self.settings, error)
    }

    /// The token at hand, unless there is none or it is the `rejected` one.
    async fn token(&self, rejected: Option<String>) -> Result<Option<String>, Fault> {
        if let Some(authority) = &self.authority {
            return authority.token(self.transport()?, rejected).await;
        }
        let mut held = self.token.lock().await;
        if held.is_none() || *held == rejected {
            let credential = self.settings.credentials.get().await.map_err(|error| match error {
                ModelError::Unavailable { reason, .. } => Fault::Unreachable(reason),
                other => Fault::Denied(other.to_string()),
            })?;
            *held = credential.map(|credential| credential.secret).inspect(|token| self.secrets.remember(token));
        }
        Ok(held.clone())
    }

    fn transport(&self) -> Result<Arc<dyn Transport>, Fault> {
        if let Some(transport) = self.transport.get() {
            return Ok(transport.clone());
        }
        let made = HttpTransport::new()?;
        Ok(self.transport.get_or_init(|| Arc::new(made)).clone())
    }
}
