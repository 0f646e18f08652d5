//! What surviving the phone costs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::{AgentSpec, BoxError, Role, RunConfig, RunEvent, Runner, Sampling, Schema, SqliteStore, json, tool};
use serde_json::Value;

use crate::Target;
use crate::support::{median, milliseconds};

const SUSPENSIONS: u32 = 9;
const DEADLINE: Duration = Duration::from_secs(5);
const LONG_RUN: usize = 10_000;
const TIMED_REQUESTS: usize = 50;

pub(crate) async fn measure(target: &Target) -> Result<Value, BoxError> {
    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path())?;
    let model = Arc::new(target.open()?.speculation(false));
    model.load().await?;
    let mut sampling = Sampling::default();
    sampling.min_tokens = 1000;
    let config = RunConfig::new(AgentSpec::new("bench", ""), model).store(store.clone()).sampling(sampling);
    let (in_decode, in_prefill) = (suspensions(&config, false).await?, suspensions(&config, true).await?);

    let (config, short) = (long_run_config(&store), Runner::start(long_run_config(&store)).await?);
    let long = Runner::start(config.clone()).await?;
    for (runner, length) in [(&short, 100), (&long, LONG_RUN)] {
        while runner.message_count() < length {
            request(runner).await?;
        }
    }
    let mut pairs = Vec::new();
    for _ in 0..TIMED_REQUESTS {
        pairs.push((request(&short).await?, request(&long).await?));
    }
    let id = long.id().to_owned();
    short.close().await?;
    long.close().await?;
    let mut opens = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        let runner = Runner::reopen(&id, config.clone().store(SqliteStore::open(folder.path())?)).await?;
        opens.push(milliseconds(start.elapsed()));
        runner.close().await?;
    }
    Ok(json!({
        "suspend_in_decode_ms": in_decode,
        "suspend_in_prefill_ms": in_prefill,
        "request_ms": {
            "at_100": median(pairs.iter().map(|(short, _)| *short)),
            "at_10000": median(pairs.iter().map(|(_, long)| *long)),
            "ratio": median(pairs.iter().map(|(short, long)| long / short)),
        },
        "open_10000_ms": median(opens),
    }))
}

/// The time until the run is on disk, and until `suspend` returns with the engine idle, the cache
/// saved and the store closed.
async fn suspensions(config: &RunConfig, in_prefill: bool) -> Result<Value, BoxError> {
    let (mut safe, mut returned) = (Vec::new(), Vec::new());
    for round in 0..SUSPENSIONS {
        let runner = Runner::start(config.clone()).await?;
        let padding = if in_prefill { "The tide came in and the boats rose. ".repeat(350) } else { String::new() };
        let mut events = runner.send(format!("{round}. {padding}Write a long story.")).await?;
        while !in_prefill && !matches!(events.next().await, Some(RunEvent::TextDelta { .. }) | None) {}
        drop(events);
        tokio::time::sleep(Duration::from_millis(200 + 37 * u64::from(round))).await;

        let start = Instant::now();
        let suspension = runner.suspend(DEADLINE).await?;
        returned.push(milliseconds(start.elapsed()));
        safe.push(milliseconds(suspension.committed_in));
        let no_text = runner.serialize_state()?.draft_mut().text.is_empty();
        if !suspension.engine_idle || no_text != in_prefill || runner.message_count() != 1 {
            return Err("the suspension did not meet the phase that it was aimed at".into());
        }
        runner.close().await?;
    }
    let worst = |times: &[f64]| times.iter().copied().fold(0.0, f64::max);
    Ok(
        json!({"safe_worst": worst(&safe), "safe": median(safe), "returned_worst": worst(&returned), "returned": median(returned)}),
    )
}

/// Each request is four messages and three synced commits, with a snapshot and a write.
fn long_run_config(store: &SqliteStore) -> RunConfig {
    let text = "A message of about the length that people type into a chat, which is a line or two of plain words.";
    let log = tool("log", "", Schema::object([]), |_, context| async move {
        context.vfs().write("last", context.call_id().as_str()).await?;
        Ok("done")
    });
    let model = ScriptedProvider::from_fn(move |request| match request.messages.last().map(|message| message.role()) {
        Some(Role::User) => ScriptedTurn::call("log", json!({})),
        _ => ScriptedTurn::text(text),
    });
    RunConfig::new(AgentSpec::new("bench", "").tool(log), model.unlogged()).store(store.clone())
}

async fn request(runner: &Runner) -> Result<f64, BoxError> {
    let start = Instant::now();
    runner.ask("Please make a note of this, and then tell me in a sentence that you have done so.").await?;
    Ok(milliseconds(start.elapsed()))
}
