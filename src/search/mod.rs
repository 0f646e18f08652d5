//! Finding files by what they mean and by their exact words.

mod database;
mod embedders;
mod pieces;
mod query;
mod reader;
mod tool;
mod update;
mod vectors;
mod words;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use agentlib_core::digest::digest;
use agentlib_core::provider::ModelError;
use agentlib_core::vfs::{Files, Mount, VfsError, normalize};
use database::{Database, Fault};
use embedders::Embedders;
use pieces::Cut;
use serde::Serialize;
pub use tool::Search;
use update::Haste;

use crate::store::Store;
use crate::{Embedder, lock};

/// An index of a folder that is mounted, or could be. [`Search`] gives an agent one of any folder of its Vfs.
///
/// Clones share it.
#[derive(Clone)]
pub struct Index {
    indexer: Indexer,
    mount: Arc<dyn Mount>,
    folder: String,
    kept_in: Option<PathBuf>,
}

/// A piece of a file that fits a query.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Hit {
    /// The file.
    pub path: String,
    /// The line on which the piece begins, from 1.
    pub line: usize,
    /// The piece.
    pub text: String,
    /// From about 0.3 on it has to do with the query. An exact code or name adds 1 or more.
    pub score: f32,
    /// Whether the file must stay on the device.
    pub local_only: bool,
}

/// What it took to bring an index up to date.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Update {
    /// The pieces that were new.
    pub embedded: usize,
    /// The files that have gone.
    pub removed: usize,
    /// The files that there was no time for.
    pub left: usize,
    /// The pieces that the English embedder has yet to see. They are found meanwhile, though less surely.
    pub backlog: usize,
    /// For each file that seems to be text and cannot be read, its path and the cause.
    pub skipped: Vec<String>,
}

/// Why a search failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// The query is empty, or over 16 KiB.
    #[error("a query must have some words, and at most 16 KiB")]
    BadQuery,
    /// The folder cannot be read.
    #[error(transparent)]
    Files(#[from] VfsError),
    /// The embedder has failed.
    #[error(transparent)]
    Embedder(#[from] ModelError),
    /// The disk is full, or has failed.
    #[error("the index cannot be kept: {0}")]
    Storage(String),
}

/// What indexes a folder, wherever that is.
#[derive(Clone)]
pub(crate) struct Indexer {
    embedders: Embedders,
    cut: Cut,
    /// The index of a folder that has no place on the disk.
    in_memory: Arc<Mutex<Option<Arc<Database>>>>,
}

/// A folder, and where its index lies.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) files: Arc<dyn Files>,
    /// Where `files` has the mount that holds it. The index has paths from there on.
    pub(crate) mount_point: String,
    /// Within the mount.
    pub(crate) folder: String,
    pub(crate) kept_in: Option<PathBuf>,
}

impl Index {
    /// Of all files in `mount`, and in memory until it is [`kept_in`](Self::kept_in) a store.
    pub fn new(mount: impl Mount + 'static, embedder: impl Into<Arc<Embedder>>) -> Self {
        Self { indexer: Indexer::new(embedder.into()), mount: Arc::new(mount), folder: "/".into(), kept_in: None }
    }

    /// Adds an embedder for English alone, such as [`ENGLISH_EMBEDDER`](crate::models::ENGLISH_EMBEDDER), which
    /// finds more where both the query and the text are English.
    #[must_use]
    pub fn english(self, embedder: impl Into<Arc<Embedder>>) -> Self {
        Self { indexer: self.indexer.english(embedder.into()), ..self }
    }

    /// Only of this folder of the mount, or of this one file.
    #[must_use]
    pub fn folder(self, path: &str) -> Self {
        Self { folder: format!("/{path}"), ..self }
    }

    /// Keeps the index of a real folder among the caches of `store`, where [`Search`] finds it too and a wipe erases it.
    /// An encrypted store keeps no caches.
    #[must_use]
    pub fn kept_in(self, store: &dyn Store) -> Self {
        Self { kept_in: self.mount.identity().and_then(|identity| store.index_dir(&identity)), ..self }
    }

    /// Follows the changes to the files. It gives way to any model that is answering. Dropping the future stops it, and
    /// the next goes on from there, as it does after a kill.
    pub async fn update(&self) -> Result<Update, SearchError> {
        self.indexer.update(self.place()?, Haste::None, None).await
    }

    /// The same, for a user who is waiting: it leaves a [backlog](Update::backlog) of over 2,048 pieces as it is.
    pub async fn catch_up(&self) -> Result<Update, SearchError> {
        self.indexer.update(self.place()?, Haste::Search, None).await
    }

