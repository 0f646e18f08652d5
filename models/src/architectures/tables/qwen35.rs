//! Qwen3.5: three layers of four have a gated delta net, and the fourth has gated attention.

use super::*;

pub static TABLE: Table = Table {
    name: "qwen35",
    describe,
    outer: &[EMBEDDINGS, OUTPUT_NORM, OUTPUT],
    layer: &[
        &[MIXER_NORM, GATED_QUERIES, KEYS, VALUES, ATTENDED],
        HEAD_NORMS,
        &[CHANNELS, KERNEL, DELTA_GATE, STRENGTH, DECAY, DECAY_BIAS, DECAY_RATE, DELTA_NORM, DELTA_OUTPUT],
        &[POST_MIXER_NORM, GATE, UP, DOWN],
    ],
    source: None,
    sample: |sizes| {
        own_settings(sizes, Delta { key_heads: sizes.kv_heads, value_heads: sizes.heads, head: sizes.head, taps: 4 })
    },
    published: qwen_3_5_800m,
};

/// Each head of queries is followed by its gate.
pub const GATED_QUERIES: Tensor =
    Tensor::new(QUERIES.name, |model, layer| Some(vec![model.width, 2 * layer.attention()?.queries()]));
pub const CHANNELS: Tensor =
    Tensor::new("attn_qkv.weight", |model, layer| Some(vec![model.width, layer.delta()?.channels()]));
pub const KERNEL: Tensor =
    Tensor::new("ssm_conv1d.weight", |_, layer| Some(vec![layer.delta()?.taps, layer.delta()?.channels()])).exact();
pub const DELTA_GATE: Tensor =
    Tensor::new("attn_gate.weight", |model, layer| Some(vec![model.width, layer.delta()?.values()]));
/// How strongly a token is written, before the sigmoid.
pub const STRENGTH: Tensor =
    Tensor::new("ssm_beta.weight", |model, layer| Some(vec![model.width, layer.delta()?.value_heads]));
/// The state decays by `exp(rate * softplus(decay + bias))`.
pub const DECAY: Tensor = Tensor { name: "ssm_alpha.weight", ..STRENGTH };
pub const DECAY_BIAS: Tensor = Tensor::bias("ssm_dt.bias", |_, layer| Some(vec![layer.delta()?.value_heads]));
/// A synthetic model's is slow, so that a wrong state shows for many tokens.
pub const DECAY_RATE: Tensor =
    Tensor::new("ssm_a", |_, layer| Some(vec![layer.delta()?.value_heads])).spread(-0.03, -0.005);
pub const DELTA_NORM: Tensor = Tensor::new("ssm_norm.weight", |_, layer| Some(vec![layer.delta()?.head]));
pub const DELTA_OUTPUT: Tensor =
    Tensor::new("ssm_out.weight", |model, layer| Some(vec![layer.delta()?.values(), model.width]));

const PERIOD: usize = 4;
const SECTIONS: &str = "rope.dimension_sections";

fn describe(settings: &Settings) -> Result<Description, String> {
    let delta = Delta {
        key_heads: settings.size("ssm.group_count", HEADS)?,
        value_heads: settings.size("ssm.time_step_rank", HEADS)?,
        head: settings.size("ssm.state_size", HEAD)?,
        taps: settings.size("ssm.conv_kernel", TAPS)?,
    };
    settings.require(delta.value_heads.is_multiple_of(delta.key_heads), "ssm.group_count")?;
    settings.size("ssm.inner_size", delta.values()..=delta.values())?;
    let period = settings.size_or("full_attention_interval", PERIOD, 1..=usize::MAX)?;
    let model = settings.model(|layer| {
        let recurs = settings.flag_of_layer("attention.recurrent_layers", layer).unwrap_or(!ends_period(layer, period));
        // RoPE has sections for time, height and width, and for text all three are the position.
        Ok(if recurs { Mixer::Delta(delta) } else { Mixer::Attention(settings.attention(layer, Pairing::Halves)?) })
    })?;
    let section = |index| settings.of_layer(SECTIONS, index, 0..=*HEAD.end());
    let (shares, fourth) = ([section(0)?, section(1)?, section(2)?], section(3)?);
    let pairs: usize = shares.iter().sum();
    let fits = |attention: Attention| pairs > 0 && pairs + fourth <= attention.head;
    settings.require(model.layers.iter().filter_map(Layer::attention).all(fits), SECTIONS)?;
    // The sections take turns. A pair whose section has run out falls to the fourth, which text leaves at 0.
    let is_even = fourth == 0 && shares == even_shares(pairs);
    Ok(Description { beyond: model.beyond.or((!is_even).then(|| "uneven sections of RoPE".into())), ..model })
}

fn even_shares(pairs: usize) -> [usize; 3] {
    [2, 1, 0].map(|more| (pairs + more) / 3)
}

fn own_settings(sizes: Sizes, delta: Delta) -> Entries {
    let [time, height, width] = even_shares(sizes.head / 8).map(|share| share as i32);
    vec![
        ("full_attention_interval", size(PERIOD)),
        ("rope.dimension_count", size(sizes.head / 4)),
        (SECTIONS, Metadata::I32s(vec![time, height, width, 0])),
        ("ssm.conv_kernel", size(delta.taps)),
        ("ssm.inner_size", size(delta.values())),
        ("ssm.state_size", size(delta.head)),
        ("ssm.time_step_rank", size(delta.value_heads)),
        ("ssm.group_count", size(delta.key_heads)),
    ]
}

fn qwen_3_5_800m() -> (Sizes, Entries) {
    let sizes = Sizes { layers: 24, width: 1024, hidden: 3584, heads: 8, kv_heads: 2, head: 256, vocabulary: 248_320 };
    (sizes, own_settings(sizes, Delta { key_heads: 16, value_heads: 16, head: 128, taps: 4 }))
}
