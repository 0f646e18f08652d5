//! Sh: a shell whose commands are functions and whose pipes are in memory.
//!
//! A script is parsed whole, and then run on the caller's thread. The stages of a pipeline are
//! coroutines that take turns in a fixed order, and a tool call blocks them all, so a script that
//! is given the same answers makes the same calls in the same order.
//!
//! Apps import `agentlib`, whose `Sh` is the tool that is built on this.

#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod awk;
mod calendar;
mod commands;
mod conversion;
mod dates;
mod host;
mod jq;
mod memory;
mod meter;
mod pattern;
mod regex;
mod run;
mod syntax;
mod text;

pub use commands::{command_names, help};
pub use host::{Host, Stop, Stream};
pub use meter::{Limits, STACK_BYTES};
pub use run::Script;
pub use syntax::SyntaxError;

/// The name of the tool that runs scripts. No script can call it, as that would be `eval`.
pub const TOOL_NAME: &str = "sh";

/// What every module would otherwise import from `alloc`.
mod prelude {
    pub(crate) use alloc::borrow::ToOwned;
    pub(crate) use alloc::boxed::Box;
    pub(crate) use alloc::rc::Rc;
    pub(crate) use alloc::string::{String, ToString};
    pub(crate) use alloc::vec::Vec;
    pub(crate) use alloc::{format, vec};
}
