//! One side of a comparison of plain prefill and decode.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib::{AgentSpec, BoxError, LocalModel, RunConfig, RunEvent, Runner, Sampling, SqliteStore};

use crate::Target;
use crate::baseline::Baseline;
use crate::support::BASELINE;
use crate::workload::Prompt;

pub(crate) enum Contender<'a> {
    Baseline(Baseline<'a>),
    Ours(Ours),
}

/// Loads the target, and gives it to `work` with the time that took. The journal goes under `scratch`.
pub(crate) async fn with_contender<T>(
    target: &Target,
    scratch: &Path,
    work: impl AsyncFnOnce(&mut Contender<'_>, Duration) -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    let folder = tempfile::tempdir_in(scratch)?;
    let (store, start) = (SqliteStore::open(folder.path())?, Instant::now());
    if target.engine == BASELINE {
        let model = Baseline::load(&target.model)?;
        return work(&mut Contender::Baseline(Baseline::new(&model, target.threads)?), start.elapsed()).await;
    }
    // Each token must cost one pass, however much the model repeats itself.
    let model = Arc::new(target.open()?.speculation(false));
    model.load().await?;
    work(&mut Contender::Ours(Ours { model, store, start: None }), start.elapsed()).await
}

impl Contender<'_> {
    /// Caches as much of `prompt` as this side can use again.
    pub(crate) async fn prepare(&mut self, prompt: &Prompt) -> Result<(), BoxError> {
        match self {
            Self::Baseline(baseline) => baseline.prepare(&prompt.tokens),
            Self::Ours(ours) => ours.generate(prompt, 1).await.map(drop),
        }
    }

    /// Generates `count` tokens greedily after `prompt`. Returns the time that took, and how many
    /// of the prompt's tokens were not in the cache.
    pub(crate) async fn generate(&mut self, prompt: &Prompt, count: usize) -> Result<(Duration, usize), BoxError> {
        let start = Instant::now();
        match self {
            Self::Baseline(baseline) => baseline.generate(&prompt.tokens, count).map(|fed| (start.elapsed(), fed)),
            Self::Ours(ours) => ours.generate(prompt, count).await,
        }
    }
}

/// All that an app would use: the Runner, its events and the SQLite journal.
pub(crate) struct Ours {
    model: Arc<LocalModel>,
    store: SqliteStore,
    /// The snapshot that the run goes back to for each prompt, as the baseline has one sequence.
    start: Option<u64>,
}

impl Ours {
    async fn generate(&mut self, prompt: &Prompt, count: usize) -> Result<(Duration, usize), BoxError> {
        let mut sampling = Sampling::default();
        sampling.min_tokens = count as u32;
        let config = RunConfig::new(AgentSpec::new("bench", ""), self.model.clone()).store(self.store.clone());
        let config = config.run_id("bench").sampling(sampling).max_tokens(count as u32);
        let runner = if let Some(start) = self.start {
            let runner = Runner::reopen("bench", config).await?;
            runner.revert(start).await?;
            runner
        } else {
            let runner = Runner::start(config).await?;
            self.start = Some(runner.snapshot("start").await?.id);
            runner
        };
        let start = Instant::now();
        let mut events = runner.send(&prompt.text).await?;
        let mut last = None;
        while let Some(event) = events.next().await {
            last = Some(event);
        }
        let elapsed = start.elapsed();
        runner.close().await?;
        match last {
            Some(RunEvent::Finished { usage, .. })
                if (usage.input_tokens, usage.output_tokens) == (prompt.tokens.len() as u64, count as u64) =>
            {
                Ok((elapsed, (usage.input_tokens - usage.cached_tokens) as usize))
            }
            other => Err(format!("the turn did not go as planned: {other:?}").into()),
        }
    }
}
