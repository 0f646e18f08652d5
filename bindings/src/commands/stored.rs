//! Runs in a store, which need not be open.

use std::path::PathBuf;

use agentlib::SqliteStore;
use agentlib::store::Store;
use serde::Deserialize;
use serde_json::json;

use super::{Reply, blocking, done};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    List {},
    Transcript { run: String, offset: usize, limit: usize },
    Export { run: String },
    Delete { run: String },
}

pub(super) async fn run(folder: PathBuf, command: Command) -> Reply {
    blocking(move || {
        let store = SqliteStore::open(folder)?;
        match command {
            Command::List {} => {
                Ok(store.runs()?.iter().map(|run| json!({"id": run.id, "updated_ms": run.updated_ms})).collect())
            }
            Command::Transcript { run, offset, limit } => {
                let state = store.load(&run)?;
                let page: Vec<_> = state.messages().iter().skip(offset).take(limit).collect();
                Ok(json!({"count": state.messages().len(), "messages": page}))
            }
            Command::Export { run } => Ok(store.export(&run)?.to_json().into()),
            Command::Delete { run } => done(store.delete(&run)?),
        }
    })
    .await
}
