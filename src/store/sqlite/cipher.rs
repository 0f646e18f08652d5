//! The key of a store, and the form in which names and content are stored.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use hmac::{Hmac, Mac};
use rusqlite::Connection;
use rusqlite::types::{Assign, ToSql, ValueRef};
use sha2::Sha256;

use super::database;
use super::fault::Fault;
use crate::random_bytes;
use crate::store::StoreError;

const NONCE_BYTES: usize = 24;
/// The fact that only an encrypted store has: nothing, sealed with its key.
const KEY_CHECK: &str = "key_check";

/// The key of an encrypted store. It must be random, and not a password. Keep it in the Keychain or the Keystore.
#[derive(Clone)]
pub struct StoreKey([u8; 32]);

impl StoreKey {
    /// Takes 32 random bytes.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl FromStr for StoreKey {
    type Err = InvalidStoreKey;

    /// Reads 64 hexadecimal digits.
    fn from_str(text: &str) -> Result<Self, InvalidStoreKey> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes).map_err(|_| InvalidStoreKey)?;
        Ok(Self(bytes))
    }
}

impl fmt::Debug for StoreKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("StoreKey(..)")
    }
}

/// A text that is not a [`StoreKey`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a store's key is 32 random bytes, written as 64 hexadecimal digits")]
#[non_exhaustive]
pub struct InvalidStoreKey;

/// Where a value belongs. It is authenticated with the value, which therefore opens nowhere else.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    KeyCheck,
    RunId,
    Record {
        run: &'a str,
        seq: u64,
    },
    Draft {
        run: &'a str,
    },
    Settings {
        run: &'a str,
    },
    Push {
        run: &'a str,
        id: &'a str,
    },
    #[cfg(feature = "cli")]
    Tokens {
        server: &'a str,
    },
    Agent,
    MemoryPath {
        agent: &'a str,
    },
    MemoryEntry {
        agent: &'a str,
        path: &'a str,
    },
    MemoryContent {
        agent: &'a str,
        path: &'a str,
    },
}

impl Place<'_> {
    fn bytes(self) -> Vec<u8> {
        let parts: &[&str] = match self {
            Self::KeyCheck => &["key check"],
            Self::RunId => &["run id"],
            Self::Record { run, seq } => &["record", run, &seq.to_string()],
            Self::Draft { run } => &["draft", run],
            Self::Settings { run } => &["settings", run],
            Self::Push { run, id } => &["push", run, id],
            #[cfg(feature = "cli")]
            Self::Tokens { server } => &["tokens", server],
            Self::Agent => &["agent"],
            Self::MemoryPath { agent } => &["memory path", agent],
            Self::MemoryEntry { agent, path } => &["memory entry", agent, path],
            Self::MemoryContent { agent, path } => &["memory content", agent, path],
        };
        parts.iter().flat_map(|part| (part.len() as u32).to_le_bytes().into_iter().chain(part.bytes())).collect()
    }
}

/// Encrypts if it has a key, and else leaves all as it is.
#[derive(Default)]
pub(super) struct Codec(Option<Keys>);

struct Keys {
    cipher: XChaCha20Poly1305,
    nonces: [u8; 32],
}

/// A value for a column.
pub(super) enum Stored<'a> {
    Plain(&'a [u8]),
    Sealed(Vec<u8>),
}

impl Codec {
    pub(super) fn with_key(StoreKey(key): &StoreKey) -> Self {
        let cipher = XChaCha20Poly1305::new(&mac(key, &[b"agentlib.store.content"]).into());
        Self(Some(Keys { cipher, nonces: mac(key, &[b"agentlib.store.names"]) }))
    }

    pub(super) fn encrypts(&self) -> bool {
        self.0.is_some()
    }

