//! The index in SQLite: the files, their pieces, FTS5 over those, and their vectors.
//!
//! Nothing is synced, since all can be made again.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use agentlib_core::provider::ModelError;
use agentlib_core::vfs::VfsError;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params};

use super::SearchError;
use super::embedders::Embedders;
use super::pieces::Piece;
use super::reader::Reader;
use super::vectors::Vectors;
use super::words::{codes, words};
use crate::{Embedding, lock};

/// It changes with the tables, and with how texts are cut.
const FORMAT: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(30);

/// What is deleted is overwritten, in the pages and in FTS5's own lists.
const TABLES: &str = "
    CREATE TABLE about (identity TEXT NOT NULL, was_updated INTEGER NOT NULL);
    CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT, problem TEXT) WITHOUT ROWID;
    CREATE TABLE pieces (id INTEGER PRIMARY KEY, path TEXT NOT NULL, digest TEXT NOT NULL, line INTEGER NOT NULL, UNIQUE (path, digest));
    CREATE TABLE vacant (id INTEGER PRIMARY KEY);
    CREATE TABLE blocks (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, vectors BLOB NOT NULL);
    CREATE TABLE english_blocks (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, vectors BLOB NOT NULL);
    CREATE TABLE backlog (id INTEGER PRIMARY KEY, title TEXT NOT NULL, text TEXT NOT NULL);
    CREATE VIRTUAL TABLE words USING fts5 (text, also, tokenize = 'porter unicode61 remove_diacritics 2', columnsize = 0);
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);";

pub(super) struct Database {
    connection: Mutex<Connection>,
    general: Vectors,
    english: Option<Vectors>,
}

pub(super) enum Fault {
    /// The index must be made anew.
    Unusable(String),
    Other(SearchError),
}

/// What is known of a file that is wholly in the index.
#[derive(Clone, Default)]
pub(super) struct Known {
    /// Its size and its time, if a change is sure to change those.
    pub(super) stamp: Option<String>,
    pub(super) digest: Option<String>,
    pub(super) problem: Option<String>,
}

/// A piece that the English embedder has yet to see.
pub(super) struct Pending {
    id: i64,
    pub(super) title: String,
    pub(super) text: String,
}

pub(super) enum Change {
    Remove(String),
    /// A file now has the pieces of these digests, on these lines.
    Begin(String, HashMap<String, usize>),
    Add {
        path: String,
        title: String,
        piece: Piece,
    },
    /// It takes effect only if the file has so many pieces, since another update may be at work too.
    Finish(String, Known, Option<usize>),
    Updated,
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            Some(
                DiskFull | SystemIoFailure | DatabaseBusy | DatabaseLocked | CannotOpen | OutOfMemory
                | PermissionDenied,
            ) => Self::Other(SearchError::Storage(error.to_string())),
            _ => Self::Unusable(error.to_string()),
        }
    }
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        Self::Other(error.into())
    }
}

impl From<VfsError> for Fault {
    fn from(error: VfsError) -> Self {
        Self::Other(error.into())
    }
}

impl Database {
    pub(super) fn open(path: Option<&Path>, embedders: &Embedders) -> Result<Self, Fault> {
        let mut connection = match path.filter(|path| path.parent().is_some_and(Path::is_dir)) {
            Some(path) => Connection::open(path)?,
            // The store may have been wiped, and must stay so.
            None => Connection::open_in_memory()?,
        };
        connection.busy_timeout(PATIENCE)?;
        let is_new = |connection: &Connection| {
            connection.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
        };
        let identity = format!("{FORMAT} {}", embedders.identity());
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")?;
        if is_new(&connection)? {
            connection.execute_batch("PRAGMA page_size = 32768; PRAGMA auto_vacuum = FULL")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if is_new(&transaction)? {
                transaction.execute_batch(TABLES)?;
                transaction.execute("INSERT INTO about VALUES (?, 0)", [&identity])?;
            }
            transaction.commit()?;
        }
        if connection.query_one("SELECT identity FROM about", [], |row| row.get::<_, String>(0))? != identity {
            return Err(Fault::Unusable("it is another embedder's".into()));
        }
        Ok(Self {
            connection: Mutex::new(connection),
            general: Vectors::of(&embedders.general, "blocks"),
            english: embedders.english.as_ref().map(|embedder| Vectors::of(embedder, "english_blocks")),
        })
    }

    pub(super) fn erase(path: &Path) -> Result<(), Fault> {
        std::fs::remove_file(path.with_extension("index-journal")).ok();
        match std::fs::remove_file(path) {
            Err(error) if path.exists() => Err(Fault::Other(SearchError::Storage(error.to_string()))),
            _ => Ok(()),
        }
    }

    pub(super) fn was_updated(&self) -> Result<bool, Fault> {
        Ok(lock(&self.connection).query_one("SELECT was_updated FROM about", [], |row| row.get(0))?)
    }

    pub(super) fn files(&self) -> Result<HashMap<String, Known>, Fault> {
        let connection = lock(&self.connection);
        let mut all = connection.prepare("SELECT path, stamp, digest, problem FROM files")?;
        let known = all.query_map([], |row| {
            Ok((row.get(0)?, Known { stamp: row.get(1)?, digest: row.get(2)?, problem: row.get(3)? }))
        })?;
        Ok(known.collect::<Result<_, _>>()?)
    }

    pub(super) fn digests_in(&self, path: &str) -> Result<HashSet<String>, Fault> {
        Ok(pieces_of(&lock(&self.connection), path)?.into_iter().map(|(_, digest, _)| digest).collect())
    }

