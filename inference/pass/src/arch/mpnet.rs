use agentlib_models::architectures::tables::mpnet::*;

use super::*;
use crate::steps::DistanceBiases;

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    let (outer, context) = (network.outer, network.model.context);
    let (learned, heads) = (outer.floats(DISTANCE_BIASES)?, outer.matrix(DISTANCE_BIASES)?.width);
    if network.layers().any(|layer| layer.attention().is_ok_and(|attention| attention.heads != heads)) {
        return Err("layers that differ in their heads".into());
    }
    network.distance_biases =
        Some(DistanceBiases::new(heads, context, |head, offset| learned[bucket(offset) * heads + head]));
    network.embed(1.0)?;
    network.for_each_token(RowStep::AddPosition(outer.matrix(POSITIONS)?.rows_from(UNUSED_POSITIONS)));
    bert::layers(network)
}
