//! Plain schemas, cut down to what each API takes. The Runner checks the rest.

use agentlib_core::tool::node::{Node, constants, describe, has_type, listed, tell, union, walk};
use serde_json::{Value, json};

use super::api::Api;
use super::reply::{items, string};

const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
/// What even the APIs that take only a part of OpenAPI's schemas know.
const BARE_KEYWORDS: [&str; 6] = ["type", "description", "enum", "properties", "required", "items"];
/// Anthropic and OpenAI enforce these, and the bare ones, in an answer.
const ENFORCED_KEYWORDS: [&str; 6] = ["title", "const", "additionalProperties", "anyOf", "$defs", "$ref"];
const ENFORCED_BY_OPENAI: [&str; 5] = ["minimum", "maximum", "minItems", "maxItems", "pattern"];

/// Without what is known to make a server refuse the whole request.
pub(super) fn portable(plain: &Value, api: Api) -> Value {
    let mut schema = plain.clone();
    walk(&mut schema, &mut |node| {
        if node.contains_key("$ref") {
            return node.retain(|keyword, _| keyword == "$ref");
        }
        add_items(node);
        if let Some(constant) = node.get("const").filter(|_| api == Api::Gemini).cloned() {
            node.shift_remove("const");
            node.insert("enum".into(), json!([constant]));
        }
        let patterned = node.get("patternProperties").and_then(Value::as_object);
        let has_odd_keys = patterned.is_some_and(|all| !all.keys().all(|pattern| is_portable(pattern)));
        if has_odd_keys {
            node.insert("additionalProperties".into(), true.into());
        }
        tell(node, |keyword, value| match keyword {
            "pattern" => is_portable(string(value)),
            "patternProperties" => !has_odd_keys,
            _ => true,
        });
    });
    schema
}

/// OpenAI wants `items` in every array, and in a tuple too.
fn add_items(node: &mut Node) {
    if has_type(node, "array") && !node.contains_key("items") {
        let kinds = union(listed(node.get("prefixItems")).iter().filter_map(Value::as_object).cloned());
        node.insert("items".into(), kinds.unwrap_or_default().into());
    }
}

/// Servers read patterns with Python's `re`, or make grammars of them. Both take an anchored one of the plainest syntax.
fn is_portable(pattern: &str) -> bool {
    let mut escaped = pattern.split(r"\\").flat_map(|part| part.split('\\').skip(1));
    let is_common = |rest: &str| match rest.as_bytes() {
        // Python takes a class before a hyphen for the start of a range.
        [b'w' | b's', b'-', after @ ..] => after.starts_with(b"]"),
        [first, ..] => first.is_ascii_punctuation() || b"dDwWsStnr".contains(first),
        [] => false,
    };
    let has_odd_group = pattern.split("(?").skip(1).any(|rest| !rest.starts_with(':'));
    pattern.starts_with('^')
        && pattern.ends_with('$')
        && !has_odd_group
        && !pattern.contains("[^]")
        && escaped.all(is_common)
}

/// For a server that has refused the portable form. Each value has one type, and the rest is described.
pub(super) fn bare(plain: &Value) -> Value {
    let mut schema = plain.clone();
    walk(&mut schema, &mut |node| {
        if let Some(branches) = node.shift_remove("anyOf") {
            let mut branches = items(&branches).iter().filter(|branch| branch["type"] != "null");
            for (keyword, value) in branches.next().and_then(Value::as_object).into_iter().flatten() {
                node.entry(keyword).or_insert(value.clone());
            }
            branches.for_each(|other| describe(node, &format!("Or else: {other}")));
        }
        if node.contains_key("$ref") {
            describe(node, "The same as the object of this kind around it.");
        }
        let usual = if node.contains_key("$ref") { "object" } else { "string" };
        let types = listed(node.get("type")).iter().filter(|kind| *kind != "null").cloned().collect::<Vec<_>>();
        types.iter().skip(1).for_each(|other| describe(node, &format!("Or else: {other}")));
        node.insert("type".into(), types.first().cloned().unwrap_or(usual.into()));
        add_items(node);
        if let Some(choices) = constants(node).map(<[Value]>::to_vec) {
            node.insert("enum".into(), choices.into());
        }
        node.retain(|keyword, value| match keyword.as_str() {
            "additionalProperties" => *value != false,
            keyword => !["$ref", "$defs", "const"].contains(&keyword),
        });
        tell(node, |keyword, value| match keyword {
            "enum" => items(value).iter().all(Value::is_string),
            keyword => BARE_KEYWORDS.contains(&keyword),
        });
    });
    schema
}

/// Whether a server could find fault with it.
pub(super) fn is_intricate(plain: &Value) -> bool {
    let is_bare = |node: &Node| {
        let is_known = |(keyword, value): (&String, &Value)| BARE_KEYWORDS.contains(&&**keyword) || *value == false;
        node.get("type").is_some_and(Value::is_string) && node.iter().all(is_known)
    };
    !all(plain, is_bare)
}

/// An answer's schema as `api` enforces it, unless that would shut out answers which the original allows.
pub(super) fn of_answer(plain: &Value, api: Api) -> Option<Value> {
    let mut schema = portable(plain, api);
    if api != Api::Anthropic {
        return Some(schema);
    }
    // Anthropic takes only closed objects, so a map could have no entries. Nor does it take recursion.
    let fits = all(&schema, |node| {
        let has_others = node.get("additionalProperties").is_some_and(|others| *others != false);
        let is_map = has_others || node.contains_key("patternProperties") || !node.contains_key("properties");
        ["type", "anyOf", "enum", "const"].iter().any(|keyword| node.contains_key(*keyword))
            && !(has_type(node, "object") && is_map)
    });
    walk(&mut schema, &mut |node| {
        tell(node, |keyword, value| is_enforced(keyword) || (keyword == "format" && FORMATS.contains(&string(value))));
        if has_type(node, "object") {
            node.insert("additionalProperties".into(), false.into());
        }
    });
    fits.then_some(schema)
}

/// Whether OpenAI can enforce it: a closed object throughout, with no optional property.
pub(super) fn is_strict(schema: &Value) -> bool {
    let fits = |node: &Node| {
        let mut names = node.get("properties").and_then(Value::as_object).into_iter().flat_map(Node::keys);
        let is_closed = node.get("additionalProperties").is_some_and(|others| *others == false)
            && names.all(|name| listed(node.get("required")).iter().any(|required| required == name));
        let is_known = |(keyword, value): (&String, &Value)| {
            is_enforced(keyword)
                || ENFORCED_BY_OPENAI.contains(&&**keyword)
                || (keyword == "format" && value != "uri" && FORMATS.contains(&string(value)))
        };
        let has_kind = ["type", "anyOf", "$ref"].iter().any(|keyword| node.contains_key(*keyword));
        has_kind && node.iter().all(is_known) && (is_closed || !has_type(node, "object"))
    };
    schema["type"] == "object" && all(schema, fits)
}

fn is_enforced(keyword: &str) -> bool {
    BARE_KEYWORDS.contains(&keyword) || ENFORCED_KEYWORDS.contains(&keyword)
}

fn all(schema: &Value, holds: impl Fn(&Node) -> bool) -> bool {
    let mut everywhere = true;
    walk(&mut schema.clone(), &mut |node| everywhere &= holds(node));
    everywhere
}
