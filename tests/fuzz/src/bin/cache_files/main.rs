//! A damaged cache file costs time and nothing else. An input's first byte picks the kind of file.
//!
//! The readers are private to engines that are slow to build. So their source files are compiled
//! in here, beside stand-ins for the few things that they use of those engines.

#![no_main]

extern crate self as agentlib_pass;

mod blocks;
mod calibration;
mod context;
mod index;
mod kernels;

#[path = "../../../../../inference/src/engines/llama/file.rs"]
mod file;
#[path = "../../../../../inference/src/engines/tuned/kv/mod.rs"]
mod kv;
#[expect(dead_code)]
#[path = "../../../../../inference/src/model/calibration/readings.rs"]
mod readings;

use calibration::EngineKind;
use context::Checkpoint;
use kernels::{BLOCK, CacheView, Team};

const BATCHES: [usize; 3] = [2, 4, 8];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input.split_first() {
        Some((b'{', json)) => calibration::check(json),
        Some((b'l', bytes)) => index::check(bytes),
        Some((_, moves)) => blocks::check(moves),
        None => {}
    }
});

/// A file's path, with nothing there.
fn fresh(name: &str) -> String {
    let path = format!("{}/{name}", std::env::temp_dir().display());
    std::fs::remove_file(&path).ok();
    path
}
