//! Pushes that never arrive.

use std::sync::{Arc, Mutex};

use super::*;
use crate::support::cloud::{Answer, MockCloud};

/// What a backend keeps for its device. It logs each request.
#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<SignedPush>>>, Log);

impl Outbox {
    fn keep(&self, push: SignedPush) -> SignedPush {
        self.0.lock().unwrap().push(push.clone());
        push
    }

    fn serve(&self, backend: &Backend, store: impl Store + 'static) -> RunConfig {
        let (lists, fetches) = (self.clone(), self.clone());
        let trust = backend.trust().pending(move || {
            lists.1.push("list");
            std::future::ready(Ok(lists.0.lock().unwrap().iter().map(|push| push.payload.clone()).collect()))
        });
        backend.device(store).push(trust.fetch(move |location| {
            fetches.1.push("fetch");
            let mut attachments = fetches.0.lock().unwrap().clone().into_iter().filter_map(|push| push.attachment);
            let found = attachments.find(|attachment| attachment.location == location && location != "stalls");
            async {
                let Some(attachment) = found else { return std::future::pending().await };
                Ok(attachment.content)
            }
        }))
    }

    fn count(&self, request: &str) -> usize {
        self.1.all().iter().filter(|logged| *logged == request).count()
    }
}

async fn waiting(config: &RunConfig) -> Runner {
    let runner = Runner::start(config.clone()).await.unwrap();
    assert!(matches!(runner.ask("job").await, Err(Error::Paused)));
    runner
}

fn result(backend: &Backend) -> SignedPush {
    backend.sign(Push::result("run", ToolResult::ok("1.0", "42")))
}

