//! OAuth as MCP has it.

mod addresses;
mod authority;
mod challenge;
mod discovery;
mod flow;
mod grant;
mod web;

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use agentlib_core::BoxFuture;
pub(super) use authority::{Authority, SigningIn};
pub(super) use challenge::Challenge;

type BoxError = Box<dyn Error + Send + Sync>;
type Browser = dyn Fn(String) -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync;

/// How the user signs in to an [`McpServer`](crate::McpServer): OAuth 2.1 with PKCE.
#[derive(Clone)]
pub struct OAuth {
    redirect_uri: String,
    /// Or else why no one can sign in now.
    browser: Result<Arc<Browser>, String>,
    store: Option<Arc<dyn TokenStore>>,
    client_name: String,
    client_id: Option<String>,
    client_secret: Option<String>,
    client_metadata_url: Option<String>,
    issuer: Option<String>,
    scopes: Vec<String>,
}

impl OAuth {
    /// `browser` shows the user the page at the address that it gets, and returns the whole address
    /// that the page then leads to, which starts with `redirect_uri`. It has 10 minutes, and should
    /// fail if the user gives up or the app is in the background.
    pub fn new<Fut>(redirect_uri: impl Into<String>, browser: impl Fn(String) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        Self {
            redirect_uri: redirect_uri.into(),
            browser: Ok(Arc::new(move |page| Box::pin(browser(page)))),
            ..Self::unattended("")
        }
    }

    /// Uses and renews the stored tokens, and fails with this `advice` where the user would be needed.
    #[doc(hidden)]
    pub fn unattended(advice: impl Into<String>) -> Self {
        Self {
            redirect_uri: String::new(),
            browser: Err(advice.into()),
            store: None,
            client_name: "agentlib".into(),
            client_id: None,
            client_secret: None,
            client_metadata_url: None,
            issuer: None,
            scopes: Vec::new(),
        }
    }

    /// Keeps the tokens in `store`. By default they are in memory, and the user signs in at each launch.
    #[must_use]
    pub fn store(self, store: impl TokenStore + 'static) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// What the sign-in page calls the app, if the app registers itself. The default is `agentlib`.
    #[must_use]
    pub fn client_name(self, name: impl Into<String>) -> Self {
        Self { client_name: name.into(), ..self }
    }

    /// The id of a client that was registered beforehand.
    #[must_use]
    pub fn client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// The secret of that client, if it has one.
    #[must_use]
    pub fn client_secret(self, secret: impl Into<String>) -> Self {
        Self { client_secret: Some(secret.into()), ..self }
    }

    /// The `https` address of the app's client metadata, which is its id wherever a server takes one.
    #[must_use]
    pub fn client_metadata_url(self, url: impl Into<String>) -> Self {
        Self { client_metadata_url: Some(url.into()), ..self }
    }

    /// Refuses any other authorization server. Without this, a client that was registered beforehand
    /// keeps to the first that it has signed in at.
    #[must_use]
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes, in place of those that the server suggests. Those that it demands are added.
    #[must_use]
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OAuth").field("redirect_uri", &self.redirect_uri).finish_non_exhaustive()
    }
}

/// Keeps one secret text for one server, as in the Keychain or the Keystore. To sign out, erase it.
pub trait TokenStore: Send + Sync {
    /// What was last saved, if anything.
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, BoxError>>;

    /// Replaces that, atomically and durably.
    fn save(&self, text: String) -> BoxFuture<'_, Result<(), BoxError>>;

    /// Keeps other processes from renewing the tokens until the value is dropped. Only a store that
    /// several processes share needs it.
    fn lock(&self) -> BoxFuture<'_, Result<Box<dyn Send>, BoxError>> {
        Box::pin(async { Ok(Box::new(()) as _) })
    }
}

/// Why the user is not signed in.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SignInError(pub(super) String);
