//! agentlib's side of the network.
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

mod http;

pub use http::HttpTransport;
