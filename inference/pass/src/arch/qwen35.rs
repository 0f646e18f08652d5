use agentlib_models::architectures::tables::qwen35::*;

use super::*;
use crate::steps::DeltaNet;

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    network.embed(1.0)?;
    for layer @ LayerOf { weights, mixer, .. } in network.layers() {
        network.normalize(weights.floats(MIXER_NORM)?);
        if let Mixer::Delta(sizes) = mixer {
            let net = DeltaNet {
                sizes,
                channels: weights.matrix(CHANNELS)?,
                convolution: network.convolution(weights.floats(KERNEL)?, sizes.channels())?,
                gate: weights.matrix(DELTA_GATE)?,
                strength_and_decay: [weights.matrix(STRENGTH)?, weights.matrix(DECAY)?],
                decay_bias: weights.floats(DECAY_BIAS)?,
                decay_rate: weights.floats(DECAY_RATE)?,
                norm: weights.floats(DELTA_NORM)?,
                heads: network.matrices(sizes.value_heads, sizes.head)?,
            };
            network.apply_delta_rule(net);
            network.add(weights.matrix(DELTA_OUTPUT)?);
        } else {
            let [queries_and_gates, keys, values] = projections(layer)?;
            let (queries, gates) = queries_and_gates.alternating();
            network.attend(layer, queries, Some(gates), Some([keys, values]))?;
            network.add(weights.matrix(ATTENDED)?);
        }

        network.normalize(weights.floats(POST_MIXER_NORM)?);
        expand(network, layer, Activation::Silu)?;
        network.add(weights.matrix(DOWN)?);
    }
    network.logits(network.outer.floats(OUTPUT_NORM)?)
}
