//! The requests of one sign-in or renewal. A server names their addresses, so each is checked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib_core::transport::{HttpRequest, Transport, is_loopback};
use futures_util::StreamExt;
use rmcp::transport::OAuthAddressPolicy;
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use serde_json::{Map, Value};
use tokio::time::timeout;
use url::Url;

use crate::cleartext::is_exposed;
use crate::mcp::fault::Fault;
use crate::mcp::lock;

const MAX_REQUESTS: usize = 32;
const MAX_REDIRECTS: usize = 3;
const MAX_BODY_BYTES: usize = 1 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub(super) struct Web {
    transport: Arc<dyn Transport>,
    server: Url,
    allow_http: bool,
    requests: AtomicUsize,
    /// The status of the last request, or why it has none. rmcp's errors keep neither.
    last: Mutex<Result<u16, Fault>>,
}

impl Web {
    pub(super) fn new(transport: Arc<dyn Transport>, server: Url, allow_http: bool) -> Arc<Self> {
        Arc::new(Self { transport, server, allow_http, requests: AtomicUsize::new(0), last: Mutex::new(Ok(0)) })
    }

    /// Keeps a server from pointing us, or the user's browser, at this device, at its network or at
    /// another app. A name that resolves to such an address would still need its certificate.
    pub(super) fn check(&self, address: &str) -> Result<Url, Fault> {
        let refused = |why: &str| Fault::Denied(format!("its sign-in is at an address that {why}"));
        let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
        let url = url.ok_or_else(|| refused("is no plain web address"))?;
        let is_own = |url: &Url| {
            let host = url.host_str().unwrap_or_default().trim_end_matches('.');
            is_loopback(host) || host.ends_with(".localhost")
        };
        if !OAuthAddressPolicy::new(&self.server).allows_url(&url) || (is_own(&url) && !is_own(&self.server)) {
            return Err(refused("is on this device or a private network"));
        }
        if is_exposed(&url) && (!self.allow_http || self.server.scheme() == "https") {
            return Err(refused("has no TLS"));
        }
        Ok(url)
    }

    pub(super) fn last(&self) -> Result<u16, Fault> {
        lock(&self.last).clone()
    }

    /// Only a 307 or 308 on the same origin is followed here. rmcp follows those of its discovery by the same rule.
    async fn fetch(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, Fault> {
        let (parts, body) = request.into_parts();
        let (mut url, is_post) = (self.check(&parts.uri.to_string())?, parts.method == http::Method::POST);
        let mut request = if is_post { HttpRequest::post("", body) } else { HttpRequest::get("") };
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into();
        request.headers.extend(parts.headers.iter().map(|(name, value)| (name.to_string(), text(value))));
        for _ in 0..=MAX_REDIRECTS {
            if self.requests.fetch_add(1, Ordering::Relaxed) >= MAX_REQUESTS {
                return Err(Fault::Denied("its sign-in takes over 32 requests".into()));
            }
            request.url = url.to_string();
            let mut response = self.transport.send(request.clone()).await?;
            match response.header("location").and_then(|location| url.join(location).ok()) {
                Some(next) if matches!(response.status, 307 | 308) && next.origin() == url.origin() => {
                    url = self.check(next.as_str())?;
                    continue;
                }
                _ => {}
            }
            // The server's own address may answer with a stream that never ends.
            let is_stream = response.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
            let mut body = Vec::new();
            while !is_stream && let Some(chunk) = response.body.next().await {
                body.extend(chunk?);
                if body.len() > MAX_BODY_BYTES {
                    return Err(Fault::Denied("an answer of its sign-in is over 1 MiB".into()));
                }
            }
            let mut answer = http::Response::builder().status(response.status);
            for (name, value) in &response.headers {
                answer = answer.header(name, value);
            }
            let answer = answer.body(body).map_err(|error| Fault::Lost(error.to_string()))?;
            return Ok(if is_post { standardized(answer) } else { answer });
        }
        Err(Fault::Denied("its sign-in redirects too often".into()))
    }
}

impl OAuthHttpClient for Web {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let late = || Fault::Unreachable(format!("its sign-in gave no answer in {REQUEST_TIME:?}"));
            let outcome = timeout(REQUEST_TIME, self.fetch(request.request)).await.unwrap_or_else(|_| Err(late()));
            let outcome = outcome.map_err(Fault::before_the_call);
            *lock(&self.last) = outcome.as_ref().map(|response| response.status().as_u16()).map_err(Fault::clone);
            Ok(outcome?)
        })
    }
}

/// Token endpoints stray from RFC 6749 in ways that rmcp's parser refuses.
fn standardized(mut response: http::Response<Vec<u8>>) -> http::Response<Vec<u8>> {
    let Ok(mut fields) = serde_json::from_slice::<Map<String, Value>>(response.body()) else { return response };
    if fields.contains_key("access_token") {
        // Neither is used.
        fields.remove("scope");
        fields.insert("token_type".into(), "bearer".into());
        let life = fields.remove("expires_in").unwrap_or_default();
        let life = life.as_f64().or_else(|| life.as_str()?.parse().ok());
        fields.extend(life.map(|seconds| ("expires_in".into(), (seconds as u64).into())));
        if response.status().is_success() {
            *response.status_mut() = http::StatusCode::OK;
        }
    } else if fields.contains_key("error") && response.status().is_success() {
        *response.status_mut() = http::StatusCode::BAD_REQUEST;
    }
    response.headers_mut().insert("content-type", http::HeaderValue::from_static("application/json"));
    response.map(|_| Value::from(fields).to_string().into())
}
