//! Keeps text from becoming structure.
//!
//! Before the template sees a text, a break is put inside each control token's name in it. The
//! prompt is then tokenized from break to break, so such a name comes out as ordinary tokens, and
//! the template's own as control tokens.

use agentlib_core::decode::{Dialect, Token, TokenKind, Vocabulary};
use agentlib_core::provider::ModelError;
use aho_corasick::AhoCorasick;
use serde_json::Value;

/// Unicode reserves this for a program's own use. Text that holds it anyway is kept by `LITERAL`.
const ESCAPE: &str = "\u{fdd0}";
const BREAK: &str = "\u{fdd0}0";
const LITERAL: &str = "\u{fdd0}1";

pub(super) struct Guard {
    finder: AhoCorasick,
    /// In order.
    markers: Vec<String>,
}

impl Guard {
    pub(super) fn new(vocabulary: &dyn Vocabulary, dialect: Dialect) -> Result<Self, ModelError> {
        let marker = |token| match vocabulary.kind(token) {
            TokenKind::Text => None,
            // Some vocabularies add runs of white space, which are no structure.
            TokenKind::Added => Some(name_of(vocabulary, token)).filter(|name| name.starts_with(['<', '['])),
            TokenKind::Control | TokenKind::End => Some(name_of(vocabulary, token)),
        };
        // These need not be tokens: templates look for them in the text itself, and so do models.
        let own: &[_] = match dialect {
            Dialect::Xml => &["<function=", "</function>", "<parameter=", "</parameter>"],
            Dialect::Python => &["CONTINUE_FINAL_MESSAGE_TAG"],
            _ => &[],
        };
        let tags = dialect.markers().chain(["<tool_response>", "</tool_response>"]).chain(own.iter().copied());
        let names = (0..vocabulary.size() as Token).filter_map(marker).filter(|name| name.chars().count() > 1);
        let mut markers: Vec<_> = names.chain(tags.map(String::from)).collect();
        markers.sort_unstable();
        let finder = AhoCorasick::new(&markers).map_err(|error| ModelError::Failed(error.to_string()))?;
        Ok(Self { finder, markers })
    }

    pub(super) fn text(&self, text: &str) -> String {
        let text = text.replace(ESCAPE, LITERAL);
        let starts = self.finder.find_overlapping_iter(&text).map(|found| found.start()).chain(self.unfinished(&text));
        let mut breaks: Vec<_> = starts.map(|start| text.ceil_char_boundary(start + 1)).collect();
        breaks.sort_unstable();
        breaks.dedup();
        let starts = std::iter::once(0).chain(breaks.iter().copied());
        starts
            .zip(breaks.iter().copied().chain([text.len()]))
            .map(|(start, end)| &text[start..end])
            .collect::<Vec<_>>()
            .join(BREAK)
    }

    /// Where a marker starts that the end of `text` cuts short, and that whatever the template puts
    /// next could complete.
    fn unfinished(&self, text: &str) -> Option<usize> {
        let start = text.rfind(['<', '['])?;
        let end = text[start..].trim_end();
        let next = self.markers.get(self.markers.partition_point(|marker| marker.as_str() < end))?;
        next.starts_with(end).then_some(start)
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