async fn answer(runner: &Runner) -> String {
    let mut events = runner.events().await.unwrap();
    loop {
        if let RunEvent::Finished { text, .. } = events.next().await.unwrap() {
            return text;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_result_is_found_at_each_kind_of_wake() {
    let on = |network| DeviceState::default().network(network);
    for wake in ["reopen", "wake", "retry", "network", "time"] {
        let (backend, outbox, start) = (Backend::new(), Outbox::default(), tokio::time::Instant::now());
        let config = outbox.serve(&backend, MemoryStore::default()).device_state(on(Network::Metered));
        let mut runner = waiting(&config).await;
        outbox.keep(result(&backend));
        match wake {
            "reopen" => {
                runner.close().await.unwrap();
                runner = Runner::reopen("run", config).await.unwrap();
                assert_eq!(runner.reply().await.unwrap().unwrap(), "got 42");
            }
            "wake" => runner.suspend(SECOND).await.map(|_| runner.wake()).unwrap().await.unwrap(),
            "retry" => runner.retry().await.unwrap(),
            "network" => runner.set_device_state(on(Network::Unmetered)).await,
            _ => {}
        }
        assert_eq!(answer(&runner).await, "got 42", "{wake}");
        assert_eq!(start.elapsed().as_secs(), if wake == "time" { 30 } else { 0 }, "{wake}");

        let asked = outbox.count("list");
        tokio::time::sleep(3600 * SECOND).await;
        assert_eq!(outbox.count("list"), asked, "a run that waits for nothing asks no more");
    }
}

#[tokio::test(start_paused = true)]
async fn the_backend_is_asked_ever_less_often_and_not_by_a_run_that_is_suspended_offline_or_local_only() {
    for (state, expected) in [("awake", 7), ("suspended", 0), ("offline", 0), ("local-only", 0)] {
        let outbox = Outbox::default();
        let config = outbox.serve(&Backend::new(), MemoryStore::default());
        let runner = waiting(&match state {
            "offline" => config.device_state(DeviceState::default().network(Network::Offline)),
            "local-only" => config.local_only(),
            _ => config,
        })
        .await;
        if state == "suspended" {
            runner.suspend(SECOND).await.unwrap();
        }
        let before = if matches!(state, "awake" | "suspended") { outbox.count("list") } else { 0 };
        tokio::time::sleep(3600 * SECOND).await;
        assert_eq!(outbox.count("list") - before, expected, "{state}");
    }
}

#[tokio::test]
async fn the_newest_push_brings_the_older_ones_in_their_order_and_each_is_fetched_once() {
    let (backend, outbox, folder) = (Backend::new(), Outbox::default(), tempfile::tempdir().unwrap());
    let store = SqliteStore::open(folder.path()).unwrap();
    let config = outbox.serve(&backend, store.clone());
    let sent = [long_text(), "second".into(), "third".into()];
    let [first, _, newest] = sent.clone().map(|text| outbox.keep(backend.sign(Push::message("run", text))));
    let runner = apply(&newest, &config).await.unwrap().unwrap();
    runner.wake().await.unwrap();
    while runner.message_count() < 6 {
        tokio::time::sleep(SECOND / 100).await;
    }
    runner.close().await.unwrap();
    assert_eq!(texts(&store).into_iter().step_by(2).collect::<Vec<_>>(), sent);

    assert!(matches!(error_of(apply(&first, &config).await), Error::Push(PushError::Repeated)));
    let again = Runner::catch_up(config.clone(), DEADLINE).await.unwrap();
    assert_eq!((again.runs.len(), again.problems.len(), outbox.count("fetch")), (0, 0, 1));
    let asked = outbox.count("list");
    apply(&Backend::new().sign(Push::message("run", "forged")), &config).await.unwrap_err();
    assert_eq!(outbox.count("list"), asked);
}

#[tokio::test(start_paused = true)]
async fn catching_up_serves_every_closed_run_whatever_else_the_list_holds() {
    let (backend, outbox, store) = (Backend::new(), Outbox::default(), MemoryStore::default());
    let config = outbox.serve(&backend, store.clone());
    waiting(&config).await.close().await.unwrap();
    outbox.keep(Backend::new().sign(Push::message("forged", "hi")));
    outbox.keep(backend.sign(Push::message("expired", "hi").expires_in(Duration::ZERO)));
    outbox.keep(backend.sign(Push::message("stalled", long_text()).location("stalls")));
    outbox.keep(backend.sign(Push::result("absent", ToolResult::ok("1.0", "early"))));
    outbox.keep(result(&backend));
    outbox.keep(backend.sign(Push::message("new", "hello")));

    let done = Runner::catch_up(config, DEADLINE).await.unwrap();
    assert_eq!((done.runs, done.unfinished), (vec!["run".into(), "new".into()], vec![]));
    assert!(matches!(done.problems[..], [Error::Push(PushError::Forged), Error::Push(PushError::Fetch(_))]));
    assert_eq!(texts(&store), ["job", "got 42"]);
    assert_eq!((store.load("new").unwrap().messages()[1].text(), store.runs().unwrap().len()), ("got hello".into(), 2));
    assert_has(Runner::catch_up(backend.device(store), DEADLINE).await.unwrap_err(), "needs a `pending` function");
}

#[tokio::test(start_paused = true)]
async fn catching_up_keeps_its_deadline_and_names_the_runs_to_go_on_with() {
    let backend = Backend::new();
    let notification = backend.sign(Push::message("run", "hi")).to_fcm().to_string();
    let trust = backend.trust().pending(move || std::future::ready(Ok(vec![notification.clone()])));
    let model = ScriptedProvider::new([ScriptedTurn::text("word ".repeat(100))]).pace(SECOND);
    let (config, start) = (RunConfig::new(agent([]), model).push(trust), tokio::time::Instant::now());
    assert_eq!(Runner::catch_up(config.clone(), 8 * SECOND).await.unwrap().unfinished, ["run"]);
    assert!(start.elapsed() <= 8 * SECOND);
    assert_eq!(Runner::reopen("run", config).await.unwrap().reply().await.unwrap().unwrap(), "word ".repeat(100));
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_hangs_holds_up_neither_an_opening_nor_a_push_that_did_come() {
    let backend = Backend::new();
    let config = backend.device(MemoryStore::default()).push(backend.trust().pending(std::future::pending));
    waiting(&config).await.close().await.unwrap();
    let start = tokio::time::Instant::now();
    let runner = Runner::reopen("run", config.clone()).await.unwrap();
    assert_eq!(start.elapsed(), 2 * SECOND);
    let mut events = runner.events().await.unwrap();
    loop {
        if let RunEvent::ToolSourceFailed { source, error, .. } = events.next().await.unwrap() {
            assert_eq!((&*source, start.elapsed()), ("/pushes", 30 * SECOND));
            break assert_has(error, "took too long");
        }
    }
    runner.close().await.unwrap();
    assert_eq!(apply(&result(&backend), &config).await.unwrap().unwrap().transcript(3, 1)[0].text(), "got 42");
}

/// The run as it would be found so many `hours` after its call was deferred.
async fn left_for(hours: i64, config: &RunConfig) -> RunState {
    let runner = waiting(&config.clone().store(MemoryStore::default())).await;
    let mut state: Value = serde_json::from_str(&runner.hand_over().await.unwrap().to_json()).unwrap();
    let since = &mut state["open"][0]["deferred_ms"];
    *since = (since.as_i64().unwrap() - hours * 3_600_000).into();
    RunState::from_json(&state.to_string()).unwrap()
}

#[tokio::test]
async fn a_wait_ends_after_a_day_with_an_unknown_outcome_that_a_late_result_settles() {
    let backend = Backend::new();
    let device = || backend.device(MemoryStore::default());
    for (hours, config) in [(23, device()), (9000, device().deferred_timeout(Duration::MAX))] {
        let runner = Runner::resume(left_for(hours, &config).await, config).await.unwrap();
        assert!(matches!(runner.reply().await, Err(Error::Paused)));
    }

    let runner = Runner::resume(left_for(25, &device()).await, device()).await.unwrap();
    assert_has(runner.reply().await.unwrap().unwrap(), "The outcome is unknown: the call was started elsewhere");
    assert_eq!(runner.serialize_state().unwrap().unsettled_calls().count(), 1);
    assert!(runner.receive_push(&payload(&result(&backend))).await.unwrap());
    assert_eq!(runner.serialize_state().unwrap().unsettled_calls().count(), 0);

    let outbox = Outbox::default();
    outbox.keep(result(&backend));
    let config = outbox.serve(&backend, MemoryStore::default());
    let runner = Runner::resume(left_for(25, &device()).await, config).await.unwrap();
    assert_eq!(runner.reply().await.unwrap().unwrap(), "got 42", "the backend has the last word");
}

#[tokio::test]
async fn a_wait_ends_in_an_open_run_too_and_for_a_call_that_a_tool_made() {
    let job = tool("job", "", any_arguments(), |_, _| async { Err::<(), _>(ToolError::deferred()) });
    let batch = tool("batch", "", any_arguments(), |_, context| async move { context.call("job", json!({})).await });
    let config = scripted([batch.idempotent(true), job], [call("batch", ""), say("No word yet.")]);
    let runner = Runner::start(config.deferred_timeout(SECOND / 10)).await.unwrap();
    runner.send("Go").await.unwrap();
    assert_eq!(answer(&runner).await, "No word yet.");
    assert_has(&outputs(&runner)[0], "did not come in time");
}

#[test]
fn the_program_catches_up_from_a_list_in_any_form() {
    let (program, cloud) = (Program::new(), MockCloud::answering(["One.", "Two.", "Three."].map(Answer::text)));
    let key = program.succeed("push keygen k", "").stdout;
    let make = |rest: &str| program.succeed(&format!("push make --key k --readable --run-id {rest}"), "").stdout;
    let bare = |notification: &str| serde_json::from_str::<Value>(notification).unwrap()["agentlib.resume"].clone();
    let [first, second, third] = ["a --message Hi", "b --message Hi --fcm", "a --message More"].map(make);
    let catch_up = |list: String| {
        let words = "push catch-up - --agent plain.toml --model openai-chat:m --key";
        let mut command = program.command(words, key.trim());
        Outcome::of(command.env("OPENAI_BASE_URL", format!("{}/v1", cloud.address)).env("OPENAI_API_KEY", "key"), &list)
    };
    let outcome = catch_up([make("c --message Old --expires-in 0"), first.clone(), second.clone()].concat());
    assert_eq!((outcome.status, &*outcome.stdout), (0, "One.\nTwo.\n"), "{outcome:?}");
    let outcome = catch_up(format!("\u{feff}garbled\r\n{first}\r\n{}", bare(&third).as_str().unwrap()));
    assert_eq!((outcome.status, &*outcome.stdout), (1, "Three.\n"), "{outcome:?}");
    assert_has(outcome.stderr, "malformed");
    for list in [format!("[{first},\n{second}, {}]", bare(&third)), String::new()] {
        let outcome = catch_up(list);
        assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (0, "", "No push was missed.\n"));
    }
}
