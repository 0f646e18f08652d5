//! Llama's steps turn a layer's heads only if its description has RoPE.

pub(super) use super::llama::steps;
