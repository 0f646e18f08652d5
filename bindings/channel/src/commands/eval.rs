//! Scores a model on a suite, on the device that will run it.

use agentlib::RunConfig;
use agentlib::eval::Suite;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::{Items, Reply, State};
use crate::config::route::Model;
use crate::fault::{Fault, Kind};

/// How a model did on a suite.
#[derive(Default, Serialize)]
struct Evaluation {
    /// How many single calls the suite has.
    cases: usize,
    /// In how many the model answered in words, or called a tool as its schema demands.
    valid: usize,
    /// In how many it did what was expected.
    right: usize,
    /// How many whole tasks the suite has.
    tasks: usize,
    /// How many of those were done.
    done: usize,
    /// How many actions it took in them that no one wanted.
    wrong_actions: usize,
    /// The share of the cases and the tasks that went right, for `ModelRoute::measured`.
    accuracy: f64,
}

pub(super) async fn run(state: &State, suite: String, model: Model, items: &Items<'_>) -> Reply {
    let (suite, model, (verdicts, mut reported)) =
        (Suite::from_json(&suite)?, model.build(state)?, mpsc::unbounded_channel());
    let score = async move {
        let configure = |agent| RunConfig::new(agent, model.clone());
        let tasks = suite.run_tasks(configure, |verdict| drop(verdicts.send(json!(verdict)))).await?;
        let mut all = Evaluation::default();
        (all.tasks, all.done, all.wrong_actions) = (tasks.tasks, tasks.done, tasks.wrong_actions);
        if !suite.cases().is_empty() {
            let cases = suite.run(&*model, |verdict| drop(verdicts.send(json!(verdict)))).await;
            let cases = cases.map_err(|error| Kind::Failed.because(error))?;
            (all.cases, all.valid, all.right) = (cases.cases, cases.valid, cases.right);
        }
        all.accuracy = (all.right + all.done) as f64 / (all.cases + all.tasks) as f64;
        Ok::<_, Fault>(json!(all))
    };
    let show = async {
        while let Some(verdict) = reported.recv().await {
            items.send(verdict).await;
        }
    };
    tokio::join!(score, show).0
}
