//! The engines, behind the traits of `agentlib_core::decode`.

#[cfg(feature = "tuned")]
mod candle;
#[cfg(feature = "llama")]
mod llama;
pub(crate) mod memory;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use agentlib_core::decode::{EngineError, Interrupt, Model};
use agentlib_core::provider::ModelError;
use agentlib_models::gguf::Gguf;
#[cfg(feature = "tuned")]
pub use candle::{Ceiling, kernels};
#[cfg(feature = "llama")]
pub use llama::check_cpu as check_cpu_for_llama;
use serde::{Deserialize, Serialize};

/// Which engine runs a model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EngineKind {
    /// The fastest by calibration, of those that can run the model within its memory.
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
    /// Those that this build has.
    #[doc(hidden)]
    pub fn built_in() -> Vec<Self> {
        let all = [
            (Self::Candle, cfg!(feature = "tuned")),
            (Self::Llama, cfg!(feature = "llama")),
            (Self::Metal, cfg!(feature = "metal")),
        ];
        all.into_iter().filter_map(|(kind, built)| built.then_some(kind)).collect()
    }

    /// The engines to try, the likeliest to be fastest first. There is at least one, and never `Auto`.
    pub(crate) fn candidates(self, gguf: &Gguf) -> Vec<Self> {
        let mut kinds = if self == Self::Auto { Self::built_in() } else { vec![self] };
        // On the CPU, candle-transformers is far slower than llama.cpp.
        if kinds.contains(&Self::Llama) && !is_tuned_for(gguf) {
            kinds.retain(|kind| *kind != Self::Candle);
        }
        if kinds.is_empty() { vec![Self::Candle] } else { kinds }
    }

    #[doc(hidden)]
    pub fn load(self, gguf: &Arc<Gguf>) -> Result<Box<dyn Model>, EngineError> {
        self.load_unless(gguf, &(Arc::new(|| false) as Arc<Interrupt>))
    }

    pub(crate) fn load_unless(
        self,
        gguf: &Arc<Gguf>,
        interrupt: &Arc<Interrupt>,
    ) -> Result<Box<dyn Model>, EngineError> {
        match self {
            _ if interrupt() => Err(EngineError::Interrupted),
            Self::Auto => {
                let mut loaded = Err(EngineError::Interrupted);
                for kind in self.candidates(gguf) {
                    loaded = loaded.or_else(|_| kind.load_unless(gguf, interrupt));
                }
                loaded
            }
            #[cfg(feature = "llama")]
            Self::Llama => Ok(Box::new(llama::load(gguf, interrupt.clone())?)),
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

/// Whether the candle engine would run the model on our own forward pass.
pub(crate) fn is_tuned_for(gguf: &Gguf) -> bool {
    #[cfg(feature = "tuned")]
    return candle::is_tuned_for(gguf);
    #[cfg(not(feature = "tuned"))]
    {
        let _ = gguf;
        false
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
