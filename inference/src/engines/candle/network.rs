//! A Llama, Qwen2, Qwen3 or Granite model as slices of its mapping, each checked against the settings.

use agentlib_models::gguf::{Gguf, TensorType};

use super::kernels::{HEAD_STEP, MAX_HEAD, Pairing, TYPES};

pub(super) const ARCHITECTURES: [&str; 4] = ["llama", "qwen2", "qwen3", "granite"];

pub(super) struct Network<'a> {
    pub(super) shape: Shape,
    pub(super) embeddings: Matrix<'a>,
    pub(super) layers: Vec<Layer<'a>>,
    pub(super) output_norm: Vec<f32>,
    pub(super) output: Matrix<'a>,
    pub(super) embedding_scale: f32,
    pub(super) query_scale: f32,
    pub(super) epsilon: f32,
    pub(super) pairing: Pairing,
    /// The angle for each position, for each pair of a head's values.
    pub(super) frequencies: Vec<f32>,
    /// Whether those differ from plain RoPE's.
    #[cfg_attr(not(feature = "candle"), expect(dead_code))]
    pub(super) scales_rope: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) width: usize,
    pub(super) hidden: usize,
    pub(super) heads: usize,
    pub(super) kv_heads: usize,
    /// The values in one head.
    pub(super) head: usize,
}

pub(super) struct Layer<'a> {
    pub(super) attention_norm: &'a [f32],
    /// Queries, keys and values.
    pub(super) projections: [Projection<'a>; 3],
    pub(super) attention_output: Matrix<'a>,
    pub(super) hidden_norm: &'a [f32],
    pub(super) gate: Matrix<'a>,
    pub(super) up: Matrix<'a>,
    pub(super) down: Matrix<'a>,
}

pub(super) struct Projection<'a> {
    pub(super) matrix: Matrix<'a>,
    pub(super) bias: Option<&'a [f32]>,
    pub(super) norm: Option<&'a [f32]>,
}

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub(super) kind: TensorType,
    pub(super) rows: usize,
    pub(super) width: usize,
    pub(super) row_bytes: usize,
    bytes: &'a [u8],
}

impl<'a> Matrix<'a> {
    /// `count` rows from `first` on, or as many as there are.
    pub(super) fn slice(&self, first: usize, count: usize) -> &'a [u8] {
        &self.bytes[first * self.row_bytes..(first + count).min(self.rows) * self.row_bytes]
    }
}

impl<'a> Network<'a> {
    pub(super) fn read(gguf: &'a Gguf) -> Result<Self, String> {
        let architecture = gguf.architecture();
        if !ARCHITECTURES.contains(&architecture) {
            return Err(format!("it runs only {}", ARCHITECTURES.join(", ")));
        }
        let size = |name: &str| gguf.setting(name).and_then(|size| usize::try_from(size).ok()).filter(|size| *size > 0);
        let needed = |name: &str| size(name).ok_or_else(|| format!("{architecture}.{name} is missing or impossible"));
        let (width, heads) = (needed("embedding_length")?, needed("attention.head_count")?);
        let shape = Shape {
            width,
            hidden: needed("feed_forward_length")?,
            heads,
            kv_heads: size("attention.head_count_kv").unwrap_or(heads),
            head: size("attention.key_length").unwrap_or(width / heads),
        };
        let vocabulary = gguf.strings("tokenizer.ggml.tokens").map_or(0, |tokens| tokens.len());
        let mut tensors = Tensors { gguf, taken: 0 };
        let layers = (0..needed("block_count")?).map(|index| tensors.layer(index, shape)).collect::<Result<_, _>>()?;
        let embeddings = tensors.matrix("token_embd.weight", vocabulary, width)?;
        let output = match gguf.tensor("output.weight") {
            Some(_) => tensors.matrix("output.weight", vocabulary, width)?,
            None => embeddings,
        };
        let output_norm = tensors.vector("output_norm.weight", width)?;
        let divisors = tensors.optional_vector("rope_freqs.weight", shape.head / 2)?;
        if tensors.taken != gguf.tensors().len() {
            return Err("the file has tensors that the plain architecture lacks".into());
        }

        let float = |name: &str| gguf.float(&format!("{architecture}.{name}"));
        let stretch = match gguf.string(&format!("{architecture}.rope.scaling.type")).unwrap_or("linear") {
            "none" => 1.0,
            "linear" => {
                float("rope.scaling.factor").or(float("rope.scale_linear")).filter(|by| *by > 0.0).unwrap_or(1.0)
            }
            other => return Err(format!("it lacks {other} RoPE scaling")),
        };
        let base = float("rope.freq_base").unwrap_or(10_000.0);
        let is_granite = architecture == "granite";
        if is_granite && gguf.flag("granite.rope.scaling.finetuned") == Some(false) {
            return Err("it lacks attention without RoPE".into());
        }
        // Granite is a Llama with four multipliers, of which 0 means none. Ours is its residual divided by that of
        // its branches. The norms take that out again if their epsilon follows, so no product needs a multiplier.
        let multiplier = |name: &str| float(name).filter(|by| is_granite && *by != 0.0);
        let (branches, logits) =
            (multiplier("residual_scale").unwrap_or(1.0), multiplier("logit_scale").unwrap_or(1.0));
        let epsilon = float("attention.layer_norm_rms_epsilon").ok_or("its norms have no epsilon")?;
        let frequency = |pair: usize| {
            let divisor = stretch * divisors.map_or(1.0, |divisors| f64::from(divisors[pair]));
            (base.powf(-2.0 * pair as f64 / shape.head as f64) / divisor) as f32
        };
        Ok(Self {
            shape,
            embeddings,
            layers,
            output_norm: output_norm.iter().map(|weight| weight / logits as f32).collect(),
            output,
            embedding_scale: (multiplier("embedding_scale").unwrap_or(1.0) / branches) as f32,
            query_scale: multiplier("attention.scale").map_or((shape.head as f32).sqrt().recip(), |by| by as f32),
            epsilon: (epsilon / (branches * branches)) as f32,
            pairing: if architecture == "llama" || is_granite { Pairing::Adjacent } else { Pairing::Halves },
            frequencies: (0..shape.head / 2).map(frequency).collect(),
            scales_rope: divisors.is_some() || stretch != 1.0,
        })
    }

