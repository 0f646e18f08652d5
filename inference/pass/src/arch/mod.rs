//! For each architecture, a function `steps` that writes its layers as steps.

use agentlib_models::architectures::Mixer;
use agentlib_models::architectures::tensors::*;
use agentlib_models::gguf::Gguf;

use crate::kernels::Activation;
use crate::network::{LayerOf, Network};
use crate::steps::{Partner, Projection, RowStep};

type Steps = fn(&mut Network<'_>) -> Result<(), String>;

macro_rules! steps {
    ($($name:ident),+) => {
        $(mod $name;)+

        const ALL: &[(&str, Steps)] = &[$((stringify!($name), $name::steps)),+];
    };
}

agentlib_models::with_architectures!(steps);

/// Why this pass cannot run a file, if it cannot.
pub fn lacks(gguf: &Gguf) -> Option<String> {
    network_of(gguf, None, false).err()
}

pub(crate) fn network_of<'a>(
    gguf: &'a Gguf,
    packed: Option<&'a Gguf>,
    small_cache: bool,
) -> Result<Network<'a>, String> {
    let known =
        gguf.description().and_then(|model| Some((model, ALL.iter().find(|(name, _)| *name == model.table.name)?)));
    let Some((model, (_, steps))) = known else {
        return Err(format!("it runs only {}", ALL.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")));
    };
    let mut network = Network::new(gguf, packed, model, small_cache);
    match model.beyond.clone().map_or_else(|| steps(&mut network), Err) {
        Ok(()) => Ok(network),
        Err(what) => Err(format!("the tuned pass cannot take {what}")),
    }
}

/// The queries, keys and values, each with the bias and the norm that the file has for it.
fn projections(layer: LayerOf<'_>) -> Result<[Projection<'_>; 3], String> {
    let LayerOf { weights, .. } = layer;
    Ok([
        Projection::new(weights.linear(QUERIES, QUERY_BIAS)?, weights.optional(QUERY_NORM)?),
        Projection::new(weights.linear(KEYS, KEY_BIAS)?, weights.optional(KEY_NORM)?),
        Projection::new(weights.linear(VALUES, VALUE_BIAS)?, None),
    ])
}

/// Attention with nothing unusual.
fn attend<'a>(network: &mut Network<'a>, layer: LayerOf<'a>) -> Result<(), String> {
    let [queries, keys, values] = projections(layer)?;
    network.attend(layer, queries, None, Some([keys, values]))
}

/// The first half of a gated feed-forward network.
fn expand<'a>(network: &mut Network<'a>, layer: LayerOf<'a>, activation: Activation) -> Result<(), String> {
    let (gate, up) = (layer.weights.linear(GATE, GATE_BIAS)?, layer.weights.linear(UP, UP_BIAS)?);
    network.expand(activation, gate, Partner::Product(up));
    Ok(())
}
