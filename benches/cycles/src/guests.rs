//! The two static programs that take the same steps, one on each engine.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::Result;
use crate::cores::Core;
use crate::tools::made_by;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Engine {
    Ours,
    Llama,
}

impl Engine {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::Llama => "llama.cpp",
        }
    }
}

/// Builds each guest when it is first asked for.
#[derive(Default)]
pub(crate) struct Guests(HashMap<&'static str, PathBuf>);

impl Guests {
    pub(crate) fn get(&mut self, engine: Engine, core: &Core) -> Result<PathBuf> {
        let (script, build) = match engine {
            Engine::Ours => ("scripts/build-guest.sh", core.emulated.architecture),
            Engine::Llama => ("scripts/build-llama-guest.sh", core.llama_build),
        };
        if !self.0.contains_key(build) {
            self.0.insert(build, made_by(script, &[build])?);
        }
        Ok(self.0[build].clone())
    }
}