    /// Why the tuned pass cannot run this, if it cannot.
    pub(super) fn beyond_tuned(&self) -> Option<String> {
        let head = self.shape.head;
        if head > MAX_HEAD || !head.is_multiple_of(HEAD_STEP) {
            return Some(format!("heads of {head} values"));
        }
        self.matrices()
            .find(|matrix| !TYPES.contains(&matrix.kind))
            .map(|matrix| format!("{} weights", matrix.kind.name))
    }

    pub(super) fn matrices(&self) -> impl Iterator<Item = Matrix<'a>> {
        let of_layer = |layer: &Layer<'a>| {
            let [queries, keys, values] = layer.projections.each_ref().map(|projection| projection.matrix);
            [queries, keys, values, layer.attention_output, layer.gate, layer.up, layer.down]
        };
        self.layers.iter().flat_map(of_layer).chain([self.embeddings, self.output])
    }
}

/// Counts the tensors that it hands out, because one that is left over would change the results.
struct Tensors<'a> {
    gguf: &'a Gguf,
    taken: usize,
}

impl<'a> Tensors<'a> {
    fn layer(&mut self, index: usize, shape: Shape) -> Result<Layer<'a>, String> {
        let Shape { width, hidden, heads, kv_heads, head } = shape;
        let weight = |part: &str| format!("blk.{index}.{part}.weight");
        let mut projection = |part: &str, heads: usize| {
            let normed = self.gguf.architecture() == "qwen3" && part != "attn_v";
            Ok::<_, String>(Projection {
                matrix: self.matrix(&weight(part), heads.saturating_mul(head), width)?,
                bias: self.optional_vector(&format!("blk.{index}.{part}.bias"), heads * head)?,
                norm: normed.then(|| self.vector(&weight(&format!("{part}_norm")), head)).transpose()?,
            })
        };
        Ok(Layer {
            projections: [
                projection("attn_q", heads)?,
                projection("attn_k", kv_heads)?,
                projection("attn_v", kv_heads)?,
            ],
            attention_norm: self.vector(&weight("attn_norm"), width)?,
            attention_output: self.matrix(&weight("attn_output"), width, heads * head)?,
            hidden_norm: self.vector(&weight("ffn_norm"), width)?,
            gate: self.matrix(&weight("ffn_gate"), hidden, width)?,
            up: self.matrix(&weight("ffn_up"), hidden, width)?,
            down: self.matrix(&weight("ffn_down"), width, hidden)?,
        })
    }

    fn matrix(&mut self, name: &str, rows: usize, width: usize) -> Result<Matrix<'a>, String> {
        let (kind, bytes) = self.take(name, &[width, rows])?;
        Ok(Matrix { kind, rows, width, row_bytes: bytes.len() / rows, bytes })
    }

    fn optional_vector(&mut self, name: &str, length: usize) -> Result<Option<&'a [f32]>, String> {
        self.gguf.tensor(name).map(|_| self.vector(name, length)).transpose()
    }

    fn vector(&mut self, name: &str, length: usize) -> Result<&'a [f32], String> {
        let (kind, bytes) = self.take(name, &[length])?;
        let values = bytemuck::try_cast_slice(bytes).ok().filter(|_| kind == TensorType::F32);
        values.ok_or_else(|| format!("the tensor {name:?} is not F32"))
    }

    fn take(&mut self, name: &str, shape: &[usize]) -> Result<(TensorType, &'a [u8]), String> {
        let tensor = self.gguf.tensor(name).ok_or_else(|| format!("the tensor {name:?} is missing"))?;
        if tensor.shape != shape {
            return Err(format!(
                "the tensor {name:?} has the shape {:?}, and the settings say {shape:?}",
                tensor.shape
            ));
        }
        self.taken += 1;
        Ok((tensor.kind, self.gguf.data(tensor)))
    }
}
