//! An engine and the tokens in its cache, kept in step.

use std::path::{Path, PathBuf};
use std::time::Instant;

use agentlib_core::decode::{Engine, EngineError, Interrupt, Logits, Token};

use crate::cache_file::CacheFiles;

/// Fewer unsaved tokens than this are quicker to compute again than to save.
const WORTH_SAVING: usize = 128;

pub(crate) struct PrefixCache<'a> {
    engine: Box<dyn Engine + 'a>,
    /// What the engine was fed. It may hold fewer after an error, and `position` says how many.
    tokens: Vec<Token>,
    files: CacheFiles,
    /// The cache folder of the run that had the last turn.
    folder: Option<PathBuf>,
    /// How many of the tokens are also in that folder's file.
    saved: usize,
}

impl<'a> PrefixCache<'a> {
    pub(crate) fn new(engine: Box<dyn Engine + 'a>, files: CacheFiles) -> Self {
        Self { engine, tokens: Vec::new(), files, folder: None, saved: 0 }
    }

    /// Cuts the cache to a start of `wanted`, and returns its length. The last token is always
    /// left to feed, because its logits are needed.
    pub(crate) fn reuse(&mut self, wanted: &[Token], folder: Option<&str>) -> usize {
        let folder = folder.map(Path::new);
        if folder != self.folder.as_deref() {
            self.save(None);
            (self.folder, self.saved) = (folder.map(Path::to_owned), 0);
            if let Some(loaded) = folder.and_then(|folder| self.files.load(folder, &mut *self.engine)) {
                (self.saved, self.tokens) = (loaded.len(), loaded);
            }
        }
        self.settle();
        let shared =
            self.tokens.iter().zip(&wanted[..wanted.len() - 1]).take_while(|(cached, wanted)| cached == wanted).count();
        self.engine.rewind(shared);
        self.settle();
        self.tokens.len()
    }

    /// Adds at least one token, and returns the logits that follow the last.
    pub(crate) fn feed(&mut self, tokens: &[Token], interrupt: &Interrupt) -> Result<&[f32], EngineError> {
        let batch = self.engine.max_batch();
        let (earlier, last) = tokens.split_at((tokens.len() - 1) / batch * batch);
        self.tokens.extend_from_slice(tokens);
        for chunk in earlier.chunks(batch) {
            self.engine.feed(chunk, Logits::None, interrupt)?;
        }
        self.engine.feed(last, Logits::Last, interrupt)
    }

    /// A save rewrites the whole file. Waiting until a fifth of it is new bounds the flash wear.
    pub(crate) fn save_if_worthwhile(&mut self) {
        self.settle();
        if self.tokens.len() - self.saved >= WORTH_SAVING.max(self.saved / 4) {
            self.save(None);
        }
    }

    pub(crate) fn save(&mut self, deadline: Option<Instant>) {
        self.settle();
        if let Some(folder) = self.folder.as_deref().filter(|_| self.tokens.len() > self.saved)
            && self.files.save(folder, &mut *self.engine, &self.tokens, deadline)
        {
            self.saved = self.tokens.len();
        }
    }

    fn settle(&mut self) {
        self.tokens.truncate(self.engine.position());
        self.saved = self.saved.min(self.tokens.len());
    }
}
