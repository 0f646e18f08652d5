//! The pure-Rust engine: our own forward pass on mapped weights, or else candle-transformers'.

mod kernels;
mod kv;
mod network;
#[cfg(feature = "candle")]
mod stock;
mod tuned;

use std::sync::Arc;

use agentlib_core::decode::{Engine, EngineError, EngineSettings, Model, Vocabulary};
use agentlib_models::gguf::Gguf;
pub use kernels::Ceiling;
use network::Network;

use crate::tokenizer::Tokenizer;

pub(super) struct Candle {
    gguf: Arc<Gguf>,
    tokenizer: Arc<Tokenizer>,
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
    Network::read(gguf).is_ok_and(|network| network.beyond_tuned().is_none())
}

/// The name of the kernels that the tuned pass would use.
pub fn kernels() -> Result<&'static str, EngineError> {
    kernels::Kernels::choose().map(kernels::Kernels::name)
}

/// The GGUF's tokenizer, for an engine that has none.
#[cfg(feature = "nnapi")]
pub(super) fn vocabulary(gguf: &Gguf) -> Result<Arc<dyn Vocabulary>, String> {
    Ok(Arc::new(Tokenizer::new(gguf)?))
}

/// Takes the first of the choices that can run the model.
pub(super) fn load(gguf: &Arc<Gguf>, choices: &[Runs]) -> Result<Candle, EngineError> {
    let network = Network::read(gguf).map_err(|cause| refusal(gguf, &cause))?;
    let lacks = |runs: Runs| match runs {
        Runs::Tuned => network.beyond_tuned().map(|what| format!("the tuned pass lacks {what}")),
        #[cfg(feature = "candle")]
        _ => stock::beyond_stock(gguf, &network).map(|what| format!("candle-transformers lacks {what}")),
        #[cfg(not(feature = "candle"))]
        _ => Some("the `candle` feature is off".into()),
    };
    let Some(runs) = choices.iter().copied().find(|runs| lacks(*runs).is_none()) else {
        return Err(refusal(gguf, &choices.iter().copied().filter_map(lacks).collect::<Vec<_>>().join(", and ")));
    };
    let tokenizer = Tokenizer::new(gguf).map_err(|cause| refusal(gguf, &cause))?;
    Ok(Candle { gguf: gguf.clone(), tokenizer: Arc::new(tokenizer), runs })
}

impl Model for Candle {
    fn vocabulary(&self) -> Arc<dyn Vocabulary> {
        self.tokenizer.clone()
    }

    fn open(&self, settings: &EngineSettings) -> Result<Box<dyn Engine + '_>, EngineError> {
        let gguf = &*self.gguf;
        match self.runs {
            #[cfg(feature = "candle")]
            runs @ (Runs::Stock | Runs::StockOnMetal) => {
                Ok(Box::new(stock::Stock::new(gguf, self.tokenizer.size(), runs == Runs::StockOnMetal, settings)?))
            }
            _ => {
                let network = Network::read(gguf).map_err(|cause| refusal(gguf, &cause))?;
                Ok(Box::new(tuned::Tuned::new(gguf, network, settings)?))
            }
        }
    }
}

fn refusal(gguf: &Gguf, cause: &str) -> EngineError {
    let (path, architecture) = (gguf.path().display(), gguf.architecture());
    EngineError::Failed(format!(
        "{path}: the candle engine cannot run this model of the architecture {architecture:?}: {cause}"
    ))
}
