//! XML calls. Their values are bare text, so only the schema says whether `123` is a number.

use alloc::vec::Vec;

use serde_json::Value;

use super::Piece;
use super::literal::{Reader, number};
use super::meant::variants_of;
use crate::decode::{Dialect, PARAMETER_CLOSE, Variant};
use crate::tool::ToolSpec;

pub(super) const FUNCTION_OPEN: &str = "<function=";
pub(super) const PARAMETER_OPEN: &str = "<parameter=";

pub(super) fn call(body: &str, tools: &[ToolSpec]) -> Option<Piece> {
    let (name, mut rest) = body.strip_prefix(FUNCTION_OPEN)?.strip_suffix("</function>")?.split_once('>')?;
    let mut parameters = Vec::new();
    while !rest.trim_start().is_empty() {
        let parameter;
        (parameter, rest) = rest.trim_start().strip_prefix(PARAMETER_OPEN)?.split_once(PARAMETER_CLOSE)?;
        let (key, text) = parameter.split_once('\n').unwrap_or((parameter, ""));
        parameters.push((key.strip_suffix('>')?, text));
    }

    let root = tools.iter().find(|tool| tool.name == name).map_or(&Value::Null, |tool| tool.schema.plain());
    let objects = Variant::all_of(root, root);
    let mut complete = objects.iter().filter(|object| {
        object.kind() == "object" && object.required().all(|name| parameters.iter().any(|(key, _)| *key == name))
    });
    let fitting = complete.find_map(|object| {
        parameters
            .iter()
            .map(|&(key, text)| Some((key, typed(text, &variants_of(object.candidates(key), root))?)))
            .collect()
    });
    // The call is invalid. The model is told which argument is at fault, so the others keep their types.
    let best_effort = |&(key, text)| {
        let value = objects.iter().find_map(|object| typed(text, &variants_of(object.candidates(key), root)));
        (key, value.or_else(|| literal(text)).unwrap_or_else(|| text.into()))
    };
    Some(Piece::Call(name.into(), fitting.unwrap_or_else(|| parameters.iter().map(best_effort).collect())))
}

/// Text that the schema allows both as a string and as something else is the latter, unless it is a number such as `007`.
fn typed(text: &str, variants: &[Variant]) -> Option<Value> {
    let mut readings = [literal(text), Some(text.into())];
    if number(text).is_some() && serde_json::from_str::<Value>(text).is_err() {
        readings.reverse();
    }
    readings.into_iter().flatten().find(|value| variants.iter().any(|variant| variant.fits(value)))
}

fn literal(text: &str) -> Option<Value> {
    let value = Reader::whole(text, Dialect::Xml, Reader::value);
    value.filter(|value| !value.is_string() && !text.starts_with(char::is_whitespace))
}
