//! Erasing a store by its files, so that it need not open.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::Connection;

use super::access::Handle;
use super::database::{self, APPLICATION_ID, Sharing};
use super::fault::{Fault, if_room};
use super::generation::Generation;
use super::layout::{CACHE, CALIBRATION, DEVICE_KEY, JOURNAL, LOCKS, MEMORY, MOVES, TOKENS, database_files};
use super::locks::{self, Lock};
use super::{files, pushes, reserve};

/// Where the header of a database has its application id.
const APPLICATION_ID_AT: usize = 68;

pub(super) fn wipe(handle: &Handle) -> Result<(), Fault> {
    let folder = &handle.folder;
    handle.disconnected(|| {
        if is_store(folder) {
            wipe_store(folder)?;
        }
        // The command line makes these two even where it has opened no store.
        CALIBRATION.erase(folder)?;
        wipe_device_key(folder)?;
        files::sync_folder(folder).map_err(Fault::at(folder))
    })
}

/// `locks/` is made before all else and is never removed, so a wipe that was cut short finds it too.
fn is_store(folder: &Path) -> bool {
    LOCKS.is_all_ours(folder) || files::is_folder(&folder.join(MOVES)) || has_our_header(&folder.join(JOURNAL))
}

fn wipe_store(folder: &Path) -> Result<(), Fault> {
    locks::refuse_live_owners(folder)?;
    let solitude = Lock::solitude(folder)?;
    locks::refuse_live_owners(folder)?;
    reserve::give_up(folder);
    let moves = folder.join(MOVES);
    if moves.is_symlink() {
        remove(&moves)?;
    }

    let database = Generation::current(folder)?.database;
    let connection = connect(&database);
    let is_foreign = connection.as_ref().is_some_and(is_foreign);
    let used = connection.filter(|_| !is_foreign).map(|connection| pushes::salvage(&connection)).unwrap_or_default();
    if_room(pushes::mirror(folder, &used))?;
    // The runs go first, so that none can be resumed without its memory.
    match solitude {
        _ if is_foreign => {}
        Some(_) => remove_database(folder, &database)?,
        None => fence_out(folder)?,
    }
    let mirrored = pushes::mirror(folder, &used);
    MEMORY.erase(folder)?;
    CACHE.erase(folder)?;
    TOKENS.erase(folder)?;
    LOCKS.empty(folder)?;
    mirrored.or_else(|_| pushes::mirror(folder, &used))
}

fn remove_database(folder: &Path, current: &Path) -> Result<(), Fault> {
    // A log without its database is ignored, but a database without its log would be an older one.
    let paths = database_files(&folder.join(JOURNAL)).into_iter().chain(database_files(current));
    paths.filter(|path| !files::is_folder(path)).try_for_each(|path| remove(&path))?;
    remove(&folder.join(MOVES))
}

/// A process has the database open, and may be frozen. Whatever it goes on to do must not count.
fn fence_out(folder: &Path) -> Result<(), Fault> {
    while !Generation::current(folder)?.abandon()? {}
    let mut generation = Generation::first(folder);
    while let Some(next) = generation.next()? {
        generation.retire()?;
        generation = next;
    }
    Ok(())
}

/// The user may have a file of that name too.
fn wipe_device_key(folder: &Path) -> Result<(), Fault> {
    let path = folder.join(DEVICE_KEY);
    let is_ours = start_of(&path, 16).is_some_and(|start| start.is_empty() || start.starts_with(b"agentlib-"));
    if is_ours { remove(&path) } else { Ok(()) }
}

/// A connection that can read, if there can be one.
fn connect(database: &Path) -> Option<Connection> {
    database.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    [Sharing::Shared, Sharing::Alone].into_iter().find_map(|sharing| {
        let connection = database::connect(database, sharing).ok()?;
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())).ok()?;
        Some(connection)
    })
}

/// Whether it is a sound database of some other program.
fn is_foreign(connection: &Connection) -> bool {
    let query = format!(
        "SELECT application_id != {APPLICATION_ID} AND EXISTS (SELECT 1 FROM sqlite_schema)
            AND (SELECT count(*) FROM sqlite_schema WHERE name IN ('runs', 'records', 'pushes')) < 3
        FROM pragma_application_id"
    );
    connection.query_row(&query, [], |row| row.get(0)).unwrap_or(false)
}

fn has_our_header(database: &Path) -> bool {
    let header = start_of(database, APPLICATION_ID_AT as u64 + 4).unwrap_or_default();
    header.get(APPLICATION_ID_AT..) == Some(&APPLICATION_ID.to_be_bytes())
}

/// Of an ordinary file.
fn start_of(path: &Path, length: u64) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(length).read_to_end(&mut start)).ok()?;
    Some(start)
}

fn remove(path: &Path) -> Result<(), Fault> {
    files::remove(path).map_err(Fault::at(path))
}
