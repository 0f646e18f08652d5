//! A list of tools in a file, for a cold start without the server.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use agentlib_core::digest::digest;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use super::Settings;
use super::listing::{Listed, MAX_LIST_BYTES};

const VERSION: u32 = 3;
const MAX_FILE_BYTES: u64 = 2 * MAX_LIST_BYTES as u64;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// Of `tools`. Damage that still parsed could make a tool seem safe to repeat.
    digest: String,
    tools: Vec<Listed>,
}

/// The address is hashed, because it may hold a key.
pub(super) fn path(cache_dir: &str, settings: &Settings) -> PathBuf {
    Path::new(cache_dir).join("mcp").join(format!("{}-{}.json", settings.name, digest(settings.url.as_str())))
}

/// Gives nothing if the file is missing, damaged or of another version.
pub(super) async fn load(path: PathBuf) -> Option<Vec<Listed>> {
    let read = move || {
        let mut json = Vec::new();
        File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut json).ok()?;
        let stored: Stored = serde_json::from_slice(&json).ok()?;
        (stored.version == VERSION && stored.digest == digest(serde_json::to_vec(&stored.tools).ok()?))
            .then_some(stored.tools)
    };
    spawn_blocking(read).await.ok()?
}

/// Does not wait for the disk: a file torn by a power cut is only a list to fetch again.
pub(super) async fn save(path: PathBuf, tools: Vec<Listed>) -> io::Result<()> {
    let write = move || {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let stored = Stored { version: VERSION, digest: digest(serde_json::to_vec(&tools)?), tools };
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(&stored)?)?;
        file.persist(&path)?;
        Ok(())
    };
    spawn_blocking(write).await?
}
