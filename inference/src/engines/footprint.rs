//! A model's memory, estimated from its file before anything is loaded.
//!
//! The constants are fitted to the peaks of processes on x86-64 Linux, on the CPU. A phone's GPU has no
//! memory of its own, so what it holds counts too.

use agentlib_core::decode::MAX_LOGIT_ROWS;
use agentlib_models::gguf::{Gguf, TensorInfo, TensorType};
use agentlib_models::limits::{Demand, native_stack};
use agentlib_models::packed::RANKS;

use crate::engines::memory::Memory;
use crate::engines::{EngineKind, is_tuned_for, llama_has_amx, onnx_bytes};

/// The template, the journal and stacks.
const FIXED_BYTES: u64 = 10 << 20;
/// The pages of the program that a turn touches.
const CODE_BYTES: u64 = 21 << 20;
const LLAMA_CODE_BYTES: u64 = 14 << 20;
/// For each token of the vocabulary: the trie, masks, the sampler and the rows of a draft's logits.
pub(crate) const BYTES_PER_TOKEN: u64 = 290;
/// Rust's default.
const THREAD_STACK_BYTES: u64 = 2 << 20;
/// glibc sets this much address space aside for each thread's heap.
pub(crate) const ARENA_BYTES: u64 = if cfg!(target_env = "gnu") { 64 << 20 } else { 0 };
/// llama.cpp's graphs and their bookkeeping.
const GRAPH_BYTES: u64 = 48 << 20;
/// Gaps in the heap, and vectors with room to grow.
const SLACK_BYTES: u64 = 24 << 20;

pub(crate) struct Footprint {
    pub(crate) held: u64,
    pub(crate) mapped: u64,
    /// What is allocated and mostly never touched, which only the process's limits count.
    untouched: Demand,
    stack: u64,
}

impl Footprint {
    /// With the context full, and all checkpoints taken.
    pub(crate) fn of(gguf: &Gguf, engine: EngineKind, context: usize, small_cache: bool) -> Self {
        let bytes = |wanted: &dyn Fn(&TensorInfo) -> bool| -> u64 {
            gguf.tensors().iter().filter(|tensor| wanted(tensor)).map(|tensor| gguf.data(tensor).len() as u64).sum()
        };
        let (vocabulary, width) =
            gguf.tensor("token_embd.weight").map_or((0, 0), |tensor| (rows(tensor), tensor.shape[0] as u64));
        // A gated delta net holds its convolution's input and its output.
        let widest = |tensor: &TensorInfo| match &tensor.name {
            name if name.ends_with("ffn_up.weight") => Some(rows(tensor)),
            name if name.ends_with("ssm_conv1d.weight") => Some(2 * rows(tensor)),
            _ => None,
        };
        let hidden = gguf.tensors().iter().filter_map(widest).max();
        let activations = 4 * (4 * width + hidden.unwrap_or(4 * width));
        let (is_tuned, memory) = (engine == EngineKind::Candle && is_tuned_for(gguf), Memory::of(gguf));
        let (weights, cache) =
            (bytes(&|_| true), if is_tuned { memory.tuned_bytes(context, small_cache) } else { memory.bytes(context) });
        let llama = |copied: u64| (copied + 350 * vocabulary + 512 * activations, weights + LLAMA_CODE_BYTES);
        let (own, mapped) = match engine {
            EngineKind::Llama => llama(bytes(&|tensor| is_repacked(tensor) && is_read_whole(gguf, tensor))),
            EngineKind::LlamaMetal => llama(0),
            EngineKind::Vulkan | EngineKind::OpenCl => llama(bytes_per_step(gguf)),
            // It packs the weights while it holds them, and each step copies a cache of F32.
            EngineKind::Nnapi => ((2 * onnx_bytes(gguf)).saturating_add(cache.saturating_mul(3)), 0),
            EngineKind::Candle if is_tuned => (60 * vocabulary + 128 * activations, bytes_per_step(gguf)),
            // It copies the weights, widens the embeddings, and its cache is of F32.
            _ => ((weights + 4 * vocabulary * width).saturating_add(cache), 0),
        };
        let logits = 4 * MAX_LOGIT_ROWS as u64 * vocabulary;
        let (untouched, stack) = if is_tuned {
            (Demand::data(logits), THREAD_STACK_BYTES)
        } else {
            // llama.cpp maps the file a second time.
            (
                Demand { data: 2 * logits + GRAPH_BYTES, other: weights + 100 * vocabulary },
                native_stack().max(THREAD_STACK_BYTES),
            )
        };
        Self {
            untouched,
            stack,
            held: cache.saturating_add(own).saturating_add(FIXED_BYTES + BYTES_PER_TOKEN * vocabulary),
            mapped: mapped + CODE_BYTES,
        }
    }

    /// What the process's limits must leave for it. One of the threads builds the token trie.
    pub(crate) fn demand(&self, threads: usize) -> Demand {
        let stacks = self.stack.saturating_mul(threads as u64 - 1).saturating_add(THREAD_STACK_BYTES);
        Demand {
            data: self.held.saturating_add(self.untouched.data).saturating_add(stacks).saturating_add(SLACK_BYTES),
            other: self.untouched.other + threads as u64 * ARENA_BYTES,
        }
    }
}

/// The weights that each token reads.
pub(crate) fn bytes_per_step(gguf: &Gguf) -> u64 {
    let read = gguf.tensors().iter().filter(|tensor| is_read_whole(gguf, tensor));
    read.map(|tensor| gguf.data(tensor).len() as u64).sum()
}

/// All is but embeddings that are not also the output layer, and an output layer that ranks stand in for.
fn is_read_whole(gguf: &Gguf, tensor: &TensorInfo) -> bool {
    match &*tensor.name {
        "output.weight" => gguf.tensor(RANKS).is_none(),
        "token_embd.weight" => gguf.tensor("output.weight").or(gguf.tensor(RANKS)).is_none(),
        name => name != "per_layer_token_embd.weight",
    }
}

/// llama.cpp copies the types that it has interleaved kernels for.
fn is_repacked(tensor: &TensorInfo) -> bool {
    match tensor.kind {
        TensorType::Q4_0 | TensorType::Q4_K => true,
        TensorType::Q8_0 | TensorType::Q5_K | TensorType::Q6_K => cfg!(target_arch = "aarch64") || llama_has_amx(),
        _ => false,
    }
}

fn rows(tensor: &TensorInfo) -> u64 {
    tensor.shape.get(1).map_or(0, |rows| *rows as u64)
}
