//! The loop, on a scripted model and a paused clock.

use agentlib::provider::{ModelEvent, ModelRequest, ModelStream};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use crate::support::*;

fn slow(text: &str, seconds: u64) -> Value {
    json!({"text": text, "seconds": seconds})
}

#[tokio::test(start_paused = true)]
async fn a_turns_calls_run_at_once_and_their_results_keep_their_order() {
    let log = Log::default();
    let calls = say("On it.").and_call("send", slow("a", 9)).and_call("send", slow("b", 5)).usage(Usage::new(10, 0, 3));
    let runner = Runner::start(scripted([log.tool("send")], [calls, say("Both sent.").usage(Usage::new(20, 10, 2))]))
        .await
        .unwrap();
    let start = Instant::now();
    let events = until_final(&mut runner.send("Go").await.unwrap()).await;

    assert_eq!(start.elapsed().as_secs(), 9);
    assert_eq!(log.all(), ["b", "a"]);
    assert_eq!(
        types(&events),
        "user_message routed text_delta tool_called tool_called tool_result tool_result routed text_delta finished"
    );
    assert_eq!(results(&runner), [ToolResult::ok("1.0", "sent"), ToolResult::ok("1.1", "sent")]);
    let usage = json!({"input_tokens": 30, "cached_tokens": 10, "output_tokens": 5});
    assert_eq!(
        json!(events.last()),
        json!({"type": "finished", "stop": "end_turn", "text": "Both sent.", "usage": usage})
    );
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_bad_call_returns_to_the_model() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Sum {
        terms: Vec<u8>,
    }
    let sum = typed_tool("sum", "", |Sum { terms }, _| async move { Ok(json!({"sum": terms.iter().sum::<u8>()})) });
    let fail = tool("fail", "", any_arguments(), |_, _| async { Ok("x".parse::<u8>()?) });
    let burst = tool("burst", "", any_arguments(), |_, _| async {
        Ok(None::<u8>.ok_or(()).map(Some).unwrap_or_else(|()| panic!("boom")))
    });
    let turn = ScriptedTurn::call("sum", json!({"terms": [1, 2]}))
        .and_call("sum", json!({"terms": [1, "two"]}))
        .and_call("nope", json!({}))
        .and_call("fail", json!({}))
        .and_call("burst", json!({}))
        .and_call("send", slow("late", 61));
    let tools = [sum, fail, burst.idempotent(true), Log::default().tool("send").idempotent(true)];
    let runner = Runner::start(scripted(tools, [turn, say("Sorry.")])).await.unwrap();

    assert_eq!(runner.ask("Go").await.unwrap(), "Sorry.");
    let expected = [
        r#"{"sum":3}"#,
        "/terms/1",
        "The tools are: sum, fail",
        "invalid digit",
        "panicked (boom)",
        "timed out after 60s",
    ];
    for (index, (result, expected)) in results(&runner).into_iter().zip(expected).enumerate() {
        assert_eq!(result.is_error, index > 0);
        assert_has(result.output, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn whatever_cuts_off_a_non_idempotent_call_makes_its_repeat_need_consent() {
    for cause in ["panic", "hang", "reset", "declared", "cancel"] {
        let log = Log::default();
        let seen = log.clone();
        let send = tool("send", "", any_arguments(), move |_, _| {
            seen.push("ran");
            async move {
                match cause {
                    "panic" => panic!("boom"),
                    "reset" => Err::<(), _>(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into()),
                    "declared" => Err(ToolError::unknown_outcome("no answer")),
                    _ => std::future::pending().await,
                }
            }
        });
        let runner =
            Runner::start(scripted([send], [call("send", "a"), call("send", "a"), say("Left it.")])).await.unwrap();
        let mut events = runner.events().await.unwrap();
        runner.send("Go").await.unwrap();
        if cause == "cancel" {
            sleep(SECOND).await;
            runner.cancel().await.unwrap();
            assert_has(types(&until_final(&mut events).await), "outcome_unknown tool_result finished");
            runner.send("Again").await.unwrap();
        }
        let events = types(&until_final(&mut events).await);
        assert!(
            events.ends_with("tool_called question paused")
                && (cause == "cancel" || events.contains("outcome_unknown")),
            "{cause}: {events}"
        );
        assert_has(&runner.questions()[0].text, "may have taken effect");
        runner.answer(&"2.0".into(), false).await.unwrap();
        assert_eq!((runner.wait().await.unwrap(), log.all().len()), (RunStatus::Idle, 1), "{cause}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_result_settles_its_call_with_its_writes() {
    let slow_save = tool("save", "", any_arguments(), |_, context| async move {
        context.vfs().write("late", "x").await?;
        sleep(SECOND * 5).await;
        Ok("saved")
    });
    let runner =
        Runner::start(scripted([slow_save.timeout(SECOND)], [call("save", ""), say("Unsure.")])).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_has(&outputs(&runner)[0], "The outcome is unknown");
    assert_eq!(runner.serialize_state().unwrap().file("/workspace/late"), None);

    sleep(SECOND * 10).await;
    let state = runner.serialize_state().unwrap();
    assert_eq!((outputs(&runner), state.unsettled_calls().count()), (vec!["saved".into()], 0));
    assert_eq!(state.file("/workspace/late"), Some("x".into()));
}

#[tokio::test(start_paused = true)]
async fn child_calls_pass_validation_and_hooks_and_stop_their_parents_clock() {
    let log = Log::default();
    let parent = tool("parent", "", any_arguments(), |_, context| async move {
        let (sent, invalid) = tokio::join!(context.call("send", slow("a", 30)), context.call("send", json!({})));
        Ok(format!("{} / {}", sent?, invalid.unwrap_err()))
    });
    let tools = [parent.timeout(SECOND), log.tool("send")];
    let config =
        scripted(tools, [call("parent", ""), say("Done.")]).hook(log.hook(HookKind::PreToolUse).for_tool("send"));
    let runner = Runner::start(config).await.unwrap();
    let events = until_final(&mut runner.send("Go").await.unwrap()).await;

    let ids: Vec<_> = events
        .iter()
        .filter_map(|event| if let RunEvent::ToolCalled(call) = event { Some(call.id.as_str()) } else { None })
        .collect();
    assert_eq!(ids, ["1.0", "1.0/0", "1.0/1"]);
    assert_eq!(log.all(), ["PreToolUse", "a"]);
    assert_has(&outputs(&runner)[0], "sent / Invalid arguments for send");
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_calls_itself_is_stopped() {
    let again = tool("again", "", any_arguments(), |_, context| async move { context.call("again", json!({})).await });
    let runner = Runner::start(scripted([again], [call("again", ""), say("Done.")])).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_has(&outputs(&runner)[0], "nest at most 8 deep");
}

#[tokio::test(start_paused = true)]
async fn limits_on_turns_and_tokens_end_a_request() {
    let looping = || ScriptedProvider::from_fn(|_| call("send", "a").usage(Usage::new(40, 0, 10)));
    let config = || RunConfig::new(agent([Log::default().tool("send").idempotent(true)]), looping());
    for (config, stop, calls) in
        [(config().max_turns(4), "max_turns", 4), (config().token_budget(120), "token_budget", 3)]
    {
        let runner = Runner::start(config).await.unwrap();
        for round in 1..=2 {
            let events = until_final(&mut runner.send("Go").await.unwrap()).await;
            assert_eq!((json!(events.last())["stop"].clone(), results(&runner).len()), (json!(stop), calls * round));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_holds_the_model_back_but_not_a_cancel() {
    let runner = Runner::start(scripted([], [say(&"word ".repeat(10_000)), say("Next.")])).await.unwrap();
    let mut events = runner.send("Go").await.unwrap();
    sleep(SECOND * 100).await;
    assert_eq!(runner.status(), RunStatus::Working);
    assert!(matches!(error_of(runner.send("More").await), Error::Refused(Refusal::Busy)));
    runner.cancel().await.unwrap();

    let events = until_final(&mut events).await;
    assert!(events.len() < 100);
    assert_eq!(runner.transcript(1, 1)[0].text(), text_of(&events));
    assert_eq!(runner.ask("Go on").await.unwrap(), "Next.");
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_fails_panics_or_stops_short_fails_only_the_request() {
    struct Faulty;
    impl ModelProvider for Faulty {
        fn name(&self) -> &str {
            "faulty"
        }
        fn stream(&self, request: ModelRequest) -> ModelStream {
            assert_ne!(request.messages.last().unwrap().text(), "panic");
            futures_util::stream::iter([Ok(ModelEvent::Text("Half".into()))]).boxed()
        }
    }
    let runner = Runner::start(RunConfig::new(agent([]), Faulty)).await.unwrap();
    assert_has(runner.ask("panic").await.unwrap_err(), "the provider panicked");
    assert_eq!(
        types(&until_final(&mut runner.send("Hi").await.unwrap()).await),
        "user_message routed text_delta turn_reset failed"
    );
    let picture = Message::new(Role::User, [Part::Image { media_type: "image/png".into(), data: [1].into() }]);
    assert_has(error_of(runner.send(picture).await), "takes no images");
    assert_eq!(runner.status(), RunStatus::Idle);
}

#[tokio::test(start_paused = true)]
async fn an_answer_outside_the_output_schema_fails() {
    let agent = agent([]).output_schema(Schema::object([("n", Schema::integer())]));
    let runner =
        Runner::start(RunConfig::new(agent, ScriptedProvider::new([say(r#"{"n": 1}"#), say(r#"{"n": "x"}"#)])))
            .await
            .unwrap();
    assert_eq!(runner.ask("One").await.unwrap(), r#"{"n": 1}"#);
    assert_has(runner.ask("Two").await.unwrap_err(), "does not match the output schema");
}

#[tokio::test(start_paused = true)]
async fn a_wrong_configuration_is_named() {
    let named = |name: &str, schema| tool(name, "", schema, |_, _| async { Ok(()) });
    let plain = |name| named(name, Schema::object([]));
    let cases = [
        (scripted([plain("a b")], []), "tool name \"a b\""),
        (scripted([plain("a"), plain("a")], []), "two tools are named a"),
        (scripted([named("a", Schema::from_json(json!({"type": "thing"})))], []), "the schema of a is invalid"),
        (scripted([plain("a").example(Example::new("", json!({"x": 1})))], []), "an example of a"),
        (scripted([], []).sampling(Sampling::default().temperature(f32::NAN)), "temperature"),
        (scripted([], []).mount("workspace", vfs::MemoryMount::default()), "absolute path"),
        (scripted([], []).run_id(""), "a run's id"),
        (RunConfig::new(agent([plain("a")]), ScriptedProvider::new([])), "allow_repeats_after_kill"),
    ];
    for (config, problem) in cases {
        assert_has(error_of(Runner::start(config).await), problem);
    }
}

#[tokio::test(start_paused = true)]
async fn open_starts_or_goes_on_and_reply_ends_as_ask_would_have() {
    let (log, turns) = (Log::default(), [call("pay", "rent"), say("Paid."), ScriptedTurn::error("broken")]);
    let config = scripted([log.tool("pay").high_impact(true)], turns).hook(Hook::consent());
    let first = Runner::open("bills", config.clone()).await.unwrap();
    assert_eq!((first.id(), first.reply().await.unwrap()), ("bills", None));
    assert!(matches!(first.ask("Pay").await, Err(Error::Paused)));
    first.close().await.unwrap();

    let second = Runner::open("bills", config).await.unwrap();
    assert!(matches!(second.reply().await, Err(Error::Paused)));
    second.answer(&second.questions()[0].call.id, true).await.unwrap();
    for _ in 0..2 {
        assert_eq!(second.reply().await.unwrap().unwrap(), "Paid.");
    }
    assert_eq!(log.all(), ["rent"]);
    second.send("Again").await.unwrap();
    assert_has(second.reply().await.unwrap_err(), "broken");
}

#[tokio::test(start_paused = true)]
async fn errors_say_who_must_act() {
    let failing = |error| async {
        let runner = Runner::start(scripted([], [ScriptedTurn::default().and_fail_with(error)])).await.unwrap();
        runner.ask("Go").await.unwrap_err().actor()
    };
    assert_eq!(failing(provider::ModelError::BadCredentials("no key".into())).await, Actor::App);
    assert_eq!(failing(provider::ModelError::QuotaSpent("no credit".into())).await, Actor::Provider);
    assert_eq!(failing(provider::ModelError::Refused("declined".into())).await, Actor::Model);
    assert_eq!(failing(provider::ModelError::unavailable("no network")).await, Actor::Device);
    assert_eq!(Runner::reopen("none", scripted([], [])).await.unwrap_err().actor(), Actor::App);
    assert_eq!(Runner::start(scripted([], [])).await.unwrap().ask("").await.unwrap_err().actor(), Actor::User);
}
