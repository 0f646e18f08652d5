use alloc::string::String;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Bytes, Node, SCRATCH};
use crate::digest::digest;

/// A reversible change to one path.
///
/// It holds only the bytes that differ, so that appending a line to a long file commits a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    #[serde(deserialize_with = "sound_path")]
    pub(crate) path: String,
    /// The path is in a mount, so the edit is applied outside the run's state.
    pub(crate) mounted: bool,
    pub(super) before: Version,
    pub(super) after: Version,
    at: usize,
    removed: Bytes,
    added: Bytes,
}

impl Edit {
    pub(super) fn between(path: &str, before: Option<&Node>, after: Option<&Node>) -> Self {
        let (old, new) = (content(before), content(after));
        let at = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let (old, new) = (&old[at..], &new[at..]);
        let kept = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
        Self {
            path: path.into(),
            mounted: false,
            before: Version::of(before),
            after: Version::of(after),
            at,
            removed: old[..old.len() - kept].into(),
            added: new[..new.len() - kept].into(),
        }
    }

    /// The edit that undoes this one.
    pub(crate) fn reversed(&self) -> Self {
        Self {
            before: self.after.clone(),
            after: self.before.clone(),
            removed: self.added.clone(),
            added: self.removed.clone(),
            ..self.clone()
        }
    }

    /// What `current`, which must be at the version `before`, becomes.
    pub(super) fn applied_to(&self, current: Option<Node>) -> Option<Node> {
        let mut bytes = match (&self.after, current) {
            (Version::Absent, _) => return None,
            (Version::Folder, _) => return Some(Node::Folder),
            (Version::File(_), Some(Node::File(bytes))) => bytes,
            (Version::File(_), _) => Bytes::default(),
        };
        // Clamped, because a stored edit may have been tampered with.
        let start = self.at.min(bytes.len());
        let end = (start + self.removed.len()).min(bytes.len());
        bytes.splice(start..end, &self.added);
        Some(Node::File(bytes))
    }

    /// Whether a file gives way to a folder or the reverse, which takes two steps on a disk.
    pub(super) fn changes_kind(&self) -> bool {
        matches!((&self.before, &self.after), (Version::Folder, Version::File(_)) | (Version::File(_), Version::Folder))
    }

    pub(crate) fn is_scratch(&self) -> bool {
        self.path.starts_with(SCRATCH)
    }
}

/// A stored path goes to a mount as it is, and a mount may rely on its being normalized.
fn sound_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let path = String::deserialize(deserializer)?;
    let is_normal = |names: &str| names.is_empty() || names.split('/').all(|name| !matches!(name, "" | "." | ".."));
    match path.starts_with(SCRATCH) || path.strip_prefix('/').is_some_and(is_normal) {
        true => Ok(path),
        false => Err(de::Error::custom("an edit's path is not absolute and normalized")),
    }
}

/// What was at a path at some time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Version {
    Absent,
    Folder,
    File(String),
}

impl Version {
    pub(super) fn of(node: Option<&Node>) -> Self {
        match node {
            None => Self::Absent,
            Some(Node::Folder) => Self::Folder,
            Some(Node::File(bytes)) => Self::File(digest(&**bytes)),
        }
    }
}

pub(super) fn content(node: Option<&Node>) -> &[u8] {
    match node {
        Some(Node::File(bytes)) => bytes,
        _ => &[],
    }
}
