//! From a host's description of a run to its configuration.

mod agent;
#[cfg(feature = "cloud")]
mod cloud;
#[cfg(feature = "mcp")]
pub(crate) mod mcp;
pub(crate) mod route;
mod scripted;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use agentlib::push::{PublicKey, PushTrust};
use agentlib::vfs::{Bytes, FolderMount, ReadOnly};
use agentlib::{BoxFuture, Hook, Moment, RunConfig, Sampling, SqliteStore, StoreKey};
use futures_util::TryFutureExt;
use serde::Deserialize;

use crate::callbacks::HostHook;
use crate::commands::State;
use crate::fault::{Fault, Kind};
use crate::{Maybe, lock};

/// What a run leaves to do once it is closed.
pub(crate) type Farewells = Vec<BoxFuture<'static, ()>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    agent: agent::Agent,
    models: Vec<route::Model>,
    route: Option<route::Route>,
    store: Option<PathBuf>,
    store_key: Option<Bytes>,
    on_save: Option<u64>,
    #[serde(default)]
    allow_repeats_after_kill: bool,
    run_id: Option<String>,
    #[serde(default)]
    hooks: Vec<ListedHook>,
    #[serde(default)]
    without_consent: Vec<String>,
    #[serde(default)]
    check_calls: BTreeMap<String, bool>,
    #[serde(default)]
    mounts: Vec<Mount>,
    #[serde(default)]
    quotas: BTreeMap<String, u64>,
    sampling: Option<Picking>,
    /// The path of its embedder.
    memory: Option<PathBuf>,
    #[cfg(feature = "speech")]
    transcriber: Option<crate::commands::speech::Settings>,
    #[cfg(not(feature = "speech"))]
    transcriber: Option<serde::de::IgnoredAny>,
    place: Option<Place>,
    push: Option<Trust>,
    max_tokens: Option<u32>,
    max_turns: Option<u32>,
    max_repeats: Option<u32>,
    token_budget: Option<u64>,
    max_result_bytes: Option<usize>,
    tool_timeout_ms: Option<u64>,
    deferred_timeout_ms: Option<u64>,
    low_battery_percent: Option<u8>,
    #[serde(default)]
    local_only: bool,
    #[serde(default)]
    take_over: bool,
    #[serde(default)]
    start_suspended: bool,
}

