#![cfg_attr(all(feature = "download", feature = "sqlite", feature = "schemars"), doc = include_str!("../README.md"))]
//! Start at [`Runner`], [`AgentSpec`] and [`RunConfig`].

mod agent;
mod config;
mod error;
pub mod eval;
mod folder;
mod hooks;
#[cfg(feature = "download")]
mod local;
#[cfg(feature = "memory")]
mod memory;
mod moment;
mod providers;
#[cfg(feature = "push")]
pub mod push;
mod runner;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "shell")]
mod sh;
#[cfg(feature = "skills")]
mod skills;
pub mod store;
mod subagent;
pub mod testing;
mod toolbox;
mod validation;

pub use agent::AgentSpec;
pub use agentlib_core::decode::Sampling;
pub use agentlib_core::judgement::{Confidence, Doubt, DoubtKind};
pub use agentlib_core::provider::ModelProvider;
pub use agentlib_core::route::{DeviceState, ModelRoute, Network, Thermal};
pub use agentlib_core::run::{
    CallId, ContextUse, Cursor, FailureKind, HookEvent, HookKind, HookOutcome, Message, Part, Question, Refusal,
    Reversal, Role, RunEvent, RunState, RunStatus, Snapshot, StateError, Stop, ToolCall, ToolResult, Usage,
};
#[cfg(feature = "schemars")]
pub use agentlib_core::tool::typed_tool;
pub use agentlib_core::tool::{
    Example, Exposure, FnTool, Invocation, Schema, Tool, ToolContext, ToolError, ToolErrorKind, ToolSource, ToolSpec,
    command, tool,
};
pub use agentlib_core::vfs::Vfs;
pub use agentlib_core::{Actor, BoxFuture, BoxStream};
#[cfg(feature = "tuned")]
pub use agentlib_inference::{Embedder, Embedding};
#[cfg(feature = "local")]
pub use agentlib_inference::{EngineKind, LocalModel};
#[cfg(feature = "speech")]
pub use agentlib_inference::{Microphone, Transcriber, Transcript, Transcription};
#[cfg(feature = "cloud")]
pub use agentlib_providers::CloudModel;
#[cfg(any(feature = "cloud", feature = "mcp"))]
pub use agentlib_providers::Credential;
pub use agentlib_providers::PendingModel;
#[cfg(feature = "mcp")]
pub use agentlib_providers::{InvalidMcpServer, McpServer, OAuth, SignInError, TokenStore};
pub use config::RunConfig;
pub use error::{BoxError, Error};
pub use hooks::{Hook, HookContext, Hooks};
#[cfg(all(feature = "download", feature = "tuned"))]
pub use local::local_embedder;
#[cfg(all(feature = "download", feature = "speech"))]
pub use local::local_transcriber;
#[cfg(feature = "download")]
pub use local::{default_model, local_model};
#[cfg(feature = "memory")]
pub use memory::{Fact, Facts, Memory};
pub use moment::Moment;
#[cfg(feature = "push")]
pub use push::PushPayload;
pub use runner::{Events, Runner, Suspension};
#[cfg(feature = "search")]
pub use search::{Hit, Index, Search, SearchError, Update};
pub use serde_json::{Value, json};
#[cfg(feature = "shell")]
pub use sh::{Sh, Terminal};
#[cfg(feature = "skills")]
pub use skills::Skills;
pub use store::MemoryStore;
#[cfg(feature = "sqlite")]
pub use store::{SqliteStore, StoreKey};
pub use subagent::Subagent;

/// Finding, fetching and converting model files, and how one runs on this device.
#[cfg(feature = "local")]
pub mod models {
    pub use agentlib_inference::device::{held_memory, set_memory_budget, total_memory};
    pub use agentlib_inference::{Plan, Reading};
    pub use agentlib_models::{
        CATALOGUE, CatalogueEntry, Choice, DEFAULT_EMBEDDER, DEFAULT_TRANSCRIBER, EMBEDDERS, ENGLISH_EMBEDDER,
        InstalledModel, ModelInfo, Models, ModelsError, Packing, Progress, Purpose, Quant, STARTER_MODEL, Stage,
        TRANSCRIBERS, Wait,
    };
    #[cfg(feature = "download")]
    pub use agentlib_models::{Hub, NetworkWatch};
}

/// What it takes to write a [`ModelProvider`].
pub mod provider {
    pub use agentlib_core::provider::{
        Capabilities, Draft, Estimate, ModelError, ModelEvent, ModelRequest, ModelStream,
    };
}

/// What a [`ModelRoute`] decides by.
pub mod route {
    pub use agentlib_core::route::{Needs, Obstacle, Offer, Situation};
}

#[doc(inline)]
pub use agentlib_providers::platform;

/// HTTP, behind one trait.
pub mod transport {
    pub use agentlib_core::transport::{HttpRequest, HttpResponse, Transport, TransportError};
    #[cfg(any(feature = "download", feature = "cloud", feature = "mcp"))]
    pub use agentlib_providers::HttpTransport;
}

/// The files that tools see, and what can be mounted among them.
pub mod vfs {
    pub use agentlib_core::vfs::{
        Attributes, Bytes, Entry, Files, MemoryMount, Mount, Node, Piece, ReadOnly, Stat, VfsError,
    };

    pub use crate::folder::FolderMount;
}

/// Locks a mutex whose data stays sound even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Milliseconds since the Unix epoch.
fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::System(format!("the system gives no random numbers: {error}")))?;
    Ok(bytes)
}

#[cfg(all(doctest, feature = "cli", feature = "memory", feature = "schemars", feature = "speech", feature = "vision"))]
#[doc = concat!(include_str!("../docs/tutorial.md"), include_str!("../docs/agents.md"), include_str!("../docs/chat.md"))]
#[doc = concat!(include_str!("../docs/hooks.md"), include_str!("../docs/models.md"), include_str!("../docs/providers.md"))]
#[doc = concat!(include_str!("../docs/small-models.md"), include_str!("../docs/evaluation.md"))]
#[doc = concat!(include_str!("../docs/search-and-memory.md"), include_str!("../docs/pictures-and-speech.md"))]
#[doc = concat!(include_str!("../docs/mcp.md"), include_str!("../docs/sh.md"), include_str!("../docs/architecture.md"))]
struct CodeInTheManual;
