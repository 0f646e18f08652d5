//! Models of random weights, for tests and benchmarks. They compute like real ones and say nonsense.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use fastrand::Rng;
use half::{bf16, f16};

use crate::architectures::tensors::{DOWN, EMBEDDINGS, Listed, Need, OUTPUT, ROPE_DIVISORS, VALUES};
use crate::architectures::{Entries, Sizes, Table, key_of};
use crate::gguf::{GgufWriter, Metadata, TensorType};

const CONTROL_TOKENS: [&str; 3] = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];

/// A model of any architecture that has a table.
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
    /// Settings that are added or replace ours, and that the tensors follow.
    pub settings: Entries,
    /// Metadata that is added or replaces ours, whatever the tensors are.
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
    /// With the sizes of a published model of that architecture.
    pub fn published(table: &Table) -> Self {
        let (Sizes { layers, width, hidden, heads, kv_heads, head, vocabulary }, settings) = (table.published)();
        let (architecture, window, tied, scales_rope, overrides) = (table.name, 0, true, false, Vec::new());
        Self {
            architecture,
            layers,
            width,
            hidden,
            heads,
            kv_heads,
            head,
            vocabulary,
            window,
            tied,
            scales_rope,
            settings,
            overrides,
        }
    }

    /// Qwen3-0.6B's dimensions.
    pub fn qwen3_600m() -> Self {
        Self::published(&crate::architectures::tables::qwen3::TABLE)
    }

    /// Writes the same file each time.
    pub fn write(&self, mix: Mix, path: &Path) -> io::Result<()> {
        let table = Table::named(self.architecture).ok_or_else(|| io::Error::other("no such architecture"))?;
        let settings = self.all_settings(table);
        let description = table.describe(settings.clone(), self.vocabulary).map_err(io::Error::other)?;
        let tensors: Vec<_> = description.tensors().filter(|tensor| self.has(tensor)).collect();
        let listed: Vec<_> =
            tensors.iter().map(|tensor| (&*tensor.name, &*tensor.shape, self.type_of(tensor, mix))).collect();
        let mut writer = GgufWriter::new(BufWriter::new(File::create(path)?), &self.metadata(settings), &listed)?;
        let mut random = Rng::with_seed(6);
        for (tensor, (_, shape, kind)) in tensors.iter().zip(listed) {
            if let [width, rows] = *shape {
                (0..rows).try_for_each(|_| writer.write(&random_row(kind, width, &mut random)))?;
            } else {
                let (least, most) = tensor.row.spread;
                (0..shape[0]).try_for_each(|_| writer.write(&(least + (most - least) * random.f32()).to_le_bytes()))?;
            }
            writer.end_tensor()?;
        }
        writer.finish()
    }

    fn has(&self, tensor: &Listed) -> bool {
        tensor.row.need != Need::Rare
            || (tensor.name == OUTPUT.name && !self.tied)
            || (tensor.name == ROPE_DIVISORS.name && self.scales_rope)
    }

    fn type_of(&self, tensor: &Listed, mix: Mix) -> TensorType {
        let (usual, finer, embeddings) = match mix {
            _ if tensor.shape.len() == 1 || tensor.row.is_exact => return TensorType::F32,
            Mix::All(kind) => return kind,
            Mix::Q4_0 => (TensorType::Q4_0, TensorType::Q4_0, TensorType::Q6_K),
            Mix::Q4KM => (TensorType::Q4_K, TensorType::Q6_K, TensorType::Q6_K),
        };
        let (layer, eighth) = (tensor.layer.unwrap_or(0), self.layers / 8);
        let is_picked = layer < eighth || layer >= 7 * self.layers / 8 || (layer - eighth) % 3 == 2;
        let kind = match tensor.name {
            ref name if name.ends_with(EMBEDDINGS.name) || name == OUTPUT.name => embeddings,
            _ if is_picked && [VALUES.name, DOWN.name].contains(&tensor.row.name) => finer,
            _ => usual,
        };
        match kind {
            _ if tensor.shape[0].is_multiple_of(kind.block_values) => kind,
            TensorType::Q4_K => TensorType::Q5_0,
            _ => TensorType::Q8_0,
        }
    }

    /// With whole keys. Later ones replace earlier ones.
    fn all_settings(&self, table: &Table) -> BTreeMap<String, Metadata> {
        let Self { layers, width, hidden, heads, kv_heads, head, vocabulary, window, .. } = *self;
        let sizes = [
            ("block_count", layers),
            ("context_length", 40_960),
            ("embedding_length", width),
            ("feed_forward_length", hidden),
            ("attention.head_count", heads),
            ("attention.head_count_kv", kv_heads),
            ("attention.key_length", head),
            ("attention.value_length", head),
            ("rope.dimension_count", head),
        ];
        let sizes = sizes.into_iter().chain((window > 0).then_some(("attention.sliding_window", window)));
        let floats = [("attention.layer_norm_rms_epsilon", 1e-6), ("rope.freq_base", 1e6)];
        (sizes.map(|(name, size)| (name, Metadata::U32(size as u32))))
            .chain(floats.map(|(name, value)| (name, Metadata::F32(value))))
            .chain((table.sample)(Sizes { layers, width, hidden, heads, kv_heads, head, vocabulary }))
            .chain(self.settings.clone())
            .map(|(name, value)| (key_of(table.name, name), value))
            .collect()
    }

    fn metadata(&self, mut all: BTreeMap<String, Metadata>) -> Vec<(String, Metadata)> {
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
        all.insert("general.architecture".into(), Metadata::String(self.architecture.into()));
        all.extend(tokenizer.map(|(name, value)| (format!("tokenizer.ggml.{name}"), value)));
        all.extend(self.overrides.clone());
        all.into_iter().collect()
    }
}

/// Every byte, and then ever longer words, with and without a space before them.
fn byte_level_vocabulary(size: usize) -> (Vec<String>, Vec<String>) {
    let letters = (0x21..=0x7e).chain(0xa1..=0xac).chain(0xae..=0x143).filter_map(char::from_u32);
    let (mut tokens, mut merges): (Vec<_>, _) = (letters.map(String::from).collect(), Vec::new());
    let mut stems: VecDeque<_> = ['Ġ'].into_iter().chain('a'..='z').map(String::from).collect();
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
