//! What a model remembers of its tokens, read from its file, and how much of that is kept to go back to.

use agentlib_models::architectures::{Description, Mixer};
use agentlib_models::gguf::Gguf;

/// The most checkpoints of a sequence, and the most bytes in them.
pub(crate) const MAX_CHECKPOINTS: usize = 5;
pub(crate) const MAX_CHECKPOINT_BYTES: usize = 256 << 20;
/// Each token that a recurrent model can take back costs a copy of its state.
const MAX_UNDO: u64 = 7;
const MAX_UNDO_BYTES: u64 = 64 << 20;
/// llama.cpp keeps a window, a batch and no more, in steps of this many tokens.
pub(crate) const WINDOW_STEP: u64 = 256;

/// Keys and values are of 16 bits, and states of 32.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Memory {
    /// For each token, in the layers that attend to all tokens.
    pub(crate) token_bytes: u64,
    /// For each token, in the layers that attend to the last `window`.
    window_token_bytes: u64,
    window: u64,
    /// Of the recurrent layers, however many tokens there are.
    state_bytes: u64,
}

impl Memory {
    pub(crate) fn of(gguf: &Gguf) -> Self {
        gguf.description().map_or_else(|| Self::guessed(gguf), Self::described)
    }

    fn described(model: &Description) -> Self {
        let mut memory = Self::default();
        for layer in &model.layers {
            match layer.mixer {
                Mixer::Attention(attention) if attention.shares.is_some() => {}
                Mixer::Attention(attention) => match attention.window {
                    Some(window) => {
                        memory.window_token_bytes += 4 * attention.keys() as u64;
                        memory.window = window as u64;
                    }
                    None => memory.token_bytes += 4 * attention.keys() as u64,
                },
                Mixer::Convolution { taps } => memory.state_bytes += 4 * (taps as u64 - 1) * model.width as u64,
                Mixer::Delta(delta) => {
                    let inputs = (delta.taps as u64 - 1) * delta.channels() as u64;
                    memory.state_bytes += 4 * (inputs + delta.values() as u64 * delta.head as u64);
                }
            }
        }
        memory
    }

    /// For an architecture that has no table, from what llama.cpp's architectures mostly have in common.
    fn guessed(gguf: &Gguf) -> Self {
        // No model comes near the bound, and no product of two such settings overflows.
        let setting = |name: &str| gguf.setting(name).unwrap_or(0).min(1 << 20);
        let (width, heads) = (setting("embedding_length"), setting("attention.head_count").max(1));
        let kv_width = width * gguf.setting("attention.head_count_kv").unwrap_or(heads).min(heads) / heads;
        // The last layers may predict further tokens, which is not run, or read an earlier layer's cache.
        let uncached = setting("nextn_predict_layers") + setting("attention.shared_kv_layers");
        let mut memory = Self { window: setting("attention.sliding_window"), ..Self::default() };
        for layer in 0..setting("block_count").saturating_sub(uncached) {
            let shape = |part: &str| match gguf.tensor(&format!("blk.{layer}.{part}.weight"))?.shape[..] {
                [width, rows] => Some((width as u64, rows as u64)),
                _ => None,
            };
            let convolution = shape("ssm_conv1d").or_else(|| shape("shortconv.conv"));
            if let Some((taps, channels)) = convolution {
                let values = taps.saturating_sub(1) * channels + setting("ssm.state_size") * setting("ssm.inner_size");
                memory.state_bytes += 4 * values;
            }
            let values = match (shape("attn_k"), shape("attn_v")) {
                (Some((_, keys)), values) => keys + values.map_or(keys, |(_, values)| values),
                // Some architectures keep the three projections in one tensor.
                _ if convolution.is_none() => 2 * kv_width,
                _ => 0,
            };
            let slides = memory.window > 0 && slides(gguf, layer);
            *(if slides { &mut memory.window_token_bytes } else { &mut memory.token_bytes }) += 2 * values;
        }
        memory
    }

    /// How many tokens of its last batch a recurrent model is made to be able to take back.
    pub(crate) fn undo(&self, context: usize) -> usize {
        // llama.cpp aborts unless a batch has room for more.
        let most = MAX_UNDO.min(context as u64 / 4);
        MAX_UNDO_BYTES.checked_div(self.state_bytes).map_or(0, |fitting| fitting.min(most)) as usize
    }

    /// On our own pass, with the context full and with no file for the checkpoints.
    pub(crate) fn tuned_bytes(&self, context: usize, small_cache: bool) -> u64 {
        let checkpoints = (MAX_CHECKPOINT_BYTES as u64 / self.state_bytes.max(1)).min(MAX_CHECKPOINTS as u64);
        // A state is also kept from just before a long batch.
        let states = (2 + checkpoints) * self.state_bytes;
        let halves = self.token_bytes + self.window_token_bytes;
        (if small_cache { halves * 33 / 64 } else { halves }).saturating_mul(context as u64).saturating_add(states)
    }

    /// In llama.cpp, with the context full and every checkpoint taken.
    pub(crate) fn bytes(&self, context: usize) -> u64 {
        let (undo, context) = (self.undo(context) as u64, context as u64);
        let windowed = self.window.saturating_add(WINDOW_STEP).min(context).next_multiple_of(WINDOW_STEP);
        let window_bytes = if self.window < context { self.window * self.window_token_bytes } else { 0 };
        let checkpoint = self.state_bytes + window_bytes;
        let checkpoints = (MAX_CHECKPOINT_BYTES as u64 / checkpoint.max(1)).min(MAX_CHECKPOINTS as u64);
        // A state is also kept from just before each batch, which an interruption spoils.
        let partial = windowed * self.window_token_bytes + (2 + undo) * self.state_bytes + checkpoints * checkpoint;
        self.token_bytes.saturating_mul(context).saturating_add(partial)
    }
}

/// Where the pattern is unknown, all layers count as attending to all tokens.
fn slides(gguf: &Gguf, layer: u64) -> bool {
    const PATTERN: &str = "attention.sliding_window_pattern";
    if let Some(mut pattern) = gguf.flags(&format!("{}.{PATTERN}", gguf.architecture())) {
        return pattern.nth(layer as usize).unwrap_or(false);
    }
    let period = match gguf.architecture() {
        "gemma2" => 2,
        "gemma3n" => 5,
        _ => 1,
    };
    !(layer + 1).is_multiple_of(gguf.setting(PATTERN).unwrap_or(period))
}
