//! Handing a turn on, and pausing when there is no one to hand it to.

use agentlib::provider::ModelError;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use super::*;
use crate::support::cloud::{APIS, Answer, MockCloud};
use crate::support::models::starter;
use crate::support::wire::Turn;
use crate::support::*;

fn overloaded() -> ScriptedTurn {
    say("").and_fail_with(ModelError::unavailable("HTTP 529"))
}

#[tokio::test]
async fn the_starter_model_finishes_what_a_cloud_began_and_broke_off() {
    let model = std::sync::Arc::new(starter());
    for api in APIS {
        let calling = Turn { thinks: true, ..Turn::default() }.and_call("capital_of", json!({"text": "France"}));
        let (server, log) =
            (MockCloud::answering([Answer::Turn(calling), Answer::Dropped(Turn::text("It is Lyon"))]), Log::default());
        let config =
            RunConfig::new(agent([log.tool("capital.of")]), server.model(api).retries(0)).provider(model.clone());
        let runner = Runner::start(config.allow_repeats_after_kill().max_tokens(4)).await.unwrap();
        let events = request(&runner, "What is the capital of France?").await;
        assert_has(types(&events), "tool_result routed text_delta turn_reset routed text_delta finished");
        assert_eq!(routes(&events)[2], model.name());
        assert_has(last_reason(&events), "the answer broke off");
        assert!(log.all() == ["France"] && !runner.transcript(3, 1)[0].text().contains("Lyon"));
    }
}

#[tokio::test]
async fn a_prompt_that_overflows_the_starter_model_goes_to_the_cloud() {
    // The first is seen to be too long, and the second only once it is tokenized.
    for (text, served) in [("word ".repeat(400), 1), ("1".repeat(300), 2)] {
        let events = request(&start(agent([]), starter().context(128), cloud([say("Long.")])).await, text).await;
        assert_eq!((routes(&events).len(), text_of(&events).as_str()), (served, "Long."));
        assert_has(last_reason(&events), "holds 128");
    }
}

#[tokio::test(start_paused = true)]
async fn losing_the_network_ends_a_clouds_turn_at_once_and_the_next_turn_goes_back() {
    let runner =
        start(agent([]), cloud([say("Far far away."), say("Back.")]).pace(SECOND), local([say("Here.")])).await;
    let mut events = runner.send("Hi").await.unwrap();
    while !matches!(events.next().await, Some(RunEvent::TextDelta { .. })) {}
    runner.set_device_state(on(Network::Offline)).await;
    let rest = until_final(&mut events).await;
    assert_eq!((types(&rest).as_str(), text_of(&rest).as_str()), ("turn_reset routed text_delta finished", "Here."));
    runner.set_device_state(on(Network::Metered)).await;
    assert_eq!(runner.ask("Again").await.unwrap(), "Back.");
}

#[tokio::test(start_paused = true)]
async fn a_local_model_that_is_not_up_to_a_request_escalates_for_that_request() {
    let cases = [
        (vec![say(&"And so on. ".repeat(99))], "went round in a loop", 0),
        (vec![say("Half").and_error("the engine broke")], "the engine broke", 0),
        (vec![call("send", "x"), call("send", "x")], "repeated its last call", 1),
        (vec![call("nothing", "1"), call("nothing", "2")], "calls keep failing", 0),
    ];
    for (turns, reason, effects) in cases {
        let log = Log::default();
        let script = move |request: &provider::ModelRequest| match request.messages.last().unwrap().text().as_str() {
            "Next" => say("Easy."),
            _ => turns[request.messages.len() / 2].clone(),
        };
        let rescuer =
            ScriptedProvider::from_fn(|_| say("Rescued.")).named("cloud").with_capabilities(Default::default());
        let runner = start(agent([log.tool("send")]), ScriptedProvider::from_fn(script), rescuer).await;
        let events = request(&runner, "Go").await;
        assert_eq!(json!(events.last())["text"], "Rescued.");
        assert_has(last_reason(&events), reason);
        assert_eq!(log.all().len(), effects);
        tokio::time::sleep(20 * SECOND).await;
        assert_eq!(runner.ask("Next").await.unwrap(), "Easy.");
    }
}

