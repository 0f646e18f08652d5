//! The flags that `resume` need not repeat.

use std::fs;
use std::path::{Path, PathBuf};

use agentlib::store::Store;
use agentlib::{EngineKind, SqliteStore, json};
use serde::{Deserialize, Serialize};

use crate::args::{GenerationFlags, Policy, RouteFlags, RunFlags, ToolFlags};
use crate::failure::Failure;
use crate::route;

/// Those that a run last had. They name files on this device, so they are kept beside the run's cache
/// and never exported.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remembered {
    models: Vec<String>,
    route: Option<Policy>,
    latency_budget: Option<u64>,
    quant: Option<String>,
    agent: Option<PathBuf>,
    pub(crate) workspace: Option<PathBuf>,
    skills: Option<PathBuf>,
    mcp: Vec<String>,
    /// `sh` started it.
    pub(crate) script: bool,
    pub(crate) time_limit: Option<u64>,
    context: Option<u32>,
    max_tokens: Option<u32>,
    temperature: Option<f32>,
    seed: Option<u64>,
    tell_time: bool,
    engine: Option<EngineKind>,
    threads: Option<u16>,
    think: bool,
    think_budget: Option<u32>,
    audit: Option<PathBuf>,
}

impl Remembered {
    pub(crate) fn read(store: &SqliteStore, run: &str) -> Self {
        let known = store.runs().is_ok_and(|runs| runs.iter().any(|known| known.id == run));
        let read = || serde_json::from_slice(&fs::read(Self::path(store, run)?).ok()?).ok();
        let mut remembered: Self = known.then(read).flatten().unwrap_or_default();
        if known && remembered.models.is_empty() {
            remembered.models.extend(store.load(run).ok().as_ref().and_then(route::model_of));
        }
        remembered
    }

    pub(crate) fn of(flags: &RunFlags) -> Self {
        let absolute = |path: &Path| path.canonicalize().ok().and_then(|path| path.into_os_string().into_string().ok());
        Self {
            models: flags
                .models
                .model
                .iter()
                .map(|spec| absolute(Path::new(spec)).unwrap_or_else(|| spec.clone()))
                .collect(),
            route: flags.models.route,
            latency_budget: flags.models.latency_budget,
            quant: flags.models.quant.map(|quant| quant.to_string()),
            agent: flags.tools.agent.as_deref().and_then(absolute).map(PathBuf::from),
            workspace: flags.tools.workspace.as_deref().and_then(absolute).map(PathBuf::from),
            skills: flags.tools.skills.as_deref().and_then(absolute).map(PathBuf::from),
            context: flags.models.context,
            max_tokens: flags.generation.max_tokens,
            temperature: flags.generation.temperature,
            seed: flags.generation.seed,
            tell_time: flags.tell_time,
            engine: flags.models.engine,
            threads: flags.generation.threads,
            think: flags.generation.think,
            think_budget: flags.generation.think_budget,
            audit: flags.tools.audit.as_deref().and_then(absolute).map(PathBuf::from),
            mcp: flags.tools.mcp.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn for_script(self, time_limit: Option<u64>) -> Self {
        Self { script: true, time_limit, ..self }
    }

    pub(crate) fn write(&self, store: &SqliteStore, run: &str) -> Result<(), Failure> {
        let Some(path) = Self::path(store, run) else { return Ok(()) };
        let draft = path.with_extension("new");
        fs::write(&draft, json!(self).to_string()).and_then(|()| fs::rename(&draft, &path)).map_err(Failure::at(&path))
    }

    /// Fills in the flags that were not given.
    pub(crate) fn complete(self, flags: RunFlags) -> RunFlags {
        let given = flags.models;
        let same_models = given.model.is_empty() || given.model == self.models;
        let models = RouteFlags {
            model: if same_models { self.models } else { given.model },
            route: given.route.or(self.route.filter(|_| same_models)),
            latency_budget: given.latency_budget.or(self.latency_budget),
            quant: given.quant.or(self.quant.filter(|_| same_models).and_then(|quant| quant.parse().ok())),
            context: given.context.or(self.context.filter(|_| same_models)),
            engine: given.engine.or(self.engine.filter(|_| same_models)),
            ..given
        };
        let tools = ToolFlags {
            agent: flags.tools.agent.or(self.agent),
            workspace: flags.tools.workspace.or(self.workspace),
            skills: flags.tools.skills.or(self.skills),
            mcp: if flags.tools.mcp.is_empty() { self.mcp } else { flags.tools.mcp },
            audit: flags.tools.audit.or(self.audit),
            ..flags.tools
        };
        let given = flags.generation;
        let generation = GenerationFlags {
            max_tokens: given.max_tokens.or(self.max_tokens),
            temperature: given.temperature.or(self.temperature),
            seed: given.seed.or(self.seed),
            threads: given.threads.or(self.threads),
            think: given.think || self.think,
            think_budget: given.think_budget.or(self.think_budget),
        };
        RunFlags { models, tools, generation, tell_time: flags.tell_time || self.tell_time, ..flags }
    }

    fn path(store: &SqliteStore, run: &str) -> Option<PathBuf> {
        Some(store.cache_dir(run)?.join("flags.json"))
    }
}
