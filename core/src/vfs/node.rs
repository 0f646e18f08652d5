use alloc::borrow::Cow;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::{Deref, Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A folder, or a file with its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    /// A folder.
    Folder,
    /// A file.
    File(Bytes),
}

impl Node {
    /// Its kind and length.
    pub fn stat(&self) -> Stat {
        match self {
            Self::Folder => Stat::Folder,
            Self::File(bytes) => Stat::File(bytes.len() as u64),
        }
    }
}

/// A folder, or a file with its length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stat {
    /// A folder.
    Folder,
    /// A file of so many bytes.
    File(u64),
}

/// Part of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// The part.
    pub bytes: Vec<u8>,
    /// Changes whenever the file does, as its time of modification would.
    pub stamp: u128,
}

impl Piece {
    /// Puts the two together.
    pub fn new(bytes: Vec<u8>, stamp: u128) -> Self {
        Self { bytes, stamp }
    }
}

/// Bytes that are cheap to clone. In JSON they are text where they can be, and else Base64.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bytes(Arc<Vec<u8>>);

impl Bytes {
    /// Replaces `range`, in place unless the bytes are shared.
    pub(super) fn splice(&mut self, range: Range<usize>, with: &[u8]) {
        Arc::make_mut(&mut self.0).splice(range, with.iter().copied());
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<T: Into<Vec<u8>>> From<T> for Bytes {
    fn from(bytes: T) -> Self {
        Self(Arc::new(bytes.into()))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored<'a> {
    Text(Cow<'a, str>),
    Base64(String),
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self) {
            Ok(text) => Stored::Text(text.into()),
            Err(_) => Stored::Base64(BASE64_STANDARD.encode(&**self)),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Stored::deserialize(deserializer)? {
            Stored::Text(text) => Ok(text.into_owned().into()),
            Stored::Base64(text) => BASE64_STANDARD.decode(text).map(Self::from).map_err(serde::de::Error::custom),
        }
    }
}
