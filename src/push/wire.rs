//! A payload's bytes: a version, a key id, a signature and the deflated JSON of an [`Envelope`].

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{PublicKey, PushError, PushKey};
use crate::runner::Action;

const VERSION: u8 = 1;
/// Signed along with the rest, so that a signature made for anything else is worthless here.
const DOMAIN: &[u8] = b"agentlib.push";
/// APNs and FCM take 4,096 bytes in all. This leaves room for the rest of the notification.
pub(super) const MAX_PAYLOAD_BYTES: usize = 3800;
/// Deflate gains about a thousandfold at most, so whatever fits in a payload is less.
const MAX_ENVELOPE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Envelope {
    pub(super) id: String,
    pub(super) audience: String,
    pub(super) run: String,
    pub(super) expires_ms: i64,
    pub(super) content: Content,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Inline(Action),
    /// Where to fetch the action's JSON, and its hash.
    Pointer {
        location: String,
        sha256: String,
    },
}

pub(super) fn seal(envelope: &Envelope, key: &PushKey) -> String {
    let body = miniz_oxide::deflate::compress_to_vec(&to_json(envelope), 9);
    let header = [&[VERSION][..], key_id(&key.public())].concat();
    let signature = key.0.sign(&[DOMAIN, &header, &body].concat());
    BASE64_STANDARD.encode([&header[..], &signature.to_bytes(), &body].concat())
}

/// Nothing is inflated or parsed until the signature holds.
pub(super) fn open(payload: &str, keys: &[PublicKey]) -> Result<Envelope, PushError> {
    if payload.len() > MAX_PAYLOAD_BYTES {
        return Err(PushError::TooLarge("a payload is at most 3,800 bytes"));
    }
    let bytes = BASE64_STANDARD.decode(payload).map_err(|_| PushError::Malformed)?;
    let (header, rest) = bytes.split_first_chunk::<5>().ok_or(PushError::Malformed)?;
    if header[0] > VERSION {
        return Err(PushError::NewerFormat(header[0]));
    }
    let (signature, body) = rest.split_first_chunk().ok_or(PushError::Malformed)?;
    let signed = [DOMAIN, header, body].concat();
    let signed_it = |key: &PublicKey| {
        key_id(key) == &header[1..] && key.0.verify_strict(&signed, &Signature::from_bytes(signature)).is_ok()
    };
    if !keys.iter().any(signed_it) {
        return Err(PushError::Forged);
    }
    let json = miniz_oxide::inflate::decompress_to_vec_with_limit(body, MAX_ENVELOPE_BYTES)
        .map_err(|_| PushError::Malformed)?;
    serde_json::from_slice(&json).map_err(|_| PushError::Malformed)
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a push holds only strings, numbers and booleans")
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn key_id(key: &PublicKey) -> &[u8] {
    &key.0.as_bytes()[..4]
}
