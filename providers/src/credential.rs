use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::provider::ModelError;
use tokio::time::timeout;

const FETCH_TIME_LIMIT: Duration = Duration::from_secs(15);

type Fetch = dyn Fn() -> BoxFuture<'static, Result<Credential, Box<dyn Error + Send + Sync>>> + Send + Sync;

/// A secret for one request. It does not print.
#[derive(Clone, PartialEq, Eq)]
pub struct Credential {
    pub(crate) secret: String,
    #[cfg_attr(not(feature = "cloud"), allow(dead_code, reason = "MCP has no header but `Authorization`"))]
    pub(crate) bearer: bool,
}

impl Credential {
    /// A vendor's key, which is sent in the vendor's own header. An MCP server gets it as a bearer token.
    pub fn api_key(key: impl Into<String>) -> Self {
        Self { secret: key.into().trim().into(), bearer: false }
    }

    /// A token for the `Authorization` header, such as the app's own proxy may want.
    pub fn bearer(token: impl Into<String>) -> Self {
        Self { bearer: true, ..Self::api_key(token) }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Credential").finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(crate) enum Credentials {
    None,
    Fixed(Credential),
    Fetched(Arc<Fetch>),
}

impl Credentials {
    pub(crate) async fn get(&self) -> Result<Option<Credential>, ModelError> {
        let credential = match self {
            Self::None => return Ok(None),
            Self::Fixed(credential) => credential.clone(),
            Self::Fetched(fetch) => (timeout(FETCH_TIME_LIMIT, fetch()).await)
                .unwrap_or_else(|_| Err("it took too long".into()))
                .map_err(|error| ModelError::unavailable(format!("the app could not fetch credentials: {error}")))?,
        };
        if credential.secret.is_empty() || !credential.secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ModelError::BadCredentials(
                "the key is empty, or holds a space or a character outside ASCII".into(),
            ));
        }
        Ok(Some(credential))
    }
}
