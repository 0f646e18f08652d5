//! Finds, fetches, converts and inspects model files.
//!
//! Apps import `agentlib`, which re-exports the stable part of this crate.

pub mod architectures;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub mod bus_errors;
mod catalogue;
mod choice;
mod convert;
mod error;
pub mod gguf;
#[cfg(feature = "download")]
mod hub;
mod job;
mod library;
pub mod limits;
pub mod packed;
mod packing;
mod pins;
mod purpose;
mod spec;
#[cfg(feature = "synthetic")]
pub mod synthetic;
mod variants;

pub use catalogue::{
    CATALOGUE, CatalogueEntry, DEFAULT_EMBEDDER, DEFAULT_TRANSCRIBER, EMBEDDERS, ENGLISH_EMBEDDER, STARTER_MODEL,
    TRANSCRIBERS,
};
pub use choice::Choice;
pub use convert::Quant;
pub use error::ModelsError;
pub use gguf::ModelInfo;
#[cfg(feature = "download")]
pub use hub::{Hub, NetworkWatch, network_in_sysfs};
pub use job::{Progress, Stage, Wait};
pub use library::{InstalledModel, Models};
pub use packing::Packing;
pub use purpose::Purpose;
#[doc(hidden)]
pub use variants::projector_beside;
