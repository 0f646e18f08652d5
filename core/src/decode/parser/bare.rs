//! Calls that have no tags, and that only their start tells from an answer in JSON.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use serde_json::Value;

use super::{Piece, calls};
use crate::tool::ToolSpec;

/// No more text than this is held back, which is several times the longest start.
const MAX_HEAD_BYTES: usize = 512;

/// `{"name": "a tool's name", "parameters"`, or one of the ways in which Llama strays from that.
/// It is empty for a call that has tags.
#[derive(Debug, Default)]
pub(super) struct Head {
    name: String,
    pub(super) length: usize,
}

#[derive(PartialEq)]
pub(super) enum Miss {
    TooShort,
    Different,
}

impl Head {
    pub(super) fn read(text: &str, tools: &[ToolSpec]) -> Result<Self, Miss> {
        let start = &text[..text.floor_char_boundary(MAX_HEAD_BYTES)];
        Self::read_all(start, tools).map_err(|miss| if start.len() < text.len() { Miss::Different } else { miss })
    }

    fn read_all(text: &str, tools: &[ToolSpec]) -> Result<Self, Miss> {
        let names: Vec<_> = tools.iter().map(|tool| format!("\"{}\"", tool.name)).collect();
        let mut rest = text;
        let mut one_of = |words: &[&str]| {
            rest = rest.trim_start();
            let Some(index) = words.iter().position(|word| rest.starts_with(word)) else {
                return Err(if words.iter().any(|word| word.starts_with(rest)) {
                    Miss::TooShort
                } else {
                    Miss::Different
                });
            };
            rest = &rest[words[index].len()..];
            Ok(index)
        };
        let keys = ["\"type\"", "\"name\"", "\"function\""];
        one_of(&["{"])?;
        if one_of(&keys)? == 0 {
            [&[":"], &["\"function\""], &[","], &keys[1..]]
                .into_iter()
                .try_for_each(|words| one_of(words).map(drop))?;
        }
        one_of(&[":"])?;
        let tool = &tools[one_of(&names.iter().map(String::as_str).collect::<Vec<_>>())?];
        one_of(&[","])?;
        one_of(&["\"parameters\"", "\"arguments\""])?;
        Ok(Self { name: tool.name.clone(), length: text.len() - rest.len() })
    }

    pub(super) fn usual_spelling(&self) -> String {
        if self.length == 0 { String::new() } else { format!("{{\"name\": \"{}\", \"parameters\"", self.name) }
    }

    /// The call in `object`, which starts with this head, if its arguments are all that follows.
    pub(super) fn call(&self, object: &str) -> Option<Vec<Piece>> {
        let arguments = object[self.length..].trim_start().strip_prefix(':')?.strip_suffix('}')?;
        let arguments = calls::json(arguments.trim_end()).filter(Value::is_object)?;
        Some(vec![Piece::Call(self.name.clone(), arguments)])
    }
}
