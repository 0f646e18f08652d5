//! Requests to a model's server, and the secrets that must stay out of its errors.

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::provider::ModelError;
use agentlib_core::transport::{HttpRequest, HttpResponse, Transport};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::CloudModel;
use super::fault::Fault;
use super::frames::MAX_ERROR_BYTES;
use crate::HttpTransport;
use crate::cleartext::is_exposed;
use crate::credential::Credential;

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const THINKING_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const SHORT_BODY_TIME: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 3;
const MAX_MESSAGE_BYTES: usize = 1000;
/// Anything shorter is a placeholder, and would be found in innocent words.
const LEAST_SECRET_BYTES: usize = 6;

pub(super) struct Connection<'a> {
    model: &'a CloudModel,
    secrets: Vec<String>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(model: &'a CloudModel) -> Self {
        Self { model, secrets: model.headers.iter().map(|(_, value)| value.clone()).collect() }
    }

    /// A short document, if it can be had at once.
    pub(super) async fn get(&mut self, url: Url) -> Option<Value> {
        let mut response = timeout(SHORT_BODY_TIME, self.send(url, None)).await.ok()?.ok()?;
        serde_json::from_slice(&start_of(&mut response, SHORT_BODY_TIME).await).ok()
    }

    /// Gives a response whose status is 200.
    pub(super) async fn send(&mut self, mut url: Url, body: Option<&Value>) -> Result<HttpResponse, Fault> {
        let (api, limit) = (self.model.api, self.idle_timeout());
        if is_exposed(&url) && !self.model.allow_http {
            let refusal = "a server beyond this device needs https, unless plain http is allowed";
            return Err(ModelError::Unsupported(refusal.into()).into());
        }
        let (credential, transport) = (self.credential().await?, self.transport()?);
        for _ in 0..=MAX_REDIRECTS {
            let post = |body: &Value| HttpRequest::post(url.as_str(), body.to_string().into());
            let mut request =
                api.with_headers(body.map_or_else(|| HttpRequest::get(url.as_str()), post), credential.as_ref());
            request
                .headers
                .retain(|(ours, _)| self.model.headers.iter().all(|(name, _)| !name.eq_ignore_ascii_case(ours)));
            request.headers.extend(self.model.headers.iter().cloned());
            request.idle_timeout = limit;
            let unreachable =
                |cause| Fault::broken(format!("cannot reach {}: {cause}", url.host_str().unwrap_or_default()));
            let sent = timeout(limit, transport.send(request))
                .await
                .map_err(|_| unreachable(format!("no answer in {limit:?}")))?;
            let mut response = sent.map_err(|error| unreachable(error.to_string()))?;
            let next = response.header("location").and_then(|location| url.join(location).ok());
            match (response.status, next) {
                (200, _) => return Ok(response),
                (307 | 308, Some(next)) if next.origin() == url.origin() => url = next,
                (300..400, _) => break,
                _ => {
                    let body = start_of(&mut response, limit).await;
                    return Err(Fault::of_response(api, &response, &body));
                }
            }
        }
        // Neither the key nor the conversation goes anywhere else. A captive portal does this too.
        Err(ModelError::unavailable("the server redirects the request, which is not followed; check the base URL")
            .into())
    }

    async fn credential(&mut self) -> Result<Option<Credential>, ModelError> {
        let credential = self.model.credentials.get().await?;
        if credential.is_none() && self.model.base_url.is_none() && self.model.headers.is_empty() {
            return Err(ModelError::BadCredentials(format!(
                "there is no key, such as {}",
                self.model.api.variables()[0]
            )));
        }
        self.secrets.extend(credential.iter().map(|credential| credential.secret.clone()));
        Ok(credential)
    }

    fn transport(&self) -> Result<Arc<dyn Transport>, ModelError> {
        if let Some(transport) = self.model.transport.get() {
            return Ok(transport.clone());
        }
        let made = HttpTransport::new().map_err(|error| ModelError::Failed(error.to_string()))?;
        Ok(self.model.transport.get_or_init(|| Arc::new(made)).clone())
    }

    pub(super) fn idle_timeout(&self) -> Duration {
        self.model.idle_timeout.unwrap_or(if self.model.thinking { THINKING_IDLE_TIMEOUT } else { IDLE_TIMEOUT })
    }

    /// Servers quote the key that they refuse, and errors are stored.
    pub(super) fn redacted(&self, mut error: ModelError) -> ModelError {
        use ModelError::{BadCredentials, ContextOverflow, Failed, QuotaSpent, Refused, Unavailable};
        if let BadCredentials(text)
        | ContextOverflow(text)
        | Failed(text)
        | QuotaSpent(text)
        | Refused(text)
        | Unavailable { reason: text, .. } = &mut error
        {
            let words = self.secrets.iter().filter_map(|secret| secret.split(' ').next_back());
            for secret in words.filter(|secret| secret.len() >= LEAST_SECRET_BYTES) {
                *text = text.replace(secret, "[secret]");
            }
            text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        }
        error
    }
}

/// As much of a short body as comes in time.
async fn start_of(response: &mut HttpResponse, limit: Duration) -> Vec<u8> {
    let mut body = Vec::new();
    let read = async {
        while body.len() < MAX_ERROR_BYTES
            && let Some(Ok(chunk)) = response.body.next().await
        {
            body.extend(chunk);
        }
    };
    timeout(limit.min(SHORT_BODY_TIME), read).await.ok();
    body
}
