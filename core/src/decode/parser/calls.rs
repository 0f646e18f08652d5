//! Reads what stands between a call's tags.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use serde::Deserialize;
use serde_json::{Value, json};

use super::extent::{Extent, Reach};
use super::literal::Reader;
use super::{Piece, xml};
use crate::decode::Dialect;
use crate::tool::ToolSpec;

/// The calls in `text`, which runs from after the opening tag to the end of the closing one.
pub(super) fn read(dialect: Dialect, text: &str, tools: &[ToolSpec]) -> Option<Vec<Piece>> {
    #[derive(Deserialize)]
    struct Json {
        name: String,
        arguments: Option<Value>,
    }
    let body = text.strip_suffix(dialect.call_tags()[1])?.trim();
    match dialect {
        Dialect::Xml => Some(vec![xml::call(body, tools)?]),
        Dialect::Gemma => Reader::whole(body, dialect, |reader| {
            reader.expect("call:")?;
            let name = reader.until('{')?;
            Some(vec![Piece::Call(name.into(), reader.members(':', "}")?)])
        }),
        Dialect::Python => Reader::whole(body, dialect, |reader| {
            reader.expect("[")?;
            reader.list("]", |reader| Some(Piece::Call(reader.until('(')?.into(), reader.members('=', ")")?)))
        }),
        Dialect::ToolCallJson | Dialect::BareJson | Dialect::Generic => {
            let Json { name, arguments } = Json::deserialize(json(body)?).ok()?;
            Some(vec![Piece::Call(name, arguments.unwrap_or_else(|| json!({})))])
        }
    }
}

/// JSON, also with the numbers and strings that a model writes and JSON has not.
pub(super) fn json(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().or_else(|| Reader::whole(text, Dialect::ToolCallJson, Reader::value))
}

/// The calls that `text` ends with, and the length of what is before them.
pub(super) fn trailing(dialect: Dialect, text: &str, tools: &[ToolSpec]) -> (usize, Vec<Piece>) {
    let ([open, _], mut rest) = (dialect.call_tags(), text);
    let (mut start, mut calls) = (0, Vec::new());
    while let Some((between, body)) = rest.split_once(open) {
        if calls.is_empty() || !between.trim().is_empty() {
            (start, calls) = (text.len() - rest.len() + between.len(), Vec::new());
        }
        let length = match Extent::default().advance(dialect, body) {
            Reach::Unfinished => body.len(),
            Reach::NoCall => 0,
            Reach::Ends(length) => length,
        };
        match read(dialect, &body[..length], tools) {
            Some(more) => calls.extend(more),
            None => calls.clear(),
        }
        rest = &body[length..];
    }
    if calls.is_empty() || !rest.trim().is_empty() { (text.len(), Vec::new()) } else { (start, calls) }
}
