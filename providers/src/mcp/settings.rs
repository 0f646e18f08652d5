//! What the app has said of a server.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use agentlib_core::tool::Example;
use agentlib_core::transport::Transport;
use url::Url;

use super::oauth::OAuth;
use crate::cleartext::is_exposed;
use crate::credential::Credentials;

/// Leaves over half of a tool's 64 bytes to its own name.
const MAX_NAME_BYTES: usize = 24;

/// What is wrong with an [`McpServer`](super::McpServer)'s name or address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidMcpServer {
    /// The name cannot be part of a tool's.
    #[error("an MCP server's name must be 1 to {MAX_NAME_BYTES} ASCII letters, digits, hyphens and underscores")]
    Name,
    /// The address does not parse, or has another scheme.
    #[error("an MCP server's address must be an http, https, ws or wss URL")]
    Address,
    /// The address has no TLS and is not on this device, and the app has not allowed that.
    #[error("an MCP server beyond this device needs https or wss, unless plain http is allowed")]
    Cleartext,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) name: String,
    pub(super) url: Url,
    pub(super) credentials: Credentials,
    pub(super) oauth: Option<OAuth>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) transport: Option<Arc<dyn Transport>>,
    pub(super) allowed: Option<BTreeSet<String>>,
    pub(super) idempotent: BTreeSet<String>,
    pub(super) repeatable: BTreeSet<String>,
    pub(super) read_only: BTreeSet<String>,
    /// These two have a tool's name first.
    pub(super) unchecked: Vec<(String, String)>,
    pub(super) examples: Vec<(String, Example)>,
    pub(super) harmless: BTreeSet<String>,
    pub(super) high_impact: BTreeSet<String>,
    pub(super) resources: Option<bool>,
    pub(super) allow_http: bool,
    pub(super) trust_annotations: bool,
    pub(super) wait_for_network: bool,
    pub(super) timeout: Option<Duration>,
}

impl Settings {
    pub(super) fn new(name: String, url: &str) -> Result<Self, InvalidMcpServer> {
        // With a dot, two servers' tools could have one name.
        let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !legal || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(InvalidMcpServer::Name);
        }
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss"));
        Ok(Self {
            name,
            url: url.ok_or(InvalidMcpServer::Address)?,
            credentials: Credentials::None,
            oauth: None,
            headers: Vec::new(),
            transport: None,
            allowed: None,
            idempotent: BTreeSet::new(),
            repeatable: BTreeSet::new(),
            read_only: BTreeSet::new(),
            unchecked: Vec::new(),
            examples: Vec::new(),
            harmless: BTreeSet::new(),
            high_impact: BTreeSet::new(),
            resources: None,
            allow_http: false,
            trust_annotations: false,
            wait_for_network: false,
            timeout: None,
        })
    }

    pub(super) fn check(&self) -> Result<(), InvalidMcpServer> {
        if is_exposed(&self.url) && !self.allow_http { Err(InvalidMcpServer::Cleartext) } else { Ok(()) }
    }
}
