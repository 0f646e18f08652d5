//! Failures, by what they say about a request's effect.

use agentlib_core::transport::TransportError;
use rmcp::ServiceError;
use rmcp::model::ErrorData;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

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
    /// The server has answered that it failed.
    #[error("refused the request: {0}")]
    Refused(String),
    /// Its list is past a limit.
    #[error("lists {0}")]
    Excessive(&'static str),
    /// It may have run.
    #[error("gave no answer: {0}")]
    Lost(String),
}

impl Fault {
    /// For a step that comes before a call, whose loss leaves no doubt about the call itself.
    pub(super) fn before_the_call(self) -> Self {
        match self {
            Self::Lost(cause) => Self::Unreachable(cause),
            other => other,
        }
    }
}

impl From<TransportError> for Fault {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::NotSent(cause) => Self::Unreachable(cause),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<ErrorData> for Fault {
    fn from(error: ErrorData) -> Self {
        let (text, words) = (format!("{} (error {})", error.message, error.code.0), error.message.to_lowercase());
        // The official SDKs make these up when no answer comes, and a proxy passes them on.
        let unanswered = matches!(error.code.0, -32001..=-32000)
            && ["connection closed", "timed out", "timeout"].iter().any(|sign| words.contains(sign));
        if unanswered { Self::Lost(text) } else { Self::Refused(text) }
    }
}

/// Gets back the fault that one of our own transports gave rmcp.
impl From<DynamicTransportError> for Fault {
    fn from(DynamicTransportError { error, .. }: DynamicTransportError) -> Self {
        match (error.downcast_ref::<StreamableHttpError<Self>>(), error.downcast_ref::<Self>()) {
            (Some(StreamableHttpError::Client(fault)), _) | (_, Some(fault)) => fault.clone(),
            _ => Self::Lost(error.to_string()),
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::Lost("the connection closed".into()),
            ServiceError::UnexpectedResponse => Self::Lost("its result is malformed".into()),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::ConnectionClosed(_) => Self::Lost("the connection closed".into()),
            other => Self::Refused(other.to_string()),
        }
    }
}

impl From<Fault> for StreamableHttpError<Fault> {
    fn from(fault: Fault) -> Self {
        Self::Client(fault)
    }
}
