//! Keeps text from becoming structure.
//!
//! Before the template sees a text, a break is put inside each control token's name in it. The
//! prompt is then tokenized from break to break, so such a name comes out as ordinary tokens, and
//! the template's own as control tokens.

use agentlib_core::decode::{CALL_CLOSE, CALL_OPEN, THINK_CLOSE, THINK_OPEN, Token, TokenKind, Vocabulary};
use agentlib_core::provider::ModelError;
use aho_corasick::AhoCorasick;
use serde_json::Value;

/// Unicode reserves this for a program's own use. Text that holds it anyway is kept by `LITERAL`.
const ESCAPE: &str = "\u{fdd0}";
const BREAK: &str = "\u{fdd0}0";
const LITERAL: &str = "\u{fdd0}1";

pub(super) struct Guard(AhoCorasick);

impl Guard {
    pub(super) fn new(vocabulary: &dyn Vocabulary) -> Result<Self, ModelError> {
        let marker = |token| match vocabulary.kind(token) {
            TokenKind::Text => None,
            // Some vocabularies add runs of white space, which are no structure.
            TokenKind::Added => Some(name_of(vocabulary, token)).filter(|name| name.starts_with(['<', '['])),
            TokenKind::Control | TokenKind::End => Some(name_of(vocabulary, token)),
        };
        // Templates look for these in the text itself.
        let tags =
            [CALL_OPEN, CALL_CLOSE, THINK_OPEN, THINK_CLOSE, "<tool_response>", "</tool_response>"].map(String::from);
        let markers =
            (0..vocabulary.size() as Token).filter_map(marker).filter(|name| name.chars().count() > 1).chain(tags);
        AhoCorasick::new(markers).map(Self).map_err(|error| ModelError::Failed(error.to_string()))
    }

    pub(super) fn text(&self, text: &str) -> String {
        let text = text.replace(ESCAPE, LITERAL);
        let mut breaks: Vec<_> =
            self.0.find_overlapping_iter(&text).map(|found| text.ceil_char_boundary(found.start() + 1)).collect();
        breaks.sort_unstable();
        breaks.dedup();
        let starts = std::iter::once(0).chain(breaks.iter().copied());
        starts
            .zip(breaks.iter().copied().chain([text.len()]))
            .map(|(start, end)| &text[start..end])
            .collect::<Vec<_>>()
            .join(BREAK)
    }

    pub(super) fn json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                Value::Object(fields.iter().map(|(key, field)| (self.text(key), self.json(field))).collect())
            }
            plain => plain.clone(),
        }
    }
}

/// The stretches of a rendered prompt that are tokenized apart.
pub(super) fn parts(prompt: &str) -> impl Iterator<Item = String> {
    prompt.split(BREAK).map(|part| part.replace(LITERAL, ESCAPE))
}

pub(super) fn name_of(vocabulary: &dyn Vocabulary, token: Token) -> String {
    let mut bytes = Vec::new();
    vocabulary.piece(token, &mut bytes);
    String::from_utf8_lossy(&bytes).into()
}
