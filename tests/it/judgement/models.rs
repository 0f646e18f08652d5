//! The checks and the steering, with real models.

use std::sync::Arc;

use agentlib::eval::{Suite, TaskScore, TaskVerdict};
use agentlib::*;

use super::solver::solver;
use super::tasks::ASSISTANT;
use crate::support::models::{GRANITE, embedder, open};
use crate::support::*;

async fn on_granite(file: &str, with_solver: bool) -> (TaskScore, Vec<TaskVerdict>) {
    let (model, mut failed) = (Arc::new(open(&GRANITE).embedder(embedder())), Vec::new());
    let configure = |agent| {
        let config = RunConfig::new(agent, model.clone()).route(ModelRoute::prefer_local(3600 * SECOND));
        if with_solver { config.provider(solver(file)) } else { config }
    };
    let suite = Suite::from_json(file).unwrap().max_tokens(128);
    let score =
        suite.run_tasks(configure, |verdict| failed.extend((!verdict.done).then(|| verdict.clone()))).await.unwrap();
    (score, failed)
}

/// A near tie can fall otherwise on another CPU, so the bounds leave some room.
#[tokio::test]
async fn granite_does_most_whole_tasks_and_seldom_acts_wrongly() {
    let (score, failed) = on_granite(ASSISTANT, false).await;
    assert!(score.done >= 35 && score.wrong_actions <= 4, "{score:?} {failed:#?}");
}

#[tokio::test]
#[ignore = "it measures the route, and takes minutes"]
async fn with_a_strong_provider_behind_granite_the_route_does_more_and_stays_mostly_local() {
    for file in [ASSISTANT, include_str!("../../../benches/suites/score/club-tasks.json")] {
        let (score, _) = on_granite(file, true).await;
        println!("{score:?}");
        assert!(score.done >= 40 && 5 * score.providers["strong"] <= 2 * score.providers.values().sum::<usize>());
    }
}

#[tokio::test]
async fn a_call_has_its_confidence_and_a_failure_is_told() {
    let schema = Schema::object([("room", Schema::choice(["kitchen", "bedroom", "garage"]))]);
    let heat = tool("heating.start", "Heat a room.", schema, |_, _| async {
        Err::<(), _>(ToolError::new("The boiler is off."))
    });
    let config = RunConfig::new(agent([heat]), open(&GRANITE).embedder(embedder())).max_tokens(40);
    let runner = Runner::start(config.allow_repeats_after_kill()).await.unwrap();
    let answer = so_far(runner.ask("Bitte heiz das Schlafzimmer").await);
    let call = runner.transcript(1, 1)[0].calls().next().cloned().unwrap();
    assert_eq!(call.arguments["room"], "bedroom");
    assert!(call.confidence.is_some_and(|sure| sure.call > 0.5 && sure.name > 0.9), "{call:?}");
    assert!(answer.starts_with("Das hat leider nicht geklappt"), "{answer}");
}
