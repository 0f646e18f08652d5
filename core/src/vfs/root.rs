use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};

use spin::Mutex;

use super::edit::Version;
use super::path::{ancestors, child_name, inside};
use super::{Edit, Files, Mount, Node, Overlay, Piece, SCRATCH, Stat, VfsError, WORKSPACE};

/// A run's committed files: its own tree and its mounts, as one.
pub struct Root {
    own: Arc<dyn Files>,
    mounts: Vec<(String, Arc<dyn Mount>)>,
    /// Folders that always exist: the standard ones, and the way to each mount.
    fixed: BTreeSet<String>,
    quotas: BTreeMap<String, u64>,
    /// What was last counted to be left of each quota on the own tree, less all that was added since.
    /// A mount is counted anew for each call, because others write to it too.
    least_room: Mutex<BTreeMap<String, i64>>,
    read_local_only: AtomicBool,
}

impl Root {
    /// Joins the run's `own` tree with `mounts`, each at a normalized path other than `/`.
    pub fn new(own: Arc<dyn Files>, mounts: Vec<(String, Arc<dyn Mount>)>) -> Self {
        let points = mounts.iter().map(|(point, _)| point.as_str()).chain(["/", WORKSPACE, "/tmp"]);
        let fixed = points.flat_map(|point| ancestors(point).chain([point])).map(String::from).collect();
        Self {
            own,
            mounts,
            fixed,
            quotas: BTreeMap::new(),
            least_room: Mutex::default(),
            read_local_only: AtomicBool::new(false),
        }
    }

    /// Limits the bytes in each of these folders. A file counts for the innermost one that holds
    /// it, and a mount only for a quota at or below its own path.
    #[must_use]
    pub fn with_quotas(self, quotas: BTreeMap<String, u64>) -> Self {
        Self { quotas, ..self }
    }

    /// The folder whose quota covers `path`, and that quota. It fails if `path` is read-only.
    pub(super) fn quota_for_writing(&self, path: &str) -> Result<Option<(&str, u64)>, VfsError> {
        match self.mount_of(path) {
            Some((mount, _)) if mount.is_read_only() => Err(VfsError::ReadOnly(path.into())),
            _ => Ok(self.quota_of(path)),
        }
    }

    fn quota_of(&self, path: &str) -> Option<(&str, u64)> {
        let mount_point = self.mount_of(path).map_or(0, |(_, rest)| path.len() - rest.trim_end_matches('/').len());
        let folders = ["/"].into_iter().chain(ancestors(path)).chain([path]);
        let within = folders.filter(|folder| folder.len() >= mount_point && !path.starts_with(SCRATCH));
        let (folder, quota) = within.filter_map(|folder| self.quotas.get_key_value(folder)).last()?;
        Some((folder, *quota))
    }

    /// Whether so many more bytes are known to fit in `folder`, without counting its files.
    pub(super) fn surely_fits(&self, folder: &str, bytes: i64) -> bool {
        self.least_room.lock().get(folder).is_some_and(|room| bytes <= *room)
    }

    /// What the committed files leave of a folder's quota. Sizes are no secret, so no label passes.
    pub(super) fn room_in(&self, top: &str, quota: u64) -> Result<i64, VfsError> {
        let (mut room, mut paths) = (i64::try_from(quota).unwrap_or(i64::MAX), Vec::from([String::from(top)]));
        while let Some(path) = paths.pop() {
            match self.stat(&path) {
                _ if self.quota_of(&path).is_none_or(|(folder, _)| folder != top) => {}
                Ok(Some(Stat::File(size))) => room = room.saturating_sub_unsigned(size),
                Ok(Some(Stat::Folder)) => paths.extend(self.names_in(&path)?.iter().map(|name| inside(&path) + name)),
                // Such as a link that leads nowhere.
                _ => {}
            }
        }
        if self.mount_of(top).is_none() {
            self.least_room.lock().insert(top.into(), room);
        }
        Ok(room)
    }

    fn names_in(&self, path: &str) -> Result<BTreeSet<String>, VfsError> {
        let names = match self.mount_of(path) {
            Some((mount, path)) => mount.list(path)?,
            None => self.own.list(path)?,
        };
        let prefix = inside(path);
        let fixed = self.fixed.iter().filter_map(|folder| child_name(folder, &prefix)).map(String::from);
        Ok(names.into_iter().chain(fixed).collect())
    }

