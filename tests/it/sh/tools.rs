//! Tools as commands.

use super::*;

fn mirror() -> FnTool {
    let schema = Schema::object([
        ("location", Schema::string().describe("A city.")),
        ("days", Schema::integer().optional()),
        ("in_celsius", Schema::boolean().optional()),
        ("tags", Schema::array(Schema::string()).optional()),
        ("detail", Schema::choice(["low", "high"]).optional()),
        ("near", Schema::from_json(json!({"anyOf": [{"type": "object"}, {"type": "null"}]})).optional()),
    ]);
    tool("weather.get", "Get the weather.", schema, |arguments, _| async { Ok(arguments) }).idempotent(true)
}

#[tokio::test]
async fn flags_and_input_become_arguments_by_the_schema() {
    let runner = Runner::start(shell(patient(), [mirror()])).await.unwrap();
    let cases = [
        ("weather.get --location Paris", json!({"location": "Paris"})),
        ("/bin/weather.get 'New York' --days=3", json!({"location": "New York", "days": 3})),
        ("weather.get --location 007 --in-celsius", json!({"location": "007", "in_celsius": true})),
        ("weather.get --location --days --no-in_celsius", json!({"location": "--days", "in_celsius": false})),
        ("weather.get --in-celsius false -- --help", json!({"in_celsius": false, "location": "--help"})),
        ("weather.get --location a --tags x y --tags '[\"z\"]'", json!({"location": "a", "tags": ["x", "y", "z"]})),
        ("weather.get a --near '{\"x\": 1}' --detail low", json!({"location": "a", "near": {"x": 1}, "detail": "low"})),
        ("echo '{\"location\": \"a\", \"days\": 1}' | weather.get --days 2", json!({"location": "a", "days": 2})),
        ("echo '{\"location\": \"a\"}' | { weather.get; }", json!({"location": "a"})),
        ("weather.get $'\\357\\273\\277Oslo\\r'", json!({"location": "Oslo"})),
    ];
    for (script, arguments) in cases {
        assert_eq!(told(&runner, script).await.output, format!("{arguments}\n"), "{script}");
    }
    let looped = "printf 'a\\nb\\n' | while read x; do weather.get --location $x; done | jq -r .location";
    assert_eq!(told(&runner, looped).await.output, "a\nb\n");

    let mistakes = [
        ("weather.get --city Paris", "no flag --city. Usage: weather.get --location TEXT [--days NUMBER]"),
        ("weather.get a --days many", "\"many\" is no value for --days"),
        ("weather.get --location", "--location needs a value"),
        ("echo a b | xargs weather.get --location", "give xargs -n1"),
        ("weather.get a --location b", "--location is given twice"),
        ("weather.get", "\"location\" is a required property"),
        ("weather.get a --detail none", "Invalid arguments"),
        ("echo Paris | weather.get", "must be one JSON object"),
        ("echo '{} {}' | weather.get", "while read"),
        ("weather.get $'caf\\351'", "UTF-8"),
        ("weather.gett", "command not found"),
    ];
    for (script, message) in mistakes {
        let output = told(&runner, script).await.output;
        assert!(output.starts_with("[exit status ") && output.contains(message), "{script}: {output}");
    }
}

#[tokio::test]
async fn a_tool_is_in_bin_with_help_from_its_schema() {
    let runner = Runner::start(shell(patient(), [mirror()])).await.unwrap();
    let help = "Usage: weather.get --location TEXT [--days NUMBER] [--in_celsius] [--tags TEXT...] [--detail low|high] [--near JSON]\n\
        Get the weather.\n  --location: A city.\nIt also takes a JSON object on standard input, and it prints JSON.\n";
    for script in ["weather.get --help", "help weather.get", "cat /bin/weather.get"] {
        assert_eq!(told(&runner, script).await.output, help);
    }
    let script = "ls /bin | grep -x -e weather.get -e sh -e grep; which weather.get; help | grep weather";
    assert_eq!(
        told(&runner, script).await.output,
        "grep\nweather.get\n/bin/weather.get\nweather.get: Get the weather.\n"
    );
}

