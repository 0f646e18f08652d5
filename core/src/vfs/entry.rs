use alloc::string::String;

use serde::{Deserialize, Serialize};

use super::{Files, Node, VfsError};

/// What a name in a folder stands for, with no link followed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// A file or a folder.
    Node(Node, Attributes),
    /// A symbolic link to this path.
    Link(String),
}

impl Entry {
    /// What is at `path`. The folders above it must not be links.
    pub fn at(files: &dyn Files, path: &str) -> Result<Option<Self>, VfsError> {
        if let Some(target) = files.link(path)? {
            return Ok(Some(Self::Link(target)));
        }
        let Some(node) = files.read(path)? else { return Ok(None) };
        let attributes = files.attributes(path)?;
        // A folder's time follows what is in it, so no edit keeps it.
        let modified_ns = attributes.modified_ns.filter(|_| node != Node::Folder);
        Ok(Some(Self::Node(node, Attributes { modified_ns, ..attributes })))
    }

    /// The file or folder, unless it is a link.
    pub fn node(&self) -> Option<&Node> {
        match self {
            Self::Node(node, _) => Some(node),
            Self::Link(_) => None,
        }
    }

    /// Whether the two differ in their attributes at most.
    pub fn same_content(one: Option<&Self>, other: Option<&Self>) -> bool {
        match (one, other) {
            (Some(Self::Node(one, _)), Some(Self::Node(other, _))) => one == other,
            _ => one == other,
        }
    }

    pub(super) fn attributes(entry: Option<&Self>) -> Attributes {
        if let Some(Self::Node(_, attributes)) = entry { *attributes } else { Attributes::default() }
    }

    /// A file's content, or a link's target.
    pub(super) fn bytes(entry: Option<&Self>) -> &[u8] {
        match entry {
            Some(Self::Node(Node::File(bytes), _)) => bytes,
            Some(Self::Link(target)) => target.as_bytes(),
            _ => &[],
        }
    }
}

impl From<Node> for Entry {
    fn from(node: Node) -> Self {
        Self::Node(node, Attributes::default())
    }
}

/// What a real folder keeps beside a file's content. What is left out of a write stays as the
/// system has it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attributes {
    /// The Unix permission bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    /// When the content last changed, in nanoseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified_ns: Option<u64>,
}

impl Attributes {
    /// Puts the two together.
    pub fn new(mode: Option<u32>, modified_ns: Option<u64>) -> Self {
        Self { mode, modified_ns }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
