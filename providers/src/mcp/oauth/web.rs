//! The requests of one sign-in or renewal. A server names their addresses, so each is checked.

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::transport::{HttpRequest, Transport};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{addresses, challenge};
use crate::mcp::fault::Fault;

const MAX_REQUESTS: usize = 32;
const MAX_REDIRECTS: usize = 3;
const MAX_BODY_BYTES: usize = 1 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub(super) struct Web {
    transport: Arc<dyn Transport>,
    /// Its address as OAuth names it.
    pub(super) server: Url,
    allow_http: bool,
    requests: usize,
}

pub(super) struct Page {
    pub(super) status: u16,
    /// Null, if the body is something else.
    pub(super) json: Value,
    /// Its `WWW-Authenticate`.
    pub(super) challenge: Option<String>,
}

impl Page {
    /// Fails if asking later may give more.
    pub(super) fn settled(self) -> Result<Self, Fault> {
        match self.status {
            status @ (408 | 429 | 500..) => {
                Err(Fault::Unreachable(format!("its sign-in answers with status {status}")))
            }
            _ => Ok(self),
        }
    }

    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.json[field].as_str().filter(|text| !text.is_empty())
    }
}

impl Web {
    pub(super) fn new(transport: Arc<dyn Transport>, server: Url, allow_http: bool) -> Self {
        Self { transport, server, allow_http, requests: 0 }
    }

    pub(super) fn check(&self, address: &str) -> Result<Url, Fault> {
        addresses::check(address, &self.server, self.allow_http)
    }

    pub(super) fn fetch(&mut self, request: HttpRequest) -> BoxFuture<'_, Result<Page, Fault>> {
        Box::pin(async move {
            let late = |_| Err(Fault::Unreachable(format!("its sign-in gave no answer in {REQUEST_TIME:?}")));
            let following = self.follow(request.header("accept", "application/json"));
            timeout(REQUEST_TIME, following).await.unwrap_or_else(late).map_err(Fault::before_the_call)
        })
    }

    /// Redirects are followed on the same origin only, and of a post only if they keep it one.
    async fn follow(&mut self, mut request: HttpRequest) -> Result<Page, Fault> {
        for _ in 0..=MAX_REDIRECTS {
            let url = self.check(&request.url)?;
            self.requests += 1;
            if self.requests > MAX_REQUESTS {
                return Err(Fault::Denied("its sign-in takes over 32 requests".into()));
            }
            request.url = url.to_string();
            let mut response = self.transport.send(request.clone()).await?;
            let is_moved = matches!((request.method, response.status), (_, 307 | 308) | ("GET", 301..=303));
            let next = response.header("location").and_then(|location| url.join(location).ok());
            if let Some(next) = next.filter(|next| is_moved && next.origin() == url.origin()) {
                request.url = next.into();
                continue;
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
            let json = serde_json::from_slice(&body).unwrap_or_default();
            return Ok(Page { status: response.status, json, challenge: challenge::header_in(&response.headers) });
        }
        Err(Fault::Denied("its sign-in redirects too often".into()))
    }
}
