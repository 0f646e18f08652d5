//! Pushes that wait, and the memory of all that have come.
//!
//! The table `seen` decides what is a repeat. Each of its rows is mirrored by the name of an empty file,
//! from which the next database learns it after a wipe, even if this one can no longer be read.

use std::io;
use std::path::Path;

use agentlib_core::digest::digest;
use rusqlite::{Connection, params};

use super::access::Session;
use super::cipher::{Place, column};
use super::fault::Fault;
use super::layout::{USED_PUSHES, is_hash};
use super::{database, files};
use crate::now_ms;
use crate::store::retention::{RECENT, forget_before};
use crate::store::{Durability, Mail};

/// The latest expiry of any push that has been forgotten. It is the name of a fact, and of its mirror.
const FLOOR: &str = "floor";

/// The hash of a push's id, or [`FLOOR`], with an expiry.
pub(super) type Trace = (String, i64);

pub(super) fn deliver(session: &mut Session<'_>, run: &str, mail: &Mail) -> Result<bool, Fault> {
    let transaction = session.write(Durability::Synced)?;
    if transaction.prepare("SELECT 1 FROM pushes WHERE id = ?")?.exists([&mail.id])? {
        return Ok(true);
    }
    let trace = (digest(&mail.id), mail.expires_ms);
    if database::fact(&transaction, FLOOR)? >= Some(mail.expires_ms) || !remember(&transaction, &trace)? {
        return Ok(false);
    }
    insert(session, run, mail)?;
    mirror(session.folder, &[trace])?;
    forget_old(&transaction, session.folder)?;
    transaction.commit()?;
    Ok(true)
}

/// It opens the database for writing, which gives one of version 1 its table `seen`.
pub(super) fn is_known(session: &mut Session<'_>, id: &str) -> Result<bool, Fault> {
    let transaction = session.write(Durability::Synced)?;
    let is_known = transaction.prepare_cached("SELECT 1 FROM seen WHERE hash = ?")?.exists([digest(id)])?;
    transaction.commit()?;
    Ok(is_known)
}

pub(super) fn insert(session: &Session<'_>, run: &str, mail: &Mail) -> Result<(), Fault> {
    let body = session.codec.seal(Place::Push { run, id: &mail.id }, &mail.body)?;
    let values = params![mail.id, mail.expires_ms, session.codec.seal_name(Place::RunId, run)?, body];
    session.connection.execute("INSERT INTO pushes VALUES (?, ?, ?, ?)", values)?;
    Ok(())
}

pub(super) fn inbox(session: &Session<'_>, run: &str) -> Result<Vec<Mail>, Fault> {
    let (transaction, codec) = (session.read()?, session.codec);
    let mut statement =
        transaction.prepare_cached("SELECT id, expires_ms, body FROM pushes WHERE run = ? ORDER BY rowid")?;
    let mail = statement.query_and_then([codec.seal_name(Place::RunId, run)?], |row| {
        let id: String = row.get(0)?;
        let body = codec.open_text(Place::Push { run, id: &id }, column(row, 2)?.unwrap_or_default())?;
        Ok(Mail::new(id, row.get(1)?, body))
    })?;
    mail.collect()
}

/// Says whether it is new.
fn remember(transaction: &Connection, (hash, expires_ms): &Trace) -> Result<bool, Fault> {
    let mut statement = transaction.prepare_cached("INSERT OR IGNORE INTO seen (hash, expires_ms) VALUES (?, ?)")?;
    Ok(statement.execute(params![hash, expires_ms])? == 1)
}

