//! A sub-agent that waits, is stopped, or moves to another process.

use tokio::time::sleep;

use super::*;

#[tokio::test(start_paused = true)]
async fn its_question_outlasts_its_time_limit_and_travels_in_an_export() {
    let log = Log::default();
    let note =
        tool("note", "", any_arguments(), |_, context| async move { Ok(context.vfs().append("notes", "x").await?) });
    let model = ScriptedProvider::new([call("send", "a").and_call("note", json!({})), call("pay", "b"), say("Paid.")]);
    let tools = [log.tool("send"), log.tool("pay").high_impact(true), note];
    let config = || {
        let config = boss([], helper(tools.clone(), &model).timeout(SECOND)).hook(Hook::consent());
        config.hook(log.hook(HookKind::OnSubagentStart).also(HookKind::OnSubagentEnd))
    };
    let runner = Runner::start(config()).await.unwrap();
    assert!(matches!(runner.ask("Go").await, Err(Error::Paused)));
    sleep(SECOND * 1000).await;
    let state = RunState::from_json(&runner.hand_over().await.unwrap().to_json()).unwrap();

    let runner = Runner::resume(state, config()).await.unwrap();
    assert_eq!(runner.wait().await.unwrap(), RunStatus::Paused);
    let question = runner.questions().remove(0);
    assert_eq!((question.call.id.as_str(), &*question.text), ("1.0/2.0", "Allow pay?"));
    runner.answer(&question.call.id, true).await.unwrap();
    assert_eq!(runner.wait().await.unwrap(), RunStatus::Idle);
    assert_eq!((outputs(&runner), model.requests().len()), (vec!["Paid.".into()], 3));
    assert_eq!(runner.serialize_state().unwrap().file("/workspace/notes"), Some("x".into()));
    runner.close().await.unwrap();
    assert_eq!(log.all(), ["OnSubagentStart", "a", "b", "OnSubagentEnd"]);
}

#[tokio::test(start_paused = true)]
async fn it_stands_still_while_suspended_and_only_its_own_time_counts() {
    for (limit, expected) in [(5, "One two three four."), (3, "The call timed out after 3s.")] {
        let slow = ScriptedTurn::call("send", json!({"text": "", "seconds": 30}));
        let model = ScriptedProvider::new([slow, say("One two three four.")]).pace(SECOND);
        let helper = helper([Log::default().tool("send")], &model).timeout(SECOND * limit);
        let runner = Runner::start(boss([], helper)).await.unwrap();
        drop(runner.send("Go").await.unwrap());
        sleep(SECOND * 31 + SECOND / 10).await;
        runner.suspend(SECOND).await.unwrap();
        sleep(SECOND * 1000).await;
        assert_eq!((outputs(&runner).len(), model.requests().len()), (0, 2));
        runner.wake().await.unwrap();
        sleep(SECOND + SECOND / 10).await;
        runner.memory_pressure().await.unwrap();
        runner.wait().await.unwrap();
        assert_eq!(outputs(&runner), [expected]);
        let drafts = model.requests().into_iter().filter_map(|request| Some(request.draft?.text));
        assert_eq!(drafts.collect::<Vec<_>>(), ["One ", "One two "]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_it_in_a_turn_and_in_a_call() {
    for seconds in [1, 5] {
        let log = Log::default();
        let turns = [say("A b c").and_call("send", json!({"text": "first", "seconds": 9})), call("send", "second")];
        let model = ScriptedProvider::new(turns).pace(SECOND);
        let config = boss([], helper([log.tool("send")], &model)).hook(log.hook(HookKind::OnSubagentEnd));
        let runner = Runner::start(config).await.unwrap();
        let mut events = runner.send("Go").await.unwrap();
        sleep(SECOND * seconds).await;
        runner.cancel().await.unwrap();
        assert_eq!(json!(until_final(&mut events).await.last())["stop"], "cancelled");
        sleep(SECOND * 100).await;
        assert_eq!(log.all(), ["OnSubagentEnd", "first"][..if seconds > 3 { 2 } else { 1 }]);
        assert_eq!((outputs(&runner), model.requests().len()), (vec!["The call was cancelled.".into()], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_provider_it_pauses_the_run_and_goes_on_where_it_was() {
    let (log, pending) = (Log::default(), PendingModel::new("own"));
    let model = ScriptedProvider::new([call("send", "once"), say("Done.")]);
    let leaving = pending.clone();
    let send = tool("send", "", any_arguments(), {
        let log = log.clone();
        move |_, context| {
            log.push("once");
            leaving.waiting("it is being updated");
            async move { Ok(context.vfs().append("notes", "x").await?) }
        }
    });
    pending.ready(model.clone());
    let helper = Subagent::new(AgentSpec::new("helper", "").tool(send), "").provider(pending.clone());
    let runner = Runner::start(boss([], helper)).await.unwrap();
    let events = until_final(&mut runner.send("Go").await.unwrap()).await;
    assert!(types(&events).ends_with("tool_parked paused"), "{events:?}");
    assert_has(json!(events), "own: it is being updated");

    pending.ready(model.clone());
    sleep(SECOND).await;
    assert_eq!((outputs(&runner), log.all().len(), model.requests().len()), (vec!["Done.".into()], 1, 2));
    assert_eq!(runner.serialize_state().unwrap().file("/workspace/notes"), Some("x".into()));
}
