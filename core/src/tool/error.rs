use alloc::boxed::Box;
use alloc::string::String;
use core::error::Error;
use core::fmt;

use crate::run::RAN_AND_FAILED;

/// Why a tool returned no output. Any error converts to it with `?`.
#[derive(Debug)]
pub struct ToolError {
    kind: ToolErrorKind,
    cause: Box<dyn Error + Send + Sync>,
}

/// What a [`ToolError`] says about the call's effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolErrorKind {
    /// It failed, and the model may try again.
    Failed,
    /// It may or may not have happened.
    UnknownOutcome,
    /// It was started, and its result will be supplied later.
    Deferred,
    /// Nothing happened, and it can be run again once there is a network.
    NotSent,
    /// This child call is not the one that was made before a restart, so it did not run.
    Diverged,
}

impl ToolError {
    /// A failure, with a message for the model.
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ToolErrorKind::Failed, cause: message.into().into() }
    }

    /// The effect may have happened, as when a request was sent and no answer came.
    pub fn unknown_outcome(message: impl Into<String>) -> Self {
        Self { kind: ToolErrorKind::UnknownOutcome, ..Self::new(message) }
    }

    /// The work goes on elsewhere. The run pauses until the app or a push supplies the result,
    /// for a day by default.
    /// The call's writes so far are committed, unless another tool made the call.
    pub fn deferred() -> Self {
        Self { kind: ToolErrorKind::Deferred, ..Self::new("the result comes later") }
    }

    /// Nothing has left the device, for lack of a network. The run pauses, and the call is run again
    /// when the network changes, or the run is woken, retried or reopened.
    pub fn not_sent(message: impl Into<String>) -> Self {
        Self { kind: ToolErrorKind::NotSent, ..Self::new(message) }
    }

    /// A failure of a call that has run, and that therefore counts when the model makes it again.
    #[doc(hidden)]
    pub fn after_running(message: &str) -> Self {
        Self::new([RAN_AND_FAILED, message].concat())
    }

    #[doc(hidden)]
    pub fn diverged(message: impl Into<String>) -> Self {
        Self { kind: ToolErrorKind::Diverged, ..Self::new(message) }
    }

    /// What it says about the call's effect.
    pub fn kind(&self) -> ToolErrorKind {
        self.kind
    }

    /// The error that it was made from.
    pub fn cause(&self) -> &(dyn Error + 'static) {
        &*self.cause
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self { kind: ToolErrorKind::Failed, cause: Box::new(error) }
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(formatter)
    }
}
