//! The pure-Rust engine, which users know as `candle`: our own forward pass, or else candle-transformers'.

use std::sync::Arc;

use agentlib_core::decode::{Engine, EngineError, EngineSettings, Model, Vocabulary};
use agentlib_models::gguf::Gguf;
use agentlib_models::packed::Layout;
use agentlib_pass::Kernels;

use super::PackedPlaces;
use super::tuned::{PackedWeights, Tuned};
use crate::tokenizer::Tokenizer;

pub(super) struct Pure {
    gguf: Arc<Gguf>,
    tokenizer: Arc<Tokenizer>,
    packed: PackedWeights,
    runs: Runs,
}

/// What computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runs {
    Tuned,
    Stock,
    StockOnMetal,
}

pub(super) fn is_tuned_for(gguf: &Gguf) -> bool {
    Runs::Tuned.lacks(gguf).is_none() && Tokenizer::lacks(gguf).is_none()
}

/// The name of the kernels that the tuned pass would use.
pub fn kernels() -> Result<&'static str, EngineError> {
    Kernels::choose().map(Kernels::name)
}

/// That of the packed weights which those kernels take.
pub fn packed_layout() -> Result<Layout, EngineError> {
    Kernels::choose().map(Kernels::layout)
}

/// Takes the first of the choices that can run the model.
pub(super) fn load(gguf: &Arc<Gguf>, places: &PackedPlaces, choices: &[Runs]) -> Result<Pure, EngineError> {
    let refusal = |cause: &str| {
        let (path, architecture) = (gguf.path().display(), gguf.architecture());
        EngineError::Failed(format!(
            "{path}: the candle engine cannot run this model of the architecture {architecture:?}: {cause}"
        ))
    };
    if gguf.description().is_some_and(|model| model.pooling.is_some()) {
        return Err(refusal("it is an encoder, and cannot hold a chat"));
    }
    let Some(runs) = choices.iter().copied().find(|runs| runs.lacks(gguf).is_none()) else {
        return Err(refusal(&choices.iter().filter_map(|runs| runs.lacks(gguf)).collect::<Vec<_>>().join(", and ")));
    };
    let tokenizer = Tokenizer::new(gguf).map_err(|cause| refusal(&cause))?;
    let packed = PackedWeights::new(gguf, places, packed_layout()?)?;
    Ok(Pure { gguf: gguf.clone(), tokenizer: Arc::new(tokenizer), packed, runs })
}

impl Runs {
    fn lacks(self, gguf: &Gguf) -> Option<String> {
        match self {
            Self::Tuned => agentlib_pass::lacks(gguf),
            _ if gguf.packed_layout().is_some() => Some("only its packed form was kept".into()),
            #[cfg(feature = "candle")]
            _ => super::candle::lacks(gguf).map(|what| format!("candle-transformers cannot take {what}")),
            #[cfg(not(feature = "candle"))]
            _ => Some("the `candle` feature is off".into()),
        }
    }
}

impl Model for Pure {
    fn vocabulary(&self) -> Arc<dyn Vocabulary> {
        self.tokenizer.clone()
    }

    fn open(&self, settings: &EngineSettings) -> Result<Box<dyn Engine + '_>, EngineError> {
        let (gguf, vocabulary) = (&*self.gguf, self.tokenizer.size());
        match self.runs {
            #[cfg(feature = "candle")]
            runs @ (Runs::Stock | Runs::StockOnMetal) => {
                Ok(Box::new(super::candle::Stock::new(gguf, vocabulary, runs == Runs::StockOnMetal, settings)?))
            }
            _ => Ok(Box::new(Tuned::new(gguf, &self.packed, vocabulary, settings)?)),
        }
    }
}
