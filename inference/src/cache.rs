//! An engine, and where its caches lie: one file for each run and model, within a limit for all.

use std::fs;
use std::path::{Path, PathBuf};

use agentlib_core::decode::{CacheFiles, Engine, EngineError, Interrupt, Logits, Occasion, Token};
use agentlib_core::digest::digest;
use agentlib_models::gguf::Gguf;

pub(crate) struct PrefixCache<'a> {
    engine: Box<dyn Engine + 'a>,
    /// Covers the model and the engine's format, if it has one.
    key: Option<String>,
    files: CacheFiles,
    /// The size of the own file when the limit was last checked.
    counted: u64,
}

impl<'a> PrefixCache<'a> {
    pub(crate) fn new(engine: Box<dyn Engine + 'a>, gguf: &Gguf, limit: u64) -> Self {
        let key = engine
            .cache_format()
            .filter(|_| limit > 0)
            .map(|format| digest(format!("{} {format}", gguf.fingerprint())));
        Self { engine, key, files: CacheFiles { limit, ..CacheFiles::default() }, counted: 0 }
    }

    /// Cuts the cache to a start of `wanted`, and returns its length. The last token is always
    /// left to feed, because its logits are needed.
    pub(crate) fn reuse(&mut self, wanted: &[Token], folder: Option<&str>) -> usize {
        let own = folder.zip(self.key.as_ref()).map(|(folder, key)| format!("{folder}/{key}.kv"));
        if own != self.files.own {
            (self.files.own, self.counted) = (own, 0);
        }
        self.engine.restore(&self.files, &wanted[..wanted.len() - 1]);
        self.engine.tokens().len()
    }

    /// Adds at least one token, and returns the logits that follow the last.
    pub(crate) fn feed(&mut self, tokens: &[Token], interrupt: &Interrupt) -> Result<&[f32], EngineError> {
        let batch = self.engine.max_batch();
        let (earlier, last) = tokens.split_at((tokens.len() - 1) / batch * batch);
        for chunk in earlier.chunks(batch) {
            self.engine.feed(chunk, Logits::None, interrupt)?;
        }
        self.engine.feed(last, Logits::Last, interrupt)
    }

    pub(crate) fn save(&mut self, occasion: Occasion) {
        self.engine.save(occasion);
        let Some(own) = self.files.own.as_deref().map(Path::new).filter(|_| occasion != Occasion::Prefilled) else {
            return;
        };
        let bytes = own.metadata().map_or(0, |file| file.len());
        if std::mem::replace(&mut self.counted, bytes) < bytes
            && let Some(root) = own.ancestors().nth(2)
        {
            evict(root, own, self.files.limit);
        }
    }
}

/// Removes the oldest caches of all runs until the rest fit the limit.
fn evict(root: &Path, newest: &Path, limit: u64) {
    let caches = entries(root)
        .flat_map(|run| entries(&run))
        .filter(|path| path.extension().is_some_and(|end| end == "kv" || end == "part"));
    let mut caches: Vec<_> = caches
        .filter_map(|path| path.metadata().ok().map(|file| (path == newest, file.modified().ok(), file.len(), path)))
        .collect();
    caches.sort();
    let mut total = 0;
    for (.., bytes, path) in caches.iter().rev() {
        total += bytes;
        if total > limit {
            fs::remove_file(path).ok();
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
