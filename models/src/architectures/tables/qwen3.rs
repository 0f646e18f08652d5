//! Qwen3: a Llama with a norm on each head of its queries and keys.

use super::*;

pub static TABLE: Table = Table {
    name: "qwen3",
    describe: qwen2::describe,
    outer: &[EMBEDDINGS, OUTPUT_NORM, OUTPUT],
    layer: &[ATTENTION, HEAD_NORMS, RARE_HEAD_BIASES, FEED_FORWARD],
    source: Some(Source {
        classes: &["Qwen3ForCausalLM", "qwen3"],
        origins: &[llama::ORIGINS, ORIGINS],
        ..llama::SOURCE
    }),
    sample: |_| Vec::new(),
    published: qwen_3_600m,
};

const ORIGINS: &[Origin] =
    &[Origin::new("self_attn.q_norm.weight", QUERY_NORM), Origin::new("self_attn.k_norm.weight", KEY_NORM)];

fn qwen_3_600m() -> (Sizes, Entries) {
    (
        Sizes { layers: 28, width: 1024, hidden: 3072, heads: 16, kv_heads: 8, head: 128, vocabulary: 151_936 },
        Vec::new(),
    )
}
