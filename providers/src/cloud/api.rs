//! Where the four APIs differ outside their bodies.

use agentlib_core::provider::ModelError;
use agentlib_core::transport::HttpRequest;
use serde_json::Value;
use url::Url;

use super::prompt::Prompt;
use super::reply::Decoder;
use super::{anthropic, chat, gemini, responses};
use crate::credential::Credential;

const ANTHROPIC_VERSION: &str = "2026-10-21";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    Anthropic,
    Responses,
    Chat,
    Gemini,
}

impl Api {
    pub(super) const ALL: [Self; 4] = [Self::Anthropic, Self::Responses, Self::Chat, Self::Gemini];

    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Responses => "openai",
            Self::Chat => "openai-chat",
            Self::Gemini => "gemini",
        }
    }

    /// Of the key, and of the address.
    pub(super) fn variables(self) -> [&'static str; 2] {
        match self {
            Self::Anthropic => ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
            Self::Responses | Self::Chat => ["OPENAI_API_KEY", "OPENAI_BASE_URL"],
            Self::Gemini => ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"],
        }
    }

    /// OpenAI's APIs get a version only if it `lacks_version`, as some servers have none.
    pub(super) fn url(self, base: Option<&str>, model: &str, lacks_version: bool) -> Result<Url, ModelError> {
        if model.trim().is_empty() {
            return Err(ModelError::Unsupported(format!("name a model, as in {}:MODEL", self.prefix())));
        }
        let method = format!("{}:streamGenerateContent", model.strip_prefix("models/").unwrap_or(model));
        // Gemini has its aliases and previews in the beta version only.
        let beta = ["-latest", "-preview", "-exp"].iter().any(|mark| model.contains(mark));
        let (home, version, path) = match self {
            Self::Anthropic => ("https://api.anthropic.com", Some("v1"), vec!["messages"]),
            Self::Responses => ("https://api.openai.com/v1", lacks_version.then_some("v1"), vec!["responses"]),
            Self::Chat => ("https://api.openai.com/v1", lacks_version.then_some("v1"), vec!["chat", "completions"]),
            Self::Gemini => {
                let version = if beta { "v1beta" } else { "v1" };
                ("https://generativelanguage.googleapis.com", Some(version), vec!["models", &method])
            }
        };
        // The address is left out of the message, because it may hold a secret.
        let invalid = || {
            let variable = self.variables()[1];
            ModelError::Unsupported(format!("the base URL ({variable}) must start with http:// or https://"))
        };
        let url = Url::parse(base.unwrap_or(home)).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or_else(invalid)?;
        // Some services give the address of the method itself.
        let given = url.path().trim_end_matches('/').to_owned();
        url.set_path(given.strip_suffix(&format!("/{}", path.join("/"))).unwrap_or(&given));
        let versioned = ["/v1", "/v1beta"].iter().any(|end| url.path().ends_with(end));
        let version = version.filter(|_| !versioned);
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(version).extend(path);
        if self == Self::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        Ok(url)
    }

    pub(super) fn with_headers(self, request: HttpRequest, credential: Option<&Credential>) -> HttpRequest {
        let mut request = request.header("content-type", "application/json").header("accept", "text/event-stream");
        if self == Self::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        match (self, credential) {
            (_, None) => request,
            (Self::Anthropic, Some(Credential { secret, bearer: false })) => request.header("x-api-key", secret),
            (Self::Gemini, Some(Credential { secret, bearer: false })) => request.header("x-goog-api-key", secret),
            (_, Some(Credential { secret, .. })) => request.header("authorization", format!("Bearer {secret}")),
        }
    }

    pub(super) fn retries_status(self, status: u16) -> bool {
        match self {
            Self::Gemini => matches!(status, 408 | 429 | 500 | 502..=504 | 529),
            _ => matches!(status, 408 | 409 | 429 | 500..),
        }
    }

    /// A request's body, and what reads the answer to it.
    pub(super) fn encode(self, prompt: &Prompt<'_>) -> (Value, Box<dyn Decoder>) {
        match self {
            Self::Anthropic => anthropic::encode(prompt),
            Self::Responses => responses::encode(prompt),
            Self::Chat => chat::encode(prompt),
            Self::Gemini => gemini::encode(prompt),
        }
    }
}
