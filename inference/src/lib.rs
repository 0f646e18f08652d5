//! The local provider.
//!
//! ```text
//! messages -> prompt -> tokens -> cached prefix -> Engine -> logits
//!          -> grammar mask -> sampler -> text stream -> turn parser -> events
//! ```
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

mod cache;
mod decoder;
pub mod engines;
mod grammar;
mod local;
pub mod prompt;
mod session;
mod worker;

pub use engines::EngineKind;
pub use local::LocalModel;

use agentlib_core::decode::EngineError;
use agentlib_core::provider::ModelError;

fn engine_failed(error: EngineError) -> ModelError {
    ModelError::Failed(error.to_string())
}
