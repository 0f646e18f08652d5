//! The integration tests, in one binary so that llama.cpp is linked once.

mod catalogue;
mod cli;
mod cloud;
mod compaction;
mod convert;
mod device;
mod download;
mod engines;
mod eval;
mod expenses;
mod families;
mod files;
mod formats;
mod hooks;
mod inference;
mod kills;
mod lifecycle;
mod limits;
mod mcp;
mod ordinary_files;
mod prompt;
mod push;
mod requests;
mod routing;
mod runner;
mod sh;
mod shortcuts;
mod simulator;
mod skills;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod soak;
mod store;
mod subagents;
mod support;
mod tool_choice;
mod traces;
