//! Gemma 3: most layers have a sliding window, and each branch ends with a norm.

use super::*;

pub static TABLE: Table = Table {
    name: "gemma3",
    describe,
    outer: &[EMBEDDINGS, OUTPUT_NORM, OUTPUT],
    layer: &[ATTENTION, HEAD_NORMS, RARE_HEAD_BIASES, FEED_FORWARD, &[POST_MIXER_NORM, POST_HIDDEN_NORM]],
    source: None,
    sample: |_| vec![("attention.sliding_window_pattern", size(SAMPLE_PERIOD))],
    published: gemma_3_1b,
};

const PERIOD: usize = 6;
/// The 27B model scales its scores in another way, and its file tells of that only by its layers.
const LAYERS_OF_27B: usize = 62;

fn describe(settings: &Settings) -> Result<Description, String> {
    let width = settings.width()?;
    let model = settings.model(|layer| {
        let mut full = settings.attention(layer, Pairing::Halves)?;
        if settings.layers()? == LAYERS_OF_27B {
            full.scale = ((width / full.heads) as f32).sqrt().recip();
        }
        let slides = settings.window().is_some() && settings.slides(layer, PERIOD)?;
        Ok(Mixer::Attention(if slides { settings.sliding(full)? } else { full }))
    })?;
    let scales = Scales { embeddings: (width as f32).sqrt(), ..model.scales };
    Ok(Description { scales, logit_cap: settings.logit_cap(0.0)?, ..model })
}

fn gemma_3_1b() -> (Sizes, Entries) {
    (
        Sizes { layers: 26, width: 1152, hidden: 6912, heads: 4, kv_heads: 1, head: 256, vocabulary: 262_144 },
        vec![("attention.sliding_window", size(512)), ("attention.sliding_window_pattern", size(PERIOD))],
    )
}
