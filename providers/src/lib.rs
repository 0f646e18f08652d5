//! The models that agentlib does not run itself, MCP servers, and its side of the network.
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

#[cfg(any(feature = "cloud", feature = "mcp"))]
mod cleartext;
#[cfg(feature = "cloud")]
mod cloud;
#[cfg(any(feature = "cloud", feature = "mcp"))]
mod credential;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "mcp")]
mod mcp;
mod outlet;
mod pending;
pub mod platform;

#[cfg(feature = "cloud")]
pub use cloud::CloudModel;
#[cfg(any(feature = "cloud", feature = "mcp"))]
pub use credential::Credential;
#[cfg(feature = "http")]
pub use http::HttpTransport;
#[cfg(feature = "mcp")]
pub use mcp::{InvalidMcpServer, McpServer, OAuth, SignInError, TokenStore};
pub use pending::PendingModel;
