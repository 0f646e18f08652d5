use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};

use super::edit::Version;
use super::path::{ancestors, child_name, inside};
use super::{Edit, Files, Mount, Node, Overlay, Stat, VfsError, WORKSPACE};

/// A run's committed files: its own tree and its mounts, as one.
pub struct Root {
    own: Arc<dyn Files>,
    mounts: Vec<(String, Arc<dyn Mount>)>,
    /// Folders that always exist: the standard ones, and the way to each mount.
    fixed: BTreeSet<String>,
    read_local_only: AtomicBool,
}

impl Root {
    /// Joins the run's `own` tree with `mounts`, each at a normalized path other than `/`.
    pub fn new(own: Arc<dyn Files>, mounts: Vec<(String, Arc<dyn Mount>)>) -> Self {
        let points = mounts.iter().map(|(point, _)| point.as_str()).chain(["/", WORKSPACE, "/tmp"]);
        let fixed = points.flat_map(|point| ancestors(point).chain([point])).map(String::from).collect();
        Self { own, mounts, fixed, read_local_only: AtomicBool::new(false) }
    }

    /// Whether anything local-only has been read, which makes the reader local-only too.
    pub fn has_read_local_only(&self) -> bool {
        self.read_local_only.load(Ordering::Acquire)
    }

    /// The edits of an overlay that lies directly on this root, ready to commit.
    pub fn edits_of(&self, overlay: &Overlay) -> Result<Vec<Edit>, VfsError> {
        overlay.check_base()?;
        let mut edits = overlay.edits();
        for edit in &mut edits {
            if self.fixed.contains(&edit.path) {
                return Err(VfsError::BadPath(alloc::format!("{}: this folder cannot be removed", edit.path)));
            }
            edit.mounted = self.mount_of(&edit.path).is_some();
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
        let mut names = match self.mount_of(path) {
            Some((mount, path)) => {
                self.inherit_label(mount, path)?;
                mount.list(path)?
            }
            None => self.own.list(path)?,
        };
        let prefix = inside(path);
        names.extend(self.fixed.iter().filter_map(|folder| child_name(folder, &prefix)).map(String::from));
        Ok(names)
    }
}
