//! The evaluator, in the library and on the command line.

use std::sync::Mutex;

use agentlib::eval::Suite;
use agentlib::provider::ModelError;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use crate::support::program::Program;
use crate::support::*;

fn file(cases: Value) -> Value {
    let schema = Schema::object([("city", Schema::string()), ("days", Schema::integer().optional())]);
    let examples = [("Is it raining in Oslo?", "Oslo"), ("Weather for Quito, please", "Quito")]
        .map(|(prompt, city)| json!({"prompt": prompt, "arguments": {"city": city}}));
    json!({"tools": [{"name": "weather", "description": "Get the weather.", "schema": schema, "examples": examples}], "cases": cases})
}

fn expecting(arguments: Value) -> Value {
    json!({"prompt": "Weather in Århus?", "expect": {"name": "weather", "arguments": arguments}})
}

#[tokio::test]
async fn the_first_call_is_scored_without_case_and_without_what_is_not_expected() {
    let (city, none) = (expecting(json!({"city": "Århus"})), json!({"prompt": "Hi", "expect": null}));
    let weather = |arguments| ScriptedTurn::call("weather", arguments);
    let trials = [
        (city.clone(), weather(json!({"city": "åRHUS", "days": 2})), true, true),
        (expecting(json!({"days": 2.0})), weather(json!({"city": "", "days": 2})), true, true),
        (expecting(json!({"days": 2})), weather(json!({"city": "Århus"})), true, false),
        (city.clone(), weather(json!({"city": "Oslo"})).and_call("weather", json!({"city": "Århus"})), true, false),
        (city.clone(), weather(json!({"city": "Århus", "days": "2"})), false, false),
        (city.clone(), ScriptedTurn::call("sky", json!({"city": "Århus"})), false, false),
        (city.clone(), say("").and_fail_with(ModelError::Refused("no".into())), false, false),
        (city, say("Sunny."), true, false),
        (none.clone(), say("Hello."), true, true),
        (none, weather(json!({"city": "Hi"})), true, false),
    ];
    let suite = Suite::from_json(&file(trials.iter().map(|trial| trial.0.clone()).collect()).to_string()).unwrap();
    let (turns, mut verdicts) = (Mutex::new(trials.clone().into_iter()), Vec::new());
    let model = ScriptedProvider::from_fn(move |_| turns.lock().unwrap().next().unwrap().1);
    let score = suite.run(&model, |verdict| verdicts.push((verdict.problem.is_none(), verdict.right))).await.unwrap();
    assert_eq!(verdicts, trials.map(|(.., valid, right)| (valid, right)));
    assert_eq!((score.cases, score.valid, score.right, score.accuracy()), (10, 7, 3, 0.3));
}

#[tokio::test]
async fn earlier_calls_reach_the_model_with_their_results_and_a_broken_model_ends_the_evaluation() {
    let mut case = expecting(json!({}));
    case["earlier"] = json!([{"name": "weather", "arguments": {"city": "Oslo"}, "result": {"sky": "wet"}}]);
    let (suite, model) = (
        Suite::from_json(&file(json!([case])).to_string()).unwrap(),
        ScriptedProvider::from_fn(|_| ScriptedTurn::error("down")),
    );
    assert_has(suite.run(&model, |_| ()).await.unwrap_err(), "down");
    let messages = &model.requests()[0].messages;
    assert!(messages.len() == 3 && calls_have_results(messages));
    assert_eq!(messages[2].results().next().unwrap().output, r#"{"sky":"wet"}"#);
}

#[test]
fn the_program_scores_a_file_as_windows_saves_it_and_stores_no_run() {
    let (program, mut suite) =
        (Program::new(), file(json!([expecting(json!({"city": "århus"})), expecting(json!({"city": "Lima"}))])));
    suite["cases"][0]["promt"] = "?".into();
    program.write("my süite.json", format!("\u{feff}{suite:#}").replace('\n', "\r\n"));
    let outcome = program.succeed("eval --json --threads 1 --model smollm2-135m", "my süite.json");
    let last = outcome.last_event();
    assert_eq!([&last["cases"], &last["valid"], &last["right"]], [2, 2, 1], "{outcome:?}");
    assert!(last["median_ms"].as_f64().unwrap() > 0.0 && outcome.events().len() == 3);
    assert_has(outcome.stderr, "\"promt\" is unknown");
    assert_eq!(program.succeed("runs list --json", "").stdout, "");
}

#[test]
fn a_faulty_file_is_refused_with_its_cause() {
    let program = Program::new();
    let mut twice = file(json!([expecting(json!({}))]));
    twice["tools"] = json!([twice["tools"][0], twice["tools"][0]]);
    for (text, cause) in [
        ("{\"tools\": [,".into(), "line 1"),
        (file(json!([])).to_string(), "at least one"),
        (file(json!([{"prompt": "Hi", "expected": null}])).to_string(), "missing field `expect`"),
        (file(json!([{"prompt": "Hi", "expect": {"name": "sky"}}])).to_string(), "case 1 names \"sky\""),
        (twice.to_string(), "weather"),
    ] {
        program.write("suite.json", text);
        program.run("eval suite.json", "").assert_refused(2, cause);
    }
    program.run("eval none.json", "").assert_refused(2, "none.json");
}
