//! Requests to a server's address: their credentials and redirects, and the secrets that must stay out of errors.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use agentlib_core::BoxFuture;
use agentlib_core::provider::ModelError;
use agentlib_core::transport::{HttpRequest, HttpResponse, Transport, TransportError};

use super::fault::Fault;
use super::{Settings, lock, start_of};
use crate::HttpTransport;
use crate::credential::{Credential, Credentials};

const MAX_REDIRECTS: usize = 3;
const MAX_ERROR_BYTES: usize = 1000;
const REMEMBERED_TOKENS: usize = 8;
/// Anything shorter is a placeholder, and would be found in innocent words.
const LEAST_SECRET_BYTES: usize = 6;

/// Either of the two ways in which a [`Transport`] sends.
pub(super) type Dispatch<'a> =
    &'a (dyn Fn(&dyn Transport, HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> + Sync);

pub(super) struct Endpoint {
    pub(super) settings: Arc<Settings>,
    transport: OnceLock<Arc<dyn Transport>>,
    /// Held while the app fetches one, so that requests which fail together refresh it once.
    credential: tokio::sync::Mutex<Option<Credential>>,
    recent_tokens: Mutex<VecDeque<String>>,
    responses: AtomicU64,
}

impl Endpoint {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        Self {
            transport: settings.transport.clone().map(OnceLock::from).unwrap_or_default(),
            settings,
            credential: tokio::sync::Mutex::default(),
            recent_tokens: Mutex::default(),
            responses: AtomicU64::new(0),
        }
    }

    /// Sends `request` again only after a 401, 307 or 308, each of which says that it did not run.
    pub(super) async fn send(&self, mut request: HttpRequest, dispatch: Dispatch<'_>) -> Result<HttpResponse, Fault> {
        let (transport, mut url, mut redirects) = (self.transport()?, self.settings.url.clone(), 0);
        let mut may_refresh = matches!(self.settings.credentials, Credentials::Fetched(_));
        let mut credential = self.credential(None).await?;
        request.headers.extend(self.settings.headers.iter().cloned());
        loop {
            let mut attempt = request.clone();
            attempt.url = url.to_string();
            if let Some(credential) = &credential {
                attempt = attempt.header("authorization", format!("Bearer {}", credential.secret));
            }
            let response = dispatch(&*transport, attempt).await?;
            self.responses.fetch_add(1, Ordering::Relaxed);
            let next = response.header("location").and_then(|location| url.join(location).ok());
            match (response.status, next) {
                (401, _) if std::mem::take(&mut may_refresh) => credential = self.credential(credential).await?,
                (status @ (401 | 403), _) => return Err(Fault::Denied(format!("status {status}"))),
                (307 | 308, Some(next)) if next.origin() == url.origin() && redirects < MAX_REDIRECTS => {
                    (url, redirects) = (next, redirects + 1);
                }
                // Neither the token nor the arguments go anywhere else.
                (307 | 308, _) => return Err(Fault::Refused("it redirects, which is not followed".into())),
                _ => return Ok(response),
            }
        }
    }

    /// Grows whenever the server shows that it is there.
    pub(super) fn responses(&self) -> u64 {
        self.responses.load(Ordering::Relaxed)
    }

    pub(super) fn reconnect(&self) {
        self.transport.get().inspect(|transport| transport.reconnect());
    }

    pub(super) fn forget_credential(&self) {
        // If it is locked, a new one is on its way.
        if let Ok(mut held) = self.credential.try_lock() {
            *held = None;
        }
    }

    /// A sentence for the model or the app.
    pub(super) fn describe(&self, fault: &Fault) -> String {
        let text = self.redacted(format!("the MCP server {} {fault}", self.settings.name));
        start_of(&text, MAX_ERROR_BYTES).into()
    }

    /// Servers quote the token that they refuse, and errors are stored.
    pub(super) fn redacted(&self, text: String) -> String {
        let (Settings { url, headers, .. }, tokens) = (&*self.settings, lock(&self.recent_tokens));
        let in_headers = headers.iter().filter_map(|(_, value)| value.split(' ').next_back());
        let in_query = url.query().into_iter().flat_map(|query| query.split('&'));
        let in_query = in_query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let secrets = tokens.iter().map(String::as_str).chain(in_headers).chain(in_query).chain(url.password());
        secrets
            .filter(|secret| secret.len() >= LEAST_SECRET_BYTES)
            .fold(text, |text, secret| text.replace(secret, "[secret]"))
    }

    /// The credential at hand, unless there is none or it is the `rejected` one.
    async fn credential(&self, rejected: Option<Credential>) -> Result<Option<Credential>, Fault> {
        let mut held = self.credential.lock().await;
        if held.is_none() || *held == rejected {
            *held = self.settings.credentials.get().await.map_err(|error| match error {
                ModelError::Unavailable { reason, .. } => Fault::Unreachable(reason),
                other => Fault::Denied(other.to_string()),
            })?;
            let mut tokens = lock(&self.recent_tokens);
            held.iter().for_each(|credential| tokens.push_front(credential.secret.clone()));
            tokens.truncate(REMEMBERED_TOKENS);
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
