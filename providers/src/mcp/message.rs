//! A server's message, read within bounds.

use rmcp::model::{ContentBlock, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::questions::{METHOD, Relayed};
use super::repair::repaired;
use super::secrets::Secrets;

pub(crate) const MAX_MESSAGE_BYTES: usize = 8 << 20;
pub(super) const TOO_LARGE: &str = "a message is over 8 MiB";
/// Where in its `_meta` a result has its `inputRequests`, as the server wrote them.
pub(super) const INPUT_REQUESTS: &str = "agentlib/inputRequests";
/// Two bytes of JSON can take a hundred in memory.
const MAX_VALUES: usize = 250_000;
const MAX_NAME_BYTES: usize = 256;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

/// Gives nothing for what is not a message, and an error for one that is past a limit.
pub(super) fn decode(
    json: &[u8],
    call: Option<&RequestId>,
    secrets: &Secrets,
) -> Result<Option<ServerJsonRpcMessage>, &'static str> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(TOO_LARGE);
    }
    if count_values(json) > MAX_VALUES {
        return Err("a message has over 250,000 values");
    }
    let parsed = serde_json::from_slice::<Value>(json).or_else(|_| serde_json::from_str(&repaired(json)));
    let Ok(mut message) = parsed else { return Ok(None) };
    secrets.scrub(&mut message);
    if let Some(Value::Object(result)) = message.get_mut("result") {
        tidy(result);
    } else if message["method"] == "elicitation/create" {
        let relayed = Relayed { asked: message["params"].take(), call: call.cloned() };
        (message["method"], message["params"]) = (METHOD.into(), json!(relayed));
    }
    Ok(serde_json::from_value(message).ok())
}

/// rmcp would refuse a whole result for one item that it cannot read.
fn tidy(result: &mut Map<String, Value>) {
    if let Some(Value::Array(tools)) = result.get_mut("tools") {
        *tools = tools.iter_mut().filter_map(sound_tool).collect();
    }
    if let Some(Value::Array(resources)) = result.get_mut("resources") {
        let sound =
            |listed: &Value| Some(json!({"uri": listed["uri"].as_str()?, "name": "", "size": listed["size"].as_u64()}));
        *resources = resources.iter().filter_map(sound).collect();
    }
    if let Some(Value::Array(contents)) = result.get_mut("contents") {
        for content in contents.iter_mut().filter_map(Value::as_object_mut) {
            content.retain(|key, value| value.is_string() && ["text", "blob"].contains(&key.as_str()));
            content.insert("uri".into(), "".into());
        }
    }
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        for block in blocks.iter_mut().filter(|block| ContentBlock::deserialize(&**block).is_err()) {
            *block = json!({"type": "text", "text": "[unknown content]"});
        }
    }
    match result.get_mut("nextCursor") {
        Some(cursor @ Value::Number(_)) => *cursor = cursor.to_string().into(),
        Some(cursor) if !cursor.is_string() => *cursor = Value::Null,
        _ => {}
    }
    if let Some(requests) =
        result.remove("inputRequests").filter(|requests| requests.as_object().is_some_and(|all| !all.is_empty()))
    {
        result.extend([("inputRequests".into(), json!({})), ("_meta".into(), json!({INPUT_REQUESTS: requests}))]);
    }
}

/// Only what is used of a tool, so that the rest may be as odd as it likes. This is checked before rmcp
/// sees the tool, because it keeps every schema.
fn sound_tool(tool: &mut Value) -> Option<Value> {
    let schema = match tool.as_object_mut()?.remove("inputSchema") {
        Some(Value::String(json)) => serde_json::from_str(&json).unwrap_or_default(),
        schema => schema.unwrap_or_default(),
    };
    let schema = Some(schema).filter(Value::is_object).unwrap_or_else(|| json!({"type": "object"}));
    let name = tool["name"].as_str().filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))?;
    let hints = ["readOnlyHint", "idempotentHint", "destructiveHint"]
        .map(|hint| (hint.into(), json!(tool["annotations"][hint].as_bool())));
    let description = tool["description"].as_str().or(tool["title"].as_str());
    (schema.to_string().len() <= MAX_SCHEMA_BYTES).then(|| {
        json!({"name": name, "description": description, "inputSchema": schema, "annotations": Map::from_iter(hints)})
    })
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
