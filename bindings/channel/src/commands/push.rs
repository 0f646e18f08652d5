//! The key that pushes for this device are sealed to, and catching up on those that were lost.

use std::sync::Arc;
use std::time::Duration;

use agentlib::Runner;
use agentlib::push::DeviceKey;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::{Reply, State, blocking};
use crate::config::{Built, Config};
use crate::fault::Kind;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    DeviceKey { secret: Option<String> },
}

pub(super) fn run(Command::DeviceKey { secret }: Command) -> Reply {
    let key = match secret {
        Some(secret) => secret.parse().map_err(|error| Kind::Config.because(error))?,
        None => DeviceKey::generate()?,
    };
    Ok(json!({"secret": key.reveal(), "public_key": key.public().to_string()}))
}

pub(super) async fn catch_up(state: &Arc<State>, config: Config, deadline_ms: u64) -> Reply {
    let builder = state.clone();
    let Built { config, farewells, .. } = blocking(move || config.build(&builder)).await?;
    let config = config.device_state(*state.device.borrow());
    let done = Runner::catch_up(config, Duration::from_millis(deadline_ms)).await?;
    tokio::spawn(join_all(farewells));
    let problems: Vec<_> = done.problems.iter().map(ToString::to_string).collect();
    Ok(json!({"runs": done.runs, "unfinished": done.unfinished, "problems": problems}))
}