    /// Up to `limit` hits, the best first and one for each file, after a [`catch_up`](Self::catch_up).
    pub async fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>, SearchError> {
        query::check(query)?;
        self.catch_up().await?;
        self.query(query, limit).await
    }

    /// The same, as of the last update. It is for a search field that is asked at each key.
    pub async fn query(&self, query: &str, limit: usize) -> Result<Vec<Hit>, SearchError> {
        let (mut hits, mount) = (self.indexer.query(self.place()?, query, limit).await?, self.mount.clone());
        blocking(move |_| {
            hits.retain(|hit| mount.stat(&hit.path) != Ok(None));
            hits.into_iter().map(|hit| Ok(Hit { local_only: mount.is_local_only(&hit.path)?, ..hit })).collect()
        })
        .await
    }

    fn place(&self) -> Result<Place, VfsError> {
        Ok(Place {
            files: self.mount.clone(),
            mount_point: String::new(),
            folder: normalize(&self.folder)?,
            kept_in: self.kept_in.clone(),
        })
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Index").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Indexer {
    pub(crate) fn new(embedder: Arc<Embedder>) -> Self {
        Self {
            embedders: Embedders { general: embedder, english: None },
            cut: Cut::Passages,
            in_memory: Arc::default(),
        }
    }

    fn english(self, embedder: Arc<Embedder>) -> Self {
        Self { embedders: Embedders { english: Some(embedder), ..self.embedders }, in_memory: Arc::default(), ..self }
    }

    async fn update(&self, place: Place, haste: Haste, deadline: Option<Instant>) -> Result<Update, SearchError> {
        let indexer = self.clone();
        blocking(move |is_dropped| {
            let is_over = || is_dropped() || deadline.is_some_and(|deadline| Instant::now() > deadline);
            indexer.with_database(&place, |database| update::update(&indexer, database, &place, haste, &is_over))
        })
        .await
    }

    /// The hits have whole paths, and no labels.
    pub(crate) async fn query(&self, place: Place, query: &str, limit: usize) -> Result<Vec<Hit>, SearchError> {
        let (indexer, query) = (self.clone(), query::check(query)?.to_owned());
        blocking(move |is_dropped| {
            let meaning = indexer.embedders.of_query(&query)?;
            let hits = indexer.with_database(&place, |database| {
                // It is new, or was found damaged.
                if !database.was_updated()? {
                    update::update(&indexer, database, &place, Haste::Turn, is_dropped)?;
                }
                query::hits(database, &query, &meaning, indexer.cut, limit)
            })?;
            Ok(hits.into_iter().map(|hit| Hit { path: format!("{}{}", place.mount_point, hit.path), ..hit }).collect())
        })
        .await
    }

    /// Erases what the index has of a file at once, and not at the next update.
    #[cfg(feature = "memory")]
    pub(crate) async fn drop_file(&self, place: Place, path: &str) -> Result<(), SearchError> {
        let (indexer, path) = (self.clone(), path.strip_prefix(&place.mount_point).unwrap_or(path).to_owned());
        blocking(move |_| {
            indexer.with_database(&place, |database| database.apply(&[database::Change::Remove(path.clone())], &[]))
        })
        .await
    }

    /// An index that is damaged, or another embedder's, is made anew.
    fn with_database<T>(&self, place: &Place, work: impl Fn(&Database) -> Result<T, Fault>) -> Result<T, SearchError> {
        let name = digest(format!("{:?} {}", self.cut, place.folder));
        let path = place.kept_in.as_ref().map(|folder| folder.join(name).with_extension("index"));
        let attempt = || match &path {
            Some(_) => work(&Database::open(path.as_deref(), &self.embedders)?),
            None => work(&*self.database_in_memory()?),
        };
        let outcome = attempt().or_else(|fault| match fault {
            Fault::Unusable(_) => path.iter().try_for_each(|path| Database::erase(path)).and_then(|()| attempt()),
            fault => Err(fault),
        });
        outcome.map_err(|fault| match fault {
            Fault::Unusable(cause) => SearchError::Storage(cause),
            Fault::Other(error) => error,
        })
    }

    fn database_in_memory(&self) -> Result<Arc<Database>, Fault> {
        match &mut *lock(&self.in_memory) {
            Some(database) => Ok(database.clone()),
            none => Ok(none.insert(Arc::new(Database::open(None, &self.embedders)?)).clone()),
        }
    }
}

/// `work` can ask whether the future has been dropped.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> Result<T, SearchError> + Send + 'static,
) -> Result<T, SearchError> {
    let awaited = Arc::new(());
    let waiters = Arc::downgrade(&awaited);
    let done = tokio::task::spawn_blocking(move || work(&|| waiters.strong_count() == 0)).await;
    drop(awaited);
    done.unwrap_or_else(|error| Err(SearchError::Storage(error.to_string())))
}
