//! The sizes of a run's messages, calls and settings.

use futures_util::future::join_all;

use super::*;

async fn asked(turn: ScriptedTurn, message: &str) -> Result<Runner, Error> {
    let runner = Runner::start(scripted([idle("work")], [turn, say("Done.")]).default_context(u32::MAX)).await?;
    runner.ask(message).await.map(|_| runner)
}

#[tokio::test]
async fn a_message_and_a_turn_hold_32_mib() {
    let (most, over) = ("x".repeat(32 * MIB), "x".repeat(32 * MIB + 1));
    assert!(asked(say(&most), &most).await.unwrap().transcript(0, 2).iter().all(|message| message.text() == most));
    assert_has(error_of(asked(say("Hi"), &over).await), "a message is at most 32 MiB");
    let half = json!({"text": most[..16 * MIB]});
    for turn in [say(&over), ScriptedTurn::call("work", half.clone()).and_call("work", half)] {
        assert_has(error_of(asked(turn, "Hi").await), "turn is longer than 32 MiB");
    }
}

#[tokio::test]
async fn a_request_has_16_turns() {
    let model = ScriptedProvider::from_fn(|request| call("work", &request.messages.len().to_string()));
    let runner = Runner::start(RunConfig::new(agent([idle("work").idempotent(true)]), model)).await.unwrap();
    let events = until_final(&mut runner.send("Go").await.unwrap()).await;
    assert!(matches!(events.last(), Some(RunEvent::Finished { stop: Stop::MaxTurns, .. })));
    assert_eq!(results(&runner).len(), 16);
}

#[tokio::test]
async fn a_turn_has_128_calls() {
    let turn = |calls| (0..calls).fold(say(""), |turn, index| turn.and_call("work", json!({"n": index})));
    assert_eq!(outputs(&asked(turn(128), "Go").await.unwrap()), ["done"; 128]);
    assert_has(error_of(asked(turn(129), "Go").await), "more than 128 calls");
}

/// Also when they are all made at once, which must not cost a look at each for every step of the others.
#[tokio::test]
async fn a_turn_leads_to_10000_calls() {
    let parent = tool("parent", "", any_arguments(), |_, context| async move {
        let mut outcomes = join_all((1..10_000).map(|_| context.call("work", json!({})))).await;
        outcomes.push(context.call("work", json!({})).await);
        let (done, refused): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
        Ok(format!("{} {refused:?}", done.len()))
    });
    let output = &results_of([parent, idle("work")], &[json!({})]).await[0].output;
    assert!(output.starts_with("9999 ") && output.contains("at most 10000"), "{output}");
}

#[tokio::test]
async fn arguments_nest_64_deep() {
    let results = results_of([idle("work")], &[nested(64), nested(65)]).await;
    assert_eq!((results[0].is_error, results[1].is_error), (false, true));
    assert_has(&results[1].output, "at most 64 levels");
}

#[tokio::test]
async fn what_a_tool_hands_on_nests_64_deep_and_holds_32_mib() {
    let parent = tool("parent", "", any_arguments(), |_, context| async move {
        let mut outcomes = Vec::new();
        for value in [nested(64), nested(65), json!({"a": "x".repeat(32 * MIB)})] {
            outcomes.push(context.call("work", value.clone()).await.map(drop));
            outcomes.push(context.checkpoint(value).await);
        }
        let told = outcomes.into_iter().map(|outcome| outcome.map_or_else(|error| error.to_string(), |()| "ok".into()));
        Ok(told.collect::<Vec<_>>().join("\n"))
    });
    let output = results_of([parent, idle("work")], &[json!({})]).await.remove(0).output;
    assert_eq!(output.lines().count(), 6);
    output
        .lines()
        .zip(["ok", "ok", "64 levels", "64 levels", "32 MiB", "32 MiB"])
        .for_each(|(told, part)| assert_has(told, part));
}

#[tokio::test]
async fn a_scratch_value_nests_127_deep() {
    let keep = tool("keep", "", any_arguments(), |arguments, context| async move {
        let value = nested(arguments["levels"].as_u64().unwrap() as usize);
        context.set_scratch("key", value.clone()).await?;
        Ok(context.scratch("key").await? == Some(value))
    });
    let results = results_of([keep], &[json!({"levels": 127}), json!({"levels": 128})]).await;
    assert_eq!(results[0].output, "true");
    assert_has(&results[1].output, "at most 127 deep");
}

#[tokio::test]
async fn an_output_holds_4_mib() {
    let fill = tool("fill", "", any_arguments(), |arguments, _| async move {
        Ok("x".repeat(arguments["bytes"].as_u64().unwrap() as usize))
    });
    let results = results_of([fill], &[json!({"bytes": 4 * MIB}), json!({"bytes": 4 * MIB + 1})]).await;
    assert_eq!(&results[0].output[4 * MIB..], "");
    assert_eq!(&results[1].output[4 * MIB..], "\n[The output of 4194305 bytes was cut at 4 MiB.]");
}

#[tokio::test]
async fn a_name_an_id_and_a_stop_string_have_their_lengths() {
    let stopping = |stop| {
        let mut sampling = Sampling::default();
        sampling.stop = vec![stop];
        scripted([], []).sampling(sampling)
    };
    let cases: [(&dyn Fn(String) -> RunConfig, _, _); 3] = [
        (&|name| scripted([idle(&name)], []), 64, "1 to 64 letters"),
        (&|id| scripted([], []).run_id(id), 256, "id is 1 to 256 bytes"),
        (&stopping, 256, "stop string must be 1 to 256 bytes"),
    ];
    for (config, most, refusal) in cases {
        Runner::start(config("x".repeat(most))).await.unwrap();
        assert_has(error_of(Runner::start(config("x".repeat(most + 1))).await), refusal);
    }
}

#[tokio::test]
async fn a_value_is_checked_through_512_nested_schemas() {
    for (links, is_checked) in [(510, true), (511, false)] {
        let reference = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
        let definition =
            |index: usize| (index.to_string(), if index < links { reference(index + 1) } else { json!({}) });
        let schema = Schema::from_json(reference(0)).with("$defs", Value::from_iter((0..=links).map(definition)));
        let work = tool("work", "", schema, |_, _| async { Ok("Done") });
        let runner =
            Runner::start(scripted([work], [ScriptedTurn::call("work", json!({})), say("So.")])).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_has(&outputs(&runner)[0], if is_checked { "Done" } else { "more than 512 nested schemas" });
    }
}
