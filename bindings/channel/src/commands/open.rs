//! Opening and closing runs.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib::push::PAYLOAD_KEY;
use agentlib::{Error, Message, Part, PushPayload, Role, RunState, Runner};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, State, blocking, done};
use crate::config::{Built, Config, Farewells, Place};
use crate::fault::{Fault, Kind};
use crate::{Maybe, lock};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Opening {
    Start {
        #[serde(default)]
        history: Vec<Earlier>,
    },
    Open {
        run: String,
    },
    Reopen {
        run: String,
    },
    Resume {
        state: String,
        #[serde(default)]
        revive: bool,
    },
    ResumeFromPush {
        payload: String,
        deadline_ms: u64,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Earlier {
    role: Role,
    text: String,
    time_ms: Option<i64>,
}

pub(super) struct Run {
    pub(super) handle: Handle,
    farewells: Farewells,
}

#[derive(Clone)]
pub(super) struct Handle {
    pub(super) runner: Runner,
    pub(super) place: Option<Arc<Mutex<Place>>>,
}

pub(super) async fn open(state: &Arc<State>, number: u64, config: Config, opening: Opening) -> Reply {
    let in_use = || Kind::Invalid.because("that runner is open already; take another number");
    if lock(&state.runs).contains_key(&number) {
        return Err(in_use());
    }
    let builder = state.clone();
    let Built { config, place, farewells } = blocking(move || config.build(&builder)).await?;
    let device = *state.device.borrow();
    let config = config.device_state(device);
    let runner = match opening {
        Opening::Start { history } => {
            let message = |Earlier { role, text, time_ms }| {
                Message::new(role, [Part::Text(text)]).maybe(time_ms, Message::sent_at)
            };
            Runner::import(history.into_iter().map(message), config).await?
        }
        Opening::Open { run } => Runner::open(&run, config).await?,
        Opening::Reopen { run } => Runner::reopen(&run, config).await?,
        Opening::Resume { state, revive } => {
            let state = blocking(move || Ok(RunState::from_json(&state).map_err(Error::from)?)).await?;
            Runner::resume(state.when(revive, RunState::revived), config).await?
        }
        Opening::ResumeFromPush { payload, deadline_ms } => {
            match Runner::resume_from_push(&push(payload)?, config, Duration::from_millis(deadline_ms)).await? {
                Some(runner) => runner,
                None => return Ok(Value::Null),
            }
        }
    };
    match lock(&state.runs).entry(number) {
        Entry::Vacant(entry) => entry.insert(Run { handle: Handle { runner: runner.clone(), place }, farewells }),
        Entry::Occupied(_) => return Err(in_use()),
    };
    let latest = *state.device.borrow();
    if latest != device {
        runner.set_device_state(latest).await;
    }
    Ok(runner.id().into())
}

/// A second close does nothing.
pub(super) async fn close(state: &State, number: u64) -> Reply {
    let Some(Run { handle, farewells }) = lock(&state.runs).remove(&number) else { return Ok(Value::Null) };
    let closed = handle.runner.close().await;
    // They need the network, which the app should not wait for.
    tokio::spawn(join_all(farewells));
    done(closed?)
}

pub(super) fn find(state: &State, number: u64) -> Result<Handle, Fault> {
    Ok(lock(&state.runs).get(&number).ok_or(Error::Closed)?.handle.clone())
}

pub(super) fn push(payload: String) -> Result<PushPayload, Fault> {
    PushPayload::try_parse(&json!({PAYLOAD_KEY: payload}))
        .ok_or_else(|| Kind::Push.because("this is not a push; give the text under `agentlib.resume`"))
}
