//! The local provider.
//!
//! ```text
//! messages -> prompt -> tokens -> cached prefix -> Engine -> logits
//!          -> grammar mask -> sampler -> text stream -> turn parser -> events
//! ```
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

mod cache;
mod calibration;
pub mod device;
pub mod engines;
mod estimate;
mod footprint;
pub mod grammar;
mod idle;
mod local;
mod plan;
pub mod prompt;
mod relevance;
mod session;
mod steering;
#[cfg(feature = "tuned")]
mod tokenizer;
mod turn;
mod worker;

pub use calibration::Reading;
pub use engines::EngineKind;
pub use local::LocalModel;
pub use plan::Plan;
pub use turn::{Shortcuts, Tally};

use agentlib_core::decode::EngineError;
use agentlib_core::provider::ModelError;

fn engine_failed(error: EngineError) -> ModelError {
    ModelError::Failed(error.to_string())
}
