//! Checks of values against schemas.

mod formats;
mod references;

use agentlib_core::tool::Schema;
use formats::checking_formats;
use jsonschema::{Draft, Validator, draft202012};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

/// A model mends its call better from a few short complaints than from all of them.
const MAX_COMPLAINTS: usize = 3;
/// Some generators put a property's name into a reference as it is.
const NOT_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'[').add(b']').add(b'{').add(b'}').add(b'<').add(b'>').add(b'|');

pub(crate) fn compile(schema: &Schema, owner: &str) -> Result<Validator, String> {
    check_references(schema, owner)?;
    validator(schema.as_json()).map_err(|error| format!("the schema of {owner} is invalid: {error}"))
}

/// For a schema that the app did not write and cannot mend. If it is invalid, as much is checked as can be read.
pub(crate) fn compile_foreign(schema: &Schema, owner: &str) -> Result<Validator, String> {
    check_references(schema, owner)?;
    let readable = |json: &Value| validator(&mended(json, |pattern| is_readable(pattern).then(|| pattern.into())));
    let checks =
        validator(schema.as_json()).or_else(|_| readable(schema.as_json())).or_else(|_| readable(schema.plain()));
    checks.map_err(|error| format!("the schema of {owner} is invalid: {error}"))
}

/// For a form that the user fills in, whose formats are checked to the letter.
pub(crate) fn compile_form(form: &Schema) -> Option<Validator> {
    references::check(form.as_json()).ok()?;
    jsonschema::options().should_validate_formats(true).build(form.as_json()).ok()
}

fn check_references(schema: &Schema, owner: &str) -> Result<(), String> {
    references::check(schema.as_json()).map_err(|cause| format!("the schema of {owner} is too complex: {cause}"))
}

fn validator(schema: &Value) -> Result<Validator, String> {
    checking_formats(schema).build(schema).or_else(|_| {
        let (schema, mut options) = (mended(schema, from_javascript), checking_formats(schema));
        // Generators of draft 7 often leave out `$schema`.
        if schema.get("$schema").is_none() && !draft202012::meta::is_valid(&schema) {
            options = options.with_draft(Draft::Draft7);
        }
        options.build(&schema).map_err(|error| error.to_string())
    })
}

fn is_readable(pattern: &str) -> bool {
    validator(&json!({"pattern": pattern})).is_ok()
}

/// Two forms that are common in JavaScript, and that the validator does not read.
fn from_javascript(pattern: &str) -> Option<String> {
    Some(pattern.replace("[^]", r"[\s\S]").replace(r"\w-", r"\w\-"))
}

/// Without the mistakes that generators make, and with its patterns changed or else left open.
fn mended(schema: &Value, change: fn(&str) -> Option<String>) -> Value {
    let is_draft_4 = schema["$schema"].as_str().is_some_and(|draft| draft.contains("draft-04"));
    let (mut schema, pattern_of) = (schema.clone(), |pattern: &str| change(pattern).unwrap_or_default());
    let mut unread = vec![&mut schema];
    while let Some(part) = unread.pop() {
        match part {
            Value::Array(items) => unread.extend(items),
            Value::Object(keywords) => {
                if let Some(Value::String(pattern)) = keywords.get_mut("pattern") {
                    *pattern = pattern_of(pattern);
                }
                if let Some(Value::Object(all)) = keywords.get_mut("patternProperties") {
                    *all = std::mem::take(all).into_iter().map(|(pattern, it)| (pattern_of(&pattern), it)).collect();
                }
                if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
                    *reference = utf8_percent_encode(reference, NOT_IN_URI).to_string();
                }
                // zod writes a nullable null and the empty tuple in ways that no draft allows.
                keywords.get_mut("type").and_then(Value::as_array_mut).into_iter().for_each(Vec::dedup);
                keywords
                    .retain(|keyword, value| !(["items", "prefixItems"].contains(&&**keyword) && *value == json!([])));
                for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
                    if !is_draft_4 && let Some(is_set) = keywords.get(flag).and_then(Value::as_bool) {
                        keywords.shift_remove(flag);
                        keywords.extend(keywords.get(bound).filter(|_| is_set).map(|it| (flag.into(), it.clone())));
                    }
                }
                let inner = keywords.iter_mut().filter(|(keyword, value)| *keyword != "enum" || !value.is_array());
                unread.extend(inner.map(|(_, inner)| inner));
            }
            _ => {}
        }
    }
    schema
}

pub(crate) fn complaints(validator: &Validator, value: &Value) -> Option<String> {
    let complaint = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => error.masked().to_string(),
        path => format!("{path}: {}", error.masked()),
    };
    let complaints: Vec<_> = validator.iter_errors(value).take(MAX_COMPLAINTS).map(complaint).collect();
    (!complaints.is_empty()).then(|| complaints.join("; "))
}
