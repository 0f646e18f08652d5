//! Which engines there are, which of them suit a model, and how each is loaded.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use agentlib_core::decode::{EngineError, Interrupt, Model};
use agentlib_core::provider::ModelError;
use agentlib_models::gguf::Gguf;
use serde::{Deserialize, Serialize};

#[cfg(feature = "tuned")]
use super::pure::{self, Runs};
use super::{PackedPlaces, is_tuned_for, onnx_export, verify};

/// Which engine runs a model, and on what.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EngineKind {
    /// The fastest by calibration, of those that can run the model within its memory.
    #[default]
    Auto,
    /// llama.cpp on the CPU, which needs the `llama` feature.
    Llama,
    /// Our own forward pass, which needs the `tuned` feature. With the `candle` feature,
    /// candle-transformers runs what that does not cover.
    Candle,
    /// candle-transformers on an Apple GPU, which needs the `metal` feature.
    Metal,
    /// llama.cpp on an Apple GPU, which needs the `llama-metal` feature.
    #[serde(rename = "llama-metal")]
    LlamaMetal,
    /// llama.cpp on a GPU through Vulkan, which needs the `vulkan` feature.
    Vulkan,
    /// llama.cpp on an Adreno GPU through OpenCL, which needs the `opencl` feature.
    OpenCl,
    /// ONNX Runtime, on NNAPI where there is one and else on the CPU, which needs the `nnapi` feature.
    /// It runs the export that lies beside the GGUF file, and ends in `.onnx` instead.
    Nnapi,
}

/// The likeliest to be fastest first. Each name is also that of a feature.
const ENGINES: [(EngineKind, &str, bool); 7] = [
    (EngineKind::Candle, "candle", cfg!(feature = "tuned")),
    (EngineKind::Llama, "llama", cfg!(feature = "llama")),
    (EngineKind::LlamaMetal, "llama-metal", cfg!(all(feature = "llama-metal", target_vendor = "apple"))),
    (EngineKind::Metal, "metal", cfg!(all(feature = "metal", target_vendor = "apple"))),
    (EngineKind::Vulkan, "vulkan", cfg!(feature = "vulkan")),
    (EngineKind::OpenCl, "opencl", cfg!(feature = "opencl")),
    (EngineKind::Nnapi, "nnapi", cfg!(feature = "nnapi")),
];

impl EngineKind {
    /// Those that this build has.
    #[doc(hidden)]
    pub fn built_in() -> Vec<Self> {
        ENGINES.into_iter().filter_map(|(kind, _, built)| built.then_some(kind)).collect()
    }

    /// Whether it goes through a vendor's driver, so that threads hardly matter.
    pub(crate) fn is_accelerator(self) -> bool {
        !matches!(self, Self::Auto | Self::Llama | Self::Candle)
    }

    /// iOS takes the GPU away in the background, and Android does not.
    pub(crate) fn runs_in_background(self) -> bool {
        !matches!(self, Self::Metal | Self::LlamaMetal)
    }

    /// The engines to try, the likeliest to be fastest first. There is at least one, and never `Auto`.
    #[doc(hidden)]
    pub fn candidates(self, gguf: &Gguf) -> Vec<Self> {
        if self != Self::Auto {
            return vec![self];
        }
        let mut kinds = Self::built_in();
        kinds.retain(|kind| match kind {
            // On the CPU, candle-transformers is far slower than llama.cpp.
            Self::Candle => !cfg!(feature = "llama") || is_tuned_for(gguf),
            _ if gguf.packed_layout().is_some() => false,
            Self::Nnapi => onnx_export(gguf).is_file(),
            _ => true,
        });
        if kinds.is_empty() { vec![Self::Candle] } else { kinds }
    }

    #[doc(hidden)]
    pub fn load(self, gguf: &Arc<Gguf>) -> Result<Box<dyn Model>, EngineError> {
        self.load_in(gguf, &PackedPlaces::BESIDE)
    }

    pub(crate) fn load_in(self, gguf: &Arc<Gguf>, places: &PackedPlaces) -> Result<Box<dyn Model>, EngineError> {
        self.load_unless(gguf, places, &(Arc::new(|| false) as Arc<Interrupt>))
    }

    pub(crate) fn load_unless(
        self,
        gguf: &Arc<Gguf>,
        places: &PackedPlaces,
        interrupt: &Arc<Interrupt>,
    ) -> Result<Box<dyn Model>, EngineError> {
        #[cfg(not(feature = "tuned"))]
        let _ = &places.folder;
        verify(gguf)?;
        match self {
            _ if interrupt() => Err(EngineError::Interrupted),
            Self::Auto => {
                let mut loaded = Err(EngineError::Interrupted);
                for kind in self.candidates(gguf).into_iter().filter(|kind| !kind.is_accelerator()) {
                    loaded = loaded.or_else(|_| kind.load_unless(gguf, places, interrupt));
                }
                loaded
            }
            _ if self != Self::Candle && gguf.packed_layout().is_some() => Err(EngineError::Failed(format!(
                "{}: only its packed form was kept, which the {self} engine cannot run; remove it and pull it again",
                gguf.path().display()
            ))),
            #[cfg(feature = "llama")]
            Self::Llama | Self::LlamaMetal | Self::Vulkan | Self::OpenCl if Self::built_in().contains(&self) => {
                Ok(Box::new(super::llama::load(gguf, self, interrupt.clone())?))
            }
            #[cfg(feature = "tuned")]
            Self::Candle => Ok(Box::new(pure::load(gguf, places, &[Runs::Tuned, Runs::Stock])?)),
            #[cfg(feature = "tuned")]
            Self::Metal if cfg!(feature = "metal") => Ok(Box::new(pure::load(gguf, places, &[Runs::StockOnMetal])?)),
            #[cfg(feature = "nnapi")]
            Self::Nnapi => Ok(Box::new(super::onnx::load(gguf)?)),
            missing => Err(EngineError::Failed(format!(
                "{}: the {missing} engine is not built in; turn on the `{missing}` feature, on a system that has it",
                gguf.path().display()
            ))),
        }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(ENGINES.iter().find(|(kind, ..)| kind == self).map_or("auto", |(_, name, _)| name))
    }
}

impl FromStr for EngineKind {
    type Err = ModelError;

    fn from_str(name: &str) -> Result<Self, ModelError> {
        let found = ENGINES.iter().find(|(_, known, _)| *known == name).map(|(kind, ..)| *kind);
        found.or((name == "auto").then_some(Self::Auto)).ok_or_else(|| {
            let names = ENGINES.map(|(_, name, _)| name).join(", ");
            ModelError::Unsupported(format!("there is no engine named {name:?}; use auto or one of {names}"))
        })
    }
}
