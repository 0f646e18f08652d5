//! What a sign-in has given, as the token store keeps it.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::web::Page;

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
}

impl Tokens {
    /// Nothing, unless the access token is one that a header can hold.
    pub(super) fn of(answer: &Page) -> Option<Self> {
        let text = |name: &str| answer.text(name).map(String::from);
        // Some servers write it as a string.
        let life = answer.json["expires_in"].as_f64().or_else(|| answer.text("expires_in")?.parse().ok());
        let life = life.map(|seconds| seconds as u64).filter(|life| *life > 0);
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
