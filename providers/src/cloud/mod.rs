//! Models behind the vendors' streaming APIs.

mod anthropic;
mod api;
mod chat;
mod concession;
mod connection;
mod exchange;
mod fault;
mod frames;
mod gemini;
mod history;
mod offer;
mod ollama;
mod prompt;
mod reply;
mod responses;
mod schema;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use agentlib_core::provider::{Capabilities, ModelProvider, ModelRequest, ModelStream};
use agentlib_core::transport::Transport;
use api::Api;
use concession::Concessions;
use serde_json::{Map, Value};

use crate::credential::{Credential, Credentials};
use crate::outlet::Outlet;

/// A model in the cloud, or on any server that speaks one of the four APIs.
///
/// Making one touches neither the network nor the certificates. Clones share their connections.
#[derive(Clone)]
pub struct CloudModel {
    api: Api,
    model: String,
    name: String,
    base_url: Option<String>,
    allow_http: bool,
    credentials: Credentials,
    headers: Vec<(String, String)>,
    extra: Map<String, Value>,
    thinking: bool,
    capabilities: Capabilities,
    idle_timeout: Option<Duration>,
    retries: u32,
    transport: Arc<OnceLock<Arc<dyn Transport>>>,
    /// Those after which the server has taken a request.
    concessions: Arc<Mutex<Concessions>>,
    /// The size of the context, if the server has been asked for it.
    reported_context: Arc<OnceLock<u32>>,
}

impl CloudModel {
    /// A model of Anthropic's Messages API.
    pub fn anthropic(model: impl Into<String>) -> Self {
        Self::new(Api::Anthropic, model.into())
    }

    /// A model of OpenAI's Responses API.
    pub fn openai(model: impl Into<String>) -> Self {
        Self::new(Api::Responses, model.into())
    }

    /// A model of OpenAI's Chat Completions API, which most other servers and services offer too.
    pub fn openai_chat(model: impl Into<String>) -> Self {
        Self::new(Api::Chat, model.into())
    }

    /// A model of the Gemini API.
    pub fn gemini(model: impl Into<String>) -> Self {
        Self::new(Api::Gemini, model.into())
    }

    /// The model of a spec such as `anthropic:MODEL`, `openai:MODEL`, `openai-chat:MODEL` or
    /// `gemini:MODEL`, if it is one.
    pub fn from_spec(spec: &str) -> Option<Self> {
        let (prefix, model) = spec.split_once(':')?;
        Api::ALL.into_iter().find(|api| api.prefix() == prefix).map(|api| Self::new(api, model.into()))
    }

    fn new(api: Api, model: String) -> Self {
        let mut capabilities = Capabilities::default();
        capabilities.images = true;
        Self {
            name: format!("{}:{model}", api.prefix()),
            api,
            model,
            base_url: None,
            allow_http: false,
            credentials: Credentials::None,
            headers: Vec::new(),
            extra: Map::new(),
            thinking: false,
            capabilities,
            idle_timeout: None,
            retries: 2,
            transport: Arc::default(),
            concessions: Arc::default(),
            reported_context: Arc::default(),
        }
    }

    /// Takes the key and the address from the variables that the vendor's own SDK reads, where
    /// they are set.
    #[must_use]
    pub fn with_env(self) -> Self {
        let read = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let [key, base_url] = self.api.variables().map(read);
        key.into_iter().fold(base_url.into_iter().fold(self, Self::base_url), Self::api_key)
    }

    /// The name in events, which is also what stored reasoning is tied to. The default is the spec.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Uses a proxy or another server, which may then need no key. As in the vendors' SDKs, the
    /// address includes `/v1` for OpenAI's APIs only. If the server knows nothing there, `/v1` is added.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Allows an `http` address beyond this device, which shows the key and the conversation to the
    /// network. By default nothing is sent there.
    #[must_use]
    pub fn allow_http(self, allow_http: bool) -> Self {
        Self { allow_http, ..self }
    }

    /// Uses one key throughout. An app that ships to users should use [`credentials`](Self::credentials).
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { credentials: Credentials::Fixed(Credential::api_key(key)), ..self }
    }

    /// Calls `fetch` before each request, and once more if the server turns its answer down. It has
    /// 15 seconds. If it fails, the model counts as unavailable.
    #[must_use]
    pub fn credentials<Fut>(self, fetch: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Credential, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        Self { credentials: Credentials::Fetched(Arc::new(move || Box::pin(fetch()))), ..self }
    }

    /// Adds a header to each request.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a field of each request's body, such as `reasoning_effort`. An object is merged with ours.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra.insert(name.into(), value.into());
        self
    }

    /// Asks the model to think first, and to show a summary. Otherwise it does as it would by default.
    #[must_use]
    pub fn thinking(self, thinking: bool) -> Self {
        Self { thinking, ..self }
    }

    /// Whether it takes images. The default is `true`.
    #[must_use]
    pub fn images(mut self, images: bool) -> Self {
        self.capabilities.images = images;
        self
    }

    /// The size of its context, for the route and for compaction.
    #[must_use]
    pub fn context(mut self, tokens: u32) -> Self {
        self.capabilities.context_tokens = Some(tokens);
        self
    }

    /// How long the server may take over each event. The default is a minute, and five with
    /// [`thinking`](Self::thinking). By default, a server that sends comments while the request queues is
    /// waited for, unless another provider could serve.
    #[must_use]
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// How often a failed request is sent again, at most. The default is twice.
    #[must_use]
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Sends through `transport`, in place of an [`HttpTransport`](crate::HttpTransport) of its own.
    #[must_use]
    pub fn transport(self, transport: impl Transport + 'static) -> Self {
        Self { transport: Arc::new(OnceLock::from(Arc::new(transport) as Arc<dyn Transport>)), ..self }
    }
}

impl ModelProvider for CloudModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn capabilities(&self) -> Capabilities {
        let (mut capabilities, reported) = (self.capabilities, self.reported_context.get().copied());
        capabilities.context_tokens = capabilities.context_tokens.into_iter().chain(reported).min();
        capabilities
    }

    fn reconnect(&self) {
        self.transport.get().inspect(|transport| transport.reconnect());
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let model = self.clone();
        Outlet::stream(|outlet| exchange::run(model, request, outlet))
    }
}
