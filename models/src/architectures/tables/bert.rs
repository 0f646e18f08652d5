//! BERT: an encoder with learned positions, whose norms follow each branch.

use super::*;

pub static TABLE: Table = Table {
    name: "bert",
    describe,
    outer: &[EMBEDDINGS, POSITIONS, TOKEN_TYPES, FIRST_NORM, FIRST_NORM_BIAS],
    layer: &[
        &[QUERIES, QUERY_BIAS, KEYS, KEY_BIAS, VALUES, VALUE_BIAS, ATTENDED, ATTENDED_BIAS],
        &[ATTENDED_NORM, ATTENDED_NORM_BIAS, UP, UP_BIAS, DOWN, DOWN_BIAS, LAST_NORM, LAST_NORM_BIAS],
    ],
    source: Some(Source {
        classes: &["BertModel", "bert"],
        settings: converted,
        root: "bert.",
        layers: "encoder.layer.",
        tower: None,
        origins: &[ORIGINS, COMMON_ORIGINS],
        ignored: &["embeddings.position_ids", "pooler.dense."],
    }),
    sample: |_| own_settings(512, 1e-12, 2),
    published: minilm_l6,
};

pub const POSITIONS: Tensor =
    Tensor::new("position_embd.weight", |model, _| Some(vec![model.width, model.context])).exact();
pub const TOKEN_TYPES: Tensor =
    Tensor::new("token_types.weight", |model, _| Some(vec![model.width, model.token_types])).exact().need(Need::Usual);
pub const FIRST_NORM: Tensor = Tensor::norm("token_embd_norm.weight");
pub const FIRST_NORM_BIAS: Tensor = Tensor { name: "token_embd_norm.bias", ..DOWN_BIAS };
pub const ATTENDED_NORM: Tensor = Tensor::norm("attn_output_norm.weight");
pub const ATTENDED_NORM_BIAS: Tensor = Tensor { name: "attn_output_norm.bias", ..DOWN_BIAS };
pub const LAST_NORM: Tensor = Tensor::norm("layer_output_norm.weight");
pub const LAST_NORM_BIAS: Tensor = Tensor { name: "layer_output_norm.bias", ..DOWN_BIAS };

const ORIGINS: &[Origin] = &[
    Origin::new("embeddings.token_type_embeddings.weight", TOKEN_TYPES),
    Origin::new("attention.self.query.weight", QUERIES),
    Origin::new("attention.self.query.bias", QUERY_BIAS),
    Origin::new("attention.self.key.weight", KEYS),
    Origin::new("attention.self.key.bias", KEY_BIAS),
    Origin::new("attention.self.value.weight", VALUES),
    Origin::new("attention.self.value.bias", VALUE_BIAS),
    Origin::new("attention.output.dense.weight", ATTENDED),
    Origin::new("attention.output.dense.bias", ATTENDED_BIAS),
    Origin::new("attention.output.LayerNorm.weight", ATTENDED_NORM),
    Origin::new("attention.output.LayerNorm.bias", ATTENDED_NORM_BIAS),
];

/// Those that MPNet names alike.
pub(super) const COMMON_ORIGINS: &[Origin] = &[
    Origin::new("embeddings.word_embeddings.weight", EMBEDDINGS),
    Origin::new("embeddings.position_embeddings.weight", POSITIONS),
    Origin::new("embeddings.LayerNorm.weight", FIRST_NORM),
    Origin::new("embeddings.LayerNorm.bias", FIRST_NORM_BIAS),
    Origin::new("intermediate.dense.weight", UP),
    Origin::new("intermediate.dense.bias", UP_BIAS),
    Origin::new("output.dense.weight", DOWN),
    Origin::new("output.dense.bias", DOWN_BIAS),
    Origin::new("output.LayerNorm.weight", LAST_NORM),
    Origin::new("output.LayerNorm.bias", LAST_NORM_BIAS),
];

fn describe(settings: &Settings) -> Result<Description, String> {
    let attention = |layer| Ok(Attention { rope: None, ..settings.attention(layer, Pairing::Halves)? });
    let model = settings.model(|layer| attention(layer).map(Mixer::Attention))?;
    // ggml's numbers. A file that names none is pooled as most are.
    let pooling = match settings.whole("pooling_type") {
        None | Some(1) => Some(Pooling::Mean),
        Some(2) => Some(Pooling::First),
        Some(_) => None,
    };
    let is_causal = settings.get("attention.causal") == Some(&Metadata::Bool(true));
    let unusual =
        (pooling.is_none() || is_causal).then(|| "a mask, or pooling by neither the mean nor the first token".into());
    Ok(Description {
        epsilon: settings.number("attention.layer_norm_epsilon").unwrap_or(model.epsilon),
        token_types: settings.size("tokenizer.ggml.token_type_count", HEADS)?,
        pooling: Some(pooling.unwrap_or(Pooling::Mean)),
        beyond: model.beyond.or(unusual),
        ..model
    })
}

fn converted(config: &Config) -> Result<Entries, String> {
    settings_of(config, 0, config.size(&["type_vocab_size"])?)
}

pub(super) fn settings_of(config: &Config, unused_positions: u32, types: u32) -> Result<Entries, String> {
    config.only("hidden_act", &["gelu", "gelu_new", "gelu_pytorch_tanh"])?;
    config.only("position_embedding_type", &["absolute"])?;
    let context = config.size(&["max_position_embeddings"])?.saturating_sub(unused_positions);
    let sizes = config.sizes()?.into_iter().filter(|(name, _)| *name != "context_length");
    Ok(sizes.chain(own_settings(context, config.number(&["layer_norm_eps"]).unwrap_or(1e-12), types)).collect())
}

fn own_settings(context: u32, epsilon: f32, token_types: u32) -> Entries {
    vec![
        ("context_length", Metadata::U32(context)),
        ("attention.layer_norm_epsilon", Metadata::F32(epsilon)),
        ("attention.causal", Metadata::Bool(false)),
        ("tokenizer.ggml.token_type_count", Metadata::U32(token_types)),
    ]
}

fn minilm_l6() -> (Sizes, Entries) {
    (Sizes { layers: 6, width: 384, hidden: 1536, heads: 12, kv_heads: 12, head: 32, vocabulary: 30_522 }, Vec::new())
}
