use std::fmt;
use std::str::FromStr;

use agentlib_core::vfs::text::without_mark;
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{SigningKey, VerifyingKey};

use super::PushError;
use crate::{Error, random_bytes};

const SECRET_PREFIX: &str = "agentlib-secret:";
const PUBLIC_PREFIX: &str = "agentlib-public:";

/// The Ed25519 key that signs pushes. It stays on the backend.
#[derive(Clone)]
pub struct PushKey(pub(super) SigningKey);

impl PushKey {
    /// A new random key.
    pub fn generate() -> Result<Self, Error> {
        Ok(Self(SigningKey::from_bytes(&random_bytes()?)))
    }

    /// The half that ships in the app.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// The secret as text, which parses back.
    pub fn reveal(&self) -> String {
        format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(self.0.as_bytes()))
    }
}

impl FromStr for PushKey {
    type Err = PushError;

    fn from_str(text: &str) -> Result<Self, PushError> {
        decode(text, SECRET_PREFIX).map(|bytes| Self(SigningKey::from_bytes(&bytes))).ok_or(PushError::BadKey("secret"))
    }
}

/// The key that checks pushes. It prints as text and parses back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(pub(super) VerifyingKey);

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{PUBLIC_PREFIX}{}", BASE64_STANDARD.encode(self.0.as_bytes()))
    }
}

impl FromStr for PublicKey {
    type Err = PushError;

    fn from_str(text: &str) -> Result<Self, PushError> {
        decode(text, PUBLIC_PREFIX)
            .and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok())
            .map(Self)
            .ok_or(PushError::BadKey("public"))
    }
}

fn decode(text: &str, prefix: &str) -> Option<[u8; 32]> {
    BASE64_STANDARD.decode(without_mark(text).trim().strip_prefix(prefix)?).ok()?.try_into().ok()
}
