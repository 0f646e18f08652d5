//! Gemma 4: a Gemma 3 whose last layers read earlier layers' keys and values, with an embedding for each layer.

use super::*;

pub static TABLE: Table = Table {
    name: "gemma4",
    describe,
    outer: &[
        EMBEDDINGS,
        LAYER_EMBEDDINGS,
        LAYER_PROJECTIONS,
        LAYER_PROJECTION_NORM,
        ROPE_DIVISORS.need(Need::Always),
        OUTPUT_NORM,
        OUTPUT,
    ],
    layer: &[
        // Scores are not scaled, so the norm of the queries is small. Without values, the keys serve as those too.
        &[MIXER_NORM, QUERIES, QUERY_NORM.spread(0.1, 0.2), ATTENDED, POST_MIXER_NORM],
        &[KEYS.need(Need::Usual), KEY_NORM.need(Need::Usual), VALUES.need(Need::Usual)],
        FEED_FORWARD,
        &[POST_HIDDEN_NORM, EMBEDDING_GATE, EMBEDDING_OUTPUT, POST_EMBEDDING_NORM, OUTPUT_SCALE],
    ],
    source: None,
    sample: |sizes| own_settings(sizes, SAMPLE_PERIOD, SAMPLE_PERIOD),
    published: gemma_4_e2b,
};

pub const LAYER_EMBEDDINGS: Tensor = Tensor::new("per_layer_token_embd.weight", |model, _| {
    Some(vec![embedding(model)? * model.layers.len(), model.vocabulary])
});
pub const LAYER_PROJECTIONS: Tensor = Tensor::new("per_layer_model_proj.weight", |model, _| {
    Some(vec![model.width, embedding(model)? * model.layers.len()])
});
pub const LAYER_PROJECTION_NORM: Tensor =
    Tensor::new("per_layer_proj_norm.weight", |model, _| Some(vec![embedding(model)?]));
pub const EMBEDDING_GATE: Tensor =
    Tensor::new("inp_gate.weight", |model, _| Some(vec![model.width, embedding(model)?]));
pub const EMBEDDING_OUTPUT: Tensor = Tensor::new("proj.weight", |model, _| Some(vec![embedding(model)?, model.width]));
pub const POST_EMBEDDING_NORM: Tensor =
    Tensor::new("post_norm.weight", |model, _| embedding(model).map(|_| vec![model.width]));
pub const OUTPUT_SCALE: Tensor = Tensor::new("layer_output_scale.weight", |_, _| Some(vec![1])).need(Need::Usual);

/// The larger models have none.
fn embedding(model: &Description) -> Option<usize> {
    Some(model.layer_embedding).filter(|width| *width > 0)
}

fn describe(settings: &Settings) -> Result<Description, String> {
    const PATTERN: &str = "attention.sliding_window_pattern";
    const SHARED: &str = "attention.shared_kv_layers";
    settings.require(settings.flag_of_layer(PATTERN, 0).is_some(), PATTERN)?;
    let attention = |layer| {
        let full = Attention { scale: 1.0, ..settings.attention(layer, Pairing::Halves)? };
        if settings.slides(layer, 1)? { settings.sliding(full) } else { Ok(full) }
    };
    let layers = settings.layers()?;
    let owners = layers - settings.size_or(SHARED, 0, 0..=layers.saturating_sub(2))?;
    let model = settings.model(|layer| {
        let own = attention(layer)?;
        if layer < owners {
            return Ok(Mixer::Attention(own));
        }
        // The last two layers with keys and values of their own are a sliding one and a full one.
        let source = owners - 1 - usize::from(own.window.is_some());
        let theirs = attention(source)?;
        settings.require((theirs.window, theirs.kv_heads) == (own.window, own.kv_heads), SHARED)?;
        Ok(Mixer::Attention(Attention { shares: Some(source), ..own }))
    })?;
    Ok(Description {
        scales: Scales { embeddings: (model.width as f32).sqrt(), ..model.scales },
        logit_cap: settings.logit_cap(30.0)?,
        layer_embedding: settings.size("embedding_length_per_layer_input", 0..=*HEAD.end())?,
        ..model
    })
}

fn own_settings(Sizes { layers, head, .. }: Sizes, period: usize, sharing: usize) -> Entries {
    let pattern = (0..layers).map(|layer| !ends_period(layer, period));
    vec![
        ("attention.sliding_window_pattern", Metadata::Bools(pattern.collect())),
        ("attention.shared_kv_layers", size(sharing)),
        ("attention.key_length_swa", size(head / 2)),
        ("attention.value_length_swa", size(head / 2)),
        ("rope.dimension_count_swa", size(head / 2)),
        ("embedding_length_per_layer_input", size(256)),
    ]
}

fn gemma_4_e2b() -> (Sizes, Entries) {
    let sizes = Sizes { layers: 35, width: 1536, hidden: 6144, heads: 8, kv_heads: 1, head: 512, vocabulary: 262_144 };
    // The layers that share are twice as wide.
    let hidden = Metadata::I32s([[6144; 15].as_slice(), &[12_288; 20]].concat());
    let more = vec![("attention.sliding_window", size(512)), ("feed_forward_length", hidden)];
    (sizes, [own_settings(sizes, 5, 20), more].concat())
}