fn forget_old(transaction: &Connection, folder: &Path) -> Result<(), Fault> {
    let query = "SELECT (SELECT count(*) FROM seen), min(expires_ms)
        FROM (SELECT expires_ms FROM seen ORDER BY arrival DESC LIMIT ?)";
    let (count, soonest) = transaction.query_row(query, [RECENT as u32], |row| <(u32, i64)>::try_from(row))?;
    let limit = forget_before(count as usize, soonest, now_ms());
    let floor =
        transaction.query_row("SELECT max(expires_ms) FROM seen WHERE expires_ms < ?", [limit], |row| row.get(0))?;
    let Some(floor): Option<i64> = floor else { return Ok(()) };
    let floor = raise_floor(transaction, floor)?;
    transaction.execute("DELETE FROM seen WHERE expires_ms < ?", [limit])?;
    transaction.execute("DELETE FROM pushes WHERE expires_ms < ?", [limit])?;

    mirror(folder, &[(FLOOR.into(), floor)])?;
    let is_covered =
        |name: &str| parse(name).is_some_and(|(hash, expiry)| expiry < floor || (expiry == floor && hash != FLOOR));
    let mirrors = folder.join(USED_PUSHES);
    let covered = files::entries(&mirrors, is_covered);
    covered.and_then(|covered| covered.iter().try_for_each(|path| files::remove(path))).map_err(Fault::at(&mirrors))
}

fn raise_floor(transaction: &Connection, floor: i64) -> Result<i64, Fault> {
    let floor = database::fact(transaction, FLOOR)?.map_or(floor, |known: i64| known.max(floor));
    database::set_fact(transaction, FLOOR, floor)?;
    Ok(floor)
}

/// Fills `seen` in a database that is new or was of version 1, where used pushes stayed in `pushes`.
pub(super) fn recall(transaction: &Connection, folder: &Path) -> Result<(), Fault> {
    let (own, mirrors) = (salvage(transaction), folder.join(USED_PUSHES));
    // A full disk must not bar the upgrade, and a wipe tries this again.
    mirror(folder, &own).ok();
    let mirrored = files::entries(&mirrors, |_| true).map_err(Fault::at(&mirrors))?;
    let mut traces: Vec<_> = mirrored.iter().filter_map(|path| parse(path.file_name()?.to_str()?)).chain(own).collect();
    traces.sort_by_key(|(_, expires_ms)| *expires_ms);
    for trace in &traces {
        if trace.0 == FLOOR {
            raise_floor(transaction, trace.1)?;
        } else {
            remember(transaction, trace)?;
        }
    }
    transaction.execute("DELETE FROM pushes WHERE run IS NULL", [])?;
    Ok(())
}

/// All that can be read of a database of any version, in any state.
pub(super) fn salvage(connection: &Connection) -> Vec<Trace> {
    let rows = |query| -> Vec<Trace> {
        let Ok(mut statement) = connection.prepare(query) else { return Vec::new() };
        statement.query_map([], |row| Trace::try_from(row)).into_iter().flatten().map_while(Result::ok).collect()
    };
    let waiting = rows("SELECT id, expires_ms FROM pushes").into_iter().map(|(id, expiry)| (digest(id), expiry));
    let known = rows("SELECT hash, expires_ms FROM seen UNION ALL SELECT name, value FROM facts WHERE name = 'floor'");
    waiting.chain(known).filter(|(hash, _)| is_hash(hash) || hash == FLOOR).collect()
}

pub(super) fn mirror(folder: &Path, traces: &[Trace]) -> Result<(), Fault> {
    let mirrors = folder.join(USED_PUSHES);
    let write = || -> io::Result<()> {
        if !files::is_folder(&mirrors) {
            files::remove(&mirrors)?;
            files::make_folder(&mirrors)?;
            files::sync_folder(folder)?;
        }
        let paths = traces.iter().map(|(hash, expires_ms)| mirrors.join(format!("{hash}.{expires_ms}")));
        paths.filter(|path| path.symlink_metadata().is_err()).try_for_each(|path| files::make_file(&path).map(drop))?;
        files::sync_folder(&mirrors)
    };
    if traces.is_empty() { Ok(()) } else { write().map_err(Fault::at(&mirrors)) }
}

fn parse(name: &str) -> Option<Trace> {
    let (hash, expires_ms) = name.split_once('.').filter(|(hash, _)| is_hash(hash) || *hash == FLOOR)?;
    Some((hash.into(), expires_ms.parse().ok()?))
}
