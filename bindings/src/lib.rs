//! The native library behind the Dart, Kotlin and Swift packages. `docs/bridge.md` has its protocol.
//!
//! Its interface is that protocol, over the C header or UniFFI. A Rust program uses `agentlib` instead.
//!
//! It has only the entry points, since an app's build optimizes this crate for speed and `agentlib-channel` for size.

mod bridge;
#[expect(unsafe_code, unreachable_pub, reason = "it is the C ABI")]
mod c;

pub use bridge::{Bridge, BridgeError};

#[cfg(feature = "uniffi")]
uniffi::setup_scaffolding!();
