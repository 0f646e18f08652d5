//! The tensors of safetensors files, under GGUF's names and in its layout.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata as Header, TensorInfo};

use super::{Config, MAX_JSON_BYTES, Quant, is_source_file};
use crate::ModelsError;
use crate::error::AtPath;
use crate::gguf::TensorType;

const LAYER_NAMES: &[(&str, &str)] = &[
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];
/// Granite's tensor whose first rows are the gate, and whose others are the up product.
const GATE_AND_UP: &str = "shared_mlp.input_linear";
const EMBEDDINGS: &str = "token_embd.weight";
const OUTPUT: &str = "output.weight";

/// A tensor to convert.
pub(super) struct Weight {
    pub(super) name: String,
    /// The length of a row first.
    pub(super) shape: Vec<usize>,
    pub(super) kind: TensorType,
    /// Its place in the order in which a forward pass reads the file.
    rank: (usize, usize),
    /// The rows of each head must be reordered, and a head has this many.
    rotated_head: Option<usize>,
    file: PathBuf,
    offset: u64,
    dtype: Dtype,
}

pub(super) fn find(source: &Path, config: &Config, quant: Quant) -> Result<Vec<Weight>, ModelsError> {
    let mut weights = Vec::new();
    for entry in source.read_dir().at(source)? {
        let path = entry.at(source)?.path();
        if path
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| is_source_file(name) && name.ends_with(".safetensors"))
        {
            read_file(&path, config, quant, &mut weights)?;
        }
    }
    weights.sort_by(|a, b| (a.rank, &a.name).cmp(&(b.rank, &b.name)));

    let optional = |name: &&str| name.ends_with("q_norm") || name.ends_with("k_norm");
    let layers = (0..config.num_hidden_layers).flat_map(|layer| {
        LAYER_NAMES
            .iter()
            .map(|(_, name)| *name)
            .filter(move |name| !optional(name))
            .map(move |name| format!("blk.{layer}.{name}.weight"))
    });
    let mut required = [EMBEDDINGS.into(), "output_norm.weight".into()].into_iter().chain(layers);
    if let Some(missing) = required.find(|name: &String| weights.iter().all(|weight| weight.name != *name)) {
        return Err(ModelsError::bad_file(
            source,
            format!("its model*.safetensors files lack the tensor for {missing}"),
        ));
    }
    // Four bits in the output layer cost far more quality than they save space.
    let output = weights.iter().rposition(|weight| weight.name == OUTPUT).unwrap_or(0);
    if weights[output].kind == TensorType::Q4_0 {
        weights[output].kind = TensorType::Q8_0;
    }
    Ok(weights)
}

fn read_file(path: &Path, config: &Config, quant: Quant, weights: &mut Vec<Weight>) -> Result<(), ModelsError> {
    let bad = |problem: String| ModelsError::bad_file(path, problem);
    let truncated = || bad("the file is truncated, or not a safetensors file; download it again".into());
    let mut file = File::open(path).at(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| truncated())?;
    let length = u64::from_le_bytes(length).min(MAX_JSON_BYTES);
    let header: Header =
        serde_json::from_reader(std::io::BufReader::new((&file).take(length))).map_err(|_| truncated())?;
    if file.metadata().at(path)?.len() < (8 + length).saturating_add(header.data_len() as u64) {
        return Err(truncated());
    }
    let tensors = header.tensors().into_iter().filter(|(name, _)| !name.ends_with("rotary_emb.inv_freq"));
    for (name, info) in tensors.flat_map(|(name, info)| as_llamas(&name, info)) {
        let (gguf_name, rank) =
            rename(&name).ok_or_else(|| bad(format!("the tensor {name:?} is not one of a Llama-family model")))?;
        if !matches!(info.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            return Err(bad(format!(
                "the tensor {name:?} is {:?}; only F32, F16 and BF16 can be converted",
                info.dtype
            )));
        }
        let rotated = ["llama", "granite"].contains(&config.architecture)
            && (gguf_name.contains(".attn_q.") || gguf_name.contains(".attn_k."));
        let rotated_head = rotated.then(|| config.head_size());
        if !(1..=2).contains(&info.shape.len())
            || info.shape.contains(&0)
            || !info.shape[0].is_multiple_of(rotated_head.unwrap_or(1))
        {
            return Err(bad(format!("the tensor {name:?} has the impossible shape {:?}", info.shape)));
        }
        let shape: Vec<usize> = info.shape.iter().rev().copied().collect();
        let offset = 8 + length + info.data_offsets.0 as u64;
        weights.push(Weight {
            name: gguf_name,
            kind: quant.type_for(&shape),
            shape,
            rank,
            rotated_head,
            file: path.into(),
            offset,
            dtype: info.dtype,
        });
    }
    Ok(())
}

