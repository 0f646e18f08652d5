use std::collections::HashSet;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use agentlib_core::digest::digest;
use agentlib_core::vfs::{Files, MAX_FILE_BYTES, Mount, Node, Piece, Stat, VfsError};
use cap_std::fs::{Dir, OpenOptions};
use unicode_normalization::UnicodeNormalization;

/// Our own files in the folder, which tools can neither see nor write.
const RESERVED: &str = ".agentlib-";
/// Holds a hash of each local-only path, one to a line.
const LABELS: &str = ".agentlib-local-only";
const HASH_BYTES: usize = 32;

/// A real folder in the Vfs. Neither `..` nor a symbolic link leads out of it.
#[derive(Debug)]
pub struct FolderMount {
    root: Dir,
    local_only: bool,
    labels: Mutex<Labels>,
}

/// What the file of labels held when it had this length and time. Each read of any file asks for it.
#[derive(Debug, Default)]
struct Labels {
    stamp: Option<(u64, SystemTime)>,
    hashes: HashSet<String>,
}

impl FolderMount {
    /// Opens the folder at `path`, and creates it if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, VfsError> {
        let path = path.as_ref();
        let opened =
            std::fs::create_dir_all(path).and_then(|()| Dir::open_ambient_dir(path, cap_std::ambient_authority()));
        let root = opened.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => VfsError::NotFolder(path.display().to_string()),
            _ => failure(&path.display().to_string(), &error),
        })?;
        Ok(Self { root, local_only: false, labels: Mutex::default() })
    }

    /// Makes every run that reads or lists anything in it local-only.
    #[must_use]
    pub fn local_only(self) -> Self {
        Self { local_only: true, ..self }
    }

    /// The path relative to the folder, with its links followed.
    fn resolve(&self, path: &str) -> Result<PathBuf, VfsError> {
        let relative = Path::new(".").join(path.trim_start_matches('/'));
        let resolved = match present(path, self.root.canonicalize(&relative))? {
            Some(resolved) => resolved,
            None => {
                let parent = present(path, self.root.canonicalize(relative.parent().unwrap_or(&relative)))?;
                parent.zip(relative.file_name()).map_or(relative.clone(), |(parent, name)| parent.join(name))
            }
        };
        if resolved.iter().any(|name| is_reserved(&name.to_string_lossy())) {
            return Err(VfsError::BadPath(format!("{path}: names that start with {RESERVED} are reserved")));
        }
        Ok(resolved
            .strip_prefix(".")
            .ok()
            .filter(|rest| rest.file_name().is_some())
            .map_or(resolved.clone(), Path::to_owned))
    }

    /// Lower case and composed, because phones' file systems may take either spelling for the same file.
    fn label_of(&self, path: &str) -> Result<String, VfsError> {
        Ok(digest(self.resolve(path)?.to_string_lossy().to_lowercase().nfc().collect::<String>()))
    }

    fn stamp_of_labels(&self) -> Result<Option<(u64, SystemTime)>, VfsError> {
        present(LABELS, self.root.metadata(LABELS).and_then(|file| Ok((file.len(), file.modified()?.into_std()))))
    }

    fn labels(&self) -> Result<MutexGuard<'_, Labels>, VfsError> {
        let (mut labels, stamp) = (crate::lock(&self.labels), self.stamp_of_labels()?);
        if labels.stamp != stamp {
            let text = present(LABELS, self.root.read_to_string(LABELS))?.unwrap_or_default();
            // A line that a power cut has torn runs into the next, so a hash can start anywhere.
            let starts =
                text.lines().flat_map(|line| (0..line.len()).filter_map(|start| line.get(start..start + HASH_BYTES)));
            *labels = Labels { stamp, hashes: starts.map(String::from).collect() };
        }
        Ok(labels)
    }

    fn stat_resolved(&self, path: &str, resolved: &Path) -> Result<Option<Stat>, VfsError> {
        match present(path, self.root.metadata(resolved))? {
            None => Ok(None),
            Some(metadata) if metadata.is_dir() => Ok(Some(Stat::Folder)),
            Some(metadata) if metadata.is_file() => Ok(Some(Stat::File(metadata.len()))),
            Some(_) => Err(VfsError::BadPath(format!("{path}: is neither a file nor a folder"))),
        }
    }

    fn write_beside(&self, target: &Path, temporary: &Path, content: &[u8]) -> io::Result<()> {
        let permissions = self.root.metadata(target).ok().map(|metadata| metadata.permissions());
        if permissions.as_ref().is_some_and(|permissions| permissions.readonly()) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let mut file = self.root.create(temporary)?;
        permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
        file.write_all(content)?;
        file.sync_all()
    }
}

