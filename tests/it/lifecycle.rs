//! Suspension, replay, ownership and exports.

use agentlib::provider::Capabilities;
use agentlib::store::{Store, StoreError};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;
use tokio::time::{Instant, sleep};

use crate::support::*;

const STORY: &str = "one two three four five six";

fn storyteller() -> ScriptedProvider {
    ScriptedProvider::new([say(STORY)]).pace(SECOND)
}

fn telling(model: ScriptedProvider) -> RunConfig {
    RunConfig::new(agent([]), model).run_id("run")
}

#[tokio::test(start_paused = true)]
async fn a_suspended_turn_goes_on_where_it_was() {
    let (log, model, store) = (Log::default(), storyteller(), MemoryStore::default());
    let config =
        telling(model.clone()).store(store.clone()).hook(log.hook(HookKind::OnSuspend).also(HookKind::OnResume));
    let runner = Runner::start(config).await.unwrap();
    let mut events = runner.send("Go").await.unwrap();
    sleep(SECOND * 2 + SECOND / 10).await;
    for _ in 0..2 {
        runner.suspend(SECOND).await.unwrap();
    }
    sleep(SECOND * 100).await;
    assert_has(store.load("run").unwrap().to_json(), r#""text":"one two ""#);
    for _ in 0..2 {
        runner.wake().await.unwrap();
    }

    let events = until_final(&mut events).await;
    assert_eq!((text_of(&events).as_str(), types(&events).contains("turn_reset")), (STORY, false));
    assert_eq!(model.requests()[1].draft.as_ref().unwrap().text, "one two ");
    assert_eq!(log.all(), ["OnSuspend", "OnResume"]);
}

#[tokio::test(start_paused = true)]
async fn a_cold_start_never_fires_on_resume_and_resets_a_turn_that_cannot_be_continued() {
    for start_suspended in [false, true] {
        let log = Log::default();
        let config =
            telling(storyteller().with_capabilities(Capabilities::default())).hook(log.hook(HookKind::OnResume));
        let runner = Runner::start(config.clone()).await.unwrap();
        runner.send("Go").await.unwrap();
        sleep(SECOND * 3).await;
        runner.close().await.unwrap();

        let runner =
            Runner::reopen("run", if start_suspended { config.start_suspended() } else { config }).await.unwrap();
        let mut events = runner.events().await.unwrap();
        runner.wake().await.unwrap();
        let events = types(&until_final(&mut events).await);
        assert!(events.starts_with("resumed") && events.ends_with("turn_reset routed text_delta finished"), "{events}");
        assert_eq!((runner.transcript(1, 9)[0].text().as_str(), log.all().len()), (STORY, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn suspend_meets_its_deadline_with_a_hung_hook_and_a_hung_tool_whose_clock_stops() {
    let log = Log::default();
    let turn = ScriptedTurn::call("sheet", json!({"text": "picked", "seconds": 1000}));
    let hung = Hook::new(HookKind::OnSuspend, |_, _| std::future::pending());
    let runner = Runner::start(scripted([log.tool("sheet")], [turn, say("Done.")]).hook(hung)).await.unwrap();
    runner.send("Go").await.unwrap();
    sleep(SECOND * 30).await;

    let start = Instant::now();
    let suspension = runner.suspend(SECOND).await.unwrap();
    assert!(start.elapsed() <= SECOND && !suspension.hooks_finished && suspension.engine_idle);
    sleep(SECOND * 950).await;
    runner.wake().await.unwrap();
    runner.wait().await.unwrap();
    assert_eq!(outputs(&runner), ["sent"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_comes_while_suspended_is_committed_and_starts_nothing() {
    let (log, store) = (Log::default(), MemoryStore::default());
    let turns = [ScriptedTurn::call("send", json!({"text": "a", "seconds": 5})), call("send", "b"), say("Done.")];
    let config = scripted([log.tool("send")], turns).store(store.clone());
    let runner = Runner::start(config.clone()).await.unwrap();
    runner.send("Go").await.unwrap();
    sleep(SECOND).await;
    runner.suspend(SECOND).await.unwrap();
    sleep(SECOND * 60).await;
    assert_eq!((store.load("run").unwrap().messages().len(), log.all().len()), (3, 1));

    let second = Runner::reopen("run", config).await.expect("a suspended owner holds no lock");
    second.wait().await.unwrap();
    assert!(matches!(runner.wake().await, Err(Error::Store(StoreError::Superseded(_)))));
    assert_eq!(log.all(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_tool_goes_on_from_its_checkpoint_with_its_writes_and_its_key() {
    let log = Log::default();
    let seen = log.clone();
    let count = tool("count", "", any_arguments(), move |_, context| {
        let log = seen.clone();
        async move {
            for step in context.last_checkpoint().map_or(0, |last| last.as_u64().unwrap())..4 {
                sleep(SECOND).await;
                log.push(context.idempotency_key());
                context.vfs().append("steps", step.to_string()).await?;
                context.checkpoint(json!(step + 1)).await?;
            }
            Ok(context.vfs().read_to_string("steps").await?)
        }
    });
    let config = scripted([count.idempotent(true)], [call("count", ""), say("Done.")]);
    let runner = Runner::start(config.clone()).await.unwrap();
    runner.send("Go").await.unwrap();
    sleep(SECOND * 5 / 2).await;
    runner.close().await.unwrap();

    let runner = Runner::reopen("run", config).await.unwrap();
    runner.wait().await.unwrap();
    assert_eq!(outputs(&runner), ["0123"]);
    assert_eq!(log.all(), vec![log.all()[0].clone(); 4]);
}

#[tokio::test(start_paused = true)]
async fn from_every_cursor_the_replay_gives_exactly_the_rest() {
    let turns =
        [say("Let me see.").and_call("send", json!({"text": "a"})).and_call("send", json!({"text": "b"})), say(STORY)];
    let config = scripted([Log::default().tool("send")], turns);
    let runner = Runner::start(config.clone()).await.unwrap();
    let mut live = runner.send("Go").await.unwrap();
    let (mut all, mut cursors) = (Vec::new(), vec![Cursor::default().to_string()]);
    while let Some(event) = live.next().await {
        all.push(event);
        cursors.push(live.cursor().to_string());
    }
    runner.close().await.unwrap();

    let runner = Runner::reopen("run", config).await.unwrap();
    for (seen, cursor) in cursors[..all.len()].iter().enumerate() {
        let rest = until_final(&mut runner.subscribe(cursor.parse().unwrap()).await.unwrap()).await;
        assert_eq!((types(&rest), text_of(&rest)), (types(&all[seen..]), text_of(&all[seen..])), "from {cursor}");
    }
    assert!("1.2.x".parse::<Cursor>().is_err());
}

#[tokio::test(start_paused = true)]
async fn an_export_is_whole_and_an_older_one_gives_way_to_the_journal() {
    let keep = tool("keep", "", any_arguments(), |arguments, context| async move {
        context.vfs().write("own.bin", [0xff, 0]).await?;
        context.vfs().write("/memory/facts/name", arguments["text"].as_str().unwrap()).await?;
        context.set_scratch("count", json!(7)).await?;
        Ok(())
    });
    let recall = tool("recall", "", any_arguments(), |_, context| async move {
        let files = context.vfs();
        Ok(json!([
            files.read("own.bin").await?.len(),
            files.read_to_string("/memory/facts/name").await?,
            context.scratch("count").await?
        ]))
    });
    let device = || {
        scripted(
            [keep.clone(), recall.clone()],
            [call("keep", "Ana"), say("Kept."), call("recall", ""), say("Recalled.")],
        )
    };
    let first = Runner::start(device()).await.unwrap();
    first.ask("Keep").await.unwrap();
    let export = format!("\u{feff}{}\r\n", first.serialize_state().unwrap().to_json());

    let config = device();
    let second = Runner::resume(RunState::from_json(&export).unwrap(), config.clone()).await.unwrap();
    assert_eq!(second.snapshots(), first.snapshots());
    second.ask("Recall").await.unwrap();
    assert_eq!(outputs(&second)[1], r#"[2,"Ana",7]"#);
    second.close().await.unwrap();

    let again = Runner::resume(RunState::from_json(&export).unwrap(), config.clone()).await.unwrap();
    assert_eq!(again.message_count(), 8);
    again.close().await.unwrap();
    first.ask("Meanwhile, here").await.unwrap();
    assert!(matches!(
        error_of(Runner::resume(first.serialize_state().unwrap(), config.clone()).await),
        Error::Diverged(_)
    ));
    assert_eq!(Runner::reopen("run", config).await.unwrap().transcript(4, 1)[0].text(), "Recall");
}

#[tokio::test(start_paused = true)]
async fn a_save_that_fails_stops_the_run_before_the_effect() {
    let log = Log::default();
    let config = RunConfig::new(agent([log.tool("send")]), ScriptedProvider::new([call("send", "a")]));
    let runner = Runner::start(config.on_save(|_| async { Err("disk full".into()) })).await.unwrap();
    assert!(matches!(runner.ask("Go").await, Err(Error::Save(cause)) if cause == "disk full"));
    sleep(SECOND).await;
    assert!(log.all().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_run_moves_to_another_device_and_back() {
    let log = Log::default();
    let turns =
        [ScriptedTurn::call("send", json!({"text": "a", "seconds": 5})), call("send", "b"), say("Done."), say("Home.")];
    let (here, there) = (scripted([log.tool("send")], turns.clone()), scripted([log.tool("send")], turns));
    let first = Runner::start(here.clone()).await.unwrap();
    first.send("Go").await.unwrap();
    sleep(SECOND).await;
    let state = first.hand_over().await.unwrap();
    assert_eq!(first.hand_over().await.unwrap(), state);
    first.close().await.unwrap();

    let stale = Runner::resume(state.clone(), here.clone()).await.unwrap();
    assert_eq!((stale.wait().await.unwrap(), log.all().len()), (RunStatus::HandedOver, 1));
    stale.close().await.unwrap();
    let second = Runner::resume(state, there).await.unwrap();
    second.wait().await.unwrap();
    let back = Runner::resume(second.hand_over().await.unwrap(), here).await.unwrap();
    assert_eq!(back.ask("Where?").await.unwrap(), "Home.");
    assert_eq!(log.all(), ["a", "b"]);
}