/// The tensors of a Llama that this one holds.
fn as_llamas(name: &str, info: &TensorInfo) -> Vec<(String, TensorInfo)> {
    match info.shape[..] {
        [rows, width] if name.contains(GATE_AND_UP) && rows.is_multiple_of(2) => {
            let (start, end) = info.data_offsets;
            let half = |part, data_offsets| {
                (
                    name.replace(GATE_AND_UP, part),
                    TensorInfo { dtype: info.dtype, shape: vec![rows / 2, width], data_offsets },
                )
            };
            vec![half("mlp.gate_proj", (start, start.midpoint(end))), half("mlp.up_proj", (start.midpoint(end), end))]
        }
        _ => vec![(name.replace("shared_mlp.output_linear", "mlp.down_proj"), info.clone())],
    }
}

fn rename(name: &str) -> Option<(String, (usize, usize))> {
    match name {
        "model.embed_tokens.weight" => return Some((EMBEDDINGS.into(), (0, 0))),
        "model.norm.weight" => return Some(("output_norm.weight".into(), (usize::MAX, 0))),
        "lm_head.weight" => return Some((OUTPUT.into(), (usize::MAX, 1))),
        _ => {}
    }
    let (layer, rest) = name.strip_prefix("model.layers.")?.split_once('.')?;
    let (layer, (part, suffix)) = (layer.parse::<u16>().ok()?, rest.rsplit_once('.')?);
    let index =
        LAYER_NAMES.iter().position(|(theirs, _)| *theirs == part).filter(|_| ["weight", "bias"].contains(&suffix))?;
    Some((format!("blk.{layer}.{}.{suffix}", LAYER_NAMES[index].1), (usize::from(layer) + 1, index)))
}

impl Weight {
    /// Its size once converted.
    pub(super) fn size(&self) -> u64 {
        self.kind.size_of(&self.shape).unwrap_or(0) as u64
    }

    /// Passes its values to `take`, in whole rows and about `chunk` at a time.
    pub(super) fn read_chunks(
        &self,
        chunk: usize,
        mut take: impl FnMut(&[f32]) -> Result<(), ModelsError>,
    ) -> Result<(), ModelsError> {
        let row = if self.shape.len() == 2 { self.shape[0] } else { 1 };
        let chunk = row * self.rotated_head.unwrap_or(chunk.div_ceil(row));
        let mut file = File::open(&self.file).at(&self.file)?;
        file.seek(SeekFrom::Start(self.offset)).at(&self.file)?;
        let (mut bytes, mut values) = (Vec::new(), Vec::new());
        let mut left: usize = self.shape.iter().product();
        while left > 0 {
            bytes.resize(left.min(chunk) * self.dtype.bitsize() / 8, 0);
            file.read_exact(&mut bytes).at(&self.file)?;
            values.clear();
            match self.rotated_head {
                // transformers rotates row i with row i + half, and llama.cpp with its neighbour.
                Some(head) => {
                    let rows: Vec<&[u8]> = bytes.chunks(bytes.len() / head).collect();
                    (0..head).for_each(|index| self.decode(rows[index / 2 + index % 2 * (head / 2)], &mut values));
                }
                None => self.decode(&bytes, &mut values),
            }
            take(&values)?;
            left -= values.len();
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8], values: &mut Vec<f32>) {
        match self.dtype {
            Dtype::BF16 => values.extend(bytes.as_chunks().0.iter().map(|bytes| bf16::from_le_bytes(*bytes).to_f32())),
            Dtype::F16 => values.extend(bytes.as_chunks().0.iter().map(|bytes| f16::from_le_bytes(*bytes).to_f32())),
            _ => values.extend(bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes))),
        }
    }
}
