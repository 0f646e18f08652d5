use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde_json::Value;

use super::path::ancestors;
use super::{
    Attributes, Bytes, Entry, Files, Look, NULL, Node, Overlay, Reading, SCRATCH, Stat, VfsError, normalize, text,
};
use crate::BoxFuture;

/// One call's view of the run's files.
///
/// Its writes become real, all together, when the call's result is committed. Calls that use
/// files take turns: the first operation waits until the calls ahead of it have committed.
/// Relative paths start at `/workspace`. Symbolic links are followed, except by [`remove`](Self::remove)
/// and [`link`](Self::link).
#[derive(Clone)]
pub struct Vfs {
    overlay: Arc<Overlay>,
    turnstile: Arc<dyn Turnstile>,
}

/// Makes the calls that use files take turns.
pub trait Turnstile: Send + Sync {
    /// Resolves once it is this call's turn, which then lasts until its result is committed.
    fn enter(&self) -> BoxFuture<'_, ()>;

    /// The answer about a path that is [remote](super::RemoteFiles), and nothing for any other.
    fn fetch(&self, _look: Look, _path: &str) -> Option<Fetch> {
        None
    }
}

/// An answer that comes over a network.
pub type Fetch = BoxFuture<'static, Result<Reading, VfsError>>;

impl Vfs {
    #[doc(hidden)]
    pub fn new(overlay: Arc<Overlay>, turnstile: Arc<dyn Turnstile>) -> Self {
        Self { overlay, turnstile }
    }

    /// The same files, behind a turnstile that is made from theirs.
    #[doc(hidden)]
    pub fn with_turnstile(&self, wrap: impl FnOnce(Arc<dyn Turnstile>) -> Arc<dyn Turnstile>) -> Self {
        Self::new(self.overlay.clone(), wrap(self.turnstile.clone()))
    }

