//! Models of random weights, for tests and benchmarks. They compute like real ones and say nonsense.

mod layers;

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use fastrand::Rng;
use half::{bf16, f16};

use crate::gguf::{GgufWriter, Metadata, TensorType};

const CONTROL_TOKENS: [&str; 3] = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];

/// The dimensions of a model of the architecture `llama`, `qwen2`, `qwen3`, `qwen35`, `lfm2`, `gemma3` or `gemma4`.
/// For `granite`, the `overrides` give the multipliers.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the fields are the usual dimensions")]
pub struct Synthetic {
    pub architecture: &'static str,
    pub layers: usize,
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head: usize,
    pub vocabulary: usize,
    /// How many tokens the layers with a sliding window see, or 0 if there are none.
    pub window: usize,
    /// Whether the embeddings are also the output layer.
    pub tied: bool,
    /// Whether it has Llama 3's factors for RoPE.
    pub scales_rope: bool,
    /// Metadata that is added, or replaces ours.
    pub overrides: Vec<(String, Metadata)>,
}

/// Which type each matrix has.
#[derive(Debug, Clone, Copy)]
pub enum Mix {
    /// The same for all.
    All(TensorType),
    /// What `llama-quantize` makes of a tied model for Q4_0: Q6_K embeddings.
    Q4_0,
    /// And for Q4_K_M: Q6_K also for the values and the down product of half the layers.
    Q4KM,
}

impl Synthetic {
    /// Qwen3-0.6B's dimensions.
    pub fn qwen3_600m() -> Self {
        Self {
            architecture: "qwen3",
            layers: 28,
            width: 1024,
            hidden: 3072,
            heads: 16,
            kv_heads: 8,
            head: 128,
            vocabulary: 151_936,
            window: 0,
            tied: true,
            scales_rope: false,
            overrides: Vec::new(),
        }
    }

    /// Writes the same file each time.
    pub fn write(&self, mix: Mix, path: &Path) -> io::Result<()> {
        let tensors = self.tensors(mix);
        let listed: Vec<_> =
            tensors.iter().map(|(name, shape, kind)| (name.as_str(), shape.as_slice(), *kind)).collect();
        let mut writer = GgufWriter::new(BufWriter::new(File::create(path)?), &self.metadata(), &listed)?;
        let mut random = Rng::with_seed(6);
        for (name, shape, kind) in listed {
            if let [width, rows] = *shape {
                (0..rows).try_for_each(|_| writer.write(&random_row(kind, width, &mut random)))?;
            } else {
                let (least, range) = match name {
                    "rope_freqs.weight" => (1.0, 7.0),
                    // A slow decay, so that a wrong state shows for many tokens.
                    _ if name.ends_with("ssm_a") => (-0.03, 0.025),
                    // Gemma 4 does not scale its scores, and would attend to a single token.
                    _ if name.ends_with("q_norm.weight") && self.architecture == "gemma4" => (0.1, 0.1),
                    _ if name.ends_with("bias") => (-0.5, 1.0),
                    _ => (0.7, 0.6),
                };
                (0..shape[0]).try_for_each(|_| writer.write(&(least + range * random.f32()).to_le_bytes()))?;
            }
            writer.end_tensor()?;
        }
        writer.finish()
    }

    fn tensors(&self, mix: Mix) -> Vec<(String, Vec<usize>, TensorType)> {
        let Self { layers, width, vocabulary, .. } = *self;
        let (usual, finer, embeddings) = match mix {
            Mix::All(kind) => (kind, kind, kind),
            Mix::Q4_0 => (TensorType::Q4_0, TensorType::Q4_0, TensorType::Q6_K),
            Mix::Q4KM => (TensorType::Q4_K, TensorType::Q6_K, TensorType::Q6_K),
        };
        let mut tensors = Vec::new();
        let mut add = |name: String, shape: Vec<usize>| {
            let layer = name.split('.').nth(1).and_then(|layer| layer.parse::<usize>().ok()).unwrap_or(0);
            let outer = layer < layers / 8 || layer >= 7 * layers / 8;
            let is_sensitive = ["attn_v.weight", "ffn_down.weight"].iter().any(|end| name.ends_with(end));
            let kind = match &*name {
                _ if shape.len() == 1 || name.ends_with("conv.weight") || name.ends_with("conv1d.weight") => {
                    TensorType::F32
                }
                "token_embd.weight" | "output.weight" | "per_layer_token_embd.weight" => embeddings,
                _ if is_sensitive && (outer || (layer - layers / 8) % 3 == 2) => finer,
                _ => usual,
            };
            tensors.push((name, shape, kind));
        };
        add("token_embd.weight".into(), vec![width, vocabulary]);
        self.outer_tensors().into_iter().for_each(|(name, shape)| add(name.into(), shape));
        for layer in 0..layers {
            self.layer_tensors(layer).into_iter().for_each(|(part, shape)| add(format!("blk.{layer}.{part}"), shape));
        }
        tensors
    }

