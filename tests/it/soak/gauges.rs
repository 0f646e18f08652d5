//! What a process and its store hold.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// What the allocator may keep of memory that was freed.
const SLACK_KIB: u64 = 2048;
/// SQLite empties its log at 1,000 pages.
const LOG_KIB: u64 = 5 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Gauges {
    anonymous_kib: u64,
    /// The run's export, most of which is its transcript.
    state_kib: u64,
    threads: u64,
    open_files: u64,
    mappings: u64,
    lock_files: u64,
    log_kib: u64,
    cache_kib: u64,
    cache_limit_kib: u64,
}

impl Gauges {
    pub(super) fn read(store: &Path, state_bytes: usize, cache_limit: u64) -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let field = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.split_whitespace().next().unwrap().parse().unwrap()
        };
        let entries = |folder: &Path| fs::read_dir(folder).unwrap().count() as u64;
        Self {
            anonymous_kib: field("RssAnon:"),
            state_kib: state_bytes as u64 / 1024,
            threads: field("Threads:"),
            open_files: entries(Path::new("/proc/self/fd")),
            mappings: fs::read_to_string("/proc/self/maps").unwrap().lines().count() as u64,
            lock_files: entries(&store.join("locks")),
            log_kib: bytes_in(&store.join("journal.db-wal")) / 1024,
            cache_kib: bytes_in(&store.join("cache")) / 1024,
            cache_limit_kib: cache_limit / 1024,
        }
    }

    /// Compares the last fifth with the second, since the first fills pools and caches.
    pub(super) fn assert_level(all: &[Self]) {
        let fifths: Vec<_> = all.chunks(all.len() / 5).collect();
        // The least, because a thread or a socket that is about to end may be counted.
        let growth = |gauge: fn(&Self) -> u64| {
            let least = |fifth: &[Self]| fifth.iter().map(gauge).min().unwrap();
            least(fifths[4]).saturating_sub(least(fifths[1]))
        };
        assert_eq!([growth(|at| at.threads), growth(|at| at.open_files), growth(|at| at.lock_files)], [0; 3]);
        assert!(growth(|at| at.mappings) < 20);
        let (memory, state) = (growth(|at| at.anonymous_kib), growth(|at| at.state_kib));
        assert!(memory <= 4 * state + SLACK_KIB, "memory grew by {memory} KiB, and the state by {state}");
        assert!(all.iter().all(|at| at.cache_kib <= at.cache_limit_kib && at.log_kib <= LOG_KIB));
        assert!(all.iter().any(|at| at.cache_kib > at.cache_limit_kib / 2), "the caches never neared their limit");
    }
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
