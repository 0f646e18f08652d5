//! Keeps a run's tools in step with its sources.

use std::sync::{Arc, Mutex};

use agentlib_core::run::{Input, RunEvent};
use agentlib_core::tool::Tool;
use agentlib_core::vfs::RemoteFiles;
use futures_util::future::join_all;

use super::Shared;
use super::driver::Request;
use crate::toolbox::Toolbox;
use crate::{RunConfig, lock};

pub(super) struct Tools {
    own: Arc<Toolbox>,
    current: Mutex<Arc<Toolbox>>,
    sources: Mutex<Vec<Known>>,
    files: Vec<(String, Arc<dyn RemoteFiles>)>,
}

/// What was last learned of a source.
#[derive(Default)]
struct Known {
    tools: Arc<[Arc<dyn Tool>]>,
    problem: Option<String>,
    told: bool,
}

impl Tools {
    /// The files of a source are left out if the app has a mount of its own among them.
    pub(super) fn new(own: Toolbox, config: &RunConfig) -> Self {
        let is_free = |point: &str| !config.mounts.iter().any(|(path, _)| is_within(path, point));
        let files = config.agent.sources.iter().filter_map(|source| source.files());
        let (own, files) = (Arc::new(own), files.filter(|(point, _)| is_free(point)).collect());
        Self { current: Mutex::new(own.clone()), own, sources: Mutex::default(), files }
    }

    /// The files of the source that holds `path`, and where they are.
    pub(super) fn remote_files(&self, path: &str) -> Option<&(String, Arc<dyn RemoteFiles>)> {
        self.files.iter().find(|(point, _)| is_within(path, point))
    }

    pub(super) fn current(&self) -> Arc<Toolbox> {
        lock(&self.current).clone()
    }
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Refreshes the sources, and takes up their tools if those have changed.
pub(super) async fn refresh(shared: &Shared) {
    let sources = &shared.config.agent.sources;
    if sources.is_empty() {
        return;
    }
    let online = !shared.is_offline() && !shared.stays_on_device();
    let [_, cache_dir] = &shared.cache_dirs;
    let outcomes = join_all(sources.iter().map(|source| source.refresh(cache_dir.as_deref(), online))).await;
    let lists: Vec<_> = sources.iter().map(|source| source.tools()).collect();

    let mut known = lock(&shared.tools.sources);
    known.resize_with(sources.len(), Known::default);
    let mut problems: Vec<_> = outcomes.into_iter().map(Result::err).collect();
    if known.iter().zip(&lists).any(|(known, list)| !Arc::ptr_eq(&known.tools, list)) {
        let mut toolbox = Toolbox::clone(&shared.tools.own);
        for (list, problem) in lists.iter().zip(&mut problems) {
            let unsound;
            (toolbox, unsound) = toolbox.with(list);
            *problem = problem.take().or(unsound.into_iter().next());
        }
        // Queued first, so that the machine knows of a tool before any call of it is reviewed.
        if shared.outer.is_none() {
            shared.report(Input::Tools(toolbox.specs.clone()));
        }
        *lock(&shared.tools.current) = Arc::new(toolbox);
    }
    for ((known, tools), problem) in known.iter_mut().zip(lists).zip(problems) {
        known.tools = tools;
        if problem != known.problem && (problem.is_some() || known.told) {
            (known.problem, known.told) = (problem, false);
        }
    }
}

/// Emits each problem once. Those from when the run opened wait for this, as no one listened then.
pub(super) fn tell_problems(shared: &Shared) {
    for (known, source) in lock(&shared.tools.sources).iter_mut().zip(&shared.config.agent.sources) {
        if let Some(problem) = known.problem.clone().filter(|_| !known.told) {
            shared.post(Request::Emit(RunEvent::source_failed(source.name().into(), problem)));
            known.told = true;
        }
    }
}

pub(super) fn reconnect(shared: &Shared) {
    shared.config.agent.all_sources().for_each(|source| source.reconnect());
}
