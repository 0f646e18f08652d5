use alloc::string::String;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Attributes, Bytes, Entry, Node, SCRATCH};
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
    pub(crate) before: Version,
    pub(crate) after: Version,
    at: usize,
    removed: Bytes,
    added: Bytes,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    was: Attributes,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub(crate) becomes: Attributes,
    /// An earlier removal may take the file with it, so the edit holds all of its content.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub(super) remade: bool,
}

impl Edit {
    pub(super) fn between(path: &str, before: Option<&Entry>, after: Option<&Entry>) -> Self {
        let (old, new) = (Entry::bytes(before), Entry::bytes(after));
        let mut edit = Self::of_versions(path, before, after);
        let (mut at, mut kept) = (0, 0);
        if !edit.changes_kind() {
            at = old.iter().zip(new).take_while(|(a, b)| a == b).count();
            kept = old[at..].iter().rev().zip(new[at..].iter().rev()).take_while(|(a, b)| a == b).count();
            // So that neither it nor its reversal undoes a change of mode that someone else makes.
            if before.is_some() && after.is_some() && edit.becomes.mode.is_none_or(|mode| edit.was.mode == Some(mode)) {
                (edit.was.mode, edit.becomes.mode) = (None, None);
            }
            if edit.only_touches() && edit.becomes.modified_ns == Entry::attributes(before).modified_ns {
                edit.becomes.modified_ns = None;
            }
        }
        Self { at, removed: old[at..old.len() - kept].into(), added: new[at..new.len() - kept].into(), ..edit }
    }

    pub(super) fn remaking(path: &str, before: Option<&Entry>, after: Option<&Entry>) -> Self {
        let (removed, added) = (Entry::bytes(before).into(), Entry::bytes(after).into());
        Self { removed, added, remade: true, ..Self::of_versions(path, before, after) }
    }

    fn of_versions(path: &str, before: Option<&Entry>, after: Option<&Entry>) -> Self {
        let was = Entry::attributes(before);
        Self {
            path: path.into(),
            mounted: false,
            before: Version::of(before),
            after: Version::of(after),
            at: 0,
            removed: Bytes::default(),
            added: Bytes::default(),
            // Undoing a change is a change, but a file that comes back has its old time.
            was: Attributes { modified_ns: was.modified_ns.filter(|_| after.is_none()), ..was },
            becomes: Entry::attributes(after),
            remade: false,
        }
    }

    /// The edit that undoes this one.
    pub(crate) fn reversed(&self) -> Self {
        Self {
            before: self.after.clone(),
            after: self.before.clone(),
            removed: self.added.clone(),
            added: self.removed.clone(),
            was: self.becomes,
            becomes: self.was,
            ..self.clone()
        }
    }

    /// What `current`, which must be at the version `before` or half done, becomes.
    pub(crate) fn applied_to(&self, current: Option<Entry>) -> Option<Entry> {
        let mut bytes = match current {
            Some(Entry::Node(Node::File(bytes), _)) => bytes,
            other => Entry::bytes(other.as_ref()).into(),
        };
        // Clamped, because a stored edit may have been tampered with.
        let start = self.at.min(bytes.len());
        let end = (start + self.removed.len()).min(bytes.len());
        bytes.splice(start..end, &self.added);
        match self.after {
            Version::Absent => None,
            Version::Folder => Some(Entry::Node(Node::Folder, self.becomes)),
            Version::File(_) => Some(Entry::Node(Node::File(bytes), self.becomes)),
            Version::Link(_) => Some(Entry::Link(String::from_utf8_lossy(&bytes).into())),
        }
    }

    /// The same, for a `current` whose content is at the version `after`.
    pub(super) fn with_attributes(&self, current: Option<Entry>) -> Option<Entry> {
        match current {
            Some(Entry::Node(node, _)) => Some(Entry::Node(node, self.becomes)),
            other => other,
        }
    }

    /// Whether it leaves something at its path, and destroys no file's content.
    pub(super) fn only_adds(&self) -> bool {
        self.after != Version::Absent && (self.removed.is_empty() || !matches!(self.before, Version::File(_)))
    }

    pub(super) fn changes_anything(&self) -> bool {
        self.before != self.after || self.remade || self.becomes.mode.is_some() || self.only_touches()
    }

    /// Whether it gives a file another time, and leaves its content.
    pub(super) fn only_touches(&self) -> bool {
        self.before == self.after && !self.remade && self.becomes.modified_ns.is_some()
    }

    /// Whether a file, a folder or a link gives way to anything but a file to a file or a folder to
    /// a folder, which takes two steps on a disk.
    pub(super) fn changes_kind(&self) -> bool {
        match (&self.before, &self.after) {
            (Version::Absent, _) | (_, Version::Absent) | (Version::File(_), Version::File(_)) => false,
            (before, after) => before != after,
        }
    }

    /// Whether a path that is at `version` is between those two steps.
    pub(super) fn is_half_done(&self, version: &Version) -> bool {
        *version == Version::Absent && (self.remade || self.changes_kind())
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
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Version {
    Absent,
    Folder,
    File(String),
    Link(String),
}

impl Version {
    pub(super) fn of(entry: Option<&Entry>) -> Self {
        match entry {
            Some(Entry::Link(target)) => Self::Link(digest(target)),
            _ => Self::of_node(entry.and_then(Entry::node)),
        }
    }

    pub(crate) fn of_node(node: Option<&Node>) -> Self {
        match node {
            None => Self::Absent,
            Some(Node::Folder) => Self::Folder,
            Some(Node::File(bytes)) => Self::File(digest(&**bytes)),
        }
    }
}
