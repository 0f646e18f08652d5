//! The steps of a sign-in, and of a renewal.

use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, AuthorizationMetadata, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, OAuthTokenResponse,
};
use tokio::time::timeout;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use url::Url;

use super::grant::{Grant, Tokens, VERSION};
use super::web::Web;
use super::{Challenge, Demand, OAuth};
use crate::mcp::fault::Fault;
use crate::mcp::secrets::Secrets;

const BROWSER_TIME: Duration = Duration::from_secs(10 * 60);

pub(super) struct Flow<'a> {
    pub(super) oauth: &'a OAuth,
    /// The server's address as OAuth names it.
    pub(super) resource: &'a Url,
    pub(super) web: Arc<Web>,
    pub(super) secrets: &'a Secrets,
}

/// The authorization server of a resource.
struct Found {
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    /// Otherwise its addresses are the defaults of revision 2025-03-26.
    is_published: bool,
}

impl Flow<'_> {
    /// Gives nothing if no sign-in was demanded and the server has none.
    pub(super) async fn sign_in(&self, challenge: &Challenge, earlier: Option<Grant>) -> Result<Option<Grant>, Fault> {
        let OAuth { redirect_uri, browser, client_id, issuer, .. } = self.oauth;
        let browser = browser.as_ref().map_err(|advice| Fault::Denied(advice.clone()))?;
        // The secret of a client that was registered beforehand is for one authorization server.
        let bound =
            earlier.as_ref().filter(|earlier| Some(&earlier.client_id) == client_id.as_ref() && issuer.is_none());
        let Found { mut manager, metadata, is_published } = self.discover(challenge.header.as_deref()).await?;
        let issuer = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
        if bound.is_some_and(|earlier| earlier.issuer != issuer) {
            return Err(denied("it names another authorization server than the one that knows this client"));
        } else if !is_published && challenge.kind == Demand::None {
            return Ok(None);
        } else if is_published && metadata.code_challenge_methods_supported.is_none() {
            return Err(denied("its authorization server does not say that it has PKCE"));
        }
        self.web.check(&metadata.authorization_endpoint)?;
        self.web.check(&metadata.token_endpoint)?;

        let scopes = self.scopes(&manager, challenge, earlier.filter(|earlier| earlier.issuer == issuer)).await;
        let names: Vec<_> = scopes.iter().map(String::as_str).collect();
        let (client_id, client_secret) = match self.known_client(&metadata) {
            Some(id) => (id, None),
            None if metadata.registration_endpoint.is_none() => {
                return Err(denied("its authorization server registers no clients, so the app needs a client id"));
            }
            // Each sign-in registers anew, since a server that has forgotten a client never redirects back.
            None => match self.step(manager.register_client(&self.oauth.client_name, redirect_uri, &names)).await {
                Err(Fault::Denied(_)) if !is_published => {
                    return Err(denied("status 401, and it has no OAuth sign-in"));
                }
                registered => registered.map(|client| (client.client_id, client.client_secret))?,
            },
        };
        let (resource, challenge) = (self.resource.to_string(), challenge.header.clone());
        let mut grant = Grant {
            version: VERSION,
            resource,
            challenge,
            issuer,
            client_id,
            client_secret,
            scopes: scopes.clone(),
            tokens: None,
        };
        self.configure(&mut manager, &grant, redirect_uri).await?;

        let page = self.step(manager.get_authorization_url(&names)).await?;
        let returned =
            timeout(BROWSER_TIME, browser(page.clone())).await.unwrap_or_else(|_| Err("it took too long".into()));
        let returned = returned.map_err(|error| denied(format!("the user has not signed in: {error}")))?;
        self.check_redirect(&page, returned.trim(), &metadata)?;
        let response = self.step(exchange(&manager, returned.trim())).await?;
        grant.tokens = Some(Tokens::of(&response).ok_or_else(|| denied("its token is malformed"))?);
        Ok(Some(grant))
    }

    /// Gives nothing if the refresh token is no longer good.
    pub(super) async fn renew(&self, grant: &Grant) -> Result<Option<Tokens>, Fault> {
        let Some(credentials) = grant.credentials() else { return Ok(None) };
        let (Found { mut manager, .. }, store) =
            (self.discover(grant.challenge.as_deref()).await?, InMemoryCredentialStore::new());
        self.step(store.save(credentials)).await?;
        manager.set_credential_store(store);
        self.configure(&mut manager, grant, self.resource.as_str()).await?;
        match quietly(manager.refresh_token()).await {
            Ok(response) => Ok(Some(Tokens::of(&response).ok_or_else(|| denied("its token is malformed"))?)),
            // The first means that the authorization server is another by now, and it was sent nothing.
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(_) if matches!(self.web.last(), Ok(400 | 401)) => Ok(None),
            Err(error) => Err(self.fault(error)),
        }
    }

    async fn discover(&self, challenge: Option<&str>) -> Result<Found, Fault> {
        let making = AuthorizationManager::new_with_oauth_http_client(self.resource.as_str(), self.web.clone());
        let mut manager = self.step(making).await?;
        if let Some(issuer) = &self.oauth.issuer {
            manager.set_expected_issuer(issuer).map_err(|error| self.fault(error))?;
        }
        let found = self.step(manager.resolve_metadata_from_challenge(challenge)).await?;
        manager.set_metadata(found.metadata.clone());
        Ok(Found { manager, metadata: found.metadata, is_published: found.source.is_discovered() })
    }

    /// What was asked for before is asked for again, or more rights for one tool would cost those for another.
    async fn scopes(
        &self,
        manager: &AuthorizationManager,
        challenge: &Challenge,
        earlier: Option<Grant>,
    ) -> Vec<String> {
        let mut scopes = earlier.map(|earlier| earlier.scopes).unwrap_or_default();
        let wanted = match self.oauth.scopes.is_empty() {
            true => manager.select_initial_scopes(&[]).await,
            false => [self.oauth.scopes.clone(), challenge.scopes(self.resource)].concat(),
        };
        for scope in wanted {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }

    fn known_client(&self, metadata: &AuthorizationMetadata) -> Option<String> {
        let takes_addresses =
            metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
        self.oauth.client_id.clone().or(self.oauth.client_metadata_url.clone().filter(|_| takes_addresses))
    }

    async fn configure(
        &self,
        manager: &mut AuthorizationManager,
        grant: &Grant,
        redirect_uri: &str,
    ) -> Result<(), Fault> {
        let mut client = OAuthClientConfig::new(&grant.client_id, redirect_uri);
        let own_secret =
            self.oauth.client_secret.clone().filter(|_| self.oauth.client_id.as_ref() == Some(&grant.client_id));
        client.client_secret = grant.client_secret.clone().or(own_secret);
        client.client_secret.iter().for_each(|secret| self.secrets.remember(secret));
        self.step(async { manager.configure_client(client) }).await
    }

    /// rmcp checks the `state` and `iss` that come with a code. An error is believed on the same terms.
    fn check_redirect(&self, page: &str, returned: &str, metadata: &AuthorizationMetadata) -> Result<(), Fault> {
        let field = |address: &str, name: &str| {
            Url::parse(address).ok()?.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        field(returned, "code").inspect(|code| self.secrets.remember(code));
        let names_itself =
            metadata.additional_fields.get("authorization_response_iss_parameter_supported") == Some(&true.into());
        let is_its_own = field(returned, "iss").map_or(!names_itself, |issuer| Some(issuer) == metadata.issuer);
        if field(returned, "state") != field(page, "state") {
            return Err(denied("the browser came back from another sign-in"));
        } else if !is_its_own {
            return Err(denied("the browser came back from another authorization server"));
        }
        let Some(error) = field(returned, "error") else { return Ok(()) };
        let detail = field(returned, "error_description").map(|detail| format!(" ({detail})"));
        Err(denied(format!("the user has not signed in: {error}{}", detail.unwrap_or_default())))
    }

    async fn step<T>(&self, step: impl Future<Output = Result<T, AuthError>>) -> Result<T, Fault> {
        quietly(step).await.map_err(|error| self.fault(error))
    }

    fn fault(&self, error: AuthError) -> Fault {
        match self.web.last() {
            Err(fault) => fault,
            Ok(status @ (408 | 429 | 500..)) => Fault::Unreachable(format!("its sign-in answers with status {status}")),
            Ok(_) => denied(self.secrets.without_tokens(error.to_string())),
        }
    }
}

/// rmcp logs the authorization code, and what servers say of a token.
async fn quietly<T>(step: impl Future<Output = T>) -> T {
    step.with_subscriber(NoSubscriber::new()).await
}

fn denied(cause: impl Into<String>) -> Fault {
    Fault::Denied(cause.into())
}

async fn exchange(manager: &AuthorizationManager, returned: &str) -> Result<OAuthTokenResponse, AuthError> {
    let AuthorizationCallback { code, csrf_token, issuer, .. } = AuthorizationCallback::from_redirect_url(returned)?;
    manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref()).await
}
