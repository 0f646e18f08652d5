//! Qwen2 and Qwen2.5: a Llama with biases on its queries, keys and values.

use super::*;

pub static TABLE: Table = Table {
    name: "qwen2",
    describe,
    outer: &[EMBEDDINGS, OUTPUT_NORM, OUTPUT],
    layer: &[ATTENTION, HEAD_BIASES, FEED_FORWARD],
    source: Some(Source { classes: &["Qwen2ForCausalLM", "qwen2"], ..llama::SOURCE }),
    sample: |_| Vec::new(),
    published: qwen_2_5_1500m,
};

const HEAD_BIASES: &[Tensor] =
    &[QUERY_BIAS.need(Need::Usual), KEY_BIAS.need(Need::Usual), VALUE_BIAS.need(Need::Usual)];

pub(super) fn describe(settings: &Settings) -> Result<Description, String> {
    settings.model(|layer| settings.wholly_rotated(layer, Pairing::Halves).map(Mixer::Attention))
}

fn qwen_2_5_1500m() -> (Sizes, Entries) {
    (
        Sizes { layers: 28, width: 1536, hidden: 8960, heads: 12, kv_heads: 2, head: 128, vocabulary: 151_936 },
        Vec::new(),
    )
}
