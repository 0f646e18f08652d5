//! What is known of each architecture, in one table: its settings, and its tensors' names and shapes.
//!
//! The check of a file, the converter, the synthetic models, the estimate of memory and the forward
//! pass all read these tables. A file of any other architecture is left to llama.cpp.

mod description;
mod settings;
mod source;
pub mod tables;
pub mod tensors;
pub mod towers;

pub use description::{Attention, Delta, Description, Layer, Mixer, Pairing, Pooling, Rope, Scales};
pub(crate) use settings::{Settings, key_of};
use source::Origin;
pub(crate) use source::{Config, Source};
use tensors::Tensor;

use crate::gguf::Metadata;

/// The one list of architectures. It passes their names to the macro `$then`.
///
/// Each name is that of a file in `tables`, and of a file of steps in the crate `agentlib-pass`.
#[macro_export]
macro_rules! with_architectures {
    ($then:ident) => {
        $then!(llama, qwen2, qwen3, granite, gemma3, gemma4, lfm2, qwen35, bert, mpnet, smollm3);
    };
}

/// Settings by their names in GGUF, without the architecture's before them.
pub type Entries = Vec<(&'static str, Metadata)>;

/// One architecture.
#[derive(Debug)]
pub struct Table {
    /// GGUF's name for it.
    pub name: &'static str,
    /// Fails on settings that no engine can be trusted with.
    describe: fn(&Settings) -> Result<Description, String>,
    /// The tensors of no layer.
    outer: &'static [Tensor],
    /// Those of a layer, in the order in which a pass reads them.
    layer: &'static [&'static [Tensor]],
    /// How it is converted from safetensors, if it can be.
    pub(crate) source: Option<Source>,
    /// What a synthetic model of these sizes has beyond the usual settings.
    pub sample: fn(Sizes) -> Entries,
    /// The sizes of a published model, and its settings that do not follow from them.
    pub published: fn() -> (Sizes, Entries),
}

/// The sizes that every architecture has.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "the fields are the usual dimensions")]
pub struct Sizes {
    pub layers: usize,
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head: usize,
    pub vocabulary: usize,
}

impl Table {
    /// The table of the architecture that GGUF calls `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        tables::ALL.iter().copied().chain(towers::ALL).find(|table| table.name == name)
    }

    /// `metadata` has whole keys.
    pub(crate) fn describe(
        &'static self,
        metadata: impl IntoIterator<Item = (String, Metadata)>,
        vocabulary: usize,
    ) -> Result<Description, String> {
        (self.describe)(&Settings::new(self, metadata, vocabulary))
    }
}
