//! A file of slots, each of which can hold a block.
//!
//! It is not locked, and others may cut, change or delete it at any time. Its size and time tell of that.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::time::{Duration, SystemTime};

use agentlib_models::limits::Demand;
use memmap2::{Mmap, MmapMut, MmapOptions};

use super::block::{Block, Layout, Seal};

/// More than any context needs. A longer file is not ours.
const MAX_SLOTS: u64 = 1 << 16;
const OWNER_ONLY: u32 = 0o600;

pub(super) struct SlotFile {
    file: File,
    layout: Layout,
    /// As it was when we opened it, or last wrote to it.
    pub(super) trusted: Option<Stamp>,
    #[cfg(any(target_os = "linux", target_os = "android"))]
    guard: std::sync::OnceLock<agentlib_models::bus_errors::Guard>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    bytes: u64,
    modified: SystemTime,
}

impl SlotFile {
    pub(super) fn to_read(path: &str, layout: Layout) -> io::Result<Self> {
        Ok(Self::new(File::open(path)?, layout))
    }

    /// Its folder is never created here, so that a deleted run stays deleted.
    pub(super) fn to_write(path: &str, layout: Layout) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(OWNER_ONLY).open(path)?;
        if file.metadata()?.permissions().mode() & 0o077 != 0 {
            // Some file systems have no modes.
            file.set_permissions(Permissions::from_mode(OWNER_ONLY)).ok();
        }
        Ok(Self::new(file, layout))
    }

    fn new(file: File, layout: Layout) -> Self {
        let unstamped = Self {
            file,
            layout,
            trusted: None,
            #[cfg(any(target_os = "linux", target_os = "android"))]
            guard: std::sync::OnceLock::new(),
        };
        Self { trusted: unstamped.stamp(), ..unstamped }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let identity = |of: &Self| of.file.metadata().ok().map(|file| (file.dev(), file.ino()));
        identity(self).is_some_and(|own| Some(own) == identity(other))
    }

    /// There is none if it cannot be read any more.
    pub(super) fn stamp(&self) -> Option<Stamp> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if self.guard.get().is_some_and(agentlib_models::bus_errors::Guard::has_tripped) {
            return None;
        }
        let file = self.file.metadata().ok()?;
        Some(Stamp { bytes: file.len(), modified: file.modified().ok()? })
    }

    /// The stamp after a write. Its time is put back a little, so that a write in the clock's same tick shows.
    pub(super) fn restamp(&self) -> Option<Stamp> {
        self.file.set_modified(self.stamp()?.modified.checked_sub(Duration::from_micros(1))?).ok();
        self.stamp()
    }

    pub(super) fn is_unchanged(&self) -> bool {
        self.trusted.is_some() && self.stamp() == self.trusted
    }

    /// The seals that the file holds, each with its slot. Nothing is verified yet.
    pub(super) fn seals(&self) -> Vec<(usize, Seal)> {
        let slots = self.stamp().map_or(0, |stamp| stamp.bytes / self.layout.slot_bytes() as u64).min(MAX_SLOTS);
        (0..slots as usize).filter_map(|slot| Some((slot, self.seal(slot)?))).collect()
    }

    pub(super) fn seal(&self, slot: usize) -> Option<Seal> {
        let mut bytes = [0; Seal::BYTES];
        self.file.read_exact_at(&mut bytes, self.start(slot) + self.layout.data_bytes as u64).ok()?;
        Seal::from_bytes(&bytes)
    }

    /// A copy of the slot's data, if it is what `seal` says.
    pub(super) fn read(&self, slot: usize, seal: &Seal) -> Option<MmapMut> {
        let mut data = Block::pages(self.layout).ok()?;
        self.read_into(slot, seal, &mut data).then_some(data)
    }

    /// Says whether it is what `seal` says.
    pub(super) fn read_into(&self, slot: usize, seal: &Seal, data: &mut [u8]) -> bool {
        self.file.read_exact_at(data, self.start(slot)).is_ok() && seal.fits(data)
    }

    /// The slot's data where it lies, if it is what `seal` says.
    pub(super) fn map(&self, slot: usize, seal: &Seal) -> Option<Mmap> {
        self.stamp().filter(|stamp| self.start(slot + 1) <= stamp.bytes)?;
        Demand { data: 0, other: self.layout.data_bytes as u64 }.check().ok()?;
        let mut options = MmapOptions::new();
        options.offset(self.start(slot)).len(self.layout.data_bytes).populate();
        #[expect(unsafe_code)]
        // SAFETY: The mapping is read-only. The cache compares stamps before it reads it and before
        // it trusts what it has read, and the guard covers the time between.
        let data = unsafe { options.map(&self.file) }.ok()?;
        #[cfg(any(target_os = "linux", target_os = "android"))]
        self.guard.get_or_init(|| agentlib_models::bus_errors::Guard::over(&data));
        seal.fits(&data).then_some(data)
    }

    /// The seal goes first, so that another writer who has the slot mapped sees that it is taken.
    pub(super) fn write(&self, slot: usize, data: &[u8], seal: &Seal) -> io::Result<()> {
        let mut rest = seal.to_bytes();
        rest.resize(self.layout.slot_bytes() - data.len(), 0);
        self.file.write_all_at(&rest, self.start(slot) + data.len() as u64)?;
        self.file.write_all_at(data, self.start(slot))
    }

    fn start(&self, slot: usize) -> u64 {
        slot as u64 * self.layout.slot_bytes() as u64
    }
}
