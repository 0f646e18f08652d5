//! A server's message, read within bounds.

use serde_json::Value;

use super::repair::repaired;
use super::secrets::Secrets;

pub(crate) const MAX_MESSAGE_BYTES: usize = 8 << 20;
pub(super) const TOO_LARGE: &str = "a message is over 8 MiB";
/// Two bytes of JSON can take a hundred in memory.
const MAX_VALUES: usize = 250_000;

pub(super) const PARSE_ERROR: i64 = -32700;
pub(super) const INVALID_REQUEST: i64 = -32600;
pub(super) const METHOD_NOT_FOUND: i64 = -32601;
pub(super) const INVALID_PARAMS: i64 = -32602;
pub(super) const UNSUPPORTED_REVISION: i64 = -32022;
/// Revision 2025-11-25 turns a call down with this until the user has visited some pages.
pub(super) const VISITS_REQUIRED: i64 = -32042;

/// The two sides of JSON-RPC's response.
pub(super) type Answer = Result<Value, RpcError>;

pub(super) struct RpcError {
    pub(super) code: i64,
    pub(super) message: String,
    pub(super) data: Value,
}

impl RpcError {
    pub(super) fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Value::Null }
    }
}

/// Only what is used of a message is ever read, so the rest may be as odd as it likes.
pub(super) enum Message {
    Response { id: Value, answer: Answer },
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
}

/// The request of ours that a response's `id` names. Some servers give it back as a string.
pub(super) fn own_id(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}

/// Gives nothing for what is not a message, and an error for one that is past a limit.
pub(super) fn decode(json: &[u8], secrets: &Secrets) -> Result<Option<Message>, &'static str> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(TOO_LARGE);
    }
    if count_values(json) > MAX_VALUES {
        return Err("a message has over 250,000 values");
    }
    let parsed = serde_json::from_slice::<Value>(json).or_else(|_| serde_json::from_slice(repaired(json).as_bytes()));
    let Ok(mut message) = parsed else { return Ok(None) };
    secrets.scrub(&mut message);
    let (id, params, mut error) = (take(&mut message, "id"), take(&mut message, "params"), take(&mut message, "error"));
    Ok(Some(match (take(&mut message, "method"), error["code"].as_i64(), message.get_mut("result")) {
        (Value::String(method), ..) if id.is_null() => Message::Notification { method, params },
        (Value::String(method), ..) => Message::Request { id, method, params },
        (_, Some(code), _) => {
            let message = error["message"].as_str().unwrap_or_default().into();
            Message::Response { id, answer: Err(RpcError { code, message, data: take(&mut error, "data") }) }
        }
        (.., Some(result)) => Message::Response { id, answer: Ok(result.take()) },
        _ => return Ok(None),
    }))
}

/// Gives null if `object` is none, or lacks the field.
pub(super) fn take(object: &mut Value, field: &str) -> Value {
    object.get_mut(field).map(Value::take).unwrap_or_default()
}

/// Counts the commas and opening brackets outside strings.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut quoted, mut escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b',' | b'[' | b'{' if !quoted => count += 1,
            _ => {}
        }
    }
    count
}
