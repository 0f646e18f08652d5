//! The device's readings, which hold for all of a bridge's runs.

use agentlib::{DeviceState, Network, Thermal};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::{Reply, State};
use crate::lock;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Update { state: Readings },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Readings {
    battery_percent: Option<u8>,
    charging: Option<bool>,
    power_saving: Option<bool>,
    thermal: Option<Thermal>,
    free_memory_bytes: Option<u64>,
    network: Option<Network>,
    background: Option<bool>,
}

pub(super) async fn run(state: &State, Command::Update { state: given }: Command) -> Reply {
    let mut readings = DeviceState::default();
    (readings.battery_percent, readings.charging) = (given.battery_percent, given.charging);
    (readings.power_saving, readings.thermal) = (given.power_saving, given.thermal);
    (readings.free_memory_bytes, readings.network) = (given.free_memory_bytes, given.network);
    readings.background = given.background;
    state.device.send_modify(|known| *known = readings.or(*known));
    let runners: Vec<_> = lock(&state.runs).values().map(|run| run.handle.runner.clone()).collect();
    join_all(runners.iter().map(|runner| runner.set_device_state(readings))).await;
    Ok(Value::Null)
}
