//! The index of a folder.

use std::path::PathBuf;

use agentlib::vfs::{Bytes, FolderMount};
use agentlib::{Index, SearchError};
use serde::Deserialize;
use serde_json::json;

use super::{Reply, blocking};
use crate::Maybe;
use crate::config::open_store;
use crate::fault::{Fault, Kind};
use crate::shared::embedder;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    folder: PathBuf,
    embedder: PathBuf,
    english: Option<PathBuf>,
    store: PathBuf,
    store_key: Option<Bytes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Update {},
    Search { query: String, limit: usize },
    Query { query: String, limit: usize },
}

pub(super) async fn run(place: Place, command: Command) -> Reply {
    let open = move || {
        Ok(Index::new(FolderMount::open(place.folder)?, embedder(&place.embedder)?)
            .maybe(place.english.as_deref().map(embedder).transpose()?, Index::english)
            .kept_in(&open_store(place.store, place.store_key)?))
    };
    let index = blocking(open).await?;
    Ok(match command {
        Command::Update {} => json!(index.update().await?),
        Command::Search { query, limit } => json!(index.search(&query, limit).await?),
        Command::Query { query, limit } => json!(index.query(&query, limit).await?),
    })
}

impl From<SearchError> for Fault {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Files(error) => error.into(),
            SearchError::BadQuery => Kind::Refused.because(error),
            SearchError::Embedder(_) => Kind::Model.because(error),
            _ => Kind::Store.because(error),
        }
    }
}
