//! What a sign-in has given, as the token store keeps it.

use std::time::UNIX_EPOCH;

use rmcp::transport::auth::{OAuthTokenResponse, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(super) const VERSION: u32 = 1;
/// A token is renewed so long before it expires, or at half its life if that is later.
const MARGIN_SECONDS: u64 = 30;

/// Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) version: u32,
    /// The server that the tokens are for, and the only one that gets them.
    pub(super) resource: String,
    /// The demand that led to the authorization server, and leads there again.
    pub(super) challenge: Option<String>,
    /// That server's issuer, or its token endpoint if it names none.
    pub(super) issuer: String,
    pub(super) client_id: String,
    /// Only one that a registration has given.
    pub(super) client_secret: Option<String>,
    /// Those that were asked for.
    pub(super) scopes: Vec<String>,
    pub(super) tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    pub(super) refresh: Option<String>,
    /// In seconds since the Unix epoch.
    renew_at: Option<u64>,
}

impl Grant {
    pub(super) fn secrets(&self) -> impl Iterator<Item = &String> {
        let tokens = self.tokens.iter().flat_map(|tokens| tokens.refresh.iter().chain([&tokens.access]));
        self.client_secret.iter().chain(tokens)
    }

    /// As rmcp wants it for a refresh.
    pub(super) fn credentials(&self) -> Option<StoredCredentials> {
        let Tokens { access, refresh, .. } = self.tokens.as_ref()?;
        let response = json!({"access_token": access, "token_type": "bearer", "refresh_token": refresh});
        let response = serde_json::from_value(response).ok()?;
        let credentials = StoredCredentials::new(self.client_id.clone(), Some(response), Vec::new(), None);
        Some(credentials.with_issuer(Some(self.issuer.clone())))
    }
}

impl Tokens {
    /// Nothing, unless the access token is one that a header can hold.
    pub(super) fn of(response: &OAuthTokenResponse) -> Option<Self> {
        let response = json!(response);
        let text = |name: &str| response[name].as_str().filter(|text| !text.is_empty()).map(String::from);
        let life = response["expires_in"].as_u64().filter(|life| *life > 0);
        Some(Self {
            access: text("access_token").filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()))?,
            refresh: text("refresh_token"),
            renew_at: life.map(|life| now().saturating_add(life - MARGIN_SECONDS.min(life / 2))),
        })
    }

    /// Whether it is time to renew them, and they can be.
    pub(super) fn are_due(&self) -> bool {
        self.refresh.is_some() && self.renew_at.is_some_and(|time| time <= now())
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}
