//! The integration tests, in one binary so that llama.cpp is linked once.

mod catalogue;
mod cli;
mod cloud;
mod convert;
mod device;
mod download;
mod engines;
mod files;
mod formats;
mod hooks;
mod inference;
mod kills;
mod lifecycle;
mod mcp;
mod prompt;
mod push;
mod routing;
mod runner;
mod sh;
mod shortcuts;
mod simulator;
mod skills;
mod store;
mod support;
