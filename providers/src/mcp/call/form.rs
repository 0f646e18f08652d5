//! What a server asks of the user, as one of our questions, and the answer as it wants that.

use agentlib_core::run::{Inquiry, Response};
use agentlib_core::tool::Schema;
use serde_json::{Value, json};
use url::Url;

use crate::cleartext::is_exposed;
use crate::mcp::endpoint::Endpoint;
use crate::mcp::start_of;

const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 4 << 10;

/// The question for the parameters of `elicitation/create`, or what is wrong with them.
pub(super) fn inquiry(endpoint: &Endpoint, asked: &Value, state: Value) -> Result<Inquiry, &'static str> {
    if asked.to_string().len() > MAX_REQUEST_BYTES {
        return Err("a question of over 64 KiB");
    }
    let message = start_of(asked["message"].as_str().unwrap_or_default(), MAX_MESSAGE_BYTES);
    // The user must be able to tell that these are the server's words, and not the app's.
    let text = format!("The MCP server {} asks: {message}", endpoint.settings.name);
    let (form, url) = match (asked["mode"].as_str(), &asked["requestedSchema"]) {
        (Some("url"), _) => (None, Some(page(endpoint, asked).ok_or("a visit to an address that is not https")?)),
        (Some("form") | None, schema) => {
            let has_fields = schema["properties"].as_object().is_some_and(|fields| !fields.is_empty());
            (has_fields.then(|| Schema::from_json(schema.clone())), None)
        }
        _ => return Err("a kind of question that this client does not know"),
    };
    Ok(Inquiry { text, form, url, state })
}

/// Any other scheme could start another app, or a script. A name before the host could pass for the host.
fn page(endpoint: &Endpoint, asked: &Value) -> Option<String> {
    let url = Url::parse(asked["url"].as_str()?).ok()?;
    let is_plain = matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none();
    (is_plain && (endpoint.settings.allow_http || !is_exposed(&url))).then(|| url.into())
}

pub(super) fn result(asked: &Value, response: Response) -> Value {
    match response {
        Response::Declined => json!({"action": "decline"}),
        Response::Accepted(_) if asked["mode"] == "url" => json!({"action": "accept"}),
        Response::Accepted(values) => json!({"action": "accept", "content": values}),
    }
}
