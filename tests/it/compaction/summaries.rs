//! The turn that writes a summary.

use super::*;
use crate::support::cloud::{APIS, Answer, MockCloud};
use crate::support::wire::{Turn, signature};

#[tokio::test(start_paused = true)]
async fn a_summary_extends_the_cached_prompt_passes_the_hooks_and_is_never_shown_as_an_answer() {
    let (model, log) = (model(say(SUMMARY), obeying), Log::default());
    let kinds = [HookKind::OnRoute, HookKind::PreModelCall, HookKind::PostModelCall, HookKind::PreCompact];
    let config = kinds.into_iter().fold(config(&model), |config, kind| config.hook(log.hook(kind)));
    let runner = Runner::start(config).await.unwrap();
    let events = chat_until_compacted(&runner).await;
    assert_eq!(types(&events), "user_message compacted routed text_delta finished");
    assert_eq!(text_of(&events), "That is the answer about the harbour.");
    assert_eq!(json!(events.last())["usage"]["output_tokens"], 20);
    let turn = "OnRoute PreModelCall PostModelCall";
    assert!(log.all().join(" ").ends_with(&format!("OnRoute PreCompact {turn} {turn}")), "{:?}", log.all());

    let requests = model.requests();
    let [.., before, summary, after] = &requests[..] else { panic!() };
    let asked = summary.messages.len() - 1;
    assert_eq!((&summary.instructions, &summary.tools), (&before.instructions, &before.tools));
    assert_eq!((&summary.messages[..asked], summary.seen_messages), (&before.messages[..asked], asked));
    assert_eq!(compaction(&events).unwrap()["summarized"], asked);
    assert_has(after.messages[0].text(), SUMMARY);
    assert_eq!(after.messages[1..], runner.transcript(asked, after.messages.len() - 1));
    assert!(after.seen_messages == 0 && tokens(after) - 400 < (tokens(before) - 400) / 5 * 3);
    assert_eq!(runner.transcript(0, 1)[0].text(), question(0));
    assert!(!json!(runner.transcript(0, usize::MAX)).to_string().contains(SUMMARY));
}

