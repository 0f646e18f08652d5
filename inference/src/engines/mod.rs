//! The engines, behind the traits of `agentlib_core::decode`.

#[cfg(feature = "candle")]
mod candle;
#[cfg(any(feature = "tuned", feature = "llama"))]
mod checkpoints;
pub(crate) mod footprint;
mod kind;
#[cfg(feature = "llama")]
mod llama;
pub(crate) mod memory;
#[cfg(feature = "nnapi")]
mod onnx;
#[cfg(feature = "tuned")]
mod pure;
#[cfg(feature = "tuned")]
mod tuned;

use std::path::PathBuf;

use agentlib_core::decode::EngineError;
use agentlib_models::gguf::Gguf;
#[cfg(feature = "tuned")]
pub use agentlib_pass::Ceiling;
pub use kind::EngineKind;
#[cfg(feature = "llama")]
pub use llama::{backend as llama_backend, devices as llama_devices};
#[cfg(feature = "tuned")]
pub use pure::kernels;

pub(crate) fn llama_has_amx() -> bool {
    #[cfg(feature = "llama")]
    return llama::has_amx();
    #[cfg(not(feature = "llama"))]
    false
}

/// Fails once the model's file has been changed or cut.
pub(crate) fn verify(gguf: &Gguf) -> Result<(), EngineError> {
    gguf.verify().map_err(|error| EngineError::Failed(error.to_string()))
}

/// Where the same model's export to ONNX is looked for.
pub(crate) fn onnx_export(gguf: &Gguf) -> PathBuf {
    gguf.path().with_extension("onnx")
}

/// That export, and the names of the second file in which large ones keep their weights.
fn onnx_files(gguf: &Gguf) -> [PathBuf; 3] {
    ["onnx", "onnx_data", "onnx.data"].map(|extension| gguf.path().with_extension(extension))
}

/// The size of those files.
pub(crate) fn onnx_bytes(gguf: &Gguf) -> u64 {
    onnx_files(gguf).iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
}

/// Whether the candle engine would run the model on our own forward pass.
pub(crate) fn is_tuned_for(gguf: &Gguf) -> bool {
    #[cfg(feature = "tuned")]
    return pure::is_tuned_for(gguf);
    #[cfg(not(feature = "tuned"))]
    {
        let _ = gguf;
        false
    }
}

/// Refuses a batch that an engine has no room for, or whose tokens the model does not have.
#[cfg(any(feature = "tuned", feature = "llama"))]
fn check_batch(
    engine: &impl agentlib_core::decode::Engine,
    tokens: &[agentlib_core::decode::Token],
    logits: agentlib_core::decode::Logits<'_>,
    context: usize,
    vocabulary: usize,
) -> Result<(), EngineError> {
    use agentlib_core::decode::{Logits, MAX_LOGIT_ROWS};

    let chosen = if let Logits::Chosen(chosen) = logits { chosen } else { &[] };
    if !(1..=engine.max_batch()).contains(&tokens.len())
        || logits.rows(tokens.len()) > MAX_LOGIT_ROWS
        || engine.tokens().len() + tokens.len() > context
        || chosen.len() > vocabulary
    {
        return Err(EngineError::Failed(format!("a batch of {} tokens does not fit", tokens.len())));
    }
    match tokens.iter().chain(chosen).find(|token| **token as usize >= vocabulary) {
        Some(token) => Err(EngineError::Failed(format!("the model has no token {token}"))),
        None => Ok(()),
    }
}