#[tokio::test]
async fn every_call_passes_the_hooks_with_its_real_arguments() {
    let (sent, seen) = (Log::default(), Log::default());
    let shout = command("shout", "Usage: shout WORD...", |Invocation { args, stdin, .. }, _| async move {
        Ok(format!("{} {stdin}", args.join("+")).to_uppercase())
    });
    let watch = |kind| {
        let seen = seen.clone();
        Hook::new(kind, move |event, _| {
            let (stage, call, outcome) = match event {
                HookEvent::PreToolUse { call, .. } if call.arguments["text"] == "bad" => {
                    ("pre", call, HookOutcome::Deny("no".into()))
                }
                HookEvent::PreToolUse { call, .. } => ("pre", call, HookOutcome::carry_on()),
                HookEvent::PostToolUse { call, .. } if call.name == "send" => {
                    ("post", call, HookOutcome::Replace("checked".into()))
                }
                HookEvent::PostToolUse { call, .. } => ("post", call, HookOutcome::carry_on()),
                other => panic!("{other:?}"),
            };
            if call.name != "sh" {
                seen.push(format!("{stage} {} {} {}", call.id, call.name, call.arguments));
            }
            async { Ok(outcome) }
        })
    };
    let config = shell(patient(), [sent.tool("send"), shout])
        .hook(watch(HookKind::PreToolUse))
        .hook(watch(HookKind::PostToolUse));
    let script = "echo a bad | xargs -n1 send --text; for x in 'b c'; do echo $(send --text \"$x\"); done; echo in | shout -x 'y z'";
    let result = told(&Runner::start(config).await.unwrap(), script).await;
    assert_eq!(
        result.output,
        "[stderr]\nsend: The call was denied: no\n[stdout]\n\"checked\"\n\"checked\"\n-X+Y Z IN\n"
    );
    assert_eq!(sent.all(), ["a", "b c"]);
    let calls = [
        r#"0 send {"text":"a"}"#,
        r#"1 send {"text":"bad"}"#,
        r#"2 send {"text":"b c"}"#,
        r#"3 shout {"args":["-x","y z"],"stdin":"in\n"}"#,
    ];
    let expected = calls.iter().flat_map(|call| ["pre", "post"].map(|stage| format!("{stage} 1.0/{call}")));
    assert_eq!(seen.all(), expected.filter(|line| !line.starts_with("post 1.0/1")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_tool_for_scripts_is_neither_shown_to_the_model_nor_open_to_it() {
    let log = Log::default();
    let model = ScriptedProvider::new([
        call("send", "direct").and_call("sh", json!({"script": "send --text scripted"})),
        say("Done."),
    ]);
    let config = RunConfig::new(agent([log.tool("send").scripts_only(true)]).tool(patient()), model.clone());
    let runner = Runner::start(config.allow_repeats_after_kill()).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(model.requests()[0].tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["sh"]);
    assert_has(&outputs(&runner)[0], "no tool named \"send\"");
    assert_eq!(log.all(), ["scripted"]);
}

#[tokio::test]
async fn a_script_and_its_tools_see_each_others_writes() {
    let double = tool("double", "", Schema::object([]), |_, context| async move {
        Ok(context.vfs().write("f", context.vfs().read_to_string("f").await?.repeat(2)).await?)
    });
    let runner = Runner::start(shell(patient(), [double])).await.unwrap();
    assert_eq!(
        told(&runner, "echo a > f; double; echo b >> f; double; wc -l < f; false").await.output,
        "[exit status 1]\nnull\nnull\n6\n"
    );
    assert_eq!(runner.serialize_state().unwrap().file("/workspace/f"), Some("a\na\nb\n".repeat(2).into()));
}

#[tokio::test]
async fn a_reader_that_has_had_enough_ends_a_loop_of_calls() {
    let log = Log::default();
    let runner = Runner::start(shell(patient(), [log.tool("send")])).await.unwrap();
    assert_eq!(told(&runner, "while :; do send --text a; done | head -1").await.output, "\"sent\"\n");
    assert_eq!(log.all().len(), 2);
}

#[tokio::test]
async fn sh_for_scripts_only_serves_tools_and_leaves_long_results_whole() {
    let count = tool("count", "", any_arguments(), |_, context| async move {
        context.call("sh", json!({"script": "seq 2000"})).await
    });
    let model = ScriptedProvider::new([call("count", ""), say("Done.")]);
    let config = RunConfig::new(agent([count.idempotent(true)]).tool(patient().scripts_only(true)), model.clone());
    let runner = Runner::start(config).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_eq!(model.requests()[0].tools.len(), 1);
    assert_eq!(outputs(&runner), [(1..=2000).map(|number| format!("{number}\n")).collect::<String>()]);
}
