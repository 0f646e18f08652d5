//! Failures, by what they say about a request's effect.

use agentlib_core::transport::TransportError;

use super::message::RpcError;
use super::oauth::Challenge;

/// Why a request has no result. Whatever is not known to be one of the others is `Lost`.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Fault {
    /// It did not run, and might with a better network.
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    /// It did not run, and might on a new connection.
    #[error("has ended the session")]
    Expired,
    /// It did not run, for lack of the right credentials.
    #[error("denies access: {0}")]
    Denied(String),
    /// It did not run, and might once the user has signed in.
    #[error("wants the user to sign in")]
    SignIn(Challenge),
    /// The server has answered that it will not do it.
    #[error("refused the request: {0}")]
    Refused(String),
    /// Likewise, for now.
    #[error("is busy: {0}")]
    Busy(String),
    /// The server has answered that it failed, perhaps midway.
    #[error("failed: {0}")]
    Failed(String),
    /// Its list is past a limit.
    #[error("lists {0}")]
    Excessive(&'static str),
    /// It may have run.
    #[error("gave no answer: {0}")]
    Lost(String),
}

impl Fault {
    pub(super) fn malformed() -> Self {
        Self::Lost("its result is malformed".into())
    }

    /// Whether a server may have answered so because it does not know this handshake or transport.
    pub(super) fn may_be_a_rebuff(&self) -> bool {
        // A gateway may forbid the methods that it does not know.
        matches!(self, Self::Refused(_) | Self::Lost(_)) || matches!(self, Self::Denied(cause) if cause == "status 403")
    }

    /// The words of a refusal that may only mean that the session is gone.
    pub(super) fn refusal(&self) -> Option<&str> {
        match self {
            Self::Refused(cause) | Self::Denied(cause) => Some(cause),
            Self::Failed(cause) if speaks_of_the_session(cause) => Some(cause),
            Self::SignIn(challenge) if challenge.is_bare() => Some("status 401"),
            _ => None,
        }
    }

    /// Whether the session had better be checked before it is used again.
    pub(super) fn puts_the_session_in_doubt(&self) -> bool {
        self.refusal().is_some() || matches!(self, Self::Lost(_) | Self::Expired)
    }

    /// For a step that comes before a call, whose loss leaves no doubt about the call itself.
    pub(super) fn before_the_call(self) -> Self {
        match self {
            Self::Lost(cause) => Self::Unreachable(cause),
            other => other,
        }
    }
}

/// As servers do that have been restarted.
pub(super) fn speaks_of_the_session(cause: &str) -> bool {
    let words = cause.to_lowercase();
    ["session", "initializ", "initialis"].iter().any(|sign| words.contains(sign))
}

impl From<TransportError> for Fault {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::NotSent(cause) => Self::Unreachable(cause),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<RpcError> for Fault {
    fn from(error: RpcError) -> Self {
        let (text, words) = (format!("{} (error {})", error.message, error.code), error.message.to_lowercase());
        // The official SDKs make these up when no answer comes, and a proxy passes them on.
        let unanswered = matches!(error.code, -32001..=-32000)
            && ["connection closed", "timed out", "timeout"].iter().any(|sign| words.contains(sign));
        if unanswered { Self::Lost(text) } else { Self::Refused(text) }
    }
}
