use std::time::Duration;

use agentlib::testing::ScriptedProvider;
use agentlib::*;
use tokio::time::sleep;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn hooks_fire_in_the_order_of_the_run() {
    assert_eq!(HookKind::ALL.len(), 22);
    let log = Log::default();
    let mut hooks = Hooks::new();
    for kind in HookKind::ALL {
        hooks.register(log.hook(*kind));
    }
    let config = scripted([log.tool("send")], [call("send", "effect"), call("nope", ""), say("Done.")]).hooks(hooks);
    let runner = Runner::start(config).await.unwrap();
    runner.ask("Go").await.unwrap();
    runner.close().await.unwrap();

    let turn = "OnRoute PreModelCall PostModelCall";
    let expected = format!(
        "OnRunStart OnUserMessage {turn} PreToolUse OnSnapshot effect PostToolUse {turn} OnToolError {turn} OnRunEnd"
    );
    assert_eq!(log.all().join(" "), expected);
}

#[tokio::test(start_paused = true)]
async fn each_hook_sees_what_the_earlier_ones_changed() {
    let log = Log::default();
    let add = |suffix: &'static str| {
        Hook::new(HookKind::PreToolUse, move |event, _| async move {
            Ok(HookOutcome::rewrite(
                json!({"text": format!("{}{suffix}", event.call().unwrap().arguments["text"].as_str().unwrap())}),
            ))
        })
    };
    let model = ScriptedProvider::new([call("mail.send", "a").and_call("other", json!({"text": "b"})), say("Done.")]);
    let config =
        RunConfig::new(agent([log.tool("mail.send"), log.tool("other")]), model.clone()).allow_repeats_after_kill();
    let config = config
        .hook(add("1"))
        .hook(add("2").for_tool("mail.*"))
        .hook(add("3").for_tool("mail"))
        .hook(outcome_hook(HookKind::OnUserMessage, HookOutcome::replace("[redacted]")))
        .hook(outcome_hook(HookKind::PostToolUse, HookOutcome::replace("[hidden]")).for_tool("other"));
    let runner = Runner::start(config).await.unwrap();
    runner.ask("My PIN is 1234").await.unwrap();

    assert!(log.all() == ["a12", "b1"] || log.all() == ["b1", "a12"]);
    assert_eq!(outputs(&runner), ["sent", "[hidden]"]);
    assert_eq!(model.requests()[0].messages[0].text(), "[redacted]");
}

