//! From flags to a run's configuration.

use std::fs;
use std::path::{Path, PathBuf};

use agentlib::store::Store;
use agentlib::{LocalModel, McpServer, RunConfig, Sampling, SqliteStore, json};
use serde::{Deserialize, Serialize};

use crate::args::{GenerationFlags, Global, Policy, RouteFlags, RunFlags, ToolFlags};
use crate::failure::Failure;
use crate::route::{self, Listed};
use crate::{device, tools};

/// Small models can repeat themselves until the context is full.
const DEFAULT_MAX_TOKENS: u32 = 1024;

pub(crate) fn store(global: &Global) -> Result<SqliteStore, Failure> {
    let folder = data_dir(global)?;
    SqliteStore::open(&folder).map_err(Failure::at(&folder))
}

pub(crate) fn calibration_dir(global: &Global) -> Result<PathBuf, Failure> {
    Ok(data_dir(global)?.join("calibration"))
}

fn data_dir(global: &Global) -> Result<PathBuf, Failure> {
    let folder = global.data_dir.clone().or_else(|| Some(dirs::data_local_dir()?.join("agentlib")));
    folder.ok_or_else(|| Failure::usage("there is no data folder; give --data-dir"))
}

/// The models that the flags name, and how they pick tokens.
pub(crate) async fn models(
    global: &Global,
    models: &RouteFlags,
    flags: &GenerationFlags,
) -> Result<(Listed, Sampling), Failure> {
    let mut sampling = flags.temperature.into_iter().fold(Sampling::default(), Sampling::temperature);
    sampling.seed = flags.seed;
    sampling.problem().map_or(Ok(()), |problem| Err(Failure::usage(problem)))?;
    let tuned = |model| {
        let model = flags.threads.into_iter().fold(model, |model: LocalModel, threads| model.threads(threads.into()));
        flags.think_budget.into_iter().fold(model, LocalModel::thinking_budget)
    };
    let listed = route::open(global, models, flags.think, tuned).await?;
    // A model that cannot run should leave no run behind. Among several, it may never be needed.
    if let ([only], ..=1) = (&listed.local[..], models.model.len()) {
        only.load().await?;
    }
    Ok((listed, sampling))
}

/// With the servers, which are to be closed.
pub(crate) async fn config(
    global: &Global,
    flags: &RunFlags,
    store: &SqliteStore,
) -> Result<(RunConfig, Vec<McpServer>), Failure> {
    let (agent, servers) = tools::agent(&flags.tools, None)?;
    let (listed, sampling) = models(global, &flags.models, &flags.generation).await?;
    let mut config = listed.config(agent, global, &flags.models).store(store.clone()).sampling(sampling);
    if let Some(most) = flags.generation.max_tokens.or((!listed.local.is_empty()).then_some(DEFAULT_MAX_TOKENS)) {
        config = config.max_tokens(most);
    }
    if flags.tell_time {
        config = config.moment(device::moment);
    }
    Ok((tools::configure(config, &flags.tools)?, servers))
}

/// The flags that a run last had, so that `resume` need not repeat them. They name files on this
/// device, so they are kept beside the run's cache and never exported.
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
            ..given
        };
        let tools = ToolFlags {
            agent: flags.tools.agent.or(self.agent),
            workspace: flags.tools.workspace.or(self.workspace),
            skills: flags.tools.skills.or(self.skills),
            mcp: if flags.tools.mcp.is_empty() { self.mcp } else { flags.tools.mcp },
            ..flags.tools
        };
        let given = flags.generation;
        let generation = GenerationFlags {
            max_tokens: given.max_tokens.or(self.max_tokens),
            temperature: given.temperature.or(self.temperature),
            seed: given.seed.or(self.seed),
            ..given
        };
        RunFlags { models, tools, generation, tell_time: flags.tell_time || self.tell_time, ..flags }
    }

    fn path(store: &SqliteStore, run: &str) -> Option<PathBuf> {
        Some(store.cache_dir(run)?.join("flags.json"))
    }
}
