//! What a host can ask for. A command's name is its group, a dot, and a variant of that group's enum.

#[cfg(feature = "bench")]
mod bench;
mod call;
mod device;
mod eval;
#[cfg(feature = "local")]
mod library;
#[cfg(feature = "local")]
mod model;
mod open;
mod push;
mod runner;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "speech")]
pub(crate) mod speech;
mod stored;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agentlib::{DeviceState, ModelProvider, PendingModel};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::callbacks::{Host, Platforms};
use crate::fault::{Fault, Kind};
use crate::lock;
use crate::outbox::Outbox;

pub(crate) type Reply = Result<Value, Fault>;

/// What one bridge has open, by the host's numbers.
pub(crate) struct State {
    pub(crate) host: Arc<Host>,
    pub(crate) platforms: Platforms,
    runs: Mutex<HashMap<u64, open::Run>>,
    models: Mutex<HashMap<u64, Slot>>,
    device: watch::Sender<DeviceState>,
    #[cfg(feature = "speech")]
    microphones: speech::Microphones,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "local"), expect(dead_code))]
enum Slot {
    Open(Arc<dyn ModelProvider>),
    Reserved(PendingModel),
}

/// Where a command's events or progress go.
pub(crate) struct Items<'a> {
    pub(crate) id: u64,
    pub(crate) outbox: &'a Outbox,
}

struct Command {
    name: String,
    fields: Map<String, Value>,
}

pub(crate) async fn run(state: &Arc<State>, mut fields: Map<String, Value>, items: &Items<'_>) -> Reply {
    fields.remove("id");
    let full: String = take(&mut fields, "do")?;
    let (group, name) = full.split_once('.').unwrap_or_default();
    let mut command = Command { name: name.into(), fields };
    match (group, name) {
        ("run", "start" | "open" | "reopen" | "resume" | "resume_from_push") => {
            open::open(state, command.take("runner")?, command.take("config")?, command.parse()?).await
        }
        ("run", "close") => open::close(state, command.take("runner")?).await,
        ("run", _) => runner::run(&open::find(state, command.take("runner")?)?, command.parse()?, items).await,
        ("runs", _) => stored::run(command.take("store")?, command.take("store_key")?, command.parse()?).await,
        ("call", _) => call::in_tool(state.host.scope(command.take("request")?), command.parse()?).await,
        ("hook", "serialize_state") => call::state_in_hook(state.host.scope(command.take("request")?)).await,
        ("eval", "run") => eval::run(state, command.take("suite")?, command.take("model")?, items).await,
        ("device", _) => device::run(state, command.parse()?).await,
        ("push", "catch_up") => push::catch_up(state, command.take("config")?, command.take("deadline_ms")?).await,
        ("push", _) => push::run(command.parse()?),
        #[cfg(feature = "mcp")]
        ("mcp", "sign_in") => {
            let server = command.take::<crate::config::mcp::Server>("server")?.build(&state.host)?;
            let signed_in = server.sign_in().await;
            server.close().await;
            done(signed_in.map_err(|error| Kind::BadCredentials.because(error))?)
        }
        #[cfg(not(feature = "mcp"))]
        ("mcp", _) => Err(Fault::lacks("mcp")),
        ("platform", "changed") => {
            state.platforms.changes.send_replace(());
            Ok(Value::Null)
        }
        #[cfg(feature = "local")]
        ("models", _) => library::run(state, command.take("folder")?, command.parse()?, items).await,
        #[cfg(feature = "local")]
        ("model", _) => model::run(state, command.take("model")?, command.parse()?).await,
        #[cfg(not(feature = "local"))]
        ("models" | "model", _) => Err(Fault::lacks("tuned")),
        #[cfg(feature = "search")]
        ("index", _) => search::run(command.take("index")?, command.parse()?).await,
        #[cfg(not(feature = "search"))]
        ("index", _) => Err(Fault::lacks("search")),
        #[cfg(feature = "speech")]
        ("speech", _) => speech::run(&state.microphones, command.parse()?, items).await,
        #[cfg(not(feature = "speech"))]
        ("speech", _) => Err(Fault::lacks("speech")),
        #[cfg(feature = "bench")]
        ("bench", _) => bench::run(command.parse()?, items).await,
        #[cfg(not(feature = "bench"))]
        ("bench", _) => Err(Fault::lacks("bench")),
        _ => Err(Kind::Invalid.because(format!("there is no command {full:.64?}"))),
    }
}

/// For the commands that never wait for the host, whose thread may thus wait for them.
pub(crate) async fn run_now(state: &Arc<State>, message: &[u8], outbox: &Outbox) -> Reply {
    let fields: Map<String, Value> = serde_json::from_slice(message)?;
    match fields.get("do").and_then(Value::as_str) {
        Some("run.serialize_state" | "hook.serialize_state") => run(state, fields, &Items { id: 0, outbox }).await,
        _ => Err(Kind::Invalid.because("this command cannot be waited for; send it")),
    }
}

impl State {
    pub(crate) fn new(host: Arc<Host>) -> Self {
        Self {
            host,
            platforms: Platforms::default(),
            runs: Mutex::default(),
            models: Mutex::default(),
            device: watch::Sender::default(),
            #[cfg(feature = "speech")]
            microphones: Mutex::default(),
        }
    }

    pub(crate) fn model(&self, number: u64) -> Result<Arc<dyn ModelProvider>, Fault> {
        match lock(&self.models).get(&number).cloned() {
            Some(Slot::Open(model)) => Ok(model),
            Some(Slot::Reserved(place)) => Ok(Arc::new(place)),
            None => Err(Kind::Closed.because("the model is closed; open it again")),
        }
    }
}

impl Items<'_> {
    async fn send(&self, item: Value) {
        self.outbox.room().await;
        self.outbox.push(&json!({"id": self.id, "item": item}));
    }
}

impl Command {
    fn take<T: DeserializeOwned>(&mut self, field: &str) -> Result<T, Fault> {
        take(&mut self.fields, field)
    }

    fn parse<T: DeserializeOwned>(self) -> Result<T, Fault> {
        Ok(serde_json::from_value(Map::from_iter([(self.name, self.fields.into())]).into())?)
    }
}

fn take<T: DeserializeOwned>(fields: &mut Map<String, Value>, field: &str) -> Result<T, Fault> {
    let value = fields.shift_remove(field).unwrap_or_default();
    serde_json::from_value(value).map_err(|error| Kind::Invalid.because(format!("`{field}`: {error}")))
}

fn done((): ()) -> Reply {
    Ok(Value::Null)
}

/// For work on files, and for what takes time with the size of a run.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Fault> + Send + 'static) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Kind::Internal.because(error))?
}
