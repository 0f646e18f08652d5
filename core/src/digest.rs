//! Short content hashes, as they are stored.

use alloc::string::String;

use sha2::{Digest, Sha256};

/// The first 128 bits of the SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
