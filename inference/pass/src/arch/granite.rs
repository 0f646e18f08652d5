use agentlib_models::architectures::Scales;

use super::*;

/// Our residual is Granite's divided by the scale of its branches. The norms take that out again if their
/// epsilon follows, so no product needs a multiplier.
pub(super) fn steps(network: &mut Network<'_>) -> Result<(), String> {
    let Scales { embeddings, branches, .. } = network.model.scales;
    network.epsilon /= branches * branches;
    network.embed(embeddings / branches)?;
    llama::layers_and_logits(network)
}
