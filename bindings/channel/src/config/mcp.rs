//! An MCP server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agentlib::{BoxError, BoxFuture, McpServer, OAuth, TokenStore};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::credentials;
use crate::Maybe;
use crate::callbacks::{Callback, Host, HostExample};
use crate::fault::{Fault, Kind};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    name: String,
    url: String,
    credentials: Option<u64>,
    oauth: Option<SignIn>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    allow: Option<Vec<String>>,
    idempotent: Option<Vec<String>>,
    repeatable: Option<Vec<String>>,
    read_only: Option<Vec<String>>,
    #[serde(default)]
    unchecked: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    examples: BTreeMap<String, Vec<HostExample>>,
    harmless: Option<Vec<String>>,
    high_impact: Option<Vec<String>>,
    resources: Option<bool>,
    trust_annotations: Option<bool>,
    wait_for_network: Option<bool>,
    allow_http: Option<bool>,
    timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignIn {
    redirect_uri: String,
    browser: u64,
    store: Option<Store>,
    client_name: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    client_metadata_url: Option<String>,
    issuer: Option<String>,
    scopes: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Store {
    load: u64,
    save: u64,
}

struct HostStore {
    load: Callback,
    save: Callback,
}

impl Server {
    pub(crate) fn build(self, host: &Arc<Host>) -> Result<McpServer, Fault> {
        let mut server = McpServer::new(self.name, self.url).map_err(|error| Kind::Config.because(error))?;
        for (tool, arguments) in self.unchecked {
            server = arguments.into_iter().fold(server, |server, argument| server.unchecked(&tool, argument));
        }
        for (tool, examples) in self.examples {
            server = examples.into_iter().fold(server, |server, example| server.example(&tool, example.build()));
        }
        Ok((self.headers.into_iter().fold(server, |server, (name, value)| server.header(name, value)))
            .maybe(self.credentials.map(|number| credentials(host.callback(number))), McpServer::credentials)
            .maybe(self.oauth.map(|oauth| oauth.build(host)), McpServer::oauth)
            .maybe(self.resources, McpServer::resources)
            .maybe(self.allow, McpServer::allow)
            .maybe(self.idempotent, McpServer::idempotent)
            .maybe(self.repeatable, McpServer::repeatable)
            .maybe(self.read_only, McpServer::read_only)
            .maybe(self.harmless, McpServer::harmless)
            .maybe(self.high_impact, McpServer::high_impact)
            .maybe(self.trust_annotations, McpServer::trust_annotations)
            .maybe(self.wait_for_network, McpServer::wait_for_network)
            .maybe(self.allow_http, McpServer::allow_http)
            .maybe(self.timeout_ms.map(Duration::from_millis), McpServer::timeout))
    }
}

impl SignIn {
    fn build(self, host: &Arc<Host>) -> OAuth {
        let browser = host.callback(self.browser);
        let visit = move |page: String| {
            let asked = browser.call(json!({"url": page}));
            async { text(asked.await?)?.ok_or("the browser gave no address".into()) }
        };
        let store =
            self.store.map(|Store { load, save }| HostStore { load: host.callback(load), save: host.callback(save) });
        (OAuth::new(self.redirect_uri, visit).maybe(store, OAuth::store))
            .maybe(self.client_name, OAuth::client_name)
            .maybe(self.client_id, OAuth::client_id)
            .maybe(self.client_secret, OAuth::client_secret)
            .maybe(self.client_metadata_url, OAuth::client_metadata_url)
            .maybe(self.issuer, OAuth::issuer)
            .maybe(self.scopes, OAuth::scopes)
    }
}

impl TokenStore for HostStore {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, BoxError>> {
        Box::pin(async { text(self.load.call(Value::Null).await?) })
    }

    fn save(&self, text: String) -> BoxFuture<'_, Result<(), BoxError>> {
        Box::pin(async move { self.save.call::<IgnoredAny>(json!({"text": text})).await.map(drop) })
    }
}

/// The parser's own message would quote the secret.
fn text(answer: Value) -> Result<Option<String>, BoxError> {
    Ok(serde_json::from_value(answer).map_err(|_| "the answer is not a string")?)
}
