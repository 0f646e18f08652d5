//! What the model is shown, as the conversation grows, is reverted and moves.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use agentlib::store::Store;

use super::*;

fn path_in(shown: &str) -> String {
    format!("/history/{}", shown.split_once("/history/").unwrap().1.split_once(']').unwrap().0)
}

#[tokio::test(start_paused = true)]
async fn old_results_move_to_files_first_and_take_no_quota() {
    let model = model(say(SUMMARY), obeying);
    let runner = Runner::start(config(&model).quota("/", 0)).await.unwrap();
    let mut events = Vec::new();
    for _ in 0..4 {
        events.extend(request(&runner, "fill 900").await);
    }
    assert_eq!(compaction(&events).unwrap()["summarized"], 0);
    assert!(!model.requests().iter().any(asks_for_summary));
    assert_has(last_shown(&model), " tid… [All 900 bytes are in /history/2.0.txt]");
    assert!(outputs(&runner).iter().all(|output| output.len() == 900));

    runner.ask("read /history/2.0.txt").await.unwrap();
    assert_eq!((outputs(&runner).pop().unwrap(), overflows(&model)), ("900".into(), 0));
}

#[tokio::test(start_paused = true)]
async fn over_10000_requests_the_cost_of_one_stays_the_same() {
    // For each thousand: the tokens shown, those that the provider had not seen, and the bytes committed.
    let (shown, unseen) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let counters = (shown.clone(), unseen.clone());
    let model = model(say(SUMMARY), move |request| {
        counters.0.fetch_add(tokens(request), Ordering::Relaxed);
        counters.1.fetch_add((request.messages.len() - request.seen_messages) as u64, Ordering::Relaxed);
        obeying(request)
    });
    let store = MemoryStore::default();
    let runner = Runner::start(config(&model.unlogged()).store(store.clone()).quota("/", 0)).await.unwrap();
    let (mut costs, mut seq) = (Vec::new(), 0);
    for _ in 0..10 {
        for number in 0..1000 {
            runner.ask(if number % 3 == 0 { "fill 300".into() } else { question(number) }).await.unwrap();
        }
        let records = store.read("run", seq).unwrap().records;
        seq = records.last().unwrap().0;
        let bytes: usize = records.iter().map(|(_, record)| record.len()).sum();
        costs.push([shown.swap(0, Ordering::Relaxed), unseen.swap(0, Ordering::Relaxed), bytes as u64]);
    }
    assert!(costs[0].iter().zip(costs[9]).all(|(early, late)| late < early + early / 20), "{costs:?}");
    // Each of 1,334 turns brings one new message, and a compaction a few more.
    assert!(costs[9][1] < 2000, "{costs:?}");
    assert_eq!(runner.message_count(), 10 * (2000 + 2 * 334));
    runner.ask("read /history/2.0.txt").await.unwrap();
    assert_eq!(outputs(&runner).pop().unwrap(), "300");
}

#[tokio::test(start_paused = true)]
async fn one_long_request_keeps_its_message_and_its_last_results() {
    let rounds = Arc::new(AtomicUsize::new(0));
    let model = model(say(SUMMARY), move |request| {
        assert!(request.messages.iter().any(|message| message.text() == "Survey the harbour"));
        assert!(request.messages.last().unwrap().results().all(|result| !result.output.contains('…')));
        match rounds.fetch_add(1, Ordering::Relaxed) {
            round @ ..200 => call("fill", &(100 + round).to_string()).and_call("fill", json!({"text": "10"})),
            _ => say("Surveyed."),
        }
    });
    let runner = Runner::start(config(&model).max_turns(300)).await.unwrap();
    assert_eq!(runner.ask("Survey the harbour").await.unwrap(), "Surveyed.");
    let summaries = model.requests().into_iter().filter(asks_for_summary).count();
    assert!((5..50).contains(&summaries), "{summaries}");
    assert_eq!((runner.message_count(), overflows(&model)), (402, 0));
}

