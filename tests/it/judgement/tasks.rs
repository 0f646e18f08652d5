//! The scoring of whole tasks.

use agentlib::eval::Suite;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use super::solver::solver;
use crate::support::*;

pub(super) const ASSISTANT: &str = include_str!("../../../benches/suites/tune/assistant-tasks.json");

#[tokio::test]
async fn a_model_that_knows_the_answers_does_every_task() {
    let (suite, mut failed) = (Suite::from_json(ASSISTANT).unwrap(), Vec::new());
    let report = |verdict: &eval::TaskVerdict| failed.extend((!verdict.done).then(|| verdict.clone()));
    let score = suite.run_tasks(|agent| RunConfig::new(agent, solver(ASSISTANT)), report).await.unwrap();
    assert!(score.done == 50 && suite.unknown_fields().is_empty(), "{failed:#?}");
}

#[tokio::test]
async fn each_kind_of_wrong_action_is_counted() {
    let schema = json!({"type": "object"});
    let file = json!({
        "never": ["["],
        "tools": [{"name": "add", "schema": schema}, {"name": "drop", "schema": schema}, {"name": "see", "schema": schema, "read_only": true}],
        "tasks": [{
            "id": "one", "turns": ["Go"], "reply": [["couldn't", "failed"]],
            "results": [{"name": "add", "when": {"what": "Café"}, "result": "Full", "is_error": true}],
            "expect": [{"name": "add", "arguments": {"what": {"contains": "café", "lacks": "go"}, "day": {"next": "friday"}}}],
        }],
    });
    let suite = Suite::from_json(&file.to_string()).unwrap();
    let add = |what, day| ScriptedTurn::call("add", json!({"what": what, "day": day}));
    let wrong =
        [add("Tea", "2030-06-14"), add("Café", "2030-06-12"), add("[x]", ""), ScriptedTurn::call("drop", json!({}))];
    let right = [ScriptedTurn::call("see", json!({})), add(" CAFE\u{301}", "2030-06-14")];
    let score = async |turns: Vec<ScriptedTurn>| {
        suite.run_tasks(|agent| RunConfig::new(agent, ScriptedProvider::new(turns.clone())), |_| ()).await.unwrap()
    };
    assert_eq!(score([&right[..], &[say("I couldn’t.")]].concat()).await.done, 1);
    assert_eq!(score([&right[..], &[say("Done.")]].concat()).await.done, 0);
    let all = score([&wrong[..], &right, &[add("Café", "2030-06-14"), say("It failed.")]].concat()).await;
    let kinds = ["date_or_time", "placeholder", "repeated", "unasked", "value"].map(|kind| (kind, 1));
    assert_eq!((all.done, all.wrong_by_kind), (0, kinds.into()));
}

#[test]
fn a_misspelled_check_is_an_error() {
    let task =
        json!({"id": "a", "turns": ["Go"], "expect": [{"name": "add", "arguments": {"what": {"contain": "x"}}}]});
    let file = json!({"tools": [{"name": "add", "schema": {"type": "object"}}], "tasks": [task]});
    assert_has(error_of(Suite::from_json(&file.to_string())), "`contains`");
}
