//! SmolLM3: a Llama in which every fourth layer has no RoPE.

use super::*;

pub static TABLE: Table = Table {
    name: "smollm3",
    describe,
    outer: &[EMBEDDINGS, OUTPUT_NORM, OUTPUT],
    layer: &[ATTENTION, RARE_HEAD_BIASES, FEED_FORWARD],
    source: Some(Source { classes: &["SmolLM3ForCausalLM", "smollm3"], settings: converted, ..llama::SOURCE }),
    sample: |_| Vec::new(),
    published: smollm3_3b,
};

/// GGUF has no setting for it.
const PERIOD: usize = 4;

fn describe(settings: &Settings) -> Result<Description, String> {
    settings.model(|layer| {
        let plain = settings.wholly_rotated(layer, Pairing::Adjacent)?;
        Ok(Mixer::Attention(Attention { rope: plain.rope.filter(|_| !ends_period(layer, PERIOD)), ..plain }))
    })
}

fn converted(config: &Config) -> Result<Entries, String> {
    let Config(json) = config;
    // Despite the name, a 1 is a layer with RoPE.
    let is_usual = match json["no_rope_layers"].as_array() {
        Some(layers) => layers.iter().enumerate().all(|(layer, has)| *has == u8::from(!ends_period(layer, PERIOD))),
        None => config.size(&["no_rope_layer_interval"]).ok().is_none_or(|period| period as usize == PERIOD),
    };
    if is_usual { llama::converted(config) } else { Err(refusal("its choice of layers without RoPE")) }
}

fn smollm3_3b() -> (Sizes, Entries) {
    (
        Sizes { layers: 36, width: 2048, hidden: 11_008, heads: 16, kv_heads: 4, head: 128, vocabulary: 128_256 },
        Vec::new(),
    )
}
