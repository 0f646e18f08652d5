//! A short request on a model that is busy with a long one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib::{AgentSpec, BoxError, RunConfig, RunEvent, Runner, Sampling, SqliteStore, json};
use serde_json::Value;

use crate::Target;
use crate::support::{median, median_ratio, milliseconds};

const PAIRS: u64 = 5;
const SHORT_TOKENS: u32 = 16;
const LONG_TOKENS: u32 = 400;
/// The short request comes so much later in each pair, so that it meets every part of a slice.
const DELAY_MS: u64 = 70;

pub(crate) async fn measure(target: &Target) -> Result<Value, BoxError> {
    let (folder, model) = (tempfile::tempdir()?, Arc::new(target.open()?.speculation(false)));
    let config = RunConfig::new(AgentSpec::new("bench", ""), model).store(SqliteStore::open(folder.path())?);
    answer(&config, SHORT_TOKENS).await?;
    let (mut alone, mut behind, mut long) = (Vec::new(), Vec::new(), Vec::new());
    for pair in 0..PAIRS {
        alone.push(answer(&config, SHORT_TOKENS).await?);
        let later = async {
            tokio::time::sleep(Duration::from_millis(DELAY_MS * (pair + 1))).await;
            answer(&config, SHORT_TOKENS).await
        };
        let both = tokio::try_join!(answer(&config, LONG_TOKENS), later)?;
        long.push(both.0);
        behind.push(both.1);
    }
    Ok(json!({
        "long_ms": median(long),
        "short_alone_ms": median(alone.iter().copied()),
        "short_behind_ms": median(behind.iter().copied()),
        "short_behind_worst_ms": behind.iter().copied().fold(0.0, f64::max),
        "ratio": median_ratio(behind, alone),
    }))
}

/// The time for a whole answer of so many tokens, in a new conversation.
async fn answer(config: &RunConfig, tokens: u32) -> Result<f64, BoxError> {
    let mut sampling = Sampling::default();
    sampling.min_tokens = tokens;
    let runner = Runner::start(config.clone().sampling(sampling).max_tokens(tokens)).await?;
    let start = Instant::now();
    let mut events = runner.send(format!("Write a story of {tokens} words.")).await?;
    while let Some(event) = events.next().await {
        if let RunEvent::Failed { error, .. } = event {
            return Err(error.into());
        }
    }
    let time = milliseconds(start.elapsed());
    runner.close().await?;
    Ok(time)
}
