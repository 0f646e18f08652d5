//! What a sub-agent shares with its parent: hooks, files and the local-only label.

use agentlib::vfs::{MemoryMount, Mount, Node};

use super::*;

#[tokio::test(start_paused = true)]
async fn the_parents_hooks_see_its_turns_and_calls() {
    let log = Log::default();
    let seen = log.clone();
    let hook = Hook::new(HookKind::OnSubagentStart, move |event, context| {
        // The parent's next turn does not wait for the hooks that only watch.
        if (event.kind(), context.agent()) != (HookKind::PreModelCall, "test") {
            seen.push(format!("{:?}:{}", event.kind(), context.agent()));
        }
        if let HookEvent::OnSubagentEnd { name, result, usage, .. } = event {
            seen.push(format!("{name}={}/{}", result.output, usage.input_tokens));
        }
        async { Ok(HookOutcome::carry_on()) }
    });
    let kinds = [HookKind::OnSubagentEnd, HookKind::PreModelCall, HookKind::PreToolUse, HookKind::OnRunEnd];
    let model = ScriptedProvider::new([call("send", "effect"), say("Sent.").usage(Usage::new(7, 0, 0))]);
    let config =
        boss([], helper([log.tool("send")], &model.pace(SECOND))).hook(kinds.into_iter().fold(hook, Hook::also));
    let config =
        config.hook(outcome_hook(HookKind::PreToolUse, HookOutcome::rewrite(json!({"text": "new"}))).for_tool("send"));
    let runner = Runner::start(config).await.unwrap();
    runner.ask("Go").await.unwrap();
    runner.close().await.unwrap();
    let expected = "PreToolUse:test OnSubagentStart:test PreModelCall:helper PreToolUse:helper new \
        PreModelCall:helper OnSubagentEnd:test helper=Sent./7 OnRunEnd:test";
    assert_eq!(log.all().join(" "), expected);
}

#[tokio::test(start_paused = true)]
async fn its_scripts_reach_its_own_tools_and_the_runs_files() {
    let log = Log::default();
    let script = |text: &str| ScriptedTurn::call("sh", json!({"script": text}));
    let model = ScriptedProvider::new([
        script("send --text $(cat in); echo two > out"),
        script("echo three >> out"),
        say("Done."),
    ]);
    let helper = Subagent::new(AgentSpec::new("helper", "").tool(log.tool("send")).tool(Sh::new()), "").provider(model);
    let turns = [script("echo one > in"), script("helper --task go; cat out"), say("Over.")];
    let config = RunConfig::new(agent([]).tool(Sh::new()).subagent(helper), ScriptedProvider::new(turns));
    let runner = Runner::start(config.allow_repeats_after_kill()).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!((log.all(), &outputs(&runner)[1]), (vec!["one".into()], &"\"Done.\"\ntwo\nthree\n".into()));
}

#[tokio::test(start_paused = true)]
async fn the_label_and_a_local_route_keep_it_on_the_device() {
    let restrictions: [fn(RunConfig) -> RunConfig; 2] =
        [RunConfig::local_only, |config| config.route(ModelRoute::local_only())];
    for restrict in restrictions {
        let cloud = in_cloud(ScriptedProvider::new([say("Leaked.")]));
        let runner = Runner::start(restrict(boss([], helper([], &cloud)))).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_has(&outputs(&runner)[0], "is local-only");
        assert!(cloud.requests().is_empty());
    }

    let (log, model) = (Log::default(), ScriptedProvider::new([call("post", "x"), say("Done.")]));
    let runner = Runner::start(boss([], helper([log.tool("post").remote(true)], &model)).local_only()).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert!(log.all().is_empty() && model.requests()[0].tools.is_empty());
}

#[tokio::test(start_paused = true)]
async fn what_it_reads_labels_the_run() {
    let peek =
        tool("peek", "", any_arguments(), |_, context| async move { Ok(context.vfs().read_to_string("diary").await?) });
    let health = tool("health", "", any_arguments(), |_, _| async { Ok("secret") }).local_only(true);
    for (first, labelled) in [(call("peek", ""), false), (call("health", ""), false), (say("secret"), true)] {
        let files = MemoryMount::default();
        files.replace("/diary", None, Some(&Node::File("secret".into()))).unwrap();
        files.label_local_only("/diary").unwrap();
        let local = ScriptedProvider::new([first, say("secret")]);
        let helper = helper([peek.clone(), health.clone()], &local).local_only(labelled);
        let cloud = in_cloud(ScriptedProvider::new([delegate("helper"), say("Leaked.")]));
        let config = RunConfig::new(agent([]).subagent(helper), cloud.clone()).mount("/workspace", files);
        let runner = Runner::start(config.allow_repeats_after_kill()).await.unwrap();
        assert_has(runner.ask("Go").await.unwrap_err(), "local-only");
        assert_eq!((outputs(&runner), cloud.requests().len()), (vec!["secret".into()], 1));
    }
}
