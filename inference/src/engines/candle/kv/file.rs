//! A file of slots, each of which can hold a block.
//!
//! It never shrinks, so no mapping of it can fault. Whoever writes to it holds its lock.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use fs4::FileExt;
use memmap2::{Mmap, MmapMut, MmapOptions};
use same_file::Handle;

use super::block::{Layout, Seal};

/// More than any context needs. A longer file is not ours.
const MAX_SLOTS: u64 = 1 << 16;

pub(super) struct SlotFile {
    path: PathBuf,
    handle: Handle,
    layout: Layout,
}

impl SlotFile {
    pub(super) fn to_read(path: &Path, layout: Layout) -> io::Result<Self> {
        Ok(Self { path: path.into(), handle: Handle::from_path(path)?, layout })
    }

    /// Its folder is never created here, so that a deleted run stays deleted.
    pub(super) fn to_write(path: &Path, layout: Layout) -> io::Result<Self> {
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
        let mut file = open()?;
        // The run was taken over in mid-turn. The old owner writes on, to a file with no name.
        if File::try_lock(&file).is_err() {
            fs::remove_file(path)?;
            file = open()?;
            File::try_lock(&file)?;
        }
        Ok(Self { path: path.into(), handle: Handle::from_file(file)?, layout })
    }

    pub(super) fn is_at(&self, path: &Path) -> bool {
        self.path == path && Handle::from_path(path).is_ok_and(|found| found == self.handle)
    }

    pub(super) fn lock(&self) -> bool {
        File::try_lock(self.handle.as_file()).is_ok()
    }

    pub(super) fn unlock(&self) {
        // It ends with the process at the latest.
        File::unlock(self.handle.as_file()).ok();
    }

    /// The seals that the file holds, each with its slot. Nothing is verified yet.
    pub(super) fn seals(&self) -> Vec<(usize, Seal)> {
        let (mut file, slot_bytes) = (self.handle.as_file(), self.layout.slot_bytes() as u64);
        let slots = file.metadata().map_or(0, |file| file.len() / slot_bytes).min(MAX_SLOTS);
        let read = |slot: u64| {
            let mut bytes = [0; Seal::BYTES];
            file.seek(SeekFrom::Start(slot * slot_bytes + self.layout.data_bytes as u64)).ok()?;
            file.read_exact(&mut bytes).ok()?;
            Some((slot as usize, Seal::from_bytes(&bytes)?))
        };
        (0..slots).filter_map(read).collect()
    }

    /// Maps a slot that [`seals`](Self::seals) has listed.
    pub(super) fn map(&self, slot: usize) -> io::Result<Mmap> {
        // SAFETY: The file never shrinks. Only full blocks that verify stay mapped, and a shared
        // file holds one chain of tokens, so its writer never changes such a block.
        unsafe { self.options(slot).map(self.handle.as_file()) }
    }

    /// Reserves the slot's space first, because a page that finds none is a SIGBUS.
    pub(super) fn map_mut(&self, slot: usize) -> io::Result<MmapMut> {
        self.handle.as_file().allocate((slot as u64 + 1) * self.layout.slot_bytes() as u64)?;
        // SAFETY: The file never shrinks, the slot's space is reserved, and the cache uses the
        // mapping only while it holds the lock.
        unsafe { self.options(slot).map_mut(self.handle.as_file()) }
    }

    fn options(&self, slot: usize) -> MmapOptions {
        let mut options = MmapOptions::new();
        options.offset(slot as u64 * self.layout.slot_bytes() as u64).len(self.layout.slot_bytes());
        options
    }
}
