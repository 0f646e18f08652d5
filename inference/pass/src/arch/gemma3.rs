use super::*;

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    network.embed(network.model.scales.embeddings)?;
    for layer @ LayerOf { weights, .. } in network.layers() {
        network.normalize(weights.floats(MIXER_NORM)?);
        attend(network, layer)?;
        network.add_normalized(weights.matrix(ATTENDED)?, weights.floats(POST_MIXER_NORM)?);
        feed_forward(network, layer)?;
    }
    network.logits(network.outer.floats(OUTPUT_NORM)?)
}

pub(super) fn feed_forward<'a>(network: &mut Network<'a>, layer: LayerOf<'a>) -> Result<(), String> {
    network.normalize(layer.weights.floats(HIDDEN_NORM)?);
    expand(network, layer, Activation::Gelu)?;
    network.add_normalized(layer.weights.matrix(DOWN)?, layer.weights.floats(POST_HIDDEN_NORM)?);
    Ok(())
}