#[tokio::test(start_paused = true)]
async fn a_huge_result_is_cut_and_stays_whole_in_its_file() {
    let model = model(say(SUMMARY), |request| match request.messages.last().unwrap().text().as_str() {
        "both" => call("fill", "3000000").and_call("fill", json!({"text": "200"})),
        _ => obeying(request),
    });
    let runner = Runner::start(config(&model)).await.unwrap();
    runner.ask("both").await.unwrap();
    let last = model.requests().pop().unwrap();
    let lengths: Vec<_> = last.messages[2].results().map(|result| result.output.len()).collect();
    assert!(matches!(lengths[..], [1000..5000, 200]), "{lengths:?}");

    runner.ask(format!("read {}", path_in(&last_shown(&model)))).await.unwrap();
    assert_eq!(outputs(&runner).pop().unwrap(), "3000000");
    chat_until_compacted(&runner).await;
    assert_eq!(overflows(&model), 0);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_declares_no_context_gets_the_default_or_is_believed_when_it_overflows() {
    for (default, overflowing) in [(CONTEXT, false), (128_000, true)] {
        let model = model(say(SUMMARY), obeying).with_capabilities(capabilities(None));
        let runner = Runner::start(config(&model).default_context(default)).await.unwrap();
        let events = chat_until_compacted(&runner).await;
        assert_eq!(overflows(&model), usize::from(overflowing));
        assert_eq!(text_of(&events), "That is the answer about the harbour.");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_cannot_fit_fails_alone() {
    let model = model(say(SUMMARY), obeying);
    let runner = Runner::start(config(&model)).await.unwrap();
    runner.ask("My boat is the Marigold").await.unwrap();
    for words in [1100, 100_000] {
        let error = runner.ask("word ".repeat(words)).await.unwrap_err();
        assert!(matches!(error, Error::Failed { kind: FailureKind::ContextOverflow, .. }), "{error:?}");
        runner.ask("And now?").await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_from_a_larger_context_fits_a_smaller_one() {
    let large = ScriptedProvider::from_fn(obeying).named("large");
    let runner = Runner::start(config(&large.unlogged())).await.unwrap();
    for number in 0..500 {
        runner.ask(question(number)).await.unwrap();
    }
    let small = model(say(SUMMARY), obeying);
    let runner = Runner::resume(runner.serialize_state().unwrap(), config(&small)).await.unwrap();
    assert_eq!(compaction(&request(&runner, "And now?").await).unwrap()["provider"], "scripted");
    assert_eq!((small.requests().len(), overflows(&small)), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn the_window_survives_an_export_and_a_reopening_and_follows_a_revert() {
    let (model, store) = (model(say(SUMMARY), obeying), MemoryStore::default());
    let runner = Runner::start(config(&model).store(store.clone())).await.unwrap();
    let shown_next = async |runner: &Runner| {
        runner.ask("And now?").await.unwrap();
        last_shown(&model)
    };
    let (mut snapshots, mut views) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        snapshots.push(runner.snapshot("before").await.unwrap());
        views.push(shown_next(&runner).await);
        runner.ask("fill 500").await.unwrap();
        chat_until_compacted(&runner).await;
    }
    let (exported, last) = (runner.serialize_state().unwrap(), runner.snapshot("last").await.unwrap());
    let expected = shown_next(&runner).await;
    assert_has(&expected, SUMMARY);
    runner.close().await.unwrap();

    let imported = Runner::resume(RunState::from_json(&exported.to_json()).unwrap(), config(&model)).await.unwrap();
    assert_eq!(shown_next(&imported).await, expected);
    let reopened = Runner::reopen("run", config(&model).store(store)).await.unwrap();
    for (snapshot, view) in snapshots.into_iter().zip(views).chain([(last, expected)]).rev() {
        reopened.revert(snapshot.id).await.unwrap();
        assert_eq!(shown_next(&reopened).await, view);
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_result_reaches_the_model_after_its_call_was_summarized() {
    let model = model(say(SUMMARY), |request| match request.messages.last().unwrap().text().as_str() {
        "slow" => ScriptedTurn::call("send", json!({"text": "letter", "seconds": 1000})),
        _ => obeying(request),
    });
    let runner = Runner::start(config(&model)).await.unwrap();
    runner.ask("slow").await.unwrap();
    chat_until_compacted(&runner).await;
    tokio::time::sleep(SECOND * 1000).await;
    runner.ask("And now?").await.unwrap();
    let summary = model.requests().pop().unwrap().messages[0].text();
    assert_has(summary, r#"This outcome is now known. send {"text":"letter","seconds":1000} gave: sent"#);
}
