//! `config.json`: the model's architecture and dimensions.

use std::f32::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::require_json;
use crate::ModelsError;
use crate::gguf::Metadata;

#[derive(Deserialize)]
pub(super) struct Config {
    /// GGUF's name for the architecture.
    #[serde(skip)]
    pub(super) architecture: &'static str,
    pub(super) vocab_size: u32,
    pub(super) num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where transformers 5 keeps both of the above.
    rope_parameters: Option<Rope>,
    // The rest are Granite's.
    shared_intermediate_size: Option<u32>,
    embedding_multiplier: Option<f32>,
    attention_multiplier: Option<f32>,
    residual_multiplier: Option<f32>,
    logits_scaling: Option<f32>,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl Config {
    pub(super) fn read(source: &Path) -> Result<Self, ModelsError> {
        let bad = |problem: String| ModelsError::bad_file(&source.join("config.json"), problem);
        let json: Value = require_json(source, "config.json")?;
        let architecture = match json["architectures"][0].as_str().or(json["model_type"].as_str()).unwrap_or_default() {
            "LlamaForCausalLM" | "MistralForCausalLM" | "llama" | "mistral" => "llama",
            "Qwen2ForCausalLM" | "qwen2" => "qwen2",
            "Qwen3ForCausalLM" | "qwen3" => "qwen3",
            "GraniteForCausalLM" | "granite" => "granite",
            "GraniteMoeHybridForCausalLM" | "granitemoehybrid" => match beyond_granite(&json) {
                None => "granite",
                Some(what) => return Err(bad(format!("{what} cannot be converted; use a GGUF file of this model"))),
            },
            other => {
                let known = "Llama, Mistral, Qwen2, Qwen3 and Granite can be, so use a GGUF file of this model";
                return Err(bad(format!("the architecture {other:?} cannot be converted; {known}")));
            }
        };
        if json["quantization_config"].is_object() {
            return Err(
                bad("its weights are quantized already; use a GGUF file of this model, or its original".into()),
            );
        }
        let config = Self { architecture, ..serde_json::from_value(json).map_err(|error| bad(error.to_string()))? };
        if config.num_attention_heads == 0 || !(2..=4096).contains(&config.head_size()) || config.vocab_size > 1 << 22 {
            return Err(bad("its heads or its vocabulary have an impossible size".into()));
        }
        config.rope_factors().map_err(bad)?;
        Ok(config)
    }

    pub(super) fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads) as usize
    }

    pub(super) fn metadata(&self) -> Vec<(String, Metadata)> {
        let head = Metadata::U32(self.head_size() as u32);
        let settings = [
            ("vocab_size", Metadata::U32(self.vocab_size)),
            ("block_count", Metadata::U32(self.num_hidden_layers)),
            ("context_length", Metadata::U32(self.max_position_embeddings)),
            ("embedding_length", Metadata::U32(self.hidden_size)),
            ("feed_forward_length", Metadata::U32(self.shared_intermediate_size.unwrap_or(self.intermediate_size))),
            ("attention.head_count", Metadata::U32(self.num_attention_heads)),
            ("attention.head_count_kv", Metadata::U32(self.num_key_value_heads.unwrap_or(self.num_attention_heads))),
            ("attention.key_length", head.clone()),
            ("attention.value_length", head.clone()),
            ("attention.layer_norm_rms_epsilon", Metadata::F32(self.rms_norm_eps)),
            ("rope.dimension_count", head),
            ("rope.freq_base", Metadata::F32(self.rope_base())),
        ];
        let multipliers = [
            ("embedding_scale", self.embedding_multiplier),
            ("attention.scale", self.attention_multiplier),
            ("residual_scale", self.residual_multiplier),
            ("logit_scale", self.logits_scaling),
        ];
        let multipliers = multipliers.map(|(name, value)| (name, Metadata::F32(value.unwrap_or(1.0))));
        let settings = settings.into_iter().chain(multipliers.into_iter().filter(|_| self.architecture == "granite"));
        let settings = settings.map(|(name, value)| (format!("{}.{name}", self.architecture), value));
        [("general.architecture".into(), Metadata::String(self.architecture.into()))]
            .into_iter()
            .chain(settings)
            .collect()
    }

    /// What Llama 3's scaling divides each RoPE frequency by. Empty for a model without scaling.
    pub(super) fn rope_factors(&self) -> Result<Vec<f32>, String> {
        let Some(rope) = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref()) else { return Ok(Vec::new()) };
        match rope.rope_type.as_deref().or(rope.older_type.as_deref()) {
            None | Some("default") => return Ok(Vec::new()),
            Some("llama3") if self.architecture == "llama" => {}
            Some(other) => {
                return Err(format!("the RoPE scaling {other:?} cannot be converted; use a GGUF file of this model"));
            }
        }
        let (factor, context) = (rope.factor.unwrap_or(8.0), rope.original_max_position_embeddings.unwrap_or(8192.0));
        let (low, high) = (rope.low_freq_factor.unwrap_or(1.0), rope.high_freq_factor.unwrap_or(4.0));
        let divisor = |pair: usize| {
            let wavelength = TAU * self.rope_base().powf(2.0 * pair as f32 / self.head_size() as f32);
            let unscaled = ((context / wavelength - low) / (high - low)).clamp(0.0, 1.0);
            1.0 / ((1.0 - unscaled) / factor + unscaled)
        };
        Ok((0..self.head_size() / 2).map(divisor).collect())
    }

    fn rope_base(&self) -> f32 {
        self.rope_theta.or(self.rope_parameters.as_ref().and_then(|rope| rope.rope_theta)).unwrap_or(10_000.0)
    }
}

/// What keeps a model of Granite's hybrid class from being a plain Granite, if anything.
fn beyond_granite(config: &Value) -> Option<&'static str> {
    if !config["layer_types"].as_array().is_some_and(|kinds| kinds.iter().all(|kind| kind == "attention")) {
        Some("its Mamba layers")
    } else if config["num_local_experts"] != 0 {
        Some("its experts")
    } else {
        (config["position_embedding_type"] != "rope").then_some("attention without RoPE")
    }
}
