use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use spin::Mutex;

use super::edit::{Version, content};
use super::path::{child_name, inside};
use super::{Edit, Files, MAX_CALL_BYTES, MAX_CALL_PATHS, MAX_FILE_BYTES, Node, Piece, Root, Stat, VfsError};

/// Uncommitted writes on top of other files. Overlays stack, as child calls do.
pub struct Overlay {
    base: Arc<dyn Files>,
    /// Says where and how much can be written.
    rules: Option<Arc<Root>>,
    /// Never held while the base is read, which may wait for a disk.
    layer: Mutex<Layer>,
}

#[derive(Default)]
struct Layer {
    /// The base as it was last read. Writing over anything else would lose someone's change.
    seen: BTreeMap<String, Version>,
    /// The same, of files that were read in pieces.
    stamps: BTreeMap<String, u128>,
    writes: BTreeMap<String, Write>,
    written_bytes: usize,
    /// For each folder with a quota that has been written to.
    budgets: BTreeMap<String, Budget>,
}

#[derive(Clone, Copy, Default)]
struct Budget {
    /// The bytes that the writes add.
    spent: i64,
    /// What the committed files leave, if they have had to be counted.
    room: Option<i64>,
}

#[derive(Clone)]
struct Write {
    before: Option<Node>,
    after: Option<Node>,
}

impl Overlay {
    /// An overlay with no writes.
    pub fn new(base: Arc<dyn Files>) -> Self {
        Self { base, rules: None, layer: Mutex::default() }
    }

    /// The same, keeping to the quotas and the read-only mounts of `root`.
    pub fn within(root: Arc<Root>, base: Arc<dyn Files>) -> Self {
        Self { rules: Some(root), ..Self::new(base) }
    }

    /// The writes so far, in an order in which a disk can take them.
    pub fn edits(&self) -> Vec<Edit> {
        let writes = self.layer.lock().writes.clone();
        let changed = || writes.iter().filter(|(_, write)| write.before != write.after);
        let removals = changed().rev().filter(|(_, write)| write.after.is_none());
        let others = changed().filter(|(_, write)| write.after.is_some());
        let edit = |(path, write): (&String, &Write)| Edit::between(path, write.before.as_ref(), write.after.as_ref());
        removals.chain(others).map(edit).collect()
    }

    /// The files that the writes make longer, and by how much.
    pub(super) fn growth(&self) -> Vec<(String, usize)> {
        let growth =
            |write: &Write| content(write.after.as_ref()).len().checked_sub(content(write.before.as_ref()).len());
        self.layer.lock().writes.iter().filter_map(|(path, write)| Some((path.clone(), growth(write)?))).collect()
    }

    /// Repeats `edit` here, if its path is as the edit found it.
    pub fn apply(&self, edit: &Edit) -> Result<(), VfsError> {
        let current = self.read(&edit.path)?;
        let orphans = edit.before == Version::Folder && !self.list(&edit.path)?.is_empty();
        if orphans || Version::of(current.as_ref()) != edit.before {
            return Err(VfsError::Conflict(edit.path.clone()));
        }
        self.put(&edit.path, edit.applied_to(current))
    }

    /// Fails if `files` have changed under a write.
    pub(super) fn check_against(&self, files: &dyn Files) -> Result<(), VfsError> {
        let writes = self.layer.lock().writes.clone();
        for (path, write) in writes {
            let current = files.read(&path)?;
            let made_meanwhile = current == Some(Node::Folder) && write.after == current;
            if current != write.before && !made_meanwhile {
                return Err(VfsError::Conflict(path));
            }
        }
        Ok(())
    }

    pub(crate) fn put(&self, path: &str, after: Option<Node>) -> Result<(), VfsError> {
        let earlier = self.layer.lock().writes.get(path).cloned();
        let (before, old_size, replaced) = match earlier {
            Some(Write { before, after }) => (before, content(after.as_ref()).len(), true),
            None => {
                let before = self.read_unchanged(path)?;
                let size = content(before.as_ref()).len();
                (before, size, false)
            }
        };
        self.account(path, old_size, content(after.as_ref()).len(), replaced)?;
        self.layer.lock().writes.insert(path.into(), Write { before, after });
        Ok(())
    }

