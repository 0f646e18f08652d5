//! The parts of a request that revision 2026-07-28 repeats in its headers, for gateways to route by.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::link::STATELESS_REVISION;

pub(super) const REVISION_HEADER: &str = "mcp-protocol-version";
const MARK: &str = "x-mcp-header";
const ENCODED: (&str, &str) = ("=?base64?", "?=");

pub(super) type Headers = Vec<(String, String)>;
/// The path to an argument, and the name of its header.
type Mirrored<'a> = (Vec<&'a str>, String);

/// `schema` is that of the tool which is called, or else null.
pub(super) fn of_request(method: &str, params: &Value, schema: &Value) -> Headers {
    let mut headers = vec![(REVISION_HEADER.into(), STATELESS_REVISION.into()), ("mcp-method".into(), method.into())];
    headers.extend(params["name"].as_str().or(params["uri"].as_str()).map(|name| ("mcp-name".into(), encoded(name))));
    for (path, name) in mirrored(schema).unwrap_or_default() {
        match path.iter().fold(&params["arguments"], |value, step| &value[step]) {
            Value::String(text) => headers.push((name, encoded(text))),
            value @ (Value::Bool(_) | Value::Number(_)) => headers.push((name, value.to_string())),
            _ => {}
        }
    }
    headers
}

/// The arguments that a tool's schema marks. If it marks one that it may not, the tool must be left out.
pub(super) fn mirrored(schema: &Value) -> Option<Vec<Mirrored<'_>>> {
    // A part has a path while only `properties` lead to it.
    let (mut all, mut unread) = (Vec::<Mirrored<'_>>::new(), vec![(schema, Some(Vec::new()))]);
    while let Some((part, path)) = unread.pop() {
        unread.extend(part.as_array().into_iter().flatten().map(|item| (item, None)));
        for (keyword, value) in part.as_object().into_iter().flatten() {
            let named = value.as_object().into_iter().flatten();
            match keyword.as_str() {
                MARK => {
                    let is_token = |name: &&str| {
                        !name.is_empty()
                            && name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
                    };
                    let name = format!("mcp-param-{}", value.as_str().filter(is_token)?.to_ascii_lowercase());
                    let is_plain = matches!(part["type"].as_str(), Some("string" | "integer" | "boolean"));
                    let is_sound = is_plain && all.iter().all(|(_, other)| *other != name);
                    all.push((path.clone().filter(|path| is_sound && !path.is_empty())?, name));
                }
                "properties" => unread.extend(
                    named.map(|(name, inner)| (inner, path.as_ref().map(|path| [path, &[name.as_str()][..]].concat()))),
                ),
                "$defs" | "definitions" | "dependentSchemas" | "patternProperties" => {
                    unread.extend(named.map(|(_, inner)| (inner, None)));
                }
                "const" | "default" | "enum" | "examples" => {}
                _ => unread.push((value, None)),
            }
        }
    }
    Some(all)
}

fn encoded(text: &str) -> String {
    let (start, end) = ENCODED;
    let is_plain = text.trim() == text && text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain && !(text.starts_with(start) && text.ends_with(end)) {
        return text.into();
    }
    format!("{start}{}{end}", BASE64_STANDARD.encode(text))
}
