//! Local models, opened once for the whole process.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agentlib::{EngineKind, LocalModel, ModelProvider, PendingModel};
use serde::Deserialize;
use serde_json::Value;

use super::{Reply, Slot, State, blocking};
use crate::fault::{Fault, Kind};
use crate::shared::{Modified, Open, modified, shared};
use crate::{Maybe, lock};

static MODELS: Open<(Settings, Modified, Modified), LocalModel> = Mutex::new(Vec::new());

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Open(Box<Settings>),
    Reserve { name: String },
    Close {},
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    path: PathBuf,
    name: Option<String>,
    context: Option<u32>,
    max_tokens: Option<u32>,
    engine: Option<String>,
    threads: Option<usize>,
    thinking: Option<bool>,
    thinking_budget: Option<u32>,
    steering: Option<bool>,
    embedder: Option<PathBuf>,
    projector: Option<PathBuf>,
    picture_size: Option<u32>,
    speculation: Option<bool>,
    packing: Option<bool>,
    small_cache: Option<bool>,
    memory_budget: Option<u64>,
    cache_limit: Option<u64>,
    calibration_dir: Option<PathBuf>,
}

pub(super) async fn run(state: &State, number: u64, command: Command) -> Reply {
    match command {
        Command::Open(settings) => {
            let model = blocking(move || shared(&MODELS, settings.key(), || settings.open())).await?;
            let mut models = lock(&state.models);
            if let Some(Slot::Reserved(place)) = models.get(&number) {
                place.ready(model);
                return Ok(place.name().into());
            }
            models.insert(number, Slot::Open(model.clone()));
            return Ok(model.name().into());
        }
        Command::Reserve { name } => lock(&state.models).insert(number, Slot::Reserved(PendingModel::new(name))),
        Command::Close {} => lock(&state.models).remove(&number),
    };
    Ok(Value::Null)
}

#[cfg(feature = "tuned")]
fn with_embedder(model: LocalModel, path: &Path) -> Result<LocalModel, Fault> {
    Ok(model.embedder(crate::shared::embedder(path)?))
}

#[cfg(not(feature = "tuned"))]
fn with_embedder(_: LocalModel, _: &Path) -> Result<LocalModel, Fault> {
    Err(Fault::lacks("tuned"))
}

impl Settings {
    fn key(&self) -> (Self, Modified, Modified) {
        (self.clone(), modified(&self.path), self.embedder.as_deref().and_then(modified))
    }

    fn open(self) -> Result<LocalModel, Fault> {
        let engine = self.engine.map(|engine| engine.parse::<EngineKind>()).transpose();
        let mut model = LocalModel::open(self.path)?;
        if let Some(path) = self.embedder {
            model = with_embedder(model, &path)?;
        }
        #[cfg(feature = "vision")]
        let model = self
            .projector
            .into_iter()
            .try_fold(model, LocalModel::projector)?
            .maybe(self.picture_size, LocalModel::picture_size);
        #[cfg(not(feature = "vision"))]
        if self.projector.is_some() || self.picture_size.is_some() {
            return Err(Fault::lacks("vision"));
        }
        Ok(model
            .maybe(engine.map_err(|error| Kind::Config.because(error))?, LocalModel::engine)
            .maybe(self.name, LocalModel::named)
            .maybe(self.context, LocalModel::context)
            .maybe(self.max_tokens, LocalModel::max_tokens)
            .maybe(self.threads, LocalModel::threads)
            .maybe(self.thinking, LocalModel::thinking)
            .maybe(self.thinking_budget, LocalModel::thinking_budget)
            .maybe(self.steering, LocalModel::steering)
            .maybe(self.speculation, LocalModel::speculation)
            .maybe(self.packing, LocalModel::packing)
            .maybe(self.small_cache, LocalModel::small_cache)
            .maybe(self.memory_budget, LocalModel::memory_budget)
            .maybe(self.cache_limit, LocalModel::cache_limit)
            .maybe(self.calibration_dir, LocalModel::calibration_dir))
    }
}
