//! The last layers store nothing, so a prefill runs them only for the tokens whose logits are wanted.

use agentlib_models::architectures::tables::gemma4::*;

use super::*;
use crate::steps::{ONES, Target};

pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    let (outer, has_embeddings) = (network.outer, network.model.layer_embedding > 0);
    network.embed(network.model.scales.embeddings)?;
    if has_embeddings {
        network.for_each_token(RowStep::KeepOrigin(outer.matrix(LAYER_PROJECTIONS)?));
    }
    for layer @ LayerOf { weights, .. } in network.layers() {
        network.normalize(weights.floats(MIXER_NORM)?);
        let queries = Projection::new(weights.matrix(QUERIES)?, Some(weights.floats(QUERY_NORM)?));
        network.attend(layer, queries, None, keys_and_values(layer)?)?;
        network.add_normalized(weights.matrix(ATTENDED)?, weights.floats(POST_MIXER_NORM)?);
        gemma3::feed_forward(network, layer)?;
        if has_embeddings {
            add_own_embedding(network, layer)?;
        }
        network.scale(weights.optional(OUTPUT_SCALE)?.map_or(1.0, |scale| scale[0]));
    }
    network.logits(outer.floats(OUTPUT_NORM)?)
}

fn keys_and_values(layer: LayerOf<'_>) -> Result<Option<[Projection<'_>; 2]>, String> {
    let LayerOf { weights, mixer, .. } = layer;
    if matches!(mixer, Mixer::Attention(attention) if attention.shares.is_some()) {
        return Ok(None);
    }
    Ok(Some([
        Projection::new(weights.matrix(KEYS)?, Some(weights.floats(KEY_NORM)?)),
        Projection::new(weights.matrix(if weights.has(VALUES) { VALUES } else { KEYS })?, Some(&ONES)),
    ]))
}

/// A small feed-forward network, whose gate multiplies the layer's own embedding of the token.
fn add_own_embedding<'a>(network: &mut Network<'a>, layer: LayerOf<'a>) -> Result<(), String> {
    let (LayerOf { index, weights, .. }, outer, width) = (layer, network.outer, network.model.layer_embedding);
    let (table, norm) = (outer.matrix(LAYER_EMBEDDINGS)?, outer.floats(LAYER_PROJECTION_NORM)?);
    if !width.is_multiple_of(table.kind.block_values) {
        return Err(format!("embeddings of {width} values for each layer"));
    }
    network.project(outer.matrix(LAYER_PROJECTIONS)?.part(index, width), Target::GatesFromOrigin);
    network.for_each_token(RowStep::LayerEmbedding { table, layer: index, norm });
    network.read();
    network.expand(Activation::Gelu, weights.matrix(EMBEDDING_GATE)?, Partner::Gates);
    network.add_normalized(weights.matrix(EMBEDDING_OUTPUT)?, weights.floats(POST_EMBEDDING_NORM)?);
    Ok(())
}
