//! Errors as they cross the bridge, in both directions.

use std::time::Duration;

use agentlib::provider::ModelError;
use agentlib::store::StoreError;
use agentlib::vfs::VfsError;
use agentlib::{Actor, Error, FailureKind, RunEvent, Stop, ToolError, ToolErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const QUOTA_REST: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Fault {
    kind: Kind,
    /// A host's own errors have none.
    #[serde(skip_deserializing)]
    actor: Option<Actor>,
    message: String,
    #[serde(skip_serializing)]
    retry_after_ms: Option<u64>,
    #[serde(flatten, skip_deserializing)]
    partial: Option<Partial>,
}

/// An answer that is not whole.
#[derive(Debug, Clone, Serialize)]
struct Partial {
    stop: Stop,
    text: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Invalid,
    Config,
    Unsupported,
    Refused,
    Denied,
    Paused,
    Incomplete,
    NoProvider,
    Exists,
    Diverged,
    NoSuchRun,
    Owned,
    Superseded,
    BadCredentials,
    QuotaSpent,
    ContextOverflow,
    ModelRefused,
    Network,
    Metered,
    NoSpace,
    Model,
    Store,
    BadStoreKey,
    State,
    Files,
    Push,
    Deadline,
    System,
    Closed,
    Aborted,
    Internal,
    UnknownOutcome,
    Deferred,
    NotSent,
    BackgroundUseBlocked,
    Busy,
    RateLimited,
    NotAvailable,
    QuotaExceeded,
    #[serde(other)]
    Failed,
}

impl Kind {
    pub(crate) fn because(self, cause: impl ToString) -> Fault {
        Fault { kind: self, actor: Some(self.actor()), message: cause.to_string(), retry_after_ms: None, partial: None }
    }

    /// For a fault that the bridge finds itself. The library's errors know their own.
    fn actor(self) -> Actor {
        match self {
            Self::System => Actor::Device,
            _ => Actor::App,
        }
    }
}

impl Fault {
    #[allow(dead_code, reason = "a build with every feature lacks none")]
    pub(crate) fn lacks(feature: &str) -> Self {
        Kind::Unsupported.because(format!("this build of agentlib lacks the feature `{feature}`; package it with that"))
    }

    fn on(self, actor: Actor) -> Self {
        Self { actor: Some(actor), ..self }
    }

    pub(crate) fn of_tool(self) -> ToolError {
        match self.kind {
            Kind::UnknownOutcome => ToolError::unknown_outcome(self.message),
            Kind::Deferred => ToolError::deferred(),
            Kind::NotSent => ToolError::not_sent(self.message),
            Kind::Diverged => ToolError::diverged(self.message),
            _ => ToolError::new(self.message),
        }
    }

    pub(crate) fn of_model(self) -> ModelError {
        let (reason, retry_after) = (self.message, self.retry_after_ms.map(Duration::from_millis));
        match self.kind {
            Kind::BackgroundUseBlocked | Kind::Busy | Kind::RateLimited | Kind::NotAvailable => {
                ModelError::Unavailable { reason, retry_after }
            }
            Kind::QuotaExceeded => ModelError::Unavailable { reason, retry_after: retry_after.or(Some(QUOTA_REST)) },
            Kind::ContextOverflow => ModelError::ContextOverflow(reason),
            Kind::Refused => ModelError::Refused(reason),
            Kind::Unsupported => ModelError::Unsupported(reason),
            _ => ModelError::Failed(reason),
        }
    }
}

/// An event's JSON, in which a failure also says who must act.
pub(crate) fn with_actor(event: &RunEvent) -> Value {
    let mut json = json!(event);
    if let RunEvent::Failed { kind, .. } = event {
        json["actor"] = json!(kind.actor());
    }
    json
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Config(_) => Kind::Config,
            Error::Refused(_) => Kind::Refused,
            Error::Denied(_) => Kind::Denied,
            Error::Failed { kind: FailureKind::BadCredentials, .. } => Kind::BadCredentials,
            Error::Failed { kind: FailureKind::QuotaSpent, .. } => Kind::QuotaSpent,
            Error::Failed { kind: FailureKind::ContextOverflow, .. } => Kind::ContextOverflow,
            Error::Failed { kind: FailureKind::Refused, .. } => Kind::ModelRefused,
            Error::NoProvider(_) => Kind::NoProvider,
            Error::Incomplete { .. } => Kind::Incomplete,
            Error::Paused => Kind::Paused,
            Error::Exists(_) => Kind::Exists,
            Error::Diverged(_) => Kind::Diverged,
            Error::Store(StoreError::NoSuchRun(_)) => Kind::NoSuchRun,
            Error::Store(StoreError::Owned(_) | StoreError::InUse) => Kind::Owned,
            Error::Store(StoreError::MissingKey | StoreError::WrongKey) => Kind::BadStoreKey,
            Error::Store(StoreError::Superseded(_)) => Kind::Superseded,
            Error::Store(_) | Error::Save(_) => Kind::Store,
            Error::State(_) => Kind::State,
            Error::Files(_) => Kind::Files,
            Error::Push(_) => Kind::Push,
            Error::Deadline(_) => Kind::Deadline,
            Error::System(_) => Kind::System,
            Error::Closed => Kind::Closed,
            _ => Kind::Failed,
        };
        let fault = kind.because(&error).on(error.actor());
        match error {
            Error::Incomplete { stop, text, .. } => Self { partial: Some(Partial { stop, text }), ..fault },
            _ => fault,
        }
    }
}

impl From<ToolError> for Fault {
    fn from(error: ToolError) -> Self {
        let kind = match error.kind() {
            ToolErrorKind::UnknownOutcome => Kind::UnknownOutcome,
            ToolErrorKind::Deferred => Kind::Deferred,
            ToolErrorKind::NotSent => Kind::NotSent,
            ToolErrorKind::Diverged => Kind::Diverged,
            _ => Kind::Failed,
        };
        kind.because(error)
    }
}

#[cfg(feature = "local")]
impl From<agentlib::models::ModelsError> for Fault {
    fn from(error: agentlib::models::ModelsError) -> Self {
        use agentlib::models::ModelsError;
        let kind = match error {
            ModelsError::BadSpec(_) => Kind::Config,
            ModelsError::Network(_) | ModelsError::NotDownloaded(_) => Kind::Network,
            ModelsError::Metered(_) => Kind::Metered,
            ModelsError::NoSpace { .. } => Kind::NoSpace,
            _ => Kind::Model,
        };
        kind.because(&error).on(error.actor())
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<VfsError> for Fault {
    fn from(error: VfsError) -> Self {
        Error::from(error).into()
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Kind::Invalid.because(error)
    }
}
