//! The formats of strings, which the newer drafts leave unchecked unless they are asked for.

use jsonschema::ValidationOptions;
use serde_json::{Value, json};

/// Options that check formats. Drafts 4 to 7 do so anyway, and to the letter.
pub(super) fn checking_formats(schema: &Value) -> ValidationOptions<'static> {
    if schema["$schema"].as_str().is_some_and(|draft| draft.contains("/draft-0")) {
        return jsonschema::options();
    }
    // Libraries such as pydantic give these formats to types that take more than RFC 3339 has.
    let options = jsonschema::options().should_validate_formats(true).with_format("duration", is_duration);
    options
        .with_format("time", |text| is_time("time", text))
        .with_format("date-time", |text| is_time("date-time", text))
}

/// The offset may be left out, and then the seconds too.
fn is_time(format: &str, text: &str) -> bool {
    let exact = jsonschema::options().should_validate_formats(true).build(&json!({"format": format}));
    exact.is_ok_and(|exact| ["", "Z", ":00Z"].iter().any(|rest| exact.is_valid(&format!("{text}{rest}").into())))
}

fn is_duration(text: &str) -> bool {
    text.trim_start_matches('-').starts_with('P') && text.parse::<jiff::Span>().is_ok()
}
