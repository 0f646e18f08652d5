//! What a process and its store hold.

use std::fs;
use std::path::Path;

use agentlib::RunState;
use serde::{Deserialize, Serialize};

/// SQLite's cache of pages comes and goes.
const HEAP_SLACK_KIB: u64 = 512;
/// What the allocator keeps depends on which thread freed what.
const RESIDENT_SLACK_KIB: u64 = 12 * 1024;
/// A pool of threads or connections gains one when two jobs happen to overlap.
const POOL_SLACK: u64 = 2;
/// SQLite empties its log at 1,000 pages.
const LOG_KIB: u64 = 5 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Gauges {
    /// In use, by Rust and by C.
    heap_kib: u64,
    /// With what the allocator keeps of freed memory.
    anonymous_kib: u64,
    /// What a copy of the run takes of the heap. Most of it is the transcript.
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
    pub(super) fn read(store: &Path, state: &str, cache_limit: u64) -> Self {
        let heap = heap_bytes();
        let with_copy = RunState::from_json(state).map(|_copy| heap_bytes()).unwrap();
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let field = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.split_whitespace().next().unwrap().parse().unwrap()
        };
        let entries = |folder: &Path| fs::read_dir(folder).unwrap().count() as u64;
        Self {
            heap_kib: u64::from(heap) / 1024 - state.len() as u64 / 1024,
            anonymous_kib: field("RssAnon:"),
            state_kib: u64::from(with_copy.saturating_sub(heap)) / 1024,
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
        assert!(growth(|at| at.threads) <= POOL_SLACK && growth(|at| at.open_files) <= POOL_SLACK);
        assert!(growth(|at| at.lock_files) == 0 && growth(|at| at.mappings) < 30);
        let (heap, state) = (growth(|at| at.heap_kib), growth(|at| at.state_kib));
        assert!(heap <= state + HEAP_SLACK_KIB, "the heap grew by {heap} KiB, and the state by {state}");
        let earlier_peak = fifths[..3].iter().copied().flatten().map(|at| at.anonymous_kib).max().unwrap();
        assert!(fifths[4].iter().any(|at| at.anonymous_kib <= earlier_peak + RESIDENT_SLACK_KIB));
        // What a killed process has added is counted only when another next makes room.
        assert!(all.iter().all(|at| at.cache_kib <= at.cache_limit_kib * 5 / 4 && at.log_kib <= LOG_KIB));
        assert!(all.iter().any(|at| at.cache_kib > at.cache_limit_kib / 2), "the caches never neared their limit");
    }
}

#[expect(unsafe_code)]
fn heap_bytes() -> u32 {
    /// glibc's `struct mallinfo`.
    #[repr(C)]
    struct Info([u32; 10]);
    unsafe extern "C" {
        safe fn mallinfo() -> Info;
    }
    let Info([_, _, _, _, mapped, _, _, in_arenas, ..]) = mallinfo();
    mapped + in_arenas
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
