//! A model's memory, estimated from its file before anything is loaded.
//!
//! The constants are fitted to the peaks of processes on x86-64 Linux.

use agentlib_models::gguf::{Gguf, TensorInfo, TensorType};

use crate::engines::{EngineKind, is_tuned_for};

/// The template, the journal and stacks.
const FIXED_BYTES: u64 = 10 << 20;
/// The pages of the program that a turn touches.
const CODE_BYTES: u64 = 21 << 20;
const LLAMA_CODE_BYTES: u64 = 14 << 20;
/// For each token of the vocabulary: the trie, masks, the sampler and the rows of a draft's logits.
const BYTES_PER_TOKEN: u64 = 290;

pub(crate) struct Footprint {
    pub(crate) held: u64,
    pub(crate) mapped: u64,
}

impl Footprint {
    /// With the context full.
    pub(crate) fn of(gguf: &Gguf, engine: EngineKind, context: usize) -> Self {
        let bytes = |wanted: &dyn Fn(&TensorInfo) -> bool| -> u64 {
            gguf.tensors().iter().filter(|tensor| wanted(tensor)).map(|tensor| gguf.data(tensor).len() as u64).sum()
        };
        let (vocabulary, width) =
            gguf.tensor("token_embd.weight").map_or((0, 0), |tensor| (rows(tensor), tensor.shape[0] as u64));
        let hidden = gguf.tensors().iter().filter(|tensor| tensor.name.ends_with("ffn_up.weight")).map(rows).max();
        let activations = 4 * (4 * width + hidden.unwrap_or(4 * width));
        let (weights, cache) = (bytes(&|_| true), cache_bytes_per_token(gguf).saturating_mul(context as u64));
        let (own, mapped) = match engine {
            EngineKind::Llama => {
                (bytes(&is_repacked) + 350 * vocabulary + 512 * activations, weights + LLAMA_CODE_BYTES)
            }
            EngineKind::Candle if is_tuned_for(gguf) => (60 * vocabulary + 128 * activations, bytes_per_step(gguf)),
            // It copies the weights, widens the embeddings, and its cache is of F32.
            _ => ((weights + 4 * vocabulary * width).saturating_add(cache), 0),
        };
        Self {
            held: cache.saturating_add(own).saturating_add(FIXED_BYTES + BYTES_PER_TOKEN * vocabulary),
            mapped: mapped + CODE_BYTES,
        }
    }
}

/// Of keys and values at 16 bits.
pub(crate) fn cache_bytes_per_token(gguf: &Gguf) -> u64 {
    let is_cached =
        |tensor: &&TensorInfo| ["attn_k.weight", "attn_v.weight"].iter().any(|end| tensor.name.ends_with(end));
    let values: u64 = gguf.tensors().iter().filter(is_cached).map(rows).sum();
    // Some architectures keep the three projections in one tensor.
    let setting = |name: &str| gguf.setting(name).unwrap_or(1).clamp(1, 1 << 16);
    let heads = setting("attention.head_count");
    let shared = gguf.setting("attention.head_count_kv").unwrap_or(heads).min(heads);
    2 * if values > 0 { values } else { 2 * setting("block_count") * setting("embedding_length") * shared / heads }
}

/// The weights that each token reads, which are all but embeddings that are not also the output layer.
pub(crate) fn bytes_per_step(gguf: &Gguf) -> u64 {
    let tied = gguf.tensor("output.weight").is_none();
    let read = gguf.tensors().iter().filter(|tensor| tied || tensor.name != "token_embd.weight");
    read.map(|tensor| gguf.data(tensor).len() as u64).sum()
}

/// llama.cpp copies the types that it has interleaved kernels for.
fn is_repacked(tensor: &TensorInfo) -> bool {
    let on_arm =
        [TensorType::Q8_0, TensorType::Q5_K, TensorType::Q6_K].contains(&tensor.kind) && cfg!(target_arch = "aarch64");
    on_arm || [TensorType::Q4_0, TensorType::Q4_K].contains(&tensor.kind)
}

fn rows(tensor: &TensorInfo) -> u64 {
    tensor.shape.get(1).map_or(0, |rows| *rows as u64)
}
