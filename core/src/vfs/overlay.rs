use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use spin::Mutex;

use super::edit::{Version, content};
use super::path::{child_name, inside};
use super::{Edit, Files, MAX_CALL_BYTES, MAX_FILE_BYTES, Node, Stat, VfsError};

/// Uncommitted writes on top of other files. Overlays stack, as child calls do.
pub struct Overlay {
    base: Arc<dyn Files>,
    /// Never held while the base is read, which may wait for a disk.
    layer: Mutex<Layer>,
}

#[derive(Default)]
struct Layer {
    /// The base as it was last read. Writing over anything else would lose someone's change.
    seen: BTreeMap<String, Version>,
    writes: BTreeMap<String, Write>,
    written_bytes: usize,
}

#[derive(Clone)]
struct Write {
    before: Option<Node>,
    after: Option<Node>,
}

impl Overlay {
    /// An overlay with no writes.
    pub fn new(base: Arc<dyn Files>) -> Self {
        Self { base, layer: Mutex::default() }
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

    /// Repeats `edit` here, if its path is as the edit found it.
    pub fn apply(&self, edit: &Edit) -> Result<(), VfsError> {
        let current = self.read(&edit.path)?;
        let orphans = edit.before == Version::Folder && !self.list(&edit.path)?.is_empty();
        if orphans || Version::of(current.as_ref()) != edit.before {
            return Err(VfsError::Conflict(edit.path.clone()));
        }
        self.put(&edit.path, edit.applied_to(current))
    }

    /// Fails if the base has changed under a write.
    pub(super) fn check_base(&self) -> Result<(), VfsError> {
        let writes = self.layer.lock().writes.clone();
        for (path, write) in writes {
            let current = self.base.read(&path)?;
            let made_meanwhile = current == Some(Node::Folder) && write.after == current;
            if current != write.before && !made_meanwhile {
                return Err(VfsError::Conflict(path));
            }
        }
        Ok(())
    }

    pub(crate) fn put(&self, path: &str, after: Option<Node>) -> Result<(), VfsError> {
        let earlier = self.layer.lock().writes.get(path).cloned();
        let (before, replaced) = match earlier {
            Some(write) => (write.before, content(write.after.as_ref()).len()),
            None => {
                let before = self.base.read(path)?;
                let seen = self.layer.lock().seen.get(path).cloned();
                if seen.is_some_and(|seen| seen != Version::of(before.as_ref())) {
                    return Err(VfsError::Conflict(path.into()));
                }
                (before, 0)
            }
        };
        let size = content(after.as_ref()).len();
        let mut layer = self.layer.lock();
        let total = layer.written_bytes.saturating_sub(replaced) + size;
        if size > MAX_FILE_BYTES || total > MAX_CALL_BYTES {
            return Err(VfsError::TooLarge(path.into()));
        }
        layer.written_bytes = total;
        layer.writes.insert(path.into(), Write { before, after });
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
