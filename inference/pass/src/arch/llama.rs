use super::*;

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    network.embed(1.0)?;
    layers_and_logits(network)
}

pub(super) fn layers_and_logits(network: &mut Network<'_>) -> Result<(), String> {
    for layer @ LayerOf { weights, .. } in network.layers() {
        network.normalize(weights.floats(MIXER_NORM)?);
        attend(network, layer)?;
        network.add(weights.linear(ATTENDED, ATTENDED_BIAS)?);

        network.normalize(weights.floats(HIDDEN_NORM)?);
        expand(network, layer, Activation::Silu)?;
        network.add(weights.linear(DOWN, DOWN_BIAS)?);
    }
    network.logits(network.outer.floats(OUTPUT_NORM)?)
}
