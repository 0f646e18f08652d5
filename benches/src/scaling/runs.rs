//! Jobs that grow a run's messages, calls, tools and journal.

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;
use futures_util::future::try_join_all;
use tempfile::{TempDir, tempdir};

use super::{Cost, check};

pub(super) type Outcome = Result<Cost, BoxError>;

/// The model answers each message with so many `calls` of `work`, and then says the start of the last result.
pub(super) fn calling(work: impl Tool + 'static, calls: usize, others: impl IntoIterator<Item = FnTool>) -> RunConfig {
    let name = work.spec().name;
    let model = ScriptedProvider::from_fn(move |request| {
        let last = &request.messages[request.messages.len() - 1];
        match last.results().last() {
            Some(result) => ScriptedTurn::text(format!("{:.200}", result.output)),
            None => {
                // Calls that are the same would run once.
                let arguments = |index| json!({"script": format!("{}{:index$}", last.text(), "")});
                (0..calls).fold(ScriptedTurn::default(), |turn, index| turn.and_call(&name, arguments(index)))
            }
        }
    });
    let agent = others.into_iter().fold(AgentSpec::new("bench", "").tool(work), AgentSpec::tool);
    RunConfig::new(agent, model.unlogged()).allow_repeats_after_kill().run_id("run").default_context(u32::MAX)
}

pub(super) fn schema() -> Schema {
    Schema::object([("script", Schema::string())])
}

/// The cost of opening a run and sending it so many messages, each of which must get this `answer`.
pub(super) async fn asking(config: RunConfig, messages: usize, answer: &str) -> Outcome {
    Cost::of(async { Ok(converse(config, messages, answer).await?.close().await?) }).await
}

pub(super) async fn converse(config: RunConfig, messages: usize, answer: &str) -> Result<Runner, BoxError> {
    let runner = Runner::start(config).await?;
    for index in 0..messages {
        check(&*runner.ask(index.to_string()).await?, answer)?;
    }
    Ok(runner)
}

fn done(name: &str) -> FnTool {
    tool(name, "Does nothing.", schema(), |_, _| async { Ok("done") })
}

fn stored(config: RunConfig) -> Result<(RunConfig, TempDir), BoxError> {
    let folder = tempdir()?;
    Ok((config.store(SqliteStore::open(folder.path())?), folder))
}

pub(super) async fn message(bytes: usize) -> Outcome {
    let ((config, _folder), text) = (stored(calling(done("work"), 1, []))?, "word ".repeat(bytes / 5));
    let runner = Runner::start(config).await?;
    Cost::of(async { check(&*runner.ask(&text).await?, "done") }).await
}

pub(super) async fn answer(words: usize) -> Outcome {
    let text = "word ".repeat(words);
    let model = ScriptedProvider::new([ScriptedTurn::text(&text)]);
    let (config, _folder) = stored(RunConfig::new(AgentSpec::new("bench", ""), model))?;
    asking(config, 1, &text).await
}

pub(super) async fn requests(count: usize) -> Outcome {
    let (config, _folder) = stored(calling(done("work"), 1, []))?;
    asking(config, count, "done").await
}

/// A run of so many requests is exported as JSON, and imported into SQLite.
pub(super) async fn moving(requests: usize) -> Outcome {
    let runner = converse(calling(done("work"), 1, []), requests, "done").await?;
    let (config, _folder) = stored(calling(done("work"), 1, []))?;
    Cost::of(async {
        let state = RunState::from_json(&runner.serialize_state()?.to_json())?;
        check(Runner::resume(state, config).await?.message_count(), 4 * requests)
    })
    .await
}

pub(super) async fn reopening(requests: usize) -> Outcome {
    let (config, _folder) = stored(calling(done("work"), 1, []))?;
    converse(config.clone(), requests, "done").await?.close().await?;
    Cost::of(async { check(Runner::reopen("run", config).await?.message_count(), 4 * requests) }).await
}

pub(super) async fn calls(count: usize) -> Outcome {
    asking(calling(done("work"), count, []), 10, "done").await
}

pub(super) async fn child_calls(count: usize, at_once: usize) -> Outcome {
    let parent = tool("parent", "", schema(), move |arguments, context| async move {
        for _ in 0..count / at_once {
            try_join_all((0..at_once).map(|_| context.call("work", arguments.clone()))).await?;
        }
        Ok("done")
    });
    asking(calling(parent, 1, [done("work")]), 1, "done").await
}

pub(super) async fn tools(count: usize) -> Outcome {
    asking(calling(done("work"), 1, (1..count).map(|index| done(&format!("tool{index}")))), 10, "done").await
}

pub(super) async fn hooks(count: usize) -> Outcome {
    let hook = Hook::new(HookKind::PreToolUse, |_, _| async { Ok(HookOutcome::carry_on()) });
    asking(std::iter::repeat_n(hook, count).fold(calling(done("work"), 1, []), RunConfig::hook), 50, "done").await
}

pub(super) async fn output(bytes: usize) -> Outcome {
    let work = tool("work", "", schema(), move |_, _| async move { Ok("x".repeat(bytes)) });
    let (config, _folder) = stored(calling(work, 1, []))?;
    asking(config, 1, &"x".repeat(200)).await
}

/// They are taken, and the run is reverted to the first.
pub(super) async fn snapshots(count: usize) -> Outcome {
    let runner = converse(calling(done("work"), 1, []), 1, "done").await?;
    Cost::of(async {
        let first = runner.snapshot("first").await?;
        for _ in 1..count {
            runner.snapshot("later").await?;
        }
        runner.revert(first.id).await?;
        check(runner.snapshots().pop(), Some(first))
    })
    .await
}