    /// Whether anything local-only has been read, which makes the reader local-only too.
    pub fn has_read_local_only(&self) -> bool {
        self.read_local_only.load(Ordering::Acquire)
    }

    /// The edits of an overlay that lies on this root and no other overlay, ready to commit.
    pub fn edits_of(&self, overlay: &Overlay) -> Result<Vec<Edit>, VfsError> {
        overlay.check_against(self)?;
        let mut edits = overlay.edits();
        for edit in &mut edits {
            if self.fixed.contains(&edit.path) {
                return Err(VfsError::BadPath(alloc::format!("{}: this folder cannot be removed", edit.path)));
            }
            edit.mounted = self.mount_of(&edit.path).is_some();
        }
        // What is freed does not count, since these edits may never be committed.
        for (path, bytes) in overlay.growth() {
            let mut rooms = self.least_room.lock();
            if let Some(room) = self.quota_of(&path).and_then(|(folder, _)| rooms.get_mut(folder)) {
                *room = room.saturating_sub(bytes as i64);
            }
        }
        Ok(edits)
    }

    /// Applies committed edits to the mounts, and returns the paths that failed, with the reasons.
    /// An edit that has already landed is skipped, so this can be repeated after a kill.
    pub fn write_through(&self, edits: &[Edit], local_only: bool) -> Vec<(String, VfsError)> {
        let failure = |edit: &Edit| Some((edit.path.clone(), self.write(edit, local_only).err()?));
        edits.iter().filter(|edit| edit.mounted).filter_map(failure).collect()
    }

    fn write(&self, edit: &Edit, local_only: bool) -> Result<(), VfsError> {
        let (mount, path) = self.mount_of(&edit.path).ok_or_else(|| VfsError::NotFound(edit.path.clone()))?;
        let mut current = mount.read(path)?;
        let version = Version::of(current.as_ref());
        if version == edit.after {
            return Ok(());
        }
        let half_done = edit.changes_kind() && version == Version::Absent;
        if version != edit.before && !half_done {
            return Err(VfsError::Conflict(edit.path.clone()));
        }
        if edit.changes_kind() && !half_done {
            mount.replace(path, current.take().as_ref(), None)?;
        }
        if local_only && matches!(edit.after, Version::File(_)) {
            mount.label_local_only(path)?;
        }
        mount.replace(path, current.as_ref(), edit.applied_to(current.clone()).as_ref())
    }

    /// The innermost mount that holds `path`, and the path within it.
    fn mount_of<'a>(&self, path: &'a str) -> Option<(&dyn Mount, &'a str)> {
        let holders = self.mounts.iter().filter_map(|(point, mount)| match path.strip_prefix(point.as_str())? {
            "" => Some((point.len(), &**mount, "/")),
            rest => rest.starts_with('/').then_some((point.len(), &**mount, rest)),
        });
        holders.max_by_key(|(depth, ..)| *depth).map(|(_, mount, rest)| (mount, rest))
    }

    fn inherit_label(&self, mount: &dyn Mount, path: &str) -> Result<(), VfsError> {
        self.read_local_only.fetch_or(mount.is_local_only(path)?, Ordering::AcqRel);
        Ok(())
    }
}

impl Files for Root {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        match self.mount_of(path) {
            _ if self.fixed.contains(path) => Ok(Some(Stat::Folder)),
            Some((mount, path)) => mount.stat(path),
            None => self.own.stat(path),
        }
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        match self.mount_of(path) {
            _ if self.fixed.contains(path) => Ok(Some(Node::Folder)),
            Some((mount, path)) => {
                // The label is written before the file, so it is read after it.
                let node = mount.read(path)?;
                if node.is_some() {
                    self.inherit_label(mount, path)?;
                }
                Ok(node)
            }
            None => self.own.read(path),
        }
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        if let Some((mount, path)) = self.mount_of(path) {
            self.inherit_label(mount, path)?;
        }
        Ok(self.names_in(path)?.into_iter().collect())
    }

    fn read_piece(&self, path: &str, offset: u64, length: usize) -> Result<Option<Piece>, VfsError> {
        let Some((mount, path)) = self.mount_of(path) else { return Ok(None) };
        let piece = mount.read_piece(path, offset, length)?;
        self.inherit_label(mount, path)?;
        Ok(piece)
    }
}
