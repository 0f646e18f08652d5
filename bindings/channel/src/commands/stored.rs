//! Runs in a store, which need not be open.

use std::path::PathBuf;

#[cfg(feature = "memory")]
use agentlib::Facts;
use agentlib::SqliteStore;
use agentlib::store::Store;
use agentlib::vfs::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::{Reply, blocking, done};
use crate::config::open_store;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    List {},
    Conversations {
        words: String,
        offset: usize,
        limit: usize,
    },
    Transcript {
        run: String,
        offset: usize,
        limit: usize,
    },
    Export {
        run: String,
    },
    Delete {
        run: String,
    },
    Forget {
        agent: String,
    },
    Wipe {},
    #[cfg(feature = "memory")]
    Facts {
        agent: String,
    },
    #[cfg(feature = "memory")]
    AddFact {
        agent: String,
        text: String,
    },
    #[cfg(feature = "memory")]
    EditFact {
        agent: String,
        fact: String,
        text: String,
    },
    #[cfg(feature = "memory")]
    DeleteFact {
        agent: String,
        fact: String,
    },
}

pub(super) async fn run(folder: PathBuf, key: Option<Bytes>, command: Command) -> Reply {
    blocking(move || {
        let store = || open_store(folder.clone(), key.clone());
        match command {
            Command::List {} => {
                Ok(store()?.runs()?.iter().map(|run| json!({"id": run.id, "updated_ms": run.updated_ms})).collect())
            }
            Command::Transcript { run, offset, limit } => {
                let state = store()?.load(&run)?;
                let page: Vec<_> = state.messages().iter().skip(offset).take(limit).collect();
                Ok(json!({"count": state.messages().len(), "messages": page}))
            }
            Command::Conversations { words, offset, limit } => {
                Ok(json!(store()?.conversations(&words, offset, limit)?))
            }
            Command::Export { run } => Ok(store()?.export(&run)?.to_json().into()),
            Command::Delete { run } => done(store()?.delete(&run)?),
            Command::Forget { agent } => done(store()?.forget(&agent)?),
            #[cfg(feature = "memory")]
            Command::Facts { agent } => Ok(json!(Facts::new(store()?, agent).list()?)),
            #[cfg(feature = "memory")]
            Command::AddFact { agent, text } => Ok(Facts::new(store()?, agent).add(&text)?.into()),
            #[cfg(feature = "memory")]
            Command::EditFact { agent, fact, text } => Ok(Facts::new(store()?, agent).edit(&fact, &text)?.into()),
            #[cfg(feature = "memory")]
            Command::DeleteFact { agent, fact } => Ok(Facts::new(store()?, agent).delete(&fact)?.into()),
            // Not opened, so that a store whose key is lost can be wiped too.
            Command::Wipe {} => done(SqliteStore::wipe_folder(&folder)?),
        }
    })
    .await
}
