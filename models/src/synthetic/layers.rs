//! The tensors and settings in which the architectures differ, under llama.cpp's names.

use super::Synthetic;
use crate::gguf::Metadata;

type Tensors = Vec<(&'static str, Vec<usize>)>;

/// In a hybrid model, or one with a sliding window, every so many layers attend to all tokens.
const PERIOD: usize = 4;
const CONVOLUTION_TAPS: usize = 4;
/// Gemma 4 has embeddings of this width for each layer, and its last layers read earlier ones' caches.
const LAYER_EMBEDDING: usize = 256;
const SHARING_LAYERS: usize = PERIOD;

impl Synthetic {
    pub(super) fn own_settings(&self) -> Vec<(&'static str, Metadata)> {
        let Self { layers, heads, kv_heads, head, window, .. } = *self;
        let size = |size: usize| Metadata::U32(size as u32);
        let mut settings = match self.architecture {
            "qwen35" => vec![
                ("full_attention_interval", size(PERIOD)),
                ("rope.dimension_count", size(head / 4)),
                ("rope.dimension_sections", Metadata::I32s([2, 1, 1, 0].map(|share| share * head as i32 / 32).into())),
                ("ssm.conv_kernel", size(CONVOLUTION_TAPS)),
                ("ssm.inner_size", size(heads * head)),
                ("ssm.state_size", size(head)),
                ("ssm.time_step_rank", size(heads)),
                ("ssm.group_count", size(heads)),
            ],
            "lfm2" => {
                let counts = (0..layers).map(|layer| if is_full(layer) { kv_heads as i32 } else { 0 });
                vec![
                    ("shortconv.l_cache", size(CONVOLUTION_TAPS)),
                    ("attention.head_count_kv", Metadata::I32s(counts.collect())),
                ]
            }
            "gemma3" => vec![("attention.sliding_window_pattern", size(PERIOD))],
            "gemma4" => vec![
                (
                    "attention.sliding_window_pattern",
                    Metadata::Bools((0..layers).map(|layer| !is_full(layer)).collect()),
                ),
                ("attention.shared_kv_layers", size(SHARING_LAYERS)),
                ("attention.key_length_swa", size(head / 2)),
                ("attention.value_length_swa", size(head / 2)),
                ("rope.dimension_count_swa", size(head / 2)),
                ("embedding_length_per_layer_input", size(LAYER_EMBEDDING)),
            ],
            _ => Vec::new(),
        };
        settings.extend((window > 0).then(|| ("attention.sliding_window", size(window))));
        settings
    }

    /// Those of no layer, but for the embeddings.
    pub(super) fn outer_tensors(&self) -> Tensors {
        let Self { architecture, layers, width, head, vocabulary, .. } = *self;
        let norm = if architecture == "lfm2" { "token_embd_norm.weight" } else { "output_norm.weight" };
        let mut tensors = vec![(norm, vec![width])];
        tensors.extend((!self.tied).then(|| ("output.weight", vec![width, vocabulary])));
        tensors.extend((self.scales_rope || architecture == "gemma4").then(|| ("rope_freqs.weight", vec![head / 2])));
        if architecture == "gemma4" {
            tensors.extend([
                ("per_layer_token_embd.weight", vec![layers * LAYER_EMBEDDING, vocabulary]),
                ("per_layer_model_proj.weight", vec![width, layers * LAYER_EMBEDDING]),
                ("per_layer_proj_norm.weight", vec![LAYER_EMBEDDING]),
            ]);
        }
        tensors
    }

    pub(super) fn layer_tensors(&self, layer: usize) -> Tensors {
        let Self { architecture, width, hidden, heads, kv_heads, .. } = *self;
        let head = if architecture == "gemma4" && !is_full(layer) { self.head / 2 } else { self.head };
        let (queries, keys) = (heads * head, kv_heads * head);
        let recurs = ["qwen35", "lfm2"].contains(&architecture) && !is_full(layer);
        let mut tensors = if recurs {
            self.recurrent_tensors()
        } else {
            // Qwen3.5 has a gate beside each query.
            let gated = if architecture == "qwen35" { 2 * queries } else { queries };
            vec![
                ("attn_q.weight", vec![width, gated]),
                ("attn_k.weight", vec![width, keys]),
                ("attn_v.weight", vec![width, keys]),
                ("attn_output.weight", vec![queries, width]),
            ]
        };
        tensors.extend([
            ("ffn_gate.weight", vec![width, hidden]),
            ("ffn_up.weight", vec![width, hidden]),
            ("ffn_down.weight", vec![hidden, width]),
            ("attn_norm.weight", vec![width]),
            (if architecture == "qwen35" { "post_attention_norm.weight" } else { "ffn_norm.weight" }, vec![width]),
        ]);
        if architecture == "qwen2" {
            tensors.extend([("attn_q.bias", vec![queries]), ("attn_k.bias", vec![keys]), ("attn_v.bias", vec![keys])]);
        } else if !["llama", "granite"].contains(&architecture) && !recurs {
            tensors.extend([("attn_q_norm.weight", vec![head]), ("attn_k_norm.weight", vec![head])]);
        }
        if architecture.starts_with("gemma") {
            tensors.extend([("post_attention_norm.weight", vec![width]), ("post_ffw_norm.weight", vec![width])]);
        }
        if architecture == "gemma4" {
            tensors.extend([
                ("inp_gate.weight", vec![width, LAYER_EMBEDDING]),
                ("proj.weight", vec![LAYER_EMBEDDING, width]),
                ("post_norm.weight", vec![width]),
            ]);
        }
        tensors
    }

    fn recurrent_tensors(&self) -> Tensors {
        let Self { width, heads, head, .. } = *self;
        if self.architecture == "lfm2" {
            return vec![
                ("shortconv.conv.weight", vec![CONVOLUTION_TAPS, width]),
                ("shortconv.in_proj.weight", vec![width, 3 * width]),
                ("shortconv.out_proj.weight", vec![width, width]),
            ];
        }
        vec![
            ("attn_qkv.weight", vec![width, 3 * heads * head]),
            ("attn_gate.weight", vec![width, heads * head]),
            ("ssm_conv1d.weight", vec![CONVOLUTION_TAPS, 3 * heads * head]),
            ("ssm_dt.bias", vec![heads]),
            ("ssm_a", vec![heads]),
            ("ssm_beta.weight", vec![width, heads]),
            ("ssm_alpha.weight", vec![width, heads]),
            ("ssm_norm.weight", vec![head]),
            ("ssm_out.weight", vec![heads * head, width]),
        ]
    }
}

fn is_full(layer: usize) -> bool {
    (layer + 1).is_multiple_of(PERIOD)
}
