//! `config.json`: the model's architecture and dimensions.

use std::f32::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::require_json;
use crate::ModelsError;
use crate::architectures::tensors::ROPE_DIVISORS;
use crate::architectures::{self, Description, Layer, Source, key_of, tables};
use crate::gguf::Metadata;

const MAX_VOCABULARY: u64 = 1 << 22;

pub(super) struct Config {
    pub(super) description: Description,
    pub(super) source: &'static Source,
    /// The architecture and its settings.
    pub(super) metadata: Vec<(String, Metadata)>,
    /// What Llama 3's scaling divides each RoPE frequency by. Empty for a model without scaling.
    pub(super) rope_divisors: Vec<f32>,
}

#[derive(Deserialize)]
struct RopeScaling {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl Config {
    pub(super) fn read(folder: &Path) -> Result<Self, ModelsError> {
        Self::of(require_json(folder, "config.json")?)
            .map_err(|problem| ModelsError::bad_file(&folder.join("config.json"), problem))
    }

    fn of(json: Value) -> Result<Self, String> {
        let class = json["architectures"][0].as_str().or(json["model_type"].as_str()).unwrap_or_default();
        let sources = || tables::ALL.iter().filter_map(|table| Some((*table, table.source.as_ref()?)));
        let (table, source) = sources().find(|(_, source)| source.classes.contains(&class)).ok_or_else(|| {
            let known = sources().map(|(table, _)| table.name).collect::<Vec<_>>().join(", ");
            format!("the architecture {class:?} cannot be converted; {known} can be, so use a GGUF file of this model")
        })?;
        if json["quantization_config"].is_object() {
            return Err("its weights are quantized already; use a GGUF file of this model, or its original".into());
        }
        let vocabulary = json["vocab_size"].as_u64().filter(|size| *size <= MAX_VOCABULARY);
        let vocabulary = vocabulary.ok_or("vocab_size is missing or impossible")? as usize;
        let json = architectures::Config(json);
        let settings = (source.settings)(&json)?.into_iter().map(|(name, value)| (key_of(table.name, name), value));
        let metadata: Vec<_> = [("general.architecture".into(), Metadata::String(table.name.into()))]
            .into_iter()
            .chain(settings)
            .collect();
        let description = table.describe(metadata.clone(), vocabulary)?;
        Ok(Self { rope_divisors: rope_divisors(&json.0, &description)?, description, source, metadata })
    }
}

fn rope_divisors(json: &Value, description: &Description) -> Result<Vec<f32>, String> {
    // transformers 5 keeps it in the second place.
    let Some(scaling) = [&json["rope_scaling"], &json["rope_parameters"]].into_iter().find(|value| !value.is_null())
    else {
        return Ok(Vec::new());
    };
    let scaling = RopeScaling::deserialize(scaling).map_err(|error| error.to_string())?;
    let has_divisors = description.tensors().any(|tensor| tensor.name == ROPE_DIVISORS.name);
    let rope = description.layers.iter().filter_map(Layer::attention).find_map(|attention| attention.rope);
    let rope = match (scaling.rope_type.as_deref().or(scaling.older_type.as_deref()), rope) {
        (None | Some("default"), _) => return Ok(Vec::new()),
        (Some("llama3"), Some(rope)) if has_divisors => rope,
        (Some(other), _) => {
            return Err(format!("the RoPE scaling {other:?} cannot be converted; use a GGUF file of this model"));
        }
    };
    let (factor, context) = (scaling.factor.unwrap_or(8.0), scaling.original_max_position_embeddings.unwrap_or(8192.0));
    let (low, high) = (scaling.low_freq_factor.unwrap_or(1.0), scaling.high_freq_factor.unwrap_or(4.0));
    let divisor = |pair: usize| {
        let wavelength = TAU * (rope.base as f32).powf(2.0 * pair as f32 / rope.rotated as f32);
        let unscaled = ((context / wavelength - low) / (high - low)).clamp(0.0, 1.0);
        1.0 / ((1.0 - unscaled) / factor + unscaled)
    };
    Ok((0..rope.rotated / 2).map(divisor).collect())
}
