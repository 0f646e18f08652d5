//! What in a store's folder is the store's. The user may keep anything else there.

use std::fs;
use std::path::{Path, PathBuf};

use agentlib_core::digest::digest;

use super::fault::Fault;
use super::files;

pub(super) const JOURNAL: &str = "journal.db";
pub(super) const MOVES: &str = "journal.moves";
pub(super) const RESERVE: &str = "journal.reserve";
pub(super) const USED_PUSHES: &str = "journal.pushes";
pub(super) const DEVICE_KEY: &str = "device.key";
pub(super) const SHARED_CACHE: &str = "cache/shared";

/// A folder with a common name, in which ours are told from the user's by their names.
pub(super) struct Shelf {
    name: &'static str,
    is_ours: fn(&str) -> bool,
}

pub(super) const MEMORY: Shelf = Shelf { name: "memory", is_ours: is_hash };
pub(super) const CACHE: Shelf = Shelf { name: "cache", is_ours: |name| is_hash(name) || name == "shared" };
pub(super) const LOCKS: Shelf = Shelf { name: "locks", is_ours: |name| name.parse::<u64>().is_ok() };
pub(super) const TOKENS: Shelf = Shelf { name: "tokens", is_ours: |name| name.split('.').next().is_some_and(is_hash) };
pub(super) const CALIBRATION: Shelf =
    Shelf { name: "calibration", is_ours: |name| name.split_once('.').is_some_and(|(stem, _)| is_hash(stem)) };

impl Shelf {
    pub(super) fn path(&self, folder: &Path) -> PathBuf {
        folder.join(self.name)
    }

    /// The place of a run or an agent.
    pub(super) fn place(&self, folder: &Path, name: &str) -> PathBuf {
        self.path(folder).join(digest(name))
    }

    pub(super) fn ours(&self, folder: &Path) -> Result<Vec<PathBuf>, Fault> {
        let path = self.path(folder);
        files::entries(&path, self.is_ours).map_err(Fault::at(&path))
    }

    pub(super) fn is_all_ours(&self, folder: &Path) -> bool {
        let path = self.path(folder);
        files::is_folder(&path) && files::entries(&path, |name| !(self.is_ours)(name)).is_ok_and(|rest| rest.is_empty())
    }

    pub(super) fn empty(&self, folder: &Path) -> Result<(), Fault> {
        let (path, ours) = (self.path(folder), self.ours(folder)?);
        ours.iter().try_for_each(|entry| files::remove(entry).map_err(Fault::at(entry)))?;
        if ours.is_empty() { Ok(()) } else { files::sync_folder(&path).map_err(Fault::at(&path)) }
    }

    /// Empties it, and removes it unless the user has something there.
    pub(super) fn erase(&self, folder: &Path) -> Result<(), Fault> {
        self.empty(folder)?;
        fs::remove_dir(self.path(folder)).ok();
        Ok(())
    }
}

/// A database's own file, and those that SQLite keeps beside it.
pub(super) fn database_files(database: &Path) -> [PathBuf; 4] {
    ["", "-wal", "-journal", "-shm"].map(|suffix| {
        let mut name = database.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

/// Closes to others a store that an earlier release made, or a folder that the user did.
pub(super) fn close_to_others(folder: &Path) {
    let journal = folder.join(JOURNAL);
    if !files::is_open_to_others(folder) && !files::is_open_to_others(&journal) {
        return;
    }
    for shelf in [MEMORY, CACHE, LOCKS, CALIBRATION] {
        let ours = shelf.ours(folder).unwrap_or_default();
        ours.iter().for_each(|entry| files::close_tree(entry));
        if !ours.is_empty() || shelf.is_all_ours(folder) {
            files::close(&shelf.path(folder));
        }
    }
    [MOVES, RESERVE, USED_PUSHES].iter().for_each(|name| files::close_tree(&folder.join(name)));
    // These two go last, so that the next opening finishes what a kill has cut short.
    database_files(&journal).iter().rev().for_each(|path| files::close(path));
    files::close(folder);
}

pub(super) fn is_hash(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
