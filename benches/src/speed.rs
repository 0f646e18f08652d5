use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib::{AgentSpec, BoxError, LocalModel, RunConfig, RunEvent, Runner, Sampling, SqliteStore};
use serde::{Deserialize, Serialize};

use crate::Target;
use crate::baseline::Baseline;
use crate::support::{memory_mib, milliseconds};
use crate::workload::{DECODE_TOKENS, PREFILL_TOKENS, Prompt, Workload};

const WARM_UP_TOKENS: usize = 8;

#[derive(Serialize, Deserialize)]
pub(crate) struct Speed {
    pub(crate) prefill_tps: f64,
    pub(crate) decode_tps: f64,
    pub(crate) load_ms: f64,
    pub(crate) anon_mib: Option<f64>,
}

/// One side of the comparison.
pub(crate) trait Contender {
    /// Generates `count` tokens greedily after `prompt`. Returns the time that took, and how many
    /// of the prompt's tokens were not in the cache.
    async fn generate(&mut self, prompt: &Prompt, count: usize) -> Result<(Duration, usize), BoxError>;
}

pub(crate) async fn measure(target: &Target) -> Result<Speed, BoxError> {
    let workload: Workload = target.in_new_process("workload")?;
    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path())?;
    let start = Instant::now();
    if target.engine == "baseline" {
        let (backend, model) = Baseline::load(&target.model)?;
        let baseline = Baseline::new(&backend, &model, target.threads)?;
        return race(baseline, start.elapsed(), &workload).await;
    }
    let model = Arc::new(target.open()?);
    model.load().await?;
    race(Ours { model, store }, start.elapsed(), &workload).await
}

async fn race(mut contender: impl Contender, load: Duration, workload: &Workload) -> Result<Speed, BoxError> {
    contender.generate(&workload.short, WARM_UP_TOKENS).await?;
    let (prefill, prefilled) = contender.generate(&workload.long, 1).await?;
    contender.generate(&workload.short, 1).await?;
    // All but the prompt's last token is now cached, so each token costs one step of one token.
    let (decode, fed) = contender.generate(&workload.short, DECODE_TOKENS).await?;
    if (prefilled, fed) != (PREFILL_TOKENS, 1) {
        return Err(format!(
            "this model's cache cannot be rewound: {prefilled} and {fed} tokens were fed, not {PREFILL_TOKENS} and 1"
        )
        .into());
    }
    Ok(Speed {
        prefill_tps: PREFILL_TOKENS as f64 / prefill.as_secs_f64(),
        decode_tps: DECODE_TOKENS as f64 / decode.as_secs_f64(),
        load_ms: milliseconds(load),
        anon_mib: memory_mib("RssAnon"),
    })
}

/// All that an app would use: the Runner, its events and the SQLite journal.
struct Ours {
    model: Arc<LocalModel>,
    store: SqliteStore,
}

impl Contender for Ours {
    async fn generate(&mut self, prompt: &Prompt, count: usize) -> Result<(Duration, usize), BoxError> {
        let mut sampling = Sampling::default();
        sampling.min_tokens = count as u32;
        let config = RunConfig::new(AgentSpec::new("bench", ""), self.model.clone()).store(self.store.clone());
        let runner = Runner::start(config.sampling(sampling).max_tokens(count as u32)).await?;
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
