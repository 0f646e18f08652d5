//! A mapped file that others may change, cut or replace at any time.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use memmap2::Mmap;

use crate::limits::Demand;

/// To check a file's structure and a large vocabulary.
const CHECKING_BYTES: u64 = 8 << 20;

/// While it lives, it also watches over the mappings that an engine makes of the same file.
pub struct Mapping {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    guard: crate::bus_errors::Guard,
    map: Mmap,
    file: File,
    opened: Metadata,
    /// A change is never forgotten, even if the file's size and time are put back.
    spoiled: AtomicBool,
}

impl Mapping {
    /// Maps the file, if the process's limits have room for it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let opened = file.metadata()?;
        Demand { data: CHECKING_BYTES, other: opened.len() }.check()?;
        #[expect(unsafe_code)]
        // SAFETY: The mapping is read-only. Its users ask `is_intact` before they read it and before
        // they trust what they have read, and the guard covers the time between.
        let map = unsafe { Mmap::map(&file) }?;
        Ok(Self {
            #[cfg(any(target_os = "linux", target_os = "android"))]
            guard: crate::bus_errors::Guard::over(&map),
            map,
            file,
            opened,
            spoiled: AtomicBool::new(false),
        })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.opened.modified().ok()
    }

    /// Without the device's number, which may change at a restart.
    pub(super) fn stamp(&self) -> String {
        let file = &self.opened;
        format!("{} {} {:?} {}.{}", file.ino(), file.len(), self.modified(), file.ctime(), file.ctime_nsec())
    }

    /// Whether the bytes are still those that were opened. It costs one system call.
    pub fn is_intact(&self) -> bool {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if self.guard.has_tripped() {
            return false;
        }
        if !self
            .file
            .metadata()
            .is_ok_and(|now| (now.len(), now.modified().ok()) == (self.opened.len(), self.modified()))
        {
            self.spoiled.store(true, Relaxed);
        }
        !self.spoiled.load(Relaxed)
    }

    /// Whether opening `path` now could give other bytes. The inode's time also shows a copy that kept the file's.
    pub(super) fn is_replaced_at(&self, path: &Path) -> bool {
        let identity = |file: &Metadata| (file.dev(), file.ino(), file.ctime(), file.ctime_nsec());
        path.metadata()
            .map_or_else(|error| error.kind() != ErrorKind::NotFound, |now| identity(&now) != identity(&self.opened))
    }
}
