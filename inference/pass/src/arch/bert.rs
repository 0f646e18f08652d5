use agentlib_models::architectures::tables::bert::*;

use super::*;
use crate::weights::Weights;

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    let outer = network.outer;
    network.embed(1.0)?;
    network.for_each_token(RowStep::AddPosition(outer.matrix(POSITIONS)?));
    if outer.has(TOKEN_TYPES) {
        // A text alone is all of the first type.
        network.for_each_token(RowStep::AddFirstRow(outer.matrix(TOKEN_TYPES)?));
    }
    layers(network)
}

/// All that follows the embeddings.
pub(super) fn layers(network: &mut Network<'_>) -> Result<(), String> {
    network.for_each_token(layer_norm(network.outer, FIRST_NORM, FIRST_NORM_BIAS)?);
    for layer @ LayerOf { weights, .. } in network.layers() {
        network.read();
        attend(network, layer)?;
        network.add(weights.linear(ATTENDED, ATTENDED_BIAS)?);
        network.for_each_token(layer_norm(weights, ATTENDED_NORM, ATTENDED_NORM_BIAS)?);

        network.read();
        network.expand(Activation::Gelu, weights.linear(UP, UP_BIAS)?, Partner::None);
        network.add(weights.linear(DOWN, DOWN_BIAS)?);
        network.for_each_token(layer_norm(weights, LAST_NORM, LAST_NORM_BIAS)?);
    }
    Ok(())
}

fn layer_norm(of: Weights<'_>, weights: Tensor, bias: Tensor) -> Result<RowStep<'_>, String> {
    Ok(RowStep::Standardize { weights: of.floats(weights)?, bias: of.floats(bias)? })
}
