//! The tools and resources of an MCP server.
//!
//! The official client would add 1.5 MB to an app, mostly to read fields that we never use.

mod cache;
mod call;
mod catalogue;
mod client;
mod connection;
mod endpoint;
mod events;
mod fault;
mod handshake;
mod headers;
mod link;
mod listing;
mod message;
mod oauth;
mod pages;
mod questions;
mod repair;
mod resources;
mod rpc;
mod secrets;
mod settings;
mod socket;
mod sse;
mod streamable;
mod tool;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::tool::{Example, Tool, ToolSource};
use agentlib_core::transport::Transport;
use agentlib_core::vfs::RemoteFiles;
use catalogue::Catalogue;
pub(crate) use message::MAX_MESSAGE_BYTES;
pub use oauth::{OAuth, SignInError, TokenStore};
pub use settings::InvalidMcpServer;
use settings::Settings;

use crate::credential::{Credential, Credentials};

/// An MCP server, whose tools an agent has as `mcp.SERVER.TOOL`, and whose resources are the files
/// under `/mcp/SERVER`.
///
/// Making one touches neither the network nor the certificates. Clones share their connection,
/// unless a setting is changed. Settings name tools as the server does, without the prefix.
#[derive(Clone)]
pub struct McpServer {
    settings: Settings,
    /// Made at first use, when the settings are final.
    catalogue: Arc<OnceLock<Arc<Catalogue>>>,
}

impl McpServer {
    /// The server at an `http`, `https`, `ws` or `wss` address. Its `name` is up to 24 ASCII
    /// letters, digits, hyphens and underscores.
    pub fn new(name: impl Into<String>, url: impl AsRef<str>) -> Result<Self, InvalidMcpServer> {
        Ok(Self { settings: Settings::new(name.into(), url.as_ref())?, catalogue: Arc::default() })
    }

    /// Sends one bearer token throughout.
    #[must_use]
    pub fn credential(self, credential: Credential) -> Self {
        self.with(|settings| (settings.credentials, settings.oauth) = (Credentials::Fixed(credential), None))
    }

    /// Calls `fetch` for a bearer token before the first request, and once more whenever the server
    /// answers 401. It has 15 seconds. If it fails, the server counts as out of reach.
    #[must_use]
    pub fn credentials<Fut>(self, fetch: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Credential, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        let fetched = Credentials::Fetched(Arc::new(move || Box::pin(fetch())));
        self.with(|settings| (settings.credentials, settings.oauth) = (fetched, None))
    }

    /// Has the user sign in when the server wants that, and renews the token from then on.
    #[must_use]
    pub fn oauth(self, oauth: OAuth) -> Self {
        self.with(|settings| (settings.credentials, settings.oauth) = (Credentials::None, Some(oauth)))
    }

