//! What agentlib decides, apart from any I/O: the run machine, tools, the Vfs and decoding.
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

#![no_std]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod actor;
pub mod decode;
pub mod digest;
pub mod judgement;
pub mod provider;
pub mod route;
pub mod run;
pub mod spoken;
pub mod tool;
pub mod transport;
pub mod vfs;

pub use actor::Actor;
pub use futures_util::future::BoxFuture;
pub use futures_util::stream::BoxStream;