    /// Fails unless the database is stored in this way.
    pub(super) fn check(&self, transaction: &Connection) -> Result<(), Fault> {
        match (key_check(transaction)?, self.encrypts()) {
            (None, false) => Ok(()),
            (Some(_), false) => Err(StoreError::MissingKey.into()),
            (Some(check), true) if self.open(Place::KeyCheck, &check).is_ok() => Ok(()),
            (Some(_), true) => Err(StoreError::WrongKey.into()),
            (None, true) => Err(Fault::NotEncrypted),
        }
    }

    pub(super) fn mark_as_encrypted(&self, transaction: &Connection) -> Result<(), Fault> {
        database::set_fact(transaction, KEY_CHECK, self.seal(Place::KeyCheck, b"")?)
    }

    pub(super) fn seal<'a>(
        &self,
        place: Place<'_>,
        plain: &'a (impl AsRef<[u8]> + ?Sized),
    ) -> Result<Stored<'a>, Fault> {
        let Some(keys) = &self.0 else { return Ok(Stored::Plain(plain.as_ref())) };
        let nonce = random_bytes().map_err(|error| StoreError::Io(error.to_string()))?;
        Ok(Stored::Sealed(keys.seal(nonce, &place.bytes(), plain.as_ref())?))
    }

    pub(super) fn open(&self, place: Place<'_>, stored: &[u8]) -> Result<Vec<u8>, Fault> {
        let Some(keys) = &self.0 else { return Ok(stored.into()) };
        let opened = stored.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, sealed)| {
            keys.cipher.decrypt(nonce.into(), Payload { msg: sealed, aad: &place.bytes() }).ok()
        });
        opened.ok_or_else(|| Fault::damaged("an encrypted value was changed, or is not in its place"))
    }

    pub(super) fn open_text(&self, place: Place<'_>, stored: &[u8]) -> Result<String, Fault> {
        String::from_utf8(self.open(place, stored)?).map_err(|_| Fault::damaged("a text is not UTF-8"))
    }

    /// The same each time, so that it can be looked up: its nonce is a keyed hash of the place and the name.
    pub(super) fn seal_name<'a>(&self, place: Place<'_>, name: &'a str) -> Result<Cow<'a, str>, Fault> {
        let Some(keys) = &self.0 else { return Ok(name.into()) };
        let place = place.bytes();
        let hash = mac(&keys.nonces, &[&place, name.as_bytes()]);
        Ok(hex::encode(keys.seal(std::array::from_fn(|index| hash[index]), &place, name.as_bytes())?).into())
    }

    pub(super) fn open_name(&self, place: Place<'_>, stored: String) -> Result<String, Fault> {
        if self.encrypts() { self.open_text(place, &hex::decode(stored).unwrap_or_default()) } else { Ok(stored) }
    }
}

impl Keys {
    fn seal(&self, nonce: [u8; NONCE_BYTES], place: &[u8], plain: &[u8]) -> Result<Vec<u8>, Fault> {
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: plain, aad: place });
        Ok([&nonce[..], &sealed.map_err(|_| StoreError::Io("a value is too long to encrypt".into()))?].concat())
    }
}

impl Stored<'_> {
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Sealed(bytes) => bytes,
        }
    }
}

impl ToSql for Stored<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Plain(text) => ValueRef::Text(text).to_sql(assign),
            Self::Sealed(bytes) => ValueRef::Blob(bytes).to_sql(assign),
        }
    }
}

/// A column that is text or, in an encrypted store, a blob.
pub(super) fn column<'a>(row: &'a rusqlite::Row<'_>, index: usize) -> Result<Option<&'a [u8]>, Fault> {
    row.get_ref(index)?.as_bytes_or_null().map_err(|error| Fault::damaged(error.to_string()))
}

fn key_check(transaction: &Connection) -> Result<Option<Vec<u8>>, Fault> {
    if database::version(transaction)? == 1 { Ok(None) } else { database::fact(transaction, KEY_CHECK) }
}

fn mac(key: &[u8; 32], parts: &[&[u8]]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().into()
}