impl Files for FolderMount {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        self.stat_resolved(path, &self.resolve(path)?)
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        let resolved = self.resolve(path)?;
        match self.stat_resolved(path, &resolved)? {
            None => Ok(None),
            Some(Stat::Folder) => Ok(Some(Node::Folder)),
            Some(Stat::File(length)) if length > MAX_FILE_BYTES as u64 => Err(VfsError::TooLarge(path.into())),
            Some(Stat::File(length)) => {
                let mut bytes = Vec::with_capacity(length as usize);
                let read = self.root.open(resolved).and_then(|mut file| file.read_to_end(&mut bytes));
                Ok(present(path, read)?.map(|_| Node::File(bytes.into())))
            }
        }
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        let entries = present(path, self.root.read_dir(self.resolve(path)?))?.into_iter().flatten();
        let names = entries.map(|entry| entry.map(|entry| entry.file_name().to_string_lossy().into_owned()));
        let names: Vec<_> = names.collect::<Result<_, _>>().map_err(|error| failure(path, &error))?;
        Ok(names.into_iter().filter(|name| !is_reserved(name)).collect())
    }

    fn read_piece(&self, path: &str, offset: u64, length: usize) -> Result<Option<Piece>, VfsError> {
        let resolved = self.resolve(path)?;
        let Some(Stat::File(size)) = self.stat_resolved(path, &resolved)? else { return Ok(None) };
        let read = || {
            let mut file = self.root.open(resolved)?.into_std();
            let modified = file.metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            let mut bytes = Vec::with_capacity(size.saturating_sub(offset).min(length as u64) as usize);
            file.seek(SeekFrom::Start(offset))?;
            file.take(length as u64).read_to_end(&mut bytes)?;
            Ok(Piece::new(bytes, modified.as_nanos() ^ (u128::from(size) << 64)))
        };
        present(path, read())
    }
}

impl Mount for FolderMount {
    fn replace(&self, path: &str, expected: Option<&Node>, node: Option<&Node>) -> Result<(), VfsError> {
        let failed = |error: io::Error| failure(path, &error);
        let target = self.resolve(path)?;
        let parent = Path::new(".").join(target.parent().unwrap_or(&target));
        let folder = self.root.open(&parent).map_err(failed)?.into_std();
        // Other runs wait for this lock. A holder that is frozen delays them by a second at most.
        for _ in 0..200 {
            match fs4::FileExt::try_lock(&folder) {
                Err(fs4::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                _ => break,
            }
        }
        // The name is fixed, so that what a kill leaves behind is replaced on resume.
        let temporary = parent.join(format!("{RESERVED}{}", digest(path)));
        let swap = || {
            if let Some(Node::File(content)) = node {
                self.write_beside(&target, &temporary, content).map_err(failed)?;
            }
            // Checked as late as can be, for the sake of programs that take no lock.
            if self.read(path)?.as_ref() != expected {
                return Err(VfsError::Conflict(path.into()));
            }
            let swapped = match (expected, node) {
                (_, Some(Node::File(_))) => self.root.rename(&temporary, &self.root, &target),
                (_, Some(Node::Folder)) => self.root.create_dir(&target),
                (Some(Node::Folder), None) => self.root.remove_dir(path.trim_start_matches('/')),
                (_, None) => self.root.remove_file(path.trim_start_matches('/')),
            };
            swapped.and_then(|()| folder.sync_all()).map_err(failed)
        };
        swap().inspect_err(|_| drop(self.root.remove_file(&temporary)))
    }

    fn is_local_only(&self, path: &str) -> Result<bool, VfsError> {
        let labels = self.labels()?;
        Ok(self.local_only || (!labels.hashes.is_empty() && labels.hashes.contains(&self.label_of(path)?)))
    }

    fn label_local_only(&self, path: &str) -> Result<(), VfsError> {
        let (hash, mut known) = (self.label_of(path)?, self.labels()?);
        if self.local_only || known.hashes.contains(&hash) {
            return Ok(());
        }
        let line = format!("{hash}\n");
        let append = || {
            let mut labels = self.root.open_with(LABELS, OpenOptions::new().append(true).create(true))?;
            labels.write_all(line.as_bytes())?;
            labels.sync_all()?;
            self.root.open(".")?.sync_all()
        };
        append().map_err(|error| failure(LABELS, &error))?;
        // Unless another has added to it too, it need not be read again.
        let expected = known.stamp.map_or(0, |(length, _)| length) + line.len() as u64;
        known.stamp = self.stamp_of_labels()?.filter(|(length, _)| *length == expected).or(known.stamp);
        known.hashes.insert(hash);
        Ok(())
    }
}

fn is_reserved(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with(RESERVED)
}

fn present<T>(path: &str, outcome: io::Result<T>) -> Result<Option<T>, VfsError> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some).map_err(|error| failure(path, &error)),
    }
}

fn failure(path: &str, error: &io::Error) -> VfsError {
    VfsError::Io(format!("{path}: {error}"))
}
