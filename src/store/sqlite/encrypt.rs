//! Turning a plain store into an encrypted one.
//!
//! One transaction rewrites the database and takes in the memories. The plain files go afterwards, and a
//! fact says so until they have, so that the next opening finishes what a kill has cut short.

use std::fs;
use std::path::Path;

use agentlib_core::vfs::{Files, Mount, Node, VfsError};
use rusqlite::{Connection, params};

use super::access::Session;
use super::cipher::{Place, column};
use super::fault::Fault;
use super::layout::{CACHE, MEMORY, TOKENS};
use super::sealed_memory::{self, Rows};
use super::{database, delete, files, journal, locks, pushes};
use crate::folder::FolderMount;
use crate::store::{Durability, Mail, StoreError};

const PLAINTEXT_LEFT: &str = "plaintext_left";
const TABLES: [&str; 4] = ["runs", "records", "pushes", "settings"];

pub(super) fn convert(session: &mut Session<'_>) -> Result<(), Fault> {
    let transaction = session.write_with_any_key(Durability::Synced)?;
    match session.codec.check(&transaction) {
        Err(Fault::NotEncrypted) => locks::refuse_live_owners(session.folder)?,
        checked => return checked,
    }
    refuse_links(session.folder)?;
    // New tables, because dropping the old ones overwrites all of their pages.
    for table in TABLES {
        transaction.execute_batch(&format!("ALTER TABLE {table} RENAME TO plain_{table}"))?;
    }
    transaction.execute_batch(
        &(database::journal_tables("BLOB") + &database::settings_table("BLOB") + sealed_memory::TABLE),
    )?;
    convert_runs(session)?;
    convert_settings_and_pushes(session)?;
    convert_memories(session)?;
    for table in TABLES {
        transaction.execute_batch(&format!("DROP TABLE plain_{table}"))?;
    }
    session.codec.mark_as_encrypted(&transaction)?;
    database::set_fact(&transaction, PLAINTEXT_LEFT, true)?;
    Ok(transaction.commit()?)
}

pub(super) fn has_plaintext_left(transaction: &Connection) -> Result<bool, Fault> {
    Ok(database::fact::<bool>(transaction, PLAINTEXT_LEFT)?.is_some())
}

pub(super) fn erase_plaintext(session: &mut Session<'_>) -> Result<(), Fault> {
    // The memories may go only once the database that holds them is known to count, as it is by now.
    drop(session.read()?);
    CACHE.erase(session.folder)?;
    TOKENS.erase(session.folder)?;
    MEMORY.erase(session.folder)?;
    delete::reclaim(session)?;
    session.checkpoint()?;
    let transaction = session.write(Durability::Synced)?;
    transaction.execute("DELETE FROM facts WHERE name = ?", [PLAINTEXT_LEFT])?;
    Ok(transaction.commit()?)
}

/// What lies beyond a link could not be erased, and an encrypted memory cannot hold one.
fn refuse_links(folder: &Path) -> Result<(), Fault> {
    let mut pending =
        [MEMORY.ours(folder)?, CACHE.ours(folder)?, vec![MEMORY.path(folder), CACHE.path(folder)]].concat();
    while let Some(path) = pending.pop() {
        if path.is_symlink() {
            return Err(StoreError::Io(format!("the link {} cannot be encrypted, so remove it", path.display())).into());
        }
        // The user's own entries in those two are left alone.
        if path.parent() != Some(folder) {
            pending.extend(files::entries(&path, |_| true).map_err(Fault::at(&path))?);
        }
    }
    Ok(())
}

fn convert_runs(session: &Session<'_>) -> Result<(), Fault> {
    let (connection, codec) = (session.connection, session.codec);
    let mut runs = connection.prepare("SELECT key, id, draft FROM plain_runs WHERE epoch >= 0")?;
    let mut runs = runs.query([])?;
    while let Some(row) = runs.next()? {
        let (key, run): (i64, &str) = (row.get(0)?, &row.get::<_, String>(1)?);
        let draft = column(row, 2)?.map(|draft| codec.seal(Place::Draft { run }, draft)).transpose()?;
        connection.execute(
            "INSERT INTO runs SELECT key, ?2, epoch, commits, last_seq, updated_ms, ?3 FROM plain_runs WHERE key = ?1",
            params![key, codec.seal_name(Place::RunId, run)?, draft],
        )?;
        let mut records = connection.prepare_cached("SELECT seq, crc, body FROM plain_records WHERE run = ?")?;
        let mut records = records.query([key])?;
        while let Some(row) = records.next()? {
            let (seq, body) = journal::checked_record(row, run)?;
            journal::insert_record(session, run, key, seq, body)?;
        }
        // Version 1 kept the command line's settings in the cache, which is about to go.
        let flags = CACHE.place(session.folder, run).join("flags.json");
        if let Some(flags) = files::present(fs::read(&flags)).map_err(Fault::at(&flags))? {
            journal::put_settings(session, run, String::from_utf8_lossy(&flags).as_bytes())?;
        }
    }
    Ok(())
}

fn convert_settings_and_pushes(session: &Session<'_>) -> Result<(), Fault> {
    let mut settings = session.connection.prepare("SELECT run, body FROM plain_settings")?;
    for row in settings.query_map([], |row| <(String, String)>::try_from(row))? {
        let (run, body) = row?;
        journal::put_settings(session, &run, body.as_bytes())?;
    }
    let mut waiting =
        session.connection.prepare("SELECT id, expires_ms, run, body FROM plain_pushes ORDER BY rowid")?;
    for row in waiting.query_map([], |row| <(String, i64, String, String)>::try_from(row))? {
        let (id, expires_ms, run, body) = row?;
        pushes::insert(session, &run, &Mail::new(id, expires_ms, body))?;
    }
    Ok(())
}

fn convert_memories(session: &Session<'_>) -> Result<(), Fault> {
    for folder in MEMORY.ours(session.folder)?.iter().filter(|path| files::is_folder(path)) {
        let failed = |error: VfsError| StoreError::Io(format!("{} cannot be encrypted: {error}", folder.display()));
        let agent = folder.file_name().unwrap_or_default().to_string_lossy();
        let (plain, rows) = (FolderMount::open(folder).map_err(failed)?, Rows::new(session, &agent)?);
        let mut pending = vec![String::new()];
        while let Some(parent) = pending.pop() {
            for name in plain.list(&format!("{parent}/")).map_err(failed)? {
                let path = format!("{parent}/{name}");
                let node = plain.read(&path).and_then(|node| node.ok_or_else(|| VfsError::NotFound(path.clone())));
                let node = node.map_err(failed)?;
                rows.put(&path, Some(&node), plain.is_local_only(&path).map_err(failed)?)?;
                pending.extend((node == Node::Folder).then_some(path));
            }
        }
    }
    Ok(())
}
