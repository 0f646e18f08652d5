//! A server's message, read within bounds.

use rmcp::model::{ContentBlock, ServerJsonRpcMessage, Tool};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) const MAX_MESSAGE_BYTES: usize = 8 << 20;
pub(super) const TOO_LARGE: &str = "a message is over 8 MiB";
/// Two bytes of JSON can take a hundred in memory.
const MAX_VALUES: usize = 250_000;
const MAX_NAME_BYTES: usize = 256;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

/// Gives nothing for what is not a message, and an error for one that is past a limit.
pub(super) fn decode(json: &[u8]) -> Result<Option<ServerJsonRpcMessage>, &'static str> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(TOO_LARGE);
    }
    if count_values(json) > MAX_VALUES {
        return Err("a message has over 250,000 values");
    }
    let Ok(mut message) = serde_json::from_slice::<Value>(json) else { return Ok(None) };
    // rmcp would refuse a whole result for one item that it cannot read.
    if let Some(Value::Array(tools)) = message.pointer_mut("/result/tools") {
        tools.retain(is_sound_tool);
    }
    if let Some(Value::Array(blocks)) = message.pointer_mut("/result/content") {
        for block in blocks.iter_mut().filter(|block| ContentBlock::deserialize(&**block).is_err()) {
            *block = json!({"type": "text", "text": "[unknown content]"});
        }
    }
    Ok(serde_json::from_value(message).ok())
}

/// Checked before rmcp sees the tool, because it keeps every schema.
fn is_sound_tool(tool: &Value) -> bool {
    Tool::deserialize(tool).is_ok_and(|tool| (1..=MAX_NAME_BYTES).contains(&tool.name.len()))
        && tool["inputSchema"].to_string().len() <= MAX_SCHEMA_BYTES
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
