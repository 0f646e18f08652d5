//! A thousand requests in one process, with suspensions, kills and changes of route.
//!
//! It takes three processes: the test serves the cloud, the app is measured, and its victims are killed.

mod app;
mod gauges;

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use agentlib::models::Quant;
use agentlib::{Value, json};

use self::app::App;
use self::gauges::Gauges;
use crate::support::cloud::{Answer, MockCloud};
use crate::support::models::Tiny;
use crate::support::wire::Turn;

/// A GGUF file to use in place of a tiny model of random weights.
const MODEL: &str = "AGENTLIB_TEST_SOAK_MODEL";
const ROLE: &str = "AGENTLIB_TEST_SOAK_ROLE";

fn this_test(role: &Value) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "soak::a_thousand_requests_leave_nothing_behind", "--nocapture"]);
    command.env(ROLE, role.to_string());
    command
}

/// Request `N` has a script send `N`. Now and then the connection drops.
fn cloud_answer(body: &Value) -> Answer {
    let last = body["messages"].as_array().unwrap().last().unwrap();
    let number = last["content"].as_str().and_then(|text| text.strip_prefix("Send ")?.parse::<usize>().ok());
    match number {
        Some(number) if number % 41 == 0 => Answer::Dropped(Turn::text("Let me")),
        Some(number) => {
            let script = format!("echo {number} | tee last | xargs send --text");
            Answer::Turn(Turn::text("").and_call("sh", json!({"script": script})))
        }
        None => Answer::text("It is sent."),
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_requests_leave_nothing_behind() {
    if let Ok(role) = env::var(ROLE) {
        return App::play(serde_json::from_str(&role).unwrap()).await;
    }
    let (tiny, cloud) = (Tiny::new(), MockCloud::answering([Answer::By(cloud_answer)]));
    let folder = tiny.folder.path();
    let model = match env::var_os(MODEL) {
        Some(path) => path.into(),
        None => tiny.convert(Quant::Q8_0).await,
    };
    let role = json!({"folder": folder, "model": model, "cloud": cloud.address});
    assert!(this_test(&role).status().unwrap().success());

    let outbox = fs::read_to_string(folder.join("outbox")).unwrap();
    let keys: BTreeSet<_> = outbox.lines().collect();
    assert!(keys.len() == outbox.lines().count() && keys.len() > 400, "{} effects", keys.len());

    let gauges: Vec<Gauges> = serde_json::from_slice(&fs::read(folder.join("gauges.json")).unwrap()).unwrap();
    gauges.iter().for_each(|gauges| println!("{gauges:?}"));
    Gauges::assert_level(&gauges);
}
