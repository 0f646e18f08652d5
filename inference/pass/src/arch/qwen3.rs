//! Llama's steps take the norms that a file has for its heads.

pub(super) use super::llama::steps;
