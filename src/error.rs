use agentlib_core::Actor;
use agentlib_core::route::Obstacle;
use agentlib_core::run::{FailureKind, Refusal, StateError, Stop};
use agentlib_core::vfs::VfsError;

use crate::store::StoreError;

/// Any error of the app's own.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a [`Runner`](crate::Runner) could not do what it was asked. [`actor`](Self::actor) says who must act.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The app's agent or configuration is wrong.
    #[error("{0}")]
    Config(String),
    /// The request does not fit the run's state. Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A hook denied the user's message, or failed to check it.
    #[error("the message was denied: {0}")]
    Denied(String),
    /// The request failed, as its `Failed` event said. The run takes further messages.
    #[error("{message}")]
    #[non_exhaustive]
    Failed {
        /// What kind of failure it was.
        kind: FailureKind,
        /// The cause.
        message: String,
    },
    /// The request ended before its answer did. The run takes further messages.
    #[error("the answer is incomplete: {}", why(*.stop))]
    #[non_exhaustive]
    Incomplete {
        /// Why it ended.
        stop: Stop,
        /// What there is of the answer.
        text: String,
    },
    /// The run is paused until one of its providers can serve.
    #[error("no model can serve now: {}", .0.iter().map(Obstacle::to_string).collect::<Vec<_>>().join("; "))]
    NoProvider(Vec<Obstacle>),
    /// The request waits for an answer, a deferred result or a network. See
    /// [`Runner::questions`](crate::Runner::questions), and then [`Runner::reply`](crate::Runner::reply).
    #[error("the run is paused until a question is answered, a result is supplied or the network is back")]
    Paused,
    /// The store has a run of this id already.
    #[error("the run {0:?} exists already; resume it, or choose another id")]
    Exists(String),
    /// Both this copy of the run and the store's have moved on. Neither was changed.
    #[error("this copy of the run {0:?} and the stored one have both changed; delete the stored one to import it")]
    Diverged(String),
    /// The store failed or refused. A Runner stops at a failed commit, and the run can be reopened.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The app's save callback failed, so the Runner has stopped.
    #[error("the run could not be saved: {0}; resume it from the last state that was")]
    Save(String),
    /// Saved state cannot be read.
    #[error(transparent)]
    State(#[from] StateError),
    /// A mounted folder failed.
    #[error(transparent)]
    Files(#[from] VfsError),
    /// A push was turned down.
    #[cfg(feature = "push")]
    #[error(transparent)]
    Push(#[from] crate::push::PushError),
    /// The deadline passed first.
    #[error("the deadline passed before {0}")]
    Deadline(&'static str),
    /// The operating system refused something basic.
    #[error("{0}")]
    System(String),
    /// The Runner has been closed.
    #[error("the Runner is closed; reopen the run")]
    Closed,
}

impl Error {
    /// Who must act.
    pub fn actor(&self) -> Actor {
        match self {
            Self::Refused(Refusal::EmptyMessage | Refusal::OverLimit(_) | Refusal::HandedOver | Refusal::Copy)
            | Self::Refused(Refusal::InvalidAnswer(_))
            | Self::Incomplete { stop: Stop::Cancelled, .. }
            | Self::State(StateError::NewerFormat(_))
            | Self::Denied(_)
            | Self::Paused
            | Self::Diverged(_) => Actor::User,
            Self::Files(VfsError::Io(_)) | Self::NoProvider(_) | Self::Deadline(_) | Self::System(_) => Actor::Device,
            Self::Config(_)
            | Self::Refused(_)
            | Self::Exists(_)
            | Self::Save(_)
            | Self::State(_)
            | Self::Files(_)
            | Self::Closed => Actor::App,
            Self::Incomplete { .. } => Actor::Model,
            Self::Failed { kind, .. } => kind.actor(),
            Self::Store(error) => error.actor(),
            #[cfg(feature = "push")]
            Self::Push(error) => error.actor(),
        }
    }
}

fn why(stop: Stop) -> &'static str {
    match stop {
        Stop::MaxTokens => "it reached the limit of tokens, or the end of the context",
        Stop::MaxTurns => "the request reached its limit of turns",
        Stop::TokenBudget => "the request used up its token budget",
        Stop::RepeatedCalls => "the model kept making the same calls",
        _ => "it was cancelled",
    }
}
