//! The benchmark, for the devices and GPUs that only an app can reach.

use std::ops::ControlFlow;

use agentlib_bench::Benchmark;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::{Items, Reply, blocking};
use crate::fault::Kind;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Command {
    Compare(Benchmark),
}

/// After an abort it stops at the end of the run that it is in.
pub(super) async fn run(Command::Compare(benchmark): Command, items: &Items<'_>) -> Reply {
    let (reports, mut progress) = mpsc::unbounded_channel();
    let report = move |done, total| match reports.send(json!({"done": done, "total": total})) {
        Ok(()) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    };
    let measure = blocking(move || benchmark.run(report).map_err(|error| Kind::Failed.because(error)));
    let show = async {
        while let Some(item) = progress.recv().await {
            items.send(item).await;
        }
    };
    tokio::join!(measure, show).0
}
