//! The steps of a sign-in, and of a renewal.

use std::collections::HashSet;
use std::time::Duration;

use agentlib_core::transport::HttpRequest;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::timeout;
use url::{Url, form_urlencoded};

use super::OAuth;
use super::challenge::{Challenge, Demand};
use super::discovery::{Found, discover};
use super::grant::{Grant, Tokens, VERSION};
use super::web::{Page, Web};
use crate::mcp::fault::Fault;
use crate::mcp::secrets::Secrets;

const BROWSER_TIME: Duration = Duration::from_secs(10 * 60);
/// The scope that brings a refresh token, where an authorization server has it.
const OFFLINE_ACCESS: &str = "offline_access";

pub(super) struct Flow<'a> {
    pub(super) oauth: &'a OAuth,
    pub(super) web: Web,
    pub(super) secrets: &'a Secrets,
}

impl Flow<'_> {
    /// Gives nothing if no sign-in was demanded and the server has none.
    pub(super) async fn sign_in(
        mut self,
        challenge: &Challenge,
        earlier: Option<Grant>,
    ) -> Result<Option<Grant>, Fault> {
        let OAuth { redirect_uri, browser, client_id, issuer, .. } = self.oauth;
        let browser = browser.as_ref().map_err(|advice| Fault::Denied(advice.clone()))?;
        // The secret of a client that was registered beforehand is for one authorization server.
        let bound =
            earlier.as_ref().filter(|earlier| Some(&earlier.client_id) == client_id.as_ref() && issuer.is_none());
        let found = discover(&mut self.web, challenge.header.as_deref()).await?;
        if bound.is_some_and(|earlier| earlier.issuer != found.name()) {
            return Err(denied("it names another authorization server than the one that knows this client"));
        } else if !found.is_published && challenge.kind == Demand::None {
            return Ok(None);
        } else if found.is_published && found.lists("code_challenge_methods_supported", "S256") != Some(true) {
            return Err(denied("its authorization server does not say that it has PKCE with S256"));
        } else if found.lists("response_types_supported", "code") == Some(false) {
            return Err(denied("its authorization server gives no codes"));
        } else if Url::parse(redirect_uri).is_err() {
            return Err(denied(format!("the app's redirect address {redirect_uri:?} is not an address")));
        }
        found.check_issuer(issuer.as_deref())?;
        let mut page = self.web.check(found.text("authorization_endpoint").unwrap_or_default())?;
        self.web.check(found.text("token_endpoint").unwrap_or_default())?;

        let scopes = self.scopes(&found, challenge, earlier.filter(|earlier| earlier.issuer == found.name()));
        let (client_id, client_secret) = self.client(&found, &scopes).await?;
        let (state, verifier) = (unguessable()?, unguessable()?);
        page.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client_id)
            .append_pair("state", &state)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .append_pair("code_challenge_method", "S256")
            .append_pair("redirect_uri", redirect_uri)
            .extend_pairs((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))))
            .append_pair("resource", &found.resource);
        let returned =
            timeout(BROWSER_TIME, browser(page.into())).await.unwrap_or_else(|_| Err("it took too long".into()));
        let returned = returned.map_err(|error| denied(format!("the user has not signed in: {error}")))?;
        let code = self.code_in(returned.trim(), &state, &found)?;

        let mut grant = Grant {
            version: VERSION,
            resource: self.web.server.to_string(),
            challenge: challenge.header.clone(),
            issuer: found.name().into(),
            client_id,
            client_secret,
            scopes,
            tokens: None,
        };
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &verifier),
            ("redirect_uri", redirect_uri),
        ];
        let answer = self.ask_for_tokens(&found, &grant, &fields).await?;
        grant.tokens = Some(self.tokens_in(&answer)?);
        Ok(Some(grant))
    }

    /// Gives nothing if the refresh token is no longer good.
    pub(super) async fn renew(mut self, grant: &Grant) -> Result<Option<Tokens>, Fault> {
        let Some(refresh) = grant.tokens.as_ref().and_then(|tokens| tokens.refresh.as_ref()) else { return Ok(None) };
        let found = discover(&mut self.web, grant.challenge.as_deref()).await?;
        found.check_issuer(self.oauth.issuer.as_deref())?;
        // The authorization server is another by now, and is sent nothing.
        if found.name() != grant.issuer && found.text("token_endpoint") != Some(&grant.issuer) {
            return Ok(None);
        }
        let fields = [("grant_type", "refresh_token"), ("refresh_token", refresh)];
        let answer = self.ask_for_tokens(&found, grant, &fields).await?;
        let is_refused = match (answer.status, answer.text("error")) {
            (200..300, error) => error.is_some() && answer.text("access_token").is_none(),
            (status, error) => matches!(status, 400 | 401) || error == Some("invalid_grant"),
        };
        if is_refused {
            return Ok(None);
        }
        let mut tokens = self.tokens_in(&answer)?;
        tokens.refresh.get_or_insert_with(|| refresh.clone());
        Ok(Some(tokens))
    }

    /// What was asked for before is asked for again, or more rights for one tool would cost those for another.
    fn scopes(&self, found: &Found, challenge: &Challenge, earlier: Option<Grant>) -> Vec<String> {
        let wanted = match self.oauth.scopes.is_empty() {
            true => {
                let has_offline =
                    !found.scopes.is_empty() && found.lists("scopes_supported", OFFLINE_ACCESS) == Some(true);
                found.scopes.iter().cloned().chain(has_offline.then(|| OFFLINE_ACCESS.into())).collect()
            }
            false => [self.oauth.scopes.clone(), challenge.scopes()].concat(),
        };
        let (earlier, mut seen) = (earlier.map(|earlier| earlier.scopes).unwrap_or_default(), HashSet::new());
        earlier.into_iter().chain(wanted).filter(|scope| seen.insert(scope.clone())).collect()
    }

    /// Its id, and the secret that a registration has given.
    async fn client(&mut self, found: &Found, scopes: &[String]) -> Result<(String, Option<String>), Fault> {
        let OAuth { client_id, client_metadata_url, client_name, redirect_uri, .. } = self.oauth;
        let address = client_metadata_url.as_ref().filter(|_| found.has("client_id_metadata_document_supported"));
        if let Some(id) = client_id.as_ref().or(address) {
            return Ok((id.clone(), None));
        }
        let unable = || denied("its authorization server registers no clients, so the app needs a client id");
        let endpoint = found.text("registration_endpoint").ok_or_else(unable)?;
        // Each sign-in registers anew, since a server that has forgotten a client never redirects back.
        let mut client = json!({
            "client_name": client_name,
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        });
        if !scopes.is_empty() {
            client["scope"] = scopes.join(" ").into();
        }
        let request = HttpRequest::post(endpoint, client.to_string().into()).header("content-type", "application/json");
        let answer = self.web.fetch(request).await?.settled()?;
        match answer.text("client_id").filter(|_| (200..300).contains(&answer.status)) {
            Some(id) => Ok((id.into(), answer.text("client_secret").map(String::from))),
            None if !found.is_published => Err(denied("status 401, and it has no OAuth sign-in")),
            None => Err(self.refusal("the app's registration", &answer)),
        }
    }

    /// An error is believed on the same terms as a code.
    fn code_in(&self, returned: &str, state: &str, found: &Found) -> Result<String, Fault> {
        let url = Url::parse(returned).ok();
        let field =
            |name: &str| url.as_ref()?.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let code = field("code").inspect(|code| self.secrets.remember(code));
        let names_itself = found.has("authorization_response_iss_parameter_supported");
        if field("state").as_deref() != Some(state) {
            return Err(denied("the browser came back from another sign-in"));
        } else if !field("iss").map_or(!names_itself, |issuer| Some(&*issuer) == found.text("issuer")) {
            return Err(denied("the browser came back from another authorization server"));
        }
        let Some(error) = field("error") else {
            return code.ok_or_else(|| denied("the browser came back with no code"));
        };
        let detail = field("error_description").map(|detail| format!(" ({detail})"));
        Err(denied(format!("the user has not signed in: {error}{}", detail.unwrap_or_default())))
    }

    async fn ask_for_tokens(&mut self, found: &Found, grant: &Grant, fields: &[(&str, &str)]) -> Result<Page, Fault> {
        let is_own_client = self.oauth.client_id.as_ref() == Some(&grant.client_id);
        let secret = grant.client_secret.as_ref().or(self.oauth.client_secret.as_ref().filter(|_| is_own_client));
        secret.inspect(|secret| self.secrets.remember(secret));
        let takes = |method| found.lists("token_endpoint_auth_methods_supported", method) == Some(true);
        let mut request = HttpRequest::post(found.text("token_endpoint").unwrap_or_default(), Vec::new())
            .header("content-type", "application/x-www-form-urlencoded");
        let mut fields = fields.to_vec();
        match secret {
            Some(secret) if takes("client_secret_basic") || !takes("client_secret_post") => {
                let [id, secret] = [&grant.client_id, secret]
                    .map(|text| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())));
                request = request
                    .header("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))));
            }
            Some(secret) => fields.extend([("client_id", grant.client_id.as_str()), ("client_secret", secret)]),
            None => fields.push(("client_id", &grant.client_id)),
        }
        fields.push(("resource", &found.resource));
        request.body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into();
        self.web.fetch(request).await?.settled()
    }

    fn tokens_in(&self, answer: &Page) -> Result<Tokens, Fault> {
        if !(200..300).contains(&answer.status) || answer.text("access_token").is_none() {
            return Err(self.refusal("a token", answer));
        }
        Tokens::of(answer).ok_or_else(|| denied("its token is malformed"))
    }

    fn refusal(&self, wanted: &str, answer: &Page) -> Fault {
        let words = ["error", "error_description"].into_iter().filter_map(|field| answer.text(field));
        let refusal = format!("its authorization server refuses {wanted} with status {}", answer.status);
        denied(self.secrets.without_tokens(words.fold(refusal, |text, words| format!("{text}: {words}"))))
    }
}

fn unguessable() -> Result<String, Fault> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| denied(format!("the system has no random numbers: {error}")))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn denied(cause: impl Into<String>) -> Fault {
    Fault::Denied(cause.into())
}