    /// Appends in place, if the file has been written here already, and says whether it has.
    pub(super) fn extend(&self, path: &str, more: &[u8]) -> Result<bool, VfsError> {
        let Some(Some(Stat::File(size))) = self.written(path).map(|node| node.as_ref().map(Node::stat)) else {
            return Ok(false);
        };
        self.account(path, size as usize, size as usize + more.len(), true)?;
        if let Some(Write { after: Some(Node::File(bytes)), .. }) = self.layer.lock().writes.get_mut(path) {
            bytes.splice(bytes.len()..bytes.len(), more);
        }
        Ok(true)
    }

    /// What the base has at `path`, unless that has changed since it was last read.
    fn read_unchanged(&self, path: &str) -> Result<Option<Node>, VfsError> {
        let node = self.base.read(path)?;
        let (seen, stamp) = {
            let layer = self.layer.lock();
            (layer.seen.get(path).cloned(), layer.stamps.get(path).copied())
        };
        let restamped = stamp.is_some() && self.base.read_piece(path, 0, 0)?.map(|piece| piece.stamp) != stamp;
        if restamped || seen.is_some_and(|seen| seen != Version::of(node.as_ref())) {
            return Err(VfsError::Conflict(path.into()));
        }
        Ok(node)
    }

    /// Books a file's change of size against the limits, or changes nothing.
    fn account(&self, path: &str, old_size: usize, size: usize, replaced: bool) -> Result<(), VfsError> {
        let (mut booked, growth) = (None, size as i64 - old_size as i64);
        if let Some(root) = &self.rules
            && let Some((folder, quota)) = root.quota_for_writing(path)?
        {
            let mut budget = self.layer.lock().budgets.get(folder).copied().unwrap_or_default();
            budget.spent += growth;
            if growth > 0 && !root.surely_fits(folder, budget.spent) {
                let room = budget.room.map_or_else(|| root.room_in(folder, quota), Ok)?;
                if budget.spent > *budget.room.insert(room) {
                    return Err(VfsError::OverQuota { path: path.into(), folder: folder.into(), quota });
                }
            }
            booked = Some((folder.into(), budget));
        }
        let mut layer = self.layer.lock();
        let total = layer.written_bytes.saturating_sub(if replaced { old_size } else { 0 }) + size;
        if size > MAX_FILE_BYTES || total > MAX_CALL_BYTES || (!replaced && layer.writes.len() >= MAX_CALL_PATHS) {
            return Err(VfsError::TooLarge(path.into()));
        }
        layer.written_bytes = total;
        layer.budgets.extend(booked);
        Ok(())
    }

    fn written(&self, path: &str) -> Option<Option<Node>> {
        self.layer.lock().writes.get(path).map(|write| write.after.clone())
    }
}

impl Files for Overlay {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        match self.written(path) {
            Some(node) => Ok(node.as_ref().map(Node::stat)),
            None => self.base.stat(path),
        }
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        if let Some(node) = self.written(path) {
            return Ok(node);
        }
        let node = self.base.read(path)?;
        let version = Version::of(node.as_ref());
        self.layer.lock().seen.insert(path.into(), version);
        Ok(node)
    }

    fn read_piece(&self, path: &str, offset: u64, length: usize) -> Result<Option<Piece>, VfsError> {
        if self.written(path).is_some() {
            return Ok(None);
        }
        let piece = self.base.read_piece(path, offset, length)?;
        if let Some(piece) = piece.as_ref().filter(|_| offset == 0 && length > 0) {
            self.layer.lock().stamps.insert(path.into(), piece.stamp);
        }
        Ok(piece)
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        let mut names: BTreeSet<String> = self.base.list(path)?.into_iter().collect();
        let prefix = inside(path);
        let layer = self.layer.lock();
        for (path, write) in layer.writes.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix)) {
            match child_name(path, &prefix) {
                Some(name) if write.after.is_some() => names.insert(name.into()),
                Some(name) => names.remove(name),
                None => continue,
            };
        }
        Ok(names.into_iter().collect())
    }
}
