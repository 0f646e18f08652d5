//! The text on which a model is measured, as that model's tokens.

use std::collections::HashMap;

use super::tokenizer::{CONTROL, USER_DEFINED};
use crate::gguf::Metadata;

/// Short passages of many kinds, between empty lines.
const TEXT: &str = include_str!("sample.txt");
/// A vocabulary of single letters would make a passage several times as long as is needed.
const MAX_PASSAGE_TOKENS: usize = 96;
const MAX_TOKEN_LETTERS: usize = 24;
/// These bound the search for a template's tokens.
const MAX_SPECIAL_TOKENS: usize = 1024;
const MAX_TEMPLATE_BYTES: usize = 1 << 20;

/// The passages, by the tokenizer in `metadata`. It takes the longest token at each place, which is near enough.
pub(super) fn passages(metadata: &[(String, Metadata)]) -> Vec<Vec<usize>> {
    let get =
        |key: &str| metadata.iter().find(|(name, _)| name.strip_prefix("tokenizer.") == Some(key)).map(|at| &at.1);
    let (Some(Metadata::Strings(tokens)), Some(Metadata::I32s(kinds))) = (get("ggml.tokens"), get("ggml.token_type"))
    else {
        return Vec::new();
    };
    let start = match (get("ggml.add_bos_token"), get("ggml.bos_token_id")) {
        (Some(Metadata::Bool(true)), Some(Metadata::U32(id))) => Some(*id as usize),
        _ => None,
    };
    // Models treat the tokens that mark a conversation's turns like no others.
    let marks: Vec<usize> = match get("chat_template") {
        Some(Metadata::String(template)) if template.len() <= MAX_TEMPLATE_BYTES => {
            let special = (0..kinds.len()).filter(|id| [CONTROL, USER_DEFINED].contains(&kinds[*id]));
            special.take(MAX_SPECIAL_TOKENS).filter(|id| template.contains(&tokens[*id])).collect()
        }
        _ => Vec::new(),
    };
    let is_byte_level = matches!(get("ggml.model"), Some(Metadata::String(model)) if model == "gpt2");
    let ids: HashMap<&str, usize> = tokens.iter().map(String::as_str).zip(0..).collect();

    let mut marks = marks.into_iter().cycle();
    let passage = |(index, text): (usize, &str)| {
        let spelled = if is_byte_level { text.bytes().map(letter_for).collect() } else { text.replace(' ', "▁") };
        let (opening, closing) = if index % 2 == 0 { (marks.next(), marks.next()) } else { (None, None) };
        let words = longest_tokens(&spelled, &ids).into_iter().take(MAX_PASSAGE_TOKENS);
        start.into_iter().chain(opening).chain(words).chain(closing).collect::<Vec<_>>()
    };
    let text = TEXT.replace('\r', "");
    text.split("\n\n").enumerate().map(passage).filter(|passage| !passage.is_empty()).collect()
}

/// A letter that starts no token is left out.
fn longest_tokens(mut text: &str, ids: &HashMap<&str, usize>) -> Vec<usize> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let ends = text.char_indices().take(MAX_TOKEN_LETTERS).map(|(at, letter)| at + letter.len_utf8());
        let longest = ends.filter_map(|end| Some((end, *ids.get(&text[..end])?))).last();
        tokens.extend(longest.map(|(_, id)| id));
        text = &text[longest.map_or(first.len_utf8(), |(end, _)| end)..];
    }
    tokens
}

/// How a byte-level vocabulary spells a byte: those that are no visible letter are numbered from U+0100.
fn letter_for(byte: u8) -> char {
    let is_visible = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let hidden_before = (0..byte).filter(|byte| !is_visible(byte)).count() as u32;
    char::from_u32(0x100 + hidden_before).filter(|_| !is_visible(&byte)).unwrap_or(byte.into())
}
