//! LFM2 and LFM2.5: most layers have a short gated convolution in place of attention.

use super::*;

pub static TABLE: Table = Table {
    name: "lfm2",
    describe,
    outer: &[EMBEDDINGS, FINAL_NORM, OUTPUT],
    layer: &[ATTENTION, HEAD_NORMS, RARE_HEAD_BIASES, &[GATES_AND_INPUT, KERNEL, CONVOLVED], FEED_FORWARD],
    source: None,
    sample: |sizes| own_settings(sizes, 4, |layer| ends_period(layer, SAMPLE_PERIOD)),
    published: lfm_2_5_1200m,
};

/// Despite its name, it follows the last layer.
pub const FINAL_NORM: Tensor = Tensor::norm("token_embd_norm.weight");
/// The gate before the convolution, the gate after it, and its input.
pub const GATES_AND_INPUT: Tensor =
    Tensor::new("shortconv.in_proj.weight", |model, layer| layer.taps().map(|_| vec![model.width, 3 * model.width]));
pub const KERNEL: Tensor =
    Tensor::new("shortconv.conv.weight", |model, layer| Some(vec![layer.taps()?, model.width])).exact();
pub const CONVOLVED: Tensor =
    Tensor::new("shortconv.out_proj.weight", |model, layer| layer.taps().map(|_| vec![model.width, model.width]));

fn describe(settings: &Settings) -> Result<Description, String> {
    let (width, heads) = (settings.width()?, settings.of_layer("attention.head_count", 0, HEADS)?);
    let head = settings.size_or("attention.key_length", width / heads, HEAD)?;
    settings.require(heads * head == width, "attention.head_count")?;
    settings.model(|layer| {
        Ok(match settings.of_layer("attention.head_count_kv", layer, 0..=heads)? {
            0 => Mixer::Convolution { taps: settings.size("shortconv.l_cache", TAPS)? },
            _ => {
                Mixer::Attention(Attention { window: settings.window(), ..settings.attention(layer, Pairing::Halves)? })
            }
        })
    })
}

fn own_settings(sizes: Sizes, taps: usize, attends: impl Fn(usize) -> bool) -> Entries {
    let counts = (0..sizes.layers).map(|layer| if attends(layer) { sizes.kv_heads as i32 } else { 0 });
    vec![("shortconv.l_cache", size(taps)), ("attention.head_count_kv", Metadata::I32s(counts.collect()))]
}

fn lfm_2_5_1200m() -> (Sizes, Entries) {
    let sizes = Sizes { layers: 16, width: 2048, hidden: 8192, heads: 32, kv_heads: 8, head: 64, vocabulary: 65_536 };
    (sizes, own_settings(sizes, 3, |layer| [2, 5, 8, 10, 12, 14].contains(&layer)))
}
