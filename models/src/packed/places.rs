//! Where a model's cache is kept: beside a model of the models folder, and else in a folder that the app names.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{Layout, Packed, Report, Sibling};
use crate::ModelsError;
use crate::error::AtPath;
use crate::gguf::Gguf;
use crate::job::LOCK_FILE;

const EXTENSION: &str = "packed";

impl Packed {
    /// Where a model's cache is looked for first.
    pub fn beside(model: &Path) -> PathBuf {
        model.with_added_extension(EXTENSION)
    }

    /// All places where it is looked for.
    pub fn places(gguf: &Gguf, folder: Option<&Path>) -> impl Iterator<Item = PathBuf> + use<> {
        [Self::beside(gguf.path())].into_iter().chain(folder.map(|folder| in_folder(gguf, folder)))
    }

    /// The first of them that is whole, and in this layout.
    pub fn find(gguf: &Gguf, folder: Option<&Path>, layout: Layout) -> Option<Self> {
        let mut opened = Self::places(gguf, folder).filter_map(|path| Self::open(gguf, &path).ok());
        opened.find(|packed| packed.layout == layout)
    }

    /// Makes the cache. It puts nothing beside a file of the app's own, unless the app has done so.
    pub fn make(gguf: &Gguf, folder: &Path, layout: Layout, report: Report<'_>) -> Result<(), ModelsError> {
        let beside = Self::beside(gguf.path());
        if beside.exists() || Sibling::Part.of(&beside).exists() || beside.with_file_name(LOCK_FILE).exists() {
            match Self::write(gguf, &beside, layout, report) {
                Err(ModelsError::Io { source, .. }) if is_read_only(&source) => {}
                outcome => return outcome,
            }
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)?;
        let (path, model) = (in_folder(gguf, folder), std::path::absolute(gguf.path()).at(gguf.path())?);
        remove_orphans(folder, &model, &path);
        fs::write(Sibling::Source.of(&path), model.as_os_str().as_bytes()).at(&path)?;
        Self::write(gguf, &path, layout, report)
    }
}

/// Not named by its path, because iOS moves an app's folders.
fn in_folder(gguf: &Gguf, folder: &Path) -> PathBuf {
    folder.join(gguf.fingerprint()).with_extension(EXTENSION)
}

fn is_read_only(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::PermissionDenied | std::io::ErrorKind::ReadOnlyFilesystem)
}

/// Those are the caches of files that are gone, and of earlier files at the path of `model`.
fn remove_orphans(folder: &Path, model: &Path, kept: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path().with_extension("")) {
        let is_other_cache = path.extension() == Some(EXTENSION.as_ref()) && path != kept;
        if let Some(Ok(source)) = is_other_cache.then(|| fs::read(Sibling::Source.of(&path))) {
            let source = Path::new(OsStr::from_bytes(&source));
            if source == model || !source.exists() {
                Packed::remove(&path);
            }
        }
    }
}