#[tokio::test(start_paused = true)]
async fn excerpts_stand_in_for_a_summary_that_is_no_use() {
    let failing = |error| ScriptedTurn::default().and_fail_with(error);
    let answers = [
        call("send", "oops"),
        say(""),
        say("Sure!"),
        say(&"the harbour, ".repeat(40)),
        say("Zebras jump quickly over my vexing dwarf pygmy fjords."),
        say("Keep the facts, names, numbers and wishes that may matter later."),
        say(SUMMARY).and_error("the engine broke"),
        failing(ModelError::Refused("no".into())),
        failing(ModelError::unavailable("busy")),
        failing(ModelError::overflow(9, 8)),
    ];
    for answer in answers {
        let model = model(answer.clone(), obeying);
        let runner = Runner::start(config(&model)).await.unwrap();
        let mut summarized = 0;
        for _ in 0..3 {
            let event = compaction(&chat_until_compacted(&runner).await).unwrap();
            assert_eq!(event["provider"], Value::Null, "{answer:?}");
            summarized = event["summarized"].as_u64().unwrap() as usize;
        }
        assert_has(
            model.requests().pop().unwrap().messages[0].text(),
            runner.transcript(summarized - 2, 1)[0].text().trim(),
        );
        assert_eq!((outputs(&runner).len(), overflows(&model)), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_can_supply_the_summary_or_forbid_the_compaction() {
    let model = model(say(SUMMARY), obeying);
    let own = Hook::new(HookKind::PreCompact, |event, _| async move {
        let HookEvent::PreCompact { messages, .. } = event else { panic!() };
        Ok(HookOutcome::replace(format!("It began with {:.10}", messages[0].text())))
    });
    let runner = Runner::start(config(&model).hook(own)).await.unwrap();
    assert_eq!(compaction(&chat_until_compacted(&runner).await).unwrap()["summary"], "It began with Question 0");
    assert!(!model.requests().iter().any(asks_for_summary));

    let forbidding = outcome_hook(HookKind::PreCompact, HookOutcome::deny("never"));
    let runner = Runner::start(config(&model).hook(forbidding)).await.unwrap();
    let error = runner.ask("fill 9000").await.unwrap_err();
    assert!(matches!(error, Error::Failed { kind: FailureKind::ContextOverflow, .. }), "{error:?}");
}

#[tokio::test(start_paused = true)]
async fn the_cloud_writes_the_summary_that_the_device_fails_at_unless_the_run_is_local_only() {
    for local_only in [false, true] {
        let cloud = ScriptedProvider::from_fn(|_| say(SUMMARY)).named("cloud").with_capabilities(Default::default());
        let config = config(&model(ScriptedTurn::error("broken"), obeying)).provider(cloud.clone());
        let runner = Runner::start(if local_only { config.local_only() } else { config }).await.unwrap();
        let event = compaction(&chat_until_compacted(&runner).await).unwrap();
        assert_eq!((event["provider"] == "cloud", cloud.requests().is_empty()), (!local_only, local_only));
    }
}

#[tokio::test(start_paused = true)]
async fn with_prewarming_no_message_waits_for_a_summary() {
    let model = model(say(SUMMARY), obeying).pace(SECOND);
    let runner = Runner::start(config(&model)).await.unwrap();
    let summaries = || model.requests().into_iter().filter(asks_for_summary).count();
    for number in 0..60 {
        runner.prewarm().await.unwrap();
        assert_eq!(compaction(&request(&runner, question(number)).await), None);
    }
    assert!(summaries() >= 4);

    // One that comes in the middle of a summary ends it.
    let before = summaries();
    while summaries() == before {
        let start = tokio::time::Instant::now();
        let (warmed, answer) = tokio::join!(runner.prewarm(), async {
            tokio::time::sleep(SECOND).await;
            request(&runner, question(0)).await
        });
        assert_eq!((warmed.is_ok(), compaction(&answer), start.elapsed()), (true, None, SECOND * 8));
    }
}

#[tokio::test(start_paused = true)]
async fn a_summary_obeys_cancel_and_suspend() {
    for cancels in [true, false] {
        let model = model(say(SUMMARY), obeying).pace(SECOND);
        let runner = Runner::start(config(&model)).await.unwrap();
        let mut events = loop {
            let events = runner.send(question(0)).await.unwrap();
            tokio::time::sleep(SECOND * 3).await;
            if asks_for_summary(model.requests().last().unwrap()) {
                break events;
            }
            runner.wait().await.unwrap();
        };
        if cancels {
            runner.cancel().await.unwrap();
        } else {
            runner.suspend(SECOND).await.unwrap();
            tokio::time::sleep(SECOND * 100).await;
            assert_eq!(runner.status(), RunStatus::Working);
            runner.wake().await.unwrap();
        }
        let expected =
            if cancels { "user_message finished" } else { "user_message compacted routed text_delta finished" };
        assert_eq!(types(&until_final(&mut events).await), expected);
    }
}

#[tokio::test]
async fn each_cloud_gets_the_summary_and_only_such_signed_reasoning_as_it_accepts() {
    for api in APIS {
        let server = MockCloud::answering([Answer::Turn(Turn { thinks: true, ..Turn::text(SUMMARY) })]);
        let runner = Runner::start(RunConfig::new(agent([]), server.model(api))).await.unwrap();
        for number in 0..40 {
            runner.ask(question(number)).await.unwrap();
        }
        let signed = Answer::Turn(Turn { thinks: true, ..Turn::text(SUMMARY) });
        server.answer([Answer::status(413, ""), signed]);
        assert_eq!(compaction(&request(&runner, "And now?").await).unwrap()["provider"], format!("{api}:model"));
        let signatures = || server.received().last().unwrap().body.to_string().matches(&signature(api)).count();
        let (body, kept) = (server.received().pop().unwrap().body.to_string(), signatures());
        assert!(
            body.contains("[Summary of") && body.contains("Question 39") && !body.contains("Question 20"),
            "{body}"
        );
        // Anthropic's is bound to all that came before it.
        assert!(api != "anthropic" || kept == 0);
        runner.ask("And then?").await.unwrap();
        assert!(api == "openai-chat" || signatures() == kept + 1, "{api}");
    }
}