    fn metadata(&self) -> Vec<(String, Metadata)> {
        let sizes = [
            ("block_count", self.layers),
            ("context_length", 40_960),
            ("embedding_length", self.width),
            ("feed_forward_length", self.hidden),
            ("attention.head_count", self.heads),
            ("attention.head_count_kv", self.kv_heads),
            ("attention.key_length", self.head),
            ("attention.value_length", self.head),
            ("rope.dimension_count", self.head),
        ];
        let floats = [("attention.layer_norm_rms_epsilon", 1e-6), ("rope.freq_base", 1e6)];
        let settings = sizes
            .map(|(name, size)| (name, Metadata::U32(size as u32)))
            .into_iter()
            .chain(floats.map(|(name, value)| (name, Metadata::F32(value))));
        let own = self.own_settings();
        let settings = settings.filter(|(name, _)| own.iter().all(|(replaced, _)| replaced != name)).chain(own.clone());

        let (mut tokens, merges) = byte_level_vocabulary(self.vocabulary - CONTROL_TOKENS.len());
        let kinds = tokens.iter().map(|_| 1).chain(CONTROL_TOKENS.map(|_| 3)).collect();
        tokens.extend(CONTROL_TOKENS.map(String::from));
        let tokenizer = [
            ("model", Metadata::String("gpt2".into())),
            ("pre", Metadata::String("qwen2".into())),
            ("tokens", Metadata::Strings(tokens)),
            ("token_type", Metadata::I32s(kinds)),
            ("merges", Metadata::Strings(merges)),
            ("bos_token_id", Metadata::U32(self.vocabulary as u32 - 3)),
            ("eos_token_id", Metadata::U32(self.vocabulary as u32 - 1)),
        ];
        let mut metadata = vec![("general.architecture".into(), Metadata::String(self.architecture.into()))];
        metadata.extend(settings.map(|(name, value)| (format!("{}.{name}", self.architecture), value)));
        metadata.extend(tokenizer.map(|(name, value)| (format!("tokenizer.ggml.{name}"), value)));
        metadata.retain(|(key, _)| self.overrides.iter().all(|(replaced, _)| replaced != key));
        [metadata, self.overrides.clone()].concat()
    }
}

/// Every byte, and then ever longer words, with and without a space before them.
fn byte_level_vocabulary(size: usize) -> (Vec<String>, Vec<String>) {
    let letters = (0x21..=0x7e).chain(0xa1..=0xac).chain(0xae..=0x143).filter_map(char::from_u32);
    let (mut tokens, mut merges): (Vec<_>, _) = (letters.map(String::from).collect(), Vec::new());
    let mut stems: std::collections::VecDeque<_> = ['Ġ'].into_iter().chain('a'..='z').map(String::from).collect();
    while let Some(stem) = stems.pop_front().filter(|_| tokens.len() < size) {
        for letter in ('a'..='z').take(size - tokens.len()) {
            merges.push(format!("{stem} {letter}"));
            tokens.push(format!("{stem}{letter}"));
            stems.extend(tokens.last().cloned());
        }
    }
    (tokens, merges)
}

/// Random quants, under scales that give the weights a mean near 0 and a variance near `1 / width`.
pub fn random_row(kind: TensorType, width: usize, random: &mut Rng) -> Vec<u8> {
    let mut row = vec![0; width / kind.block_values * kind.block_bytes];
    random.fill(&mut row);
    // Where each f16 scale is, and the spread of what it multiplies. An offset's balances the mean.
    let scales: &[(usize, f32)] = match kind {
        TensorType::Q8_0 => &[(0, 74.0)],
        TensorType::Q4_0 => &[(0, 4.6)],
        TensorType::Q5_0 => &[(0, 9.2)],
        TensorType::Q4_1 => &[(0, 4.6), (2, -4.6 / 7.5)],
        TensorType::Q4_K => &[(0, 260.0), (2, 260.0 / 7.5)],
        TensorType::Q5_K => &[(0, 530.0), (2, 530.0 / 15.5)],
        TensorType::Q6_K => &[(208, 1370.0)],
        TensorType::Q3_K => &[(108, 43.0)],
        TensorType::Q5_1 => &[(0, 9.2), (2, -9.2 / 15.5)],
        TensorType::Q2_K => &[(80, 14.0), (82, 14.0 / 1.5)],
        TensorType::IQ4_NL => &[(0, 68.0)],
        TensorType::IQ4_XS => &[(0, 1260.0)],
        _ => &[],
    };
    for block in row.chunks_exact_mut(kind.block_bytes) {
        let deviation = (width as f32).sqrt().recip();
        let weight = (random.f32() - 0.5) * 3.46 * deviation;
        match kind {
            TensorType::F32 => block.copy_from_slice(&weight.to_le_bytes()),
            TensorType::F16 => block.copy_from_slice(&f16::from_f32(weight).to_le_bytes()),
            TensorType::BF16 => block.copy_from_slice(&bf16::from_f32(weight).to_le_bytes()),
            _ => {
                let scale = deviation * (0.75 + random.f32() / 2.0) * if random.bool() { 1.0 } else { -1.0 };
                for (at, spread) in scales {
                    block[*at..at + 2].copy_from_slice(&f16::from_f32(scale / spread).to_le_bytes());
                }
            }
        }
    }
    row
}
