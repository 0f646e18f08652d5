//! Llama's steps take the biases that a file has.

pub(super) use super::llama::steps;
