use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib::{AgentSpec, BoxError, LocalModel, RunConfig, RunEvent, Runner, Sampling, SqliteStore};
use serde::Serialize;

use crate::Target;
use crate::baseline::Baseline;
use crate::support::{BASELINE, memory_mib, milliseconds};
use crate::workload::{DECODE_TOKENS, PREFILL_TOKENS, Prompt, Workload};

const WARM_UP_TOKENS: usize = 8;

#[derive(Serialize)]
pub(crate) struct Speed {
    prefill_tps: f64,
    decode_tps: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    deep_decode_tps: Option<f64>,
    load_ms: f64,
    /// Loading and the first eight tokens, which pay for whatever loading put off.
    first_answer_ms: f64,
    anon_mib: Option<f64>,
    /// Mapped pages that the system must write before it can reclaim them.
    dirty_file_mib: Option<f64>,
}

/// One side of the comparison.
pub(crate) trait Contender {
    /// Generates `count` tokens greedily after `prompt`. Returns the time that took, and how many
    /// of the prompt's tokens were not in the cache.
    async fn generate(&mut self, prompt: &Prompt, count: usize) -> Result<(Duration, usize), BoxError>;
}

pub(crate) async fn measure(target: &Target, depth: Option<usize>) -> Result<Speed, BoxError> {
    let workload = Workload::from_new_process(target, depth)?;
    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path())?;
    let start = Instant::now();
    if target.engine == BASELINE {
        let (backend, model) = Baseline::load(&target.model)?;
        let baseline = Baseline::new(&backend, &model, target.threads)?;
        return race(baseline, start.elapsed(), &workload).await;
    }
    let model = Arc::new(target.open()?);
    model.load().await?;
    race(Ours { model, store, start: None }, start.elapsed(), &workload).await
}

async fn race(mut contender: impl Contender, load: Duration, workload: &Workload) -> Result<Speed, BoxError> {
    let (first_answer, _) = contender.generate(&workload.short, WARM_UP_TOKENS).await?;
    let (prefill, prefilled) = contender.generate(&workload.long, 1).await?;
    expect_fed(prefilled, PREFILL_TOKENS)?;
    let (anon_mib, dirty_file_mib) = (memory_mib("status", "RssAnon"), dirty_file_mib());
    let decode_tps = decode(&mut contender, &workload.short).await?;
    Ok(Speed {
        prefill_tps: PREFILL_TOKENS as f64 / prefill.as_secs_f64(),
        decode_tps,
        deep_decode_tps: if let Some(deep) = &workload.deep { Some(decode(&mut contender, deep).await?) } else { None },
        load_ms: milliseconds(load),
        first_answer_ms: milliseconds(load + first_answer),
        anon_mib,
        dirty_file_mib,
    })
}

async fn decode(contender: &mut impl Contender, prompt: &Prompt) -> Result<f64, BoxError> {
    contender.generate(prompt, 1).await?;
    // All but the prompt's last token is now cached, so each token costs one step of one token.
    let (time, fed) = contender.generate(prompt, DECODE_TOKENS).await?;
    expect_fed(fed, 1)?;
    Ok(DECODE_TOKENS as f64 / time.as_secs_f64())
}

fn expect_fed(fed: usize, expected: usize) -> Result<(), String> {
    (fed == expected)
        .then_some(())
        .ok_or(format!("this model's cache cannot be rewound: {fed} tokens were fed, not {expected}"))
}

fn dirty_file_mib() -> Option<f64> {
    let [private, shared, anonymous] =
        ["Private_Dirty", "Shared_Dirty", "Anonymous"].map(|name| memory_mib("smaps_rollup", name));
    Some((private? + shared? - anonymous?).max(0.0))
}

/// All that an app would use: the Runner, its events and the SQLite journal.
struct Ours {
    model: Arc<LocalModel>,
    store: SqliteStore,
    /// The snapshot that the run goes back to for each prompt, as the baseline has one sequence.
    start: Option<u64>,
}

impl Contender for Ours {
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
