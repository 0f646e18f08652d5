//! The seam between a run and whatever model answers it.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decode::Sampling;
use crate::run::{Message, Stop, Usage};
use crate::tool::{Schema, ToolSpec};
use crate::{BoxFuture, BoxStream};

/// A source of model turns.
pub trait ModelProvider: Send + Sync {
    /// The name shown in events. A [`Draft`] is continued only by a provider of the same name.
    fn name(&self) -> &str;

    /// What this provider can do.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Streams one turn, which ends with [`ModelEvent::Done`] or an error. Dropping the stream
    /// cancels the turn.
    fn stream(&self, request: ModelRequest) -> ModelStream;

    /// Does what it can of the next turn before the user's message is known. `request` has the
    /// conversation so far. Dropping the future stops the work.
    fn prewarm(&self, request: ModelRequest) -> BoxFuture<'static, Result<(), ModelError>> {
        let _ = request;
        Box::pin(async { Ok(()) })
    }

    /// Resolves once the work of dropped streams has stopped, and caches are saved if that fits in
    /// `time_left`.
    fn quiesce(&self, time_left: Duration) -> BoxFuture<'static, ()> {
        let _ = time_left;
        Box::pin(async {})
    }

    /// Frees what memory it can. The next turn gets it back.
    fn unload(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

impl<P: ModelProvider + ?Sized> ModelProvider for Arc<P> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn capabilities(&self) -> Capabilities {
        (**self).capabilities()
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        (**self).stream(request)
    }

    fn prewarm(&self, request: ModelRequest) -> BoxFuture<'static, Result<(), ModelError>> {
        (**self).prewarm(request)
    }

    fn quiesce(&self, time_left: Duration) -> BoxFuture<'static, ()> {
        (**self).quiesce(time_left)
    }

    fn unload(&self) -> BoxFuture<'static, ()> {
        (**self).unload()
    }
}

/// One turn, as it is produced.
pub type ModelStream = BoxStream<'static, Result<ModelEvent, ModelError>>;

/// What a provider declares about itself. Everything is off by default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Requests never leave the device, so it may serve local-only runs.
    pub on_device: bool,
    /// It takes image parts.
    pub images: bool,
    /// It can carry on from [`ModelRequest::draft`].
    pub continues_drafts: bool,
}

/// Everything that a provider needs for one turn.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The agent's instructions.
    pub instructions: String,
    /// The conversation so far.
    pub messages: Arc<Vec<Message>>,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// This turn must be a call to one of them.
    pub must_call: bool,
    /// If set, the answer is JSON of this shape.
    pub output_schema: Option<Schema>,
    /// How to pick tokens.
    pub sampling: Sampling,
    /// The most tokens that this turn may produce.
    pub max_tokens: Option<u32>,
    /// The start of this turn, already shown to the user. The stream carries only what follows.
    pub draft: Option<Draft>,
    /// A folder in which the provider may keep a cache for this run, and which is deleted with it.
    /// The folders beside it are other runs' caches.
    pub cache_dir: Option<String>,
    /// A folder beside that for what runs share, which must hold nothing of a conversation.
    pub shared_cache_dir: Option<String>,
}

/// The part of a turn that has been produced so far.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Draft {
    /// The provider that wrote it.
    pub provider: String,
    /// Its [`ModelEvent::Text`], joined.
    pub text: String,
    /// Its [`ModelEvent::Reasoning`], joined.
    pub reasoning: String,
    /// Its [`ModelEvent::Progress`], joined.
    pub progress: String,
}

impl Draft {
    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.reasoning.is_empty() && self.progress.is_empty()
    }
}

/// A piece of a turn.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ModelEvent {
    /// More of the answer.
    Text(String),
    /// More of the model's thinking.
    Reasoning(String),
    /// A complete call. It runs once the turn is done.
    Call {
        /// The tool's name.
        name: String,
        /// Its arguments, not yet validated.
        arguments: Value,
    },
    /// Private notes that let the provider continue this turn after a kill.
    Progress(String),
    /// Takes back everything that this turn has produced, the request's draft included.
    Reset,
    /// The turn's token counts so far. Each replaces the last.
    Usage(Usage),
    /// The turn is over.
    Done(Stop),
}

/// Why a turn failed, by who must act.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The user must send less, or the app must allow a longer context.
    #[error("the prompt needs {needed} tokens, but the context holds {limit}; send less or raise the context size")]
    ContextOverflow {
        /// The prompt's tokens, and one for the answer. For a huge prompt, a lower bound.
        needed: usize,
        /// The size of the context.
        limit: usize,
    },
    /// The app must choose a smaller model or context, or allow more memory.
    #[error("the model needs {needed_mib} MiB of memory, and may have {budget_mib}; use a smaller model or context")]
    OverBudget {
        /// What it would hold, on the engine that needs least.
        needed_mib: u64,
        /// The app's budget, or else what the system has free.
        budget_mib: u64,
    },
    /// The app asked for something that this provider cannot do.
    #[error("{0}")]
    Unsupported(String),
    /// The model or its engine failed.
    #[error("{0}")]
    Failed(String),
}
