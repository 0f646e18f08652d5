//! What a server's error means, and whether to try again.

use std::time::{Duration, SystemTime};

use agentlib_core::provider::ModelError;
use agentlib_core::transport::HttpResponse;
use serde_json::Value;

use super::api::Api;
use super::concession::Complaint;
use super::reply::{items, solid, string};

const LONGEST_DELAY: Duration = Duration::from_secs(24 * 60 * 60);
const OVERFLOWS: [&str; 7] = [
    "prompt is too long",
    "context length",
    "context window",
    "context size",
    "maximum model length",
    "maximum prompt length",
    "exceeded model token limit",
];
const POLICY_CODES: [&str; 6] = [
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "bio_policy",
    "misalignment_policy_violation",
    "image_content_policy_violation",
];

pub(super) struct Fault {
    pub(super) error: ModelError,
    pub(super) remedy: Remedy,
}

pub(super) enum Remedy {
    None,
    /// After the delay that the server asked for, if it did.
    Retry(Option<Duration>),
    FreshCredentials,
    /// Another form of the request may be taken.
    Concede(Complaint),
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        let remedy = match error {
            ModelError::Refused(_) => Remedy::Concede(Complaint { is_about_content: true, ..Complaint::default() }),
            _ => Remedy::None,
        };
        Self { error, remedy }
    }
}

impl Fault {
    pub(super) fn broken(reason: String) -> Self {
        Self { error: ModelError::unavailable(reason), remedy: Remedy::Retry(None) }
    }

    /// Of a response that is no stream.
    pub(super) fn of_response(api: Api, response: &HttpResponse, body: &[u8]) -> Self {
        let text = Some(String::from_utf8_lossy(body)).filter(|text| !text.trim_start().starts_with('<'));
        let body = serde_json::from_slice(body).unwrap_or_else(|_| text.map_or(Value::Null, |text| text.trim().into()));
        let error = error_in(&body).unwrap_or(&body);
        let retry = match response.header("x-should-retry") {
            Some(said @ ("true" | "false")) => said == "true",
            _ => api.retries_status(response.status),
        };
        Self::classify(Some(response.status), error, retry, delay_in(response))
    }

    /// Of an event, if it is an error.
    pub(super) fn of_event(event: &Value) -> Option<Self> {
        let error = error_in(event)?;
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        // LM Studio answers 200 at any address.
        let status = status.or(string(error).starts_with("Unexpected endpoint").then_some(404));
        let code = string(&error["code"]);
        let own_fault = matches!(status, Some(400..=407 | 410..=428))
            || error["type"] == "invalid_request_error"
            || ["image", "data_residency"].iter().any(|topic| code.contains(topic));
        Some(Self::classify(status, error, !own_fault, None))
    }

