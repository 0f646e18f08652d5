//! The engines by themselves, with no Runner above them.

mod agreement;
mod balance;
mod cache_files;
mod checkpoints;
mod encoder;
mod families;
#[cfg(feature = "nnapi")]
mod onnx;
mod packed;
mod perplexity;
mod recurrent;
mod reuse;
mod token_ids;

use std::path::Path;
use std::sync::Arc;

use agentlib::EngineKind;
use agentlib_core::decode::{Engine, EngineError, EngineSettings, Logits, Model, Token};
use agentlib_models::gguf::{Gguf, Metadata, TensorType};
use agentlib_models::synthetic::{Mix, Synthetic};
use tempfile::TempPath;

/// Wide enough for K-quants, with a vocabulary that fills no panel evenly.
fn small(architecture: &'static str) -> Synthetic {
    let head = if architecture == "qwen3" { 128 } else { 64 };
    let (layers, width, hidden, heads, kv_heads, vocabulary) = (2, 256, 512, 4, 2, 501);
    Synthetic { architecture, layers, width, hidden, heads, kv_heads, head, vocabulary, ..Synthetic::qwen3_600m() }
}

const FLOATS: Mix = Mix::All(TensorType::F32);

/// A hybrid model, or one with a window of 32 tokens. It is untied, so that it does not just repeat a token.
fn limited_rewinder(architecture: &'static str) -> Synthetic {
    let (layers, window) = match architecture {
        "gemma3" => (4, 32),
        "gemma4" => (8, 32),
        _ => (5, 0),
    };
    Synthetic { layers, window, width: 128, hidden: 64, head: 32, tied: false, ..small(architecture) }
}

fn limited_rewinders() -> Vec<Synthetic> {
    let both = Synthetic { window: 32, ..limited_rewinder("lfm2") };
    ["qwen35", "lfm2", "gemma3", "gemma4"].map(limited_rewinder).into_iter().chain([both]).collect()
}

/// The root mean square of the difference, as a share of that of `expected`.
fn distance(found: &[f32], expected: &[f32]) -> f32 {
    let differences: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (differences / expected.iter().map(|logit| logit * logit).sum::<f32>()).sqrt()
}

fn written(model: &Synthetic, mix: Mix) -> TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    model.write(mix, &path).unwrap();
    path
}

fn load(engine: EngineKind, path: &Path) -> Result<Box<dyn Model>, EngineError> {
    engine.load(&Arc::new(Gguf::open(path).map_err(|error| EngineError::Failed(error.to_string()))?))
}

fn open(model: &dyn Model, threads: usize) -> Box<dyn Engine + '_> {
    model.open(&EngineSettings::new(1024, threads)).unwrap()
}

fn random_tokens(seed: u64, count: usize) -> Vec<Token> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..480)).collect()
}

/// The logits after the last of `tokens`.
fn feed(engine: &mut dyn Engine, tokens: &[Token]) -> Vec<f32> {
    let batches = tokens.chunks(engine.max_batch());
    batches.fold(Vec::new(), |_, batch| engine.feed(batch, Logits::Last, &|| false).unwrap().into())
}