    /// Adds a header to each request. Its value is treated as a secret.
    #[must_use]
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| settings.headers.push((name.into(), value.into())))
    }

    /// Sends through `transport`, in place of an [`HttpTransport`](crate::HttpTransport) of its own.
    #[must_use]
    pub fn transport(self, transport: impl Transport + 'static) -> Self {
        self.with(|settings| settings.transport = Some(Arc::new(transport)))
    }

    /// Offers these tools and no others. The default is all that the server lists, now or later.
    #[must_use]
    pub fn allow(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.allowed.get_or_insert_default().extend(tools.into_iter().map(Into::into)))
    }

    /// Whether tools can read the server's resources, which takes no consent. By default they can,
    /// unless [`allow`](Self::allow) limits what is offered.
    #[must_use]
    pub fn resources(self, offer: bool) -> Self {
        self.with(|settings| settings.resources = Some(offer))
    }

    /// Says that these tools may be run again after a kill or a broken connection. By default none may.
    #[must_use]
    pub fn idempotent(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.idempotent.extend(tools.into_iter().map(Into::into)))
    }

    /// Says that the model may make the same call of these tools several times in a request.
    #[must_use]
    pub fn repeatable(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.repeatable.extend(tools.into_iter().map(Into::into)))
    }

    /// Says that these tools only read, so their calls are not checked as actions are. By default the server's hint says.
    #[must_use]
    pub fn read_only(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.read_only.extend(tools.into_iter().map(Into::into)))
    }

    /// Leaves this argument of a tool as the model wrote it, whether or not it stands in the conversation.
    #[must_use]
    pub fn unchecked(self, tool: impl Into<String>, argument: impl Into<String>) -> Self {
        self.with(|settings| settings.unchecked.push((tool.into(), argument.into())))
    }

    /// Gives a tool an example, which helps a small model to choose and to call it.
    #[must_use]
    pub fn example(self, tool: impl Into<String>, example: Example) -> Self {
        self.with(|settings| settings.examples.push((tool.into(), example)))
    }

    /// Lets these tools run without a question. By default the user is asked about every call.
    #[must_use]
    pub fn harmless(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.harmless.extend(tools.into_iter().map(Into::into)))
    }

    /// Asks the user before these tools run, whatever the server's hints say.
    #[must_use]
    pub fn high_impact(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.high_impact.extend(tools.into_iter().map(Into::into)))
    }

    /// Believes the server that a tool is read-only, idempotent or not destructive, and asks no one
    /// about one that destroys nothing. The default is `false`, since a wrong hint can repeat an effect.
    #[must_use]
    pub fn trust_annotations(self, trust: bool) -> Self {
        self.with(|settings| settings.trust_annotations = trust)
    }

    /// Allows an `http` or `ws` address beyond this device, which shows the token and the calls to the
    /// network. By default nothing is sent there.
    #[must_use]
    pub fn allow_http(self, allow: bool) -> Self {
        self.with(|settings| settings.allow_http = allow)
    }

    /// Fails if the settings are such that no request will be made.
    pub fn check(&self) -> Result<(), InvalidMcpServer> {
        self.settings.check()
    }

    /// Has a call that cannot reach the server pause the run until it can. By default the model gets an error.
    #[must_use]
    pub fn wait_for_network(self, wait: bool) -> Self {
        self.with(|settings| settings.wait_for_network = wait)
    }

    /// The time limit of each call, in place of the run's.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|settings| settings.timeout = Some(timeout))
    }

    /// Has the user sign in now, as from a button, unless they are signed in or the server has no
    /// [sign-in](Self::oauth). Otherwise that happens when a run first needs it.
    pub async fn sign_in(&self) -> Result<(), SignInError> {
        self.check().map_err(|error| SignInError(error.to_string()))?;
        self.catalogue().sign_in().await.map_err(SignInError)
    }

    /// Tells the server that the session is over, within seconds, and forgets a fetched or stored token.
    /// Calls in flight and a sign-in break off. A later use connects again.
    pub async fn close(&self) {
        if let Some(catalogue) = self.catalogue.get() {
            catalogue.close().await;
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        Self { catalogue: Arc::default(), ..self }
    }

    fn catalogue(&self) -> &Arc<Catalogue> {
        self.catalogue.get_or_init(|| Arc::new(Catalogue::new(Arc::new(self.settings.clone()))))
    }
}

impl ToolSource for McpServer {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn refresh<'a>(&'a self, cache_dir: Option<&'a str>, online: bool) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            self.check().map_err(|error| error.to_string())?;
            self.catalogue().refresh(cache_dir, online).await
        })
    }

    fn tools(&self) -> Arc<[Arc<dyn Tool>]> {
        self.catalogue().tools()
    }

    fn reconnect(&self) {
        self.catalogue().reconnect();
    }

    fn files(&self) -> Option<(String, Arc<dyn RemoteFiles>)> {
        let Settings { name, resources, allowed, .. } = &self.settings;
        let are_offered = resources.unwrap_or(allowed.is_none()) && self.check().is_ok();
        are_offered.then(|| (format!("/mcp/{name}"), self.catalogue().resources.clone() as _))
    }
}

/// Leaves out the address, which may hold a key.
impl fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("McpServer").field("name", &self.settings.name).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// At most `bytes` of the start of `text`.
fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