    fn classify(status: Option<u16>, error: &Value, retry: bool, delay: Option<Duration>) -> Self {
        let (message, details) = (message_in(error), items(&error["details"]));
        let codes = [&error["code"], &error["status"], &error["details"]["error_code"], &error["type"]];
        let codes: Vec<_> = details.iter().map(|detail| &detail["reason"]).chain(codes).filter_map(solid).collect();
        let coded = |wanted: &[&str]| codes.iter().any(|code| wanted.contains(code));
        let text = format!("{message} {}", codes.join(" ")).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let complaint = |is_about_content| {
            Remedy::Concede(Complaint {
                status,
                text: text.clone(),
                parameter: string(&error["param"]).into(),
                is_about_content,
            })
        };
        let mut violations = details.iter().flat_map(|detail| items(&detail["violations"]));
        let daily = violations.any(|violation| string(&violation["quotaId"]).contains("PerDay"));
        let labels: Vec<_> = status
            .map(|status| format!("HTTP {status}"))
            .into_iter()
            .chain(codes.first().map(|code| code.to_string()))
            .collect();
        let told = |what: &str| {
            format!("{what} ({}){}{message}", labels.join(", "), if message.is_empty() { "" } else { ": " })
        };

        if status == Some(413)
            || coded(&["context_length_exceeded", "exceed_context_size_error"])
            || says(&["input token count"])
            || (says(&OVERFLOWS) && status != Some(429))
        {
            let error = ModelError::ContextOverflow(told("the conversation is too long for the model"));
            return Self { error, remedy: if status == Some(413) { complaint(true) } else { Remedy::None } };
        }
        if status == Some(402)
            || daily
            || coded(&["insufficient_quota", "enforced_spend_limit_reached", "billing_error"])
            || says(&["credit balance is too low"])
        {
            return ModelError::QuotaSpent(told("the account's quota is spent")).into();
        }
        // OpenRouter's moderation answers 403.
        if coded(&POLICY_CODES) || (status == Some(403) && says(&["flagged", "moderation"])) {
            return Self { error: ModelError::Refused(told("the model refused")), remedy: complaint(true) };
        }
        if matches!(status, Some(401 | 403)) || coded(&["API_KEY_INVALID", "invalid_api_key", "authentication_error"]) {
            let error = ModelError::BadCredentials(told("the key was not accepted"));
            return Self { error, remedy: Remedy::FreshCredentials };
        }
        // llama-server and Ollama call it their own error when a model cannot see.
        if (retry || matches!(status, Some(408 | 429 | 500..))) && !(status == Some(500) && says(&["image input"])) {
            let asked =
                details.iter().find_map(|detail| seconds(string(&detail["retryDelay"]).strip_suffix('s')?, 1.0));
            let (what, retry_after) =
                (if status == Some(429) { "the rate limit is reached" } else { "the server failed" }, delay.or(asked));
            let error = ModelError::Unavailable { reason: told(what), retry_after };
            return Self { error, remedy: if retry { Remedy::Retry(retry_after) } else { Remedy::None } };
        }
        let what = match status {
            Some(404) if !says(&["image"]) => {
                "the server has no such model or address; check the model's name and the base URL"
            }
            _ => "the server turned the request down",
        };
        Self { error: ModelError::Failed(told(what)), remedy: complaint(false) }
    }
}

/// Servers built on pydantic list their faults, each with the input at fault, which is left out here.
fn message_in(error: &Value) -> String {
    let place = |step: &Value| step.as_str().map_or(step.to_string(), String::from);
    match error {
        Value::String(text) => text.clone(),
        Value::Array(faults) => Vec::from_iter(faults.iter().map(message_in)).join("; "),
        Value::Object(_) if error["loc"].is_array() => {
            format!("{}: {}", Vec::from_iter(items(&error["loc"]).iter().map(place)).join("."), string(&error["msg"]))
        }
        // OpenRouter passes on the error of the service behind it.
        Value::Object(_) => match (solid(&error["metadata"]["raw"]), error.get("message").or(error.get("detail"))) {
            (Some(raw), _) => {
                let inner = serde_json::from_str(raw).unwrap_or(raw.into());
                format!("{}: {}", string(&error["message"]), message_in(error_in(&inner).unwrap_or(&inner)))
            }
            (None, message) => message.map(message_in).unwrap_or_default(),
        },
        _ => String::new(),
    }
}

/// The error object, wherever one of the APIs puts it.
fn error_in(body: &Value) -> Option<&Value> {
    let nested = [&body["error"], &body[0]["error"], &body["response"]["error"], &body["choices"][0]["error"]];
    let is_error = body["type"] == "error" || body["type"] == "response.failed" || body["object"] == "error";
    nested.into_iter().find(|error| !error.is_null()).or(is_error.then_some(body))
}

fn delay_in(response: &HttpResponse) -> Option<Duration> {
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok()?.min(LONGEST_DELAY));
    let exact = response.header("retry-after-ms").and_then(|number| seconds(number, 0.001));
    exact.or_else(|| response.header("retry-after").and_then(|value| seconds(value, 1.0).or_else(|| until(value))))
}

fn seconds(number: &str, unit: f64) -> Option<Duration> {
    Some(Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()?.min(LONGEST_DELAY))
}
