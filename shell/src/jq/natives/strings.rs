use jaq_core::native::Fun;
use jaq_core::{Error, ValT};

use super::{Jq, array, number, simple, text, wrong};
use crate::jq::operators::Outcome;
use crate::jq::value::{Text, Value};
use crate::prelude::*;

pub(super) fn all() -> Vec<Fun<Jq>> {
    simple! {
        "tostring" => |_, input| input.into_string(),
        "tojson" => |_, input| input.to_json().into(),
        "fromjson" => |_, input| serde_json::from_str(text(&input)?).map_err(|error| Error::str(format!("{error} (while parsing {input})")))?,
        "tonumber" => |_, input| match &input {
            Value::Int(_) | Value::Float(_) => input,
            Value::Text(digits) if digits.contains(|c: char| c.is_ascii_digit()) => {
                Value::from_num(digits.trim()).or_else(|_| wrong(&input, "cannot be parsed as a number"))?
            }
            _ => wrong(&input, "cannot be parsed as a number")?,
        },
        "utf8bytelength" => |_, input| text(&input)?.len().into(),
        "ascii_downcase" => |_, input| text(&input)?.to_ascii_lowercase().into(),
        "ascii_upcase" => |_, input| text(&input)?.to_ascii_uppercase().into(),
        "trim" => |_, input| text(&input)?.trim().into(),
        "ltrim" => |_, input| text(&input)?.trim_start().into(),
        "rtrim" => |_, input| text(&input)?.trim_end().into(),
        "startswith" => |_, input, start| text(&input)?.starts_with(&**text(&start)?).into(),
        "endswith" => |_, input, end| text(&input)?.ends_with(&**text(&end)?).into(),
        "ltrimstr" => |_, input, start| stripped(input, &start, |whole, part| whole.strip_prefix(part)),
        "rtrimstr" => |_, input, end| stripped(input, &end, |whole, part| whole.strip_suffix(part)),
        "explode" => |_, input| text(&input)?.chars().map(|c| Value::Int(u32::from(c).into())).collect(),
        "implode" => |_, input| {
            let chars = array(&input)?.iter().map(|code| Ok(char::from_u32(number(code)? as u32).unwrap_or(char::REPLACEMENT_CHARACTER)));
            chars.collect::<Outcome<String>>()?.into()
        },
        "join" => |_, input, glue| join(input, text(&glue)?, |item| item.into())?,
    }
}

/// Scalars with `glue` between them. Null is left empty, and each string goes through `quote`.
pub(super) fn join(items: Value, glue: &str, quote: impl Fn(&str) -> String) -> Outcome {
    let mut joined = Text::from("");
    for (index, item) in items.values().enumerate() {
        joined.push(if index > 0 { glue } else { "" });
        match item? {
            Value::Null => {}
            Value::Text(text) => joined.push(&quote(&text)),
            item @ (Value::Array(_) | Value::Object(_)) => wrong(&item, "cannot be joined; use tostring on it first")?,
            item => joined.push(&item.to_json()),
        }
    }
    Ok(Value::Text(joined))
}

fn stripped(input: Value, part: &Value, strip: impl for<'a> Fn(&'a str, &str) -> Option<&'a str>) -> Value {
    let (Value::Text(whole), Value::Text(part)) = (&input, part) else { return input };
    strip(whole, part).map(Value::from).unwrap_or(input)
}
