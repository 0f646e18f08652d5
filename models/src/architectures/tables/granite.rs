//! Granite: a Llama with four multipliers.

use super::*;

pub static TABLE: Table = Table {
    name: "granite",
    describe,
    outer: llama::OUTER,
    layer: llama::LAYER,
    source: Some(Source {
        classes: &["GraniteForCausalLM", "GraniteMoeHybridForCausalLM", "granite", "granitemoehybrid"],
        settings: converted,
        origins: &[llama::ORIGINS, ORIGINS],
        ..llama::SOURCE
    }),
    sample: |_| MULTIPLIERS.map(|(name, _, sample)| (name, Metadata::F32(sample))).into(),
    published: granite_4_350m,
};

/// GGUF's name, that of transformers, and Granite 4.0 350M's value.
const MULTIPLIERS: [(&str, &str, f32); 4] = [
    ("embedding_scale", "embedding_multiplier", 12.0),
    ("attention.scale", "attention_multiplier", 1.0 / 64.0),
    ("residual_scale", "residual_multiplier", 0.263),
    ("logit_scale", "logits_scaling", 4.0),
];

const ORIGINS: &[Origin] = &[
    Origin::new("shared_mlp.input_linear.weight", GATE).half(0),
    Origin::new("shared_mlp.input_linear.weight", UP).half(1),
    Origin::new("shared_mlp.output_linear.weight", DOWN),
];

fn describe(settings: &Settings) -> Result<Description, String> {
    // A multiplier of 0 is none.
    let multiplier = |name| {
        let value = settings.number(name).filter(|value| *value != 0.0);
        settings.require(value.is_none_or(|value| (1e-6..1e6).contains(&value)), name).map(|()| value)
    };
    let [embeddings, scores, branches, logits] = MULTIPLIERS.map(|(name, ..)| multiplier(name));
    let (scores, logits) = (scores?, logits?);
    settings.require(logits.is_some(), "logit_scale")?;
    let has_rope = settings.get("rope.scaling.finetuned") != Some(&Metadata::Bool(false));
    let model = settings.model(|layer| {
        let plain = settings.wholly_rotated(layer, Pairing::Adjacent)?;
        let (scale, rope) = (scores.unwrap_or(plain.scale), plain.rope.filter(|_| has_rope));
        Ok(Mixer::Attention(Attention { scale, rope, ..plain }))
    })?;
    let [embeddings, branches, logits] = [embeddings?, branches?, logits].map(|value| value.unwrap_or(1.0));
    Ok(Description { scales: Scales { embeddings, branches, logits: logits.recip() }, ..model })
}

fn converted(config: &Config) -> Result<Entries, String> {
    let Config(json) = config;
    // Only the class of hybrids counts its experts.
    if json.get("num_local_experts").is_some() {
        if !json["layer_types"].as_array().is_some_and(|kinds| kinds.iter().all(|kind| kind == "attention")) {
            return Err(refusal("its Mamba layers"));
        } else if json["num_local_experts"] != 0 {
            return Err(refusal("its experts"));
        } else if json["position_embedding_type"] != "rope" {
            return Err(refusal("attention without RoPE"));
        }
    }
    let multipliers =
        MULTIPLIERS.map(|(ours, theirs, _)| (ours, Metadata::F32(config.number(&[theirs]).unwrap_or(1.0))));
    Ok([llama::converted(config)?, multipliers.into()].concat())
}

fn granite_4_350m() -> (Sizes, Entries) {
    (Sizes { layers: 28, width: 1024, hidden: 2048, heads: 16, kv_heads: 4, head: 64, vocabulary: 100_352 }, Vec::new())
}
