use agentlib_models::architectures::tables::lfm2::*;

use super::*;

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    network.embed(1.0)?;
    for layer @ LayerOf { weights, mixer, .. } in network.layers() {
        network.normalize(weights.floats(MIXER_NORM)?);
        if let Mixer::Convolution { .. } = mixer {
            let (all, width) = (weights.matrix(GATES_AND_INPUT)?, network.model.width);
            network.convolve([0, 1, 2].map(|index| all.part(index, width)), weights.floats(KERNEL)?)?;
            network.add(weights.matrix(CONVOLVED)?);
        } else {
            attend(network, layer)?;
            network.add(weights.matrix(ATTENDED)?);
        }

        network.normalize(weights.floats(HIDDEN_NORM)?);
        expand(network, layer, Activation::Silu)?;
        network.add(weights.matrix(DOWN)?);
    }
    network.logits(network.outer.floats(FINAL_NORM)?)
}
