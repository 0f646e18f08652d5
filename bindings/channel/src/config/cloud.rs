//! A model in the cloud.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agentlib::CloudModel;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::credentials;
use crate::Maybe;
use crate::callbacks::Host;
use crate::fault::{Fault, Kind};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cloud {
    spec: String,
    name: Option<String>,
    base_url: Option<String>,
    allow_http: Option<bool>,
    api_key: Option<String>,
    credentials: Option<u64>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    fields: Map<String, Value>,
    thinking: Option<bool>,
    images: Option<bool>,
    context: Option<u32>,
    retries: Option<u32>,
    idle_timeout_ms: Option<u64>,
}

impl Cloud {
    pub(super) fn build(self, host: &Arc<Host>) -> Result<CloudModel, Fault> {
        let unknown =
            || format!("{:?} is not anthropic:MODEL, openai:MODEL, openai-chat:MODEL or gemini:MODEL", self.spec);
        let model = CloudModel::from_spec(&self.spec).ok_or_else(|| Kind::Config.because(unknown()))?;
        let model = self.headers.into_iter().fold(model, |model, (name, value)| model.header(name, value));
        Ok((self.fields.into_iter().fold(model, |model, (name, value)| model.field(name, value)))
            .maybe(self.name, CloudModel::named)
            .maybe(self.base_url, CloudModel::base_url)
            .maybe(self.allow_http, CloudModel::allow_http)
            .maybe(self.api_key, CloudModel::api_key)
            .maybe(self.credentials.map(|number| credentials(host.callback(number))), CloudModel::credentials)
            .maybe(self.thinking, CloudModel::thinking)
            .maybe(self.images, CloudModel::images)
            .maybe(self.context, CloudModel::context)
            .maybe(self.retries, CloudModel::retries)
            .maybe(self.idle_timeout_ms.map(Duration::from_millis), CloudModel::idle_timeout))
    }
}