#[tokio::test(start_paused = true)]
async fn an_escalated_model_still_serves_if_the_cloud_cannot() {
    let song = "La la la. ".repeat(99);
    let events = request(&start(agent([]), local([say(&song)]), cloud([overloaded()])).await, "Sing").await;
    assert_eq!((routes(&events), &json!(events.last())["text"]), (vec!["local", "cloud", "local"], &json!(song)));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_not_taken_to_another_provider() {
    let (refusing, other) = (cloud([say("").and_fail_with(ModelError::Refused("no".into()))]), local([say("Sure.")]));
    let error = start(agent([]), refusing, other.clone()).await.ask("Hi").await.unwrap_err();
    assert!(matches!(error, Error::Failed { kind: FailureKind::Refused, .. }) && other.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn on_route_can_veto_a_provider() {
    let veto = Hook::new(HookKind::OnRoute, |event, _| async move {
        let costly = matches!(event, HookEvent::OnRoute { provider, .. } if provider == "cloud");
        Ok(if costly { HookOutcome::deny("over budget") } else { HookOutcome::carry_on() })
    });
    let vetoed = cloud([say("Far.")]);
    let config = RunConfig::new(agent([]), vetoed.clone()).provider(local([say("Near.")])).hook(veto);
    let events = request(&Runner::start(config.clone()).await.unwrap(), "Hi").await;
    assert_eq!((routes(&events), vetoed.requests().len()), (vec!["local"], 0));
    assert_has(last_reason(&events), "over budget");
    assert_has(error_of(Runner::start(config.provider(vetoed)).await), "two models are named cloud");
}

#[tokio::test(start_paused = true)]
async fn without_a_provider_a_run_pauses_until_the_network_changes_or_it_is_resumed() {
    let (folder, pending) = (tempfile::tempdir().unwrap(), PendingModel::new("local"));
    let config = RunConfig::new(agent([]), pending.clone()).provider(cloud(["One.", "Two."].map(say)));
    let config = config.store(SqliteStore::open(folder.path()).unwrap()).run_id("run");
    let offline = config.clone().device_state(on(Network::Offline));
    let runner = Runner::start(offline.clone()).await.unwrap();
    let events = request(&runner, "First").await;
    assert_eq!(types(&events), "user_message no_provider paused");
    let reasons = [("local", "it is still downloading"), ("cloud", "the device is offline")];
    assert_eq!(
        json!(events[1])["reasons"],
        json!(reasons.map(|(name, reason)| json!({"provider": name, "reason": reason})))
    );
    runner.set_device_state(on(Network::Unmetered)).await;
    assert_eq!((runner.wait().await.unwrap(), runner.message_count()), (RunStatus::Idle, 2));

    runner.set_device_state(on(Network::Offline)).await;
    assert!(matches!(runner.ask("Second").await, Err(Error::NoProvider(_))));
    assert_eq!(runner.serialize_state().unwrap().obstacles().len(), 2);
    runner.close().await.unwrap();
    let runner = Runner::reopen("run", offline).await.unwrap();
    assert_eq!(runner.wait().await.unwrap(), RunStatus::Paused);
    runner.close().await.unwrap();
    let runner = Runner::reopen("run", config).await.unwrap();
    assert_eq!((runner.wait().await.unwrap(), runner.transcript(3, 1)[0].text().as_str()), (RunStatus::Idle, "Two."));

    runner.set_device_state(on(Network::Offline)).await;
    runner.ask("Never mind").await.unwrap_err();
    runner.cancel().await.unwrap();
    assert_eq!((runner.status(), runner.serialize_state().unwrap().obstacles().len()), (RunStatus::Idle, 0));
    runner.ask("Third").await.unwrap_err();
    pending.ready(ScriptedProvider::from_fn(|_| say("Three.")));
    tokio::time::sleep(SECOND).await;
    assert_eq!(runner.transcript(6, 1)[0].text(), "Three.");
}

#[tokio::test(start_paused = true)]
async fn a_change_of_network_during_the_last_failing_try_is_not_missed() {
    let tries = std::sync::atomic::AtomicUsize::new(0);
    let flaky = ScriptedProvider::from_fn(move |_| match tries.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
        0 => say("Slowly").and_fail_with(ModelError::unavailable("reset")),
        _ => say("Done."),
    });
    let runner = Runner::start(RunConfig::new(agent([]), flaky.pace(2 * SECOND))).await.unwrap();
    let change = async {
        tokio::time::sleep(SECOND).await;
        runner.set_device_state(on(Network::Metered)).await;
    };
    assert_eq!(tokio::join!(runner.ask("Hi"), change).0.unwrap(), "Done.");
}

#[tokio::test(start_paused = true)]
async fn a_route_that_panics_or_picks_nothing_costs_only_the_request() {
    let ask = async |route| {
        Runner::start(scripted([], [say("Hi.")]).route(route)).await.unwrap().ask("Hi").await.unwrap_err()
    };
    assert_has(ask(ModelRoute::custom(|_, _| panic!("oops"))).await, "the route panicked (oops)");
    assert_has(ask(ModelRoute::custom(|_, _| Some((7, String::new())))).await, "passed it over");
}
