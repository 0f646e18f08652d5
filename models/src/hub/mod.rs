//! A client for the Hugging Face hub and its mirrors.

mod download;
mod network;
mod plan;
mod retry;

use std::env;
use std::sync::Arc;

use agentlib_core::transport::{HttpRequest, HttpResponse, Transport, is_loopback};
use network::Metering;
pub use network::{NetworkWatch, network_in_sysfs};
use retry::{Fault, wait_asked};
use url::Url;

use crate::ModelsError;
use crate::job::Job;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const MAX_REDIRECTS: usize = 10;

/// Where models are downloaded from.
///
/// On a metered network a pull fails with [`ModelsError::Metered`] before it sends anything. So it does on a phone
/// whose network is not known, until the app [reports it](Self::network).
#[derive(Clone)]
pub struct Hub {
    transport: Arc<dyn Transport>,
    endpoint: String,
    token: Option<String>,
    metering: Metering,
    pub(crate) offline: bool,
}

impl Hub {
    /// The public hub, without a token.
    pub fn new(transport: impl Transport + 'static) -> Self {
        Self {
            transport: Arc::new(transport),
            endpoint: DEFAULT_ENDPOINT.into(),
            token: None,
            metering: Metering::Refuse(NetworkWatch::default()),
            offline: false,
        }
    }

    /// The hub that `HF_ENDPOINT`, `HF_TOKEN` and `HF_HUB_OFFLINE` describe.
    pub fn from_env(transport: impl Transport + 'static) -> Self {
        let variable =
            |name| env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let truthy = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into()),
            token: variable("HF_TOKEN"),
            offline: variable("HF_HUB_OFFLINE").is_some_and(truthy),
            ..Self::new(transport)
        }
    }

    /// Uses a mirror.
    #[must_use]
    pub fn endpoint(self, endpoint: impl Into<String>) -> Self {
        Self { endpoint: endpoint.into(), ..self }
    }

    /// Sends this access token to the endpoint, and to no other host.
    #[must_use]
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Takes the app's word for the network. While that is metered a pull fails, also midway, and the next resumes.
    ///
    /// Of this, [`only_unmetered`](Self::only_unmetered) and [`allow_metered`](Self::allow_metered), the last call holds.
    #[must_use]
    pub fn network(self, network: NetworkWatch) -> Self {
        Self { metering: Metering::Refuse(network), ..self }
    }

    /// Downloads only while `network` is unmetered. A pull waits for that, also midway, and then
    /// goes on where it was.
    #[must_use]
    pub fn only_unmetered(self, network: NetworkWatch) -> Self {
        Self { metering: Metering::Wait(network), ..self }
    }

    /// Downloads on any network. It is for a user who has agreed to the cost.
    #[must_use]
    pub fn allow_metered(self) -> Self {
        Self { metering: Metering::Allow, ..self }
    }

    /// What its answers depend on, unless it is not to be asked. The token itself is left out.
    pub(crate) fn identity(&self) -> Option<String> {
        (!self.offline).then(|| format!("{} {}", self.endpoint, self.token.is_some()))
    }

    /// The endpoint with `path` appended, each of its names escaped.
    fn url(&self, path: &str) -> Result<Url, ModelsError> {
        let invalid =
            || ModelsError::Refused("the hub's address (HF_ENDPOINT) must start with http:// or https://".into());
        let mut url =
            Url::parse(&self.endpoint).ok().filter(|url| url.scheme().starts_with("http")).ok_or_else(invalid)?;
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(path.split('/'));
        Ok(url)
    }

    /// Gets `url` from byte `from` on, through any redirects. `what` names it in errors.
    fn get(&self, mut url: Url, from: u64, what: &str, job: &Job) -> Result<HttpResponse, Fault> {
        let home = self.url("")?.origin();
        for _ in 0..=MAX_REDIRECTS {
            self.metering.admit(what, job)?;
            let mut request = HttpRequest::get(url.as_str()).header("accept-encoding", "identity");
            if from > 0 {
                request = request.header("range", format!("bytes={from}-"));
            }
            let host = url.host_str().unwrap_or_default();
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == home) {
                if url.scheme() != "https" && !is_loopback(host) {
                    let refusal = "a token is sent only by https; change the hub's address (HF_ENDPOINT), or give none";
                    return Err(ModelsError::Refused(refusal.into()).into());
                }
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let unreachable =
                |error| ModelsError::Network(format!("cannot reach the hub at {host} for {what}: {error}"));
            let response = job.wait(self.transport.send(request))?.map_err(unreachable)?;
            let next = response.header("location").and_then(|location| url.join(location).ok());
            match (response.status, next) {
                (200 | 206, _) => return Ok(response),
                (416, _) if from > 0 => return Ok(response),
                (301..=303 | 307 | 308, Some(next)) => url = next,
                (429, _) => return Err(Fault::Limited(what.into(), wait_asked(&response))),
                (503, _) if response.header("retry-after").is_some() => {
                    return Err(Fault::Limited(what.into(), wait_asked(&response)));
                }
                _ => return Err(refusal(&response, what, self.token.is_some()).into()),
            }
        }
        Err(ModelsError::Refused(format!("the hub redirects {what} more than {MAX_REDIRECTS} times")).into())
    }
}

fn refusal(response: &HttpResponse, what: &str, has_token: bool) -> ModelsError {
    let status = response.status;
    let refused = |advice: &str| format!("the hub refused {what} (HTTP {status}); {advice}");
    ModelsError::Refused(match (status, response.header("x-error-code").unwrap_or_default()) {
        (_, "GatedRepo") if has_token => {
            refused("it is gated, so the token's account must be granted access on the repository's page")
        }
        (_, "GatedRepo") => refused(
            "it is gated, so an account must be granted access on the repository's page, and HF_TOKEN set to its token",
        ),
        (_, "RevisionNotFound") => format!("the hub has no such revision of {what}; check the branch, tag or commit"),
        (401 | 403, _) if has_token => refused("check the name, and that the token is valid and may read it"),
        (401 | 403, _) => refused("check the name, and set HF_TOKEN if it is private"),
        (404, _) => format!("the hub has no {what} (HTTP 404); check the name"),
        (408 | 500.., _) => {
            return ModelsError::Network(format!("the hub cannot serve {what} now (HTTP {status}); try again later"));
        }
        _ => format!("the hub answered HTTP {status} for {what}"),
    })
}
