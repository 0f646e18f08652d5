//! The engines, behind the traits of `agentlib_core::decode`.

#[cfg(feature = "llama")]
mod llama;

use std::str::FromStr;
use std::sync::Arc;

use agentlib_core::decode::{EngineError, Model};
use agentlib_core::provider::ModelError;
use agentlib_models::gguf::Gguf;

/// Which engine runs a model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineKind {
    /// The best of those built in.
    #[default]
    Auto,
    /// llama.cpp, which needs the `llama` feature.
    Llama,
}

impl EngineKind {
    #[doc(hidden)]
    pub fn load(self, gguf: &Arc<Gguf>) -> Result<Box<dyn Model>, EngineError> {
        match self {
            #[cfg(feature = "llama")]
            Self::Auto | Self::Llama => Ok(Box::new(llama::load(gguf)?)),
            #[cfg(not(feature = "llama"))]
            _ => Err(EngineError::Failed(format!(
                "no engine for {} is built in; turn on the `llama` feature",
                gguf.architecture()
            ))),
        }
    }
}

impl FromStr for EngineKind {
    type Err = ModelError;

    fn from_str(name: &str) -> Result<Self, ModelError> {
        match name {
            "auto" => Ok(Self::Auto),
            "llama" => Ok(Self::Llama),
            _ => Err(ModelError::Unsupported(format!("there is no engine named {name:?}; use auto or llama"))),
        }
    }
}