    /// Makes all the changes or none. There is a general vector for each piece that is added.
    pub(super) fn apply(&self, changes: &[Change], vectors: &[Embedding]) -> Result<(), Fault> {
        let (mut connection, mut vectors) = (lock(&self.connection), vectors.iter());
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let run =
            |statement: &str, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(statement)?.execute(values);
        for change in changes {
            match change {
                Change::Remove(path) => {
                    self.keep_only(&transaction, path, &HashMap::new())?;
                    run("DELETE FROM files WHERE path = ?", &[path])?;
                }
                Change::Begin(path, lines) => {
                    self.keep_only(&transaction, path, lines)?;
                    run("REPLACE INTO files (path) VALUES (?)", &[path])?;
                }
                Change::Add { path, title, piece } => {
                    vectors.next().map_or(Ok(()), |vector| self.add(&transaction, path, title, piece, vector))?
                }
                Change::Finish(path, Known { stamp, digest, problem }, count) => {
                    let statement = "UPDATE files SET stamp = ?2, digest = ?3, problem = ?4
                        WHERE path = ?1 AND coalesce(?5 = (SELECT count(*) FROM pieces WHERE path = ?1), digest = ?3)";
                    run(statement, params![path, stamp, digest, problem, count.map(|count| count as i64)])?;
                }
                Change::Updated => _ = run("UPDATE about SET was_updated = 1 WHERE NOT was_updated", &[])?,
            }
        }
        Ok(transaction.commit()?)
    }

    fn add(
        &self,
        transaction: &Transaction<'_>,
        path: &str,
        title: &str,
        piece: &Piece,
        vector: &Embedding,
    ) -> Result<(), Fault> {
        let insert = "INSERT OR IGNORE INTO pieces
            SELECT coalesce((SELECT min(id) FROM vacant), (SELECT max(id) + 1 FROM pieces), 0), path, ?2, ?3 FROM files WHERE path = ?1
            RETURNING id";
        let id = transaction
            .prepare_cached(insert)?
            .query_one(params![path, piece.digest(), piece.line as i64], |row| row.get(0));
        let Some(id) = id.optional()? else { return Ok(()) };
        let name = path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
        let also: Vec<_> = codes(&piece.text).iter().map(|code| words(code).concat()).chain([name.into()]).collect();
        transaction.prepare_cached("DELETE FROM vacant WHERE id = ?")?.execute([id])?;
        transaction.prepare_cached("INSERT INTO words (rowid, text, also) VALUES (?, ?, ?)")?.execute(params![
            id,
            piece.text,
            also.join(" ")
        ])?;
        if self.english.is_some() {
            let mut insert = transaction.prepare_cached("REPLACE INTO backlog VALUES (?, ?, ?)")?;
            insert.execute(params![id, title, piece.headed_text()])?;
        }
        self.general.put(transaction, id, Some(vector))
    }

    fn keep_only(
        &self,
        transaction: &Transaction<'_>,
        path: &str,
        lines: &HashMap<String, usize>,
    ) -> Result<(), Fault> {
        for (id, digest, line) in pieces_of(transaction, path)? {
            match lines.get(&digest).map(|line| *line as i64) {
                Some(same) if same == line => {}
                Some(line) => {
                    transaction.prepare_cached("UPDATE pieces SET line = ? WHERE id = ?")?.execute([line, id])?;
                }
                None => {
                    for statement in [
                        "DELETE FROM pieces WHERE id = ?",
                        "DELETE FROM words WHERE rowid = ?",
                        "DELETE FROM backlog WHERE id = ?",
                        "INSERT INTO vacant VALUES (?)",
                    ] {
                        transaction.prepare_cached(statement)?.execute([id])?;
                    }
                    [&self.general]
                        .into_iter()
                        .chain(&self.english)
                        .try_for_each(|it| it.put(transaction, id, None))?;
                }
            }
        }
        Ok(())
    }

    /// How many pieces the English embedder has yet to see.
    pub(super) fn backlog(&self) -> Result<usize, Fault> {
        Ok(lock(&self.connection).query_one("SELECT count(*) FROM backlog", [], |row| row.get::<_, u32>(0))? as usize)
    }

    /// The first so many of them.
    pub(super) fn next_of_backlog(&self, most: usize) -> Result<Vec<Pending>, Fault> {
        let connection = lock(&self.connection);
        let mut first = connection.prepare_cached("SELECT id, title, text FROM backlog ORDER BY id LIMIT ?")?;
        let rows = first
            .query_map([most as i64], |row| Ok(Pending { id: row.get(0)?, title: row.get(1)?, text: row.get(2)? }))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Takes those off the backlog, each with its vector if it is English.
    pub(super) fn add_english(&self, pieces: &[Pending], vectors: &[Option<Embedding>]) -> Result<(), Fault> {
        let mut connection = lock(&self.connection);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (Pending { id, title, text }, vector) in pieces.iter().zip(vectors) {
            // Another update may have given the id to a new piece meanwhile.
            let mut take = transaction.prepare_cached("DELETE FROM backlog WHERE id = ? AND title = ? AND text = ?")?;
            if take.execute(params![id, title, text])? == 1 && vector.is_some() {
                self.english.iter().try_for_each(|english| english.put(&transaction, *id, vector.as_ref()))?;
            }
        }
        Ok(transaction.commit()?)
    }

    /// Does `work` on the index as it is at one moment.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T, Fault>) -> Result<T, Fault> {
        let (general, english) = (&self.general, self.english.as_ref());
        work(&Reader { transaction: lock(&self.connection).transaction()?, general, english })
    }
}

/// The id, the digest and the line of each.
fn pieces_of(connection: &Connection, path: &str) -> rusqlite::Result<Vec<(i64, String, i64)>> {
    connection
        .prepare_cached("SELECT id, digest, line FROM pieces WHERE path = ?")?
        .query_map([path], |row| row.try_into())?
        .collect()
}