pub(crate) struct Built {
    pub(crate) config: RunConfig,
    pub(crate) place: Option<Arc<Mutex<Place>>>,
    pub(crate) farewells: Farewells,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Place {
    utc_offset_seconds: i32,
    zone: Option<String>,
    locale: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ListedHook {
    Consent,
    Host(HostHook),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mount {
    path: String,
    folder: PathBuf,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    local_only: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Picking {
    temperature: Option<f32>,
    top_k: Option<usize>,
    top_p: Option<f32>,
    min_p: Option<f32>,
    repetition_penalty: Option<f32>,
    frequency_penalty: Option<f32>,
    presence_penalty: Option<f32>,
    seed: Option<u64>,
    #[serde(default)]
    stop: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Trust {
    keys: Vec<String>,
    audience: String,
    #[serde(default)]
    device_keys: Vec<String>,
    fetch: Option<u64>,
    pending: Option<u64>,
}

impl Config {
    /// It opens folders, so it blocks.
    pub(crate) fn build(mut self, state: &State) -> Result<Built, Fault> {
        let skills = self.agent.skills.take();
        let (mut farewells, mut models) = (Vec::new(), route::providers(self.models, state)?.into_iter());
        let first = models.next().ok_or_else(|| Kind::Config.because("a run needs at least one model"))?;
        let mut config =
            models.fold(RunConfig::new(self.agent.build(state, &mut farewells)?, first), RunConfig::provider);
        match skills {
            None => {}
            #[cfg(feature = "skills")]
            Some(folder) => config = config.skills(agentlib::Skills::from_folder(folder)?),
            #[cfg(not(feature = "skills"))]
            Some(_) => return Err(Fault::lacks("skills")),
        }
        match self.memory {
            None => {}
            #[cfg(feature = "memory")]
            Some(path) => config = config.memory(agentlib::Memory::new(crate::shared::embedder(&path)?)),
            #[cfg(not(feature = "memory"))]
            Some(_) => return Err(Fault::lacks("memory")),
        }
        match self.transcriber {
            None => {}
            #[cfg(feature = "speech")]
            Some(settings) => config = config.transcriber(settings.open()?),
            #[cfg(not(feature = "speech"))]
            Some(_) => return Err(Fault::lacks("speech")),
        }
        for hook in self.hooks {
            config = config.hook(match hook {
                ListedHook::Consent => Hook::consent(),
                ListedHook::Host(hook) => hook.build(&state.host),
            });
        }
        config = self.without_consent.into_iter().fold(config, RunConfig::without_consent);
        config = self.check_calls.into_iter().fold(config, |config, (name, check)| config.check_calls(name, check));
        for Mount { path, folder, read_only, local_only } in self.mounts {
            let mount = FolderMount::open(folder)?.when(local_only, FolderMount::local_only);
            config = if read_only { config.mount(path, ReadOnly(mount)) } else { config.mount(path, mount) };
        }
        let (place, save) =
            (self.place.map(|place| Arc::new(Mutex::new(place))), self.on_save.map(|save| state.host.callback(save)));
        let config = (self.quotas.into_iter().fold(config, |config, (folder, bytes)| config.quota(folder, bytes)))
            .maybe(self.route.map(|route| route.build(state)).transpose()?, RunConfig::route)
            .maybe(self.push.map(|trust| trust.build(state)).transpose()?, RunConfig::push)
            .maybe(self.store.map(|folder| open_store(folder, self.store_key)).transpose()?, RunConfig::store)
            .maybe(save, |config, save| config.on_save(move |run| save.call(run.to_json().into())))
            .maybe(place.clone(), |config, place| config.moment(move || lock(&place).now()))
            .maybe(self.run_id, RunConfig::run_id)
            .maybe(self.sampling.map(Picking::build), RunConfig::sampling)
            .maybe(self.max_tokens, RunConfig::max_tokens)
            .maybe(self.max_turns, RunConfig::max_turns)
            .maybe(self.max_repeats, RunConfig::max_repeats)
            .maybe(self.token_budget, RunConfig::token_budget)
            .maybe(self.max_result_bytes, RunConfig::max_result_bytes)
            .maybe(self.tool_timeout_ms.map(Duration::from_millis), RunConfig::tool_timeout)
            .maybe(self.deferred_timeout_ms.map(Duration::from_millis), RunConfig::deferred_timeout)
            .maybe(self.low_battery_percent, RunConfig::low_battery_percent)
            .when(self.allow_repeats_after_kill, RunConfig::allow_repeats_after_kill)
            .when(self.local_only, RunConfig::local_only)
            .when(self.take_over, RunConfig::take_over)
            .when(self.start_suspended, RunConfig::start_suspended);
        Ok(Built { config, place, farewells })
    }
}

impl Place {
    fn now(&self) -> Moment {
        let moment = Moment::new(SystemTime::now(), self.utc_offset_seconds);
        moment.maybe(self.zone.as_deref(), Moment::zone).maybe(self.locale.as_deref(), Moment::locale)
    }
}

impl Picking {
    fn build(self) -> Sampling {
        let mut sampling = Sampling::default().maybe(self.temperature, Sampling::temperature);
        sampling.top_k = self.top_k.unwrap_or(sampling.top_k);
        sampling.top_p = self.top_p.unwrap_or(sampling.top_p);
        sampling.min_p = self.min_p.unwrap_or(sampling.min_p);
        sampling.repetition_penalty = self.repetition_penalty.unwrap_or(sampling.repetition_penalty);
        sampling.frequency_penalty = self.frequency_penalty.unwrap_or(sampling.frequency_penalty);
        sampling.presence_penalty = self.presence_penalty.unwrap_or(sampling.presence_penalty);
        (sampling.seed, sampling.stop) = (self.seed, self.stop);
        sampling
    }
}

impl Trust {
    fn build(self, state: &State) -> Result<PushTrust, Fault> {
        let mut keys =
            self.keys.iter().map(|key| key.parse::<PublicKey>().map_err(|error| Kind::Config.because(error)));
        let first = keys.next().ok_or_else(|| Kind::Config.because("pushes need at least one public key"))??;
        let trust = keys.try_fold(PushTrust::new(first, self.audience), |trust, key| key.map(|key| trust.also(key)))?;
        let trust = (self.device_keys.iter())
            .try_fold(trust, |trust, key| key.parse().map(|key| trust.device_key(key)))
            .map_err(|error| Kind::Config.because(error))?;
        let trust = trust.maybe(self.pending.map(|pending| state.host.callback(pending)), |trust, pending| {
            trust.pending(move || pending.call(serde_json::Value::Null))
        });
        Ok(trust.maybe(self.fetch.map(|fetch| state.host.callback(fetch)), |trust, fetch| {
            trust.fetch(move |location| fetch.call::<Bytes>(location.into()).map_ok(|content| content.to_vec()))
        }))
    }
}

/// It blocks.
pub(crate) fn open_store(folder: PathBuf, key: Option<Bytes>) -> Result<SqliteStore, Fault> {
    let Some(key) = key else { return Ok(SqliteStore::open(folder)?) };
    let key = key[..].try_into().map_err(|_| Kind::Config.because("a store's key is 32 random bytes"))?;
    Ok(SqliteStore::open_encrypted(folder, StoreKey::new(key))?)
}

/// Asks the host for a key or a token.
#[cfg(any(feature = "cloud", feature = "mcp"))]
fn credentials(
    callback: crate::callbacks::Callback,
) -> impl Fn() -> BoxFuture<'static, Result<agentlib::Credential, agentlib::BoxError>> + Send + Sync {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Given {
        Bearer(String),
        ApiKey(String),
    }
    move || {
        let asked = callback.call::<serde_json::Value>(serde_json::Value::Null);
        Box::pin(async {
            // The parser's own message would quote the secret.
            Ok(
                match serde_json::from_value(asked.await?)
                    .map_err(|_| "the answer is neither a bearer token nor an API key")?
                {
                    Given::Bearer(token) => agentlib::Credential::bearer(token),
                    Given::ApiKey(key) => agentlib::Credential::api_key(key),
                },
            )
        })
    }
}
