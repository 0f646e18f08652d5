//! The models that agentlib does not run itself, and its side of the network.
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

#[cfg(feature = "cloud")]
mod cloud;
#[cfg(feature = "http")]
mod http;
mod outlet;
mod pending;
pub mod platform;

#[cfg(feature = "cloud")]
pub use cloud::{CloudModel, Credential};
#[cfg(feature = "http")]
pub use http::HttpTransport;
pub use pending::PendingModel;
