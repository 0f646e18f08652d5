//! The command line's OAuth tokens: a file for each server, apart from the journal and from any export.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use super::SqliteStore;
use super::cipher::Place;
use super::fault::Fault;
use super::files;
use super::layout::TOKENS;
use crate::store::StoreError;

#[doc(hidden)]
impl SqliteStore {
    pub fn tokens(&self, server: &str) -> Result<Option<String>, StoreError> {
        let path = TOKENS.place(&self.0.folder, server);
        let stored = files::present(fs::read(&path)).map_err(Fault::at(&path))?;
        // Damage costs only a sign-in.
        Ok(stored.and_then(|stored| self.0.codec.open_text(Place::Tokens { server }, &stored).ok()))
    }

    pub fn set_tokens(&self, server: &str, tokens: &str) -> Result<(), StoreError> {
        self.check_key()?;
        let (path, stored) = (self.tokens_path(server)?, self.0.codec.seal(Place::Tokens { server }, tokens)?);
        let write = || -> io::Result<()> {
            let draft = path.with_extension("new");
            let mut file = files::make_file(&draft)?;
            file.set_len(0).and_then(|()| file.write_all(stored.bytes())).and_then(|()| file.sync_all())?;
            fs::rename(draft, &path).and_then(|()| files::sync_folder(&TOKENS.path(&self.0.folder)))
        };
        Ok(write().map_err(Fault::at(&path))?)
    }

    /// Says whether there were any.
    pub fn erase_tokens(&self, server: &str) -> Result<bool, StoreError> {
        let path = TOKENS.place(&self.0.folder, server);
        let existed = path.exists();
        files::remove(&path.with_extension("new")).and_then(|()| files::remove(&path)).map_err(Fault::at(&path))?;
        Ok(existed)
    }

    /// The file that a process locks while it renews them.
    pub fn tokens_lock(&self, server: &str) -> Result<File, StoreError> {
        let path = self.tokens_path(server)?.with_extension("lock");
        Ok(files::make_file(&path).map_err(Fault::at(&path))?)
    }

    fn tokens_path(&self, server: &str) -> Result<PathBuf, Fault> {
        let shelf = TOKENS.path(&self.0.folder);
        files::make_folder(&shelf).map_err(Fault::at(&shelf))?;
        Ok(TOKENS.place(&self.0.folder, server))
    }
}
