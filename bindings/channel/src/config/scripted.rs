//! A model that says what a host's test tells it to.

use std::time::Duration;

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use serde::Deserialize;
use serde_json::Value;

use crate::Maybe;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scripted {
    turns: Vec<Turn>,
    name: Option<String>,
    pace_ms: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Turn {
    #[serde(default)]
    text: String,
    #[serde(default)]
    calls: Vec<Call>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    arguments: Value,
}

impl Scripted {
    pub(super) fn build(self) -> ScriptedProvider {
        let turn = |Turn { text, calls, error }| {
            let and_call = |turn: ScriptedTurn, Call { name, arguments }| turn.and_call(name, arguments);
            calls.into_iter().fold(ScriptedTurn::text(text), and_call).maybe(error, ScriptedTurn::and_error)
        };
        (ScriptedProvider::new(self.turns.into_iter().map(turn)).unlogged())
            .maybe(self.name, ScriptedProvider::named)
            .maybe(self.pace_ms.map(Duration::from_millis), ScriptedProvider::pace)
    }
}
