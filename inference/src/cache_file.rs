//! KV caches on disk, one for each run and model.
//!
//! A file is named `KEY.CRC.kv`. The key covers the model and the engine's format, and the CRC the
//! content. A cache can always be computed again, so any failure here only costs a prefill.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib_core::decode::{Engine, Token};
use agentlib_core::digest::digest;
use agentlib_models::gguf::Gguf;

/// A slow phone's rate, until a save has been timed.
const ASSUMED_BYTES_PER_SECOND: f64 = 200e6;

pub(crate) struct CacheFiles {
    gguf: Arc<Gguf>,
    key: OnceCell<String>,
    limit: u64,
    bytes_per_second: f64,
}

impl CacheFiles {
    pub(crate) fn new(gguf: Arc<Gguf>, limit: u64) -> Self {
        Self { gguf, key: OnceCell::new(), limit, bytes_per_second: ASSUMED_BYTES_PER_SECOND }
    }

    /// Loads the run's cache, if it has a sound one, and returns its tokens.
    pub(crate) fn load(&self, folder: &Path, engine: &mut dyn Engine) -> Option<Vec<Token>> {
        let path =
            self.files_of(folder, engine).find(|path| path.extension().is_some_and(|extension| extension == "kv"))?;
        let sound = self.verified_name(&path, engine).is_ok_and(|name| path.ends_with(name));
        let tokens = sound.then(|| engine.load(path.to_str()?).ok()).flatten();
        if tokens.is_none() {
            fs::remove_file(&path).ok();
        }
        tokens
    }

    /// Saves the cache, unless that would not end by `deadline`, and says whether it did. The
    /// folder is never created here, so that a deleted run stays deleted.
    pub(crate) fn save(
        &mut self,
        folder: &Path,
        engine: &mut dyn Engine,
        tokens: &[Token],
        deadline: Option<Instant>,
    ) -> bool {
        let (bytes, start) = (engine.cache_bytes(), Instant::now());
        let time_needed = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second);
        if bytes > self.limit || deadline.is_some_and(|deadline| start + time_needed > deadline) {
            return false;
        }
        let part = folder.join(format!("{}.part", self.key(engine)));
        let mut write = || {
            engine.save(part.to_str()?, tokens).ok()?;
            let path = folder.join(self.verified_name(&part, engine).ok()?);
            fs::rename(&part, &path).ok().map(|()| path)
        };
        let Some(path) = write() else {
            fs::remove_file(&part).ok();
            return false;
        };
        self.files_of(folder, engine).filter(|other| *other != path).for_each(|older| drop(fs::remove_file(older)));
        self.bytes_per_second = (bytes as f64 / start.elapsed().as_secs_f64()).clamp(1e6, 1e9);
        self.evict(folder.parent().unwrap_or(folder));
        true
    }

    /// Removes the oldest caches of all runs until the rest fit the limit.
    fn evict(&self, root: &Path) {
        let caches = entries(root)
            .flat_map(|run| entries(&run))
            .filter(|path| path.extension().is_some_and(|end| end == "kv" || end == "part"));
        let mut caches: Vec<_> = caches
            .filter_map(|path| path.metadata().ok().map(|file| (file.modified().ok(), file.len(), path)))
            .collect();
        caches.sort();
        let mut total = 0;
        for (_, bytes, path) in caches.iter().rev() {
            total += bytes;
            if total > self.limit {
                fs::remove_file(path).ok();
            }
        }
    }

    fn files_of(&self, folder: &Path, engine: &dyn Engine) -> impl Iterator<Item = PathBuf> {
        let ours =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(self.key(engine)));
        entries(folder).filter(ours).collect::<Vec<_>>().into_iter()
    }

    /// The name that a file with this content must have.
    fn verified_name(&self, path: &Path, engine: &dyn Engine) -> io::Result<String> {
        let mut reader = BufReader::with_capacity(1 << 18, File::open(path)?);
        let mut crc = crc32fast::Hasher::new();
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let count = bytes.len();
            crc.update(bytes);
            reader.consume(count);
        }
        Ok(format!("{}.{:08x}.kv", self.key(engine), crc.finalize()))
    }

    fn key(&self, engine: &dyn Engine) -> &str {
        self.key.get_or_init(|| digest(format!("{} {}", self.gguf.fingerprint(), engine.cache_format())))
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