#[tokio::test(start_paused = true)]
async fn a_pre_tool_hook_that_does_not_clearly_allow_denies() {
    let kind = HookKind::PreToolUse;
    let cases = [
        (outcome_hook(kind, HookOutcome::deny("not today")), "denied: not today"),
        (outcome_hook(kind, HookOutcome::rewrite(json!({"text": 1}))), "Invalid arguments"),
        (Hook::new(kind, |_, _| async { Err("no policy".into()) }), "failed (no policy)"),
        (Hook::new(kind, |_, _| async { panic!("boom") }), "panicked (boom)"),
        (Hook::new(kind, |_, _| std::future::pending()).timeout(SECOND), "timed out"),
    ];
    for (hook, expected) in cases {
        let log = Log::default();
        let runner =
            Runner::start(scripted([log.tool("send")], [call("send", "a"), say("No.")]).hook(hook)).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_has(&outputs(&runner)[0], expected);
        assert!(log.all().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn other_hooks_can_deny_and_one_that_only_watches_has_its_failure_reported() {
    for kind in [HookKind::OnUserMessage, HookKind::OnRoute, HookKind::PreModelCall, HookKind::PostModelCall] {
        let log = Log::default();
        let config = scripted([log.tool("send")], [call("send", "a"), say("Done.")]);
        let runner = Runner::start(config.clone().hook(outcome_hook(kind, HookOutcome::deny("policy")))).await.unwrap();
        assert_has(runner.ask("Go").await.unwrap_err(), "policy");
        assert!(log.all().is_empty());

        let runner =
            Runner::start(config.run_id("second").hook(Hook::new(kind, |_, _| std::future::pending()).watch_only()))
                .await
                .unwrap();
        let mut events = runner.events().await.unwrap();
        assert_eq!(runner.ask("Go").await.unwrap(), "Done.");
        assert_has(types(&until_final(&mut events).await), "hook_failed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_pauses_the_run_and_is_answered_after_a_cold_start() {
    let log = Log::default();
    let turn = call("pay", "rent")
        .and_call("pay", json!({"text": "scam"}))
        .and_call("send", json!({"text": "free", "seconds": 5}));
    let config =
        scripted([log.tool("pay").high_impact(true), log.tool("send")], [turn, say("Done.")]).hook(Hook::consent());
    let runner = Runner::start(config.clone()).await.unwrap();
    assert!(matches!(runner.ask("Go").await, Err(Error::Paused)));
    assert_eq!(log.all(), ["free"], "the run pauses only once the other calls have ended");
    runner.close().await.unwrap();

    let runner = Runner::reopen("run", config).await.unwrap();
    assert_eq!(runner.wait().await.unwrap(), RunStatus::Paused);
    let questions = runner.questions();
    runner.answer(&questions[0].call.id, true).await.unwrap();
    runner.answer(&questions[1].call.id, false).await.unwrap();
    assert_eq!(runner.wait().await.unwrap(), RunStatus::Idle);
    assert_eq!(outputs(&runner), ["sent", "The user declined this call.", "sent"]);
    assert_eq!(log.all(), ["free", "rent"]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_settles_an_unknown_outcome_by_the_calls_key() {
    let log = Log::default();
    let (server, asked) = (log.clone(), log.clone());
    let send = tool("send", "", any_arguments(), move |_, context| {
        server.push(context.idempotency_key());
        std::future::pending::<Result<(), ToolError>>()
    });
    let check = Hook::new(HookKind::OnUnknownOutcome, move |event, _| {
        let HookEvent::OnUnknownOutcome { idempotency_key, .. } = event else { unreachable!() };
        let arrived = asked.all().contains(&idempotency_key);
        async move { Ok(if arrived { HookOutcome::succeeded("it arrived") } else { HookOutcome::carry_on() }) }
    });
    let config = scripted([send], [call("send", "a"), say("Done.")]).hook(check);
    let runner = Runner::start(config.clone()).await.unwrap();
    runner.send("Go").await.unwrap();
    sleep(SECOND).await;
    runner.close().await.unwrap();

    let runner = Runner::reopen("run", config).await.unwrap();
    runner.wait().await.unwrap();
    assert_eq!(results(&runner), [ToolResult::ok("1.0", "it arrived")]);
    assert_eq!((log.all().len(), runner.serialize_state().unwrap().unsettled_calls().count()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_audit_has_one_line_for_each_call_however_it_ended() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = Log::default();
    let turn = call("send", "two\nlines")
        .and_call("nope", json!({}))
        .and_call("pay", json!({"text": "declined"}))
        .and_call("pay", json!({"text": "cancelled"}));
    let config = scripted([log.tool("send"), log.tool("pay").high_impact(true)], [turn]);
    let runner = Runner::start(config.hook(Hook::consent()).hook(Hook::audit(file.reopen().unwrap()))).await.unwrap();
    runner.ask("Go").await.unwrap_err();
    runner.answer(&"1.2".into(), false).await.unwrap();
    runner.cancel().await.unwrap();
    runner.close().await.unwrap();

    let audit = std::fs::read_to_string(file.path()).unwrap();
    let line = |line| {
        serde_json::from_str::<Value>(line)
            .map(|line| format!("{} {}", line["id"].as_str().unwrap(), line["is_error"]))
            .unwrap()
    };
    let mut lines: Vec<_> = audit.lines().map(line).collect();
    lines.sort();
    assert_eq!(lines, ["1.0 false", "1.1 true", "1.2 true", "1.3 true"]);
}

#[tokio::test(start_paused = true)]
async fn device_hooks_fire_once_for_each_change() {
    let log = Log::default();
    let hook = log.hook(HookKind::OnLowBattery).also(HookKind::OnNetworkChange).also(HookKind::OnThermalChange);
    let runner = Runner::start(scripted([], []).hook(hook).low_battery_percent(30)).await.unwrap();
    let mut fired = Vec::new();
    for percent in [80, 31, 30, 29, 5, 60, 10] {
        runner.set_device_state(DeviceState::default().battery(percent)).await;
        fired.push(log.all().len());
    }
    assert_eq!(fired, [0, 0, 1, 1, 1, 1, 2]);
    for network in [Network::Metered, Network::Metered, Network::Offline] {
        runner.set_device_state(DeviceState::default().network(network).thermal(Thermal::Serious)).await;
    }
    assert_eq!(log.all()[2..], ["OnNetworkChange", "OnThermalChange", "OnNetworkChange"]);
}

#[tokio::test(start_paused = true)]
async fn a_hooks_context_describes_the_run() {
    let log = Log::default();
    let seen = log.clone();
    let hook = Hook::new(HookKind::OnSuspend, move |_, context| {
        let (tool, state) = (context.inflight_tool().unwrap(), context.serialize_state().unwrap());
        seen.push(format!(
            "{} {} {} {} {}",
            context.run_id(),
            context.turn_index(),
            context.message_count(),
            tool.name,
            state.messages().len()
        ));
        async { Ok(HookOutcome::carry_on()) }
    });
    let turn = testing::ScriptedTurn::call("send", json!({"text": "a", "seconds": 30}));
    let runner = Runner::start(scripted([log.tool("send")], [turn]).hook(hook)).await.unwrap();
    runner.send("Go").await.unwrap();
    sleep(Duration::from_millis(10)).await;
    runner.suspend(SECOND).await.unwrap();
    assert_eq!(log.all(), ["run 1 2 send 2"]);
}