    /// What is at `path`, if anything.
    pub async fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        self.stat_of(&self.enter(path).await?).await
    }

    /// The content of a file.
    pub async fn read(&self, path: &str) -> Result<Bytes, VfsError> {
        let path = self.enter(path).await?;
        let file = match self.fetched(Look::Node, &path).await? {
            Some(Reading::Node(_, node)) => content(&path, node),
            _ => self.file(&path),
        };
        file?.ok_or(VfsError::NotFound(path))
    }

    /// Up to `length` bytes of a file from `offset` on, which is how a file over 16 MiB is read. It
    /// is `None` for a file that can only be [`read`](Self::read) whole.
    pub async fn read_piece(&self, path: &str, offset: u64, length: usize) -> Result<Option<Vec<u8>>, VfsError> {
        Ok(self.overlay.read_piece(&self.enter(path).await?, offset, length)?.map(|piece| piece.bytes))
    }

    /// The content of a UTF-8 file, without its byte-order mark. Its line ends stay as they are.
    pub async fn read_to_string(&self, path: &str) -> Result<String, VfsError> {
        let bytes = self.read(path).await?;
        text::from_bytes(&bytes).map(String::from).map_err(|_| VfsError::NotText(path.into()))
    }

    /// The names in a folder, sorted.
    pub async fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        let path = self.enter(path).await?;
        match self.stat_of(&path).await? {
            Some(Stat::Folder) => match self.fetched(Look::List, &path).await? {
                Some(Reading::List(_, names)) => Ok(names),
                _ => self.overlay.list(&path),
            },
            Some(Stat::File(_)) => Err(VfsError::NotFolder(path)),
            None => Err(VfsError::NotFound(path)),
        }
    }

    /// Creates or replaces a file, and creates the folders above it.
    pub async fn write(&self, path: &str, content: impl Into<Bytes>) -> Result<(), VfsError> {
        let content = content.into();
        self.put(self.enter(path).await?, Node::File(content).into())
    }

    /// Adds to the end of a file, which is created if it is missing.
    pub async fn append(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), VfsError> {
        let path = self.enter(path).await?;
        if self.overlay.extend(&path, content.as_ref())? {
            return Ok(());
        }
        let mut bytes = self.file(&path)?.unwrap_or_default();
        bytes.splice(bytes.len()..bytes.len(), content.as_ref());
        self.put(path, Node::File(bytes).into())
    }

    /// Creates a folder and those above it, where they are missing.
    pub async fn create_folder(&self, path: &str) -> Result<(), VfsError> {
        let path = self.enter(path).await?;
        self.ensure_folders(ancestors(&path).chain([path.as_str()]))
    }

    /// The target of the symbolic link at `path`, if there is one. Ask before walking into a folder.
    pub async fn link(&self, path: &str) -> Result<Option<String>, VfsError> {
        self.overlay.link(&self.resolve(path, false).await?)
    }

    /// Removes a file, an empty folder or a link, and never what a link leads to.
    pub async fn remove(&self, path: &str) -> Result<(), VfsError> {
        let path = self.resolve(path, false).await?;
        if self.overlay.link(&path)?.is_some() {
            return self.overlay.put(&path, None);
        }
        match self.stat_of(&path).await? {
            None => Err(VfsError::NotFound(path)),
            Some(Stat::Folder) if !self.overlay.list(&path)?.is_empty() => Err(VfsError::NotEmpty(path)),
            Some(_) => self.overlay.put(&path, None),
        }
    }

    /// The absolute `path` with its links followed, but for one at its end unless `to_the_end`.
    #[doc(hidden)]
    pub async fn resolve(&self, path: &str, to_the_end: bool) -> Result<String, VfsError> {
        let path = normalize(path)?;
        self.turnstile.enter().await;
        self.overlay.resolve(path, to_the_end)
    }

    #[doc(hidden)]
    pub async fn attributes(&self, path: &str) -> Result<Attributes, VfsError> {
        self.overlay.attributes(&self.enter(path).await?)
    }

    /// Puts `entry` in the place of what is at `path`, which is a folder only if that is one.
    #[doc(hidden)]
    pub async fn place(&self, path: &str, entry: Entry) -> Result<(), VfsError> {
        self.put(self.resolve(path, false).await?, entry)
    }

    /// Waits for this call's turn, after which no operation waits.
    #[doc(hidden)]
    pub async fn take_turn(&self) {
        self.turnstile.enter().await;
    }

    pub(crate) async fn scratch(&self, key: &str) -> Result<Option<Value>, VfsError> {
        self.turnstile.enter().await;
        Ok(self.file(&format!("{SCRATCH}{key}"))?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub(crate) async fn set_scratch(&self, key: &str, value: &Value) -> Result<(), VfsError> {
        self.turnstile.enter().await;
        let json = format!("{value}");
        // It could be written, and would be read as missing.
        if serde_json::from_str::<Value>(&json).is_err() {
            return Err(VfsError::Io(format!("{key}: a scratch value nests at most 127 deep")));
        }
        let node = (!value.is_null()).then(|| Node::File(json.into()).into());
        self.overlay.put(&format!("{SCRATCH}{key}"), node)
    }

    async fn enter(&self, path: &str) -> Result<String, VfsError> {
        self.resolve(path, true).await
    }

    fn file(&self, path: &str) -> Result<Option<Bytes>, VfsError> {
        content(path, self.overlay.read(path)?)
    }

    async fn stat_of(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        match self.fetched(Look::Stat, path).await? {
            Some(Reading::Stat(_, stat)) => Ok(stat),
            _ => self.overlay.stat(path),
        }
    }

    async fn fetched(&self, look: Look, path: &str) -> Result<Option<Reading>, VfsError> {
        let Some(fetch) = self.turnstile.fetch(look, path) else { return Ok(None) };
        fetch.await.map(Some)
    }

    fn put(&self, path: String, entry: Entry) -> Result<(), VfsError> {
        if path == NULL {
            return Ok(());
        }
        self.ensure_folders(ancestors(&path))?;
        let found = if self.overlay.link(&path)?.is_some() { Some(Stat::File(0)) } else { self.overlay.stat(&path)? };
        match (found, entry.node() == Some(&Node::Folder)) {
            (Some(Stat::Folder), false) => Err(VfsError::IsFolder(path)),
            (Some(Stat::File(_)), true) => Err(VfsError::NotFolder(path)),
            _ => self.overlay.put(&path, Some(entry)),
        }
    }

    fn ensure_folders<'a>(&self, folders: impl Iterator<Item = &'a str>) -> Result<(), VfsError> {
        for folder in folders {
            match self.overlay.stat(folder)? {
                Some(Stat::Folder) => {}
                Some(Stat::File(_)) => return Err(VfsError::NotFolder(folder.into())),
                None => self.overlay.put(folder, Some(Node::Folder.into()))?,
            }
        }
        Ok(())
    }
}

fn content(path: &str, node: Option<Node>) -> Result<Option<Bytes>, VfsError> {
    match node {
        Some(Node::File(bytes)) => Ok(Some(bytes)),
        Some(Node::Folder) => Err(VfsError::IsFolder(path.into())),
        None => Ok(None),
    }
}
