//! The engines, behind the traits of `agentlib_core::decode`.

#[cfg(feature = "tuned")]
mod candle;
#[cfg(feature = "llama")]
mod llama;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use agentlib_core::decode::{EngineError, Model};
use agentlib_core::provider::ModelError;
use agentlib_models::gguf::Gguf;
#[cfg(feature = "tuned")]
pub use candle::Ceiling;

/// Which engine runs a model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineKind {
    /// The best of those that are built in and can run the model.
    #[default]
    Auto,
    /// llama.cpp, which needs the `llama` feature.
    Llama,
    /// Our own forward pass, which needs the `tuned` feature. With the `candle` feature,
    /// candle-transformers runs what that does not cover.
    Candle,
    /// candle-transformers on an Apple GPU, which needs the `metal` feature.
    Metal,
}

const NAMES: [(EngineKind, &str); 4] = [
    (EngineKind::Auto, "auto"),
    (EngineKind::Llama, "llama"),
    (EngineKind::Candle, "candle"),
    (EngineKind::Metal, "metal"),
];

impl EngineKind {
    #[doc(hidden)]
    pub fn load(self, gguf: &Arc<Gguf>) -> Result<Box<dyn Model>, EngineError> {
        match self {
            #[cfg(all(feature = "tuned", feature = "llama"))]
            Self::Auto => match candle::load(gguf, &[candle::Runs::Tuned]) {
                Ok(model) => Ok(Box::new(model)),
                Err(_) => Self::Llama.load(gguf),
            },
            #[cfg(not(all(feature = "tuned", feature = "llama")))]
            Self::Auto => if cfg!(feature = "tuned") { Self::Candle } else { Self::Llama }.load(gguf),
            #[cfg(feature = "llama")]
            Self::Llama => Ok(Box::new(llama::load(gguf)?)),
            #[cfg(feature = "tuned")]
            Self::Candle => Ok(Box::new(candle::load(gguf, &[candle::Runs::Tuned, candle::Runs::Stock])?)),
            #[cfg(feature = "tuned")]
            Self::Metal if cfg!(feature = "metal") => Ok(Box::new(candle::load(gguf, &[candle::Runs::StockOnMetal])?)),
            missing => Err(EngineError::Failed(format!(
                "{}: the {missing} engine is not built in; turn on the `{missing}` feature",
                gguf.path().display()
            ))),
        }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(NAMES.iter().find(|(kind, _)| kind == self).map_or("", |(_, name)| name))
    }
}

impl FromStr for EngineKind {
    type Err = ModelError;

    fn from_str(name: &str) -> Result<Self, ModelError> {
        NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind).ok_or_else(|| {
            ModelError::Unsupported(format!("there is no engine named {name:?}; use auto, llama, candle or metal"))
        })
    }
}

/// Refuses a batch that an engine has no room for, or whose tokens the model does not have.
#[cfg(any(feature = "tuned", feature = "llama"))]
fn check_batch(
    engine: &impl agentlib_core::decode::Engine,
    tokens: &[agentlib_core::decode::Token],
    logits: agentlib_core::decode::Logits<'_>,
    context: usize,
    vocabulary: usize,
) -> Result<(), EngineError> {
    use agentlib_core::decode::{Logits, MAX_LOGIT_ROWS};

    let chosen = if let Logits::Chosen(chosen) = logits { chosen } else { &[] };
    if !(1..=engine.max_batch()).contains(&tokens.len())
        || logits.rows(tokens.len()) > MAX_LOGIT_ROWS
        || engine.tokens().len() + tokens.len() > context
        || chosen.len() > vocabulary
    {
        return Err(EngineError::Failed(format!("a batch of {} tokens does not fit", tokens.len())));
    }
    match tokens.iter().chain(chosen).find(|token| **token as usize >= vocabulary) {
        Some(token) => Err(EngineError::Failed(format!("the model has no token {token}"))),
        None => Ok(()),
    }
}
