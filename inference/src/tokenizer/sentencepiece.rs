//! Llama 2's kind of tokenizer: the neighbours that make the best-scored token are merged first.

use agentlib_core::decode::Token;
use agentlib_models::gguf::Gguf;

use super::merge::merge;
use super::strings::Strings;

pub(super) const SPACE: &str = "▁";

pub(super) struct SentencePiece {
    /// For each token. They sort as the scores do, but with the best first.
    ranks: Vec<i32>,
    adds_space: bool,
}

impl SentencePiece {
    pub(super) fn new(gguf: &Gguf) -> Self {
        let rank = |score: f32| {
            let bits = (0.0 - score).to_bits().cast_signed();
            if bits < 0 { bits ^ i32::MAX } else { bits }
        };
        Self {
            ranks: scores(gguf).into_iter().map(rank).collect(),
            adds_space: gguf.flag("tokenizer.ggml.add_space_prefix").unwrap_or(true),
        }
    }

    pub(super) fn tokenize(&self, text: &str, names: &Strings, tokens: &mut Vec<Token>) {
        let text = [if self.adds_space { " " } else { "" }, text].concat().replace(' ', SPACE);
        let rank = |both: &str, _| names.find(both.as_bytes()).map(|token| self.ranks.get(token as usize));
        merge(&text, rank).for_each(|part| push_or_spell(part, names, tokens));
    }
}

/// Appends the token of this name, or else one for each of its bytes.
pub(super) fn push_or_spell(name: &str, names: &Strings, tokens: &mut Vec<Token>) {
    let byte_token = |byte: u8| names.find(format!("<0x{byte:02X}>").as_bytes()).or_else(|| names.find(&[byte]));
    match names.find(name.as_bytes()) {
        Some(token) => tokens.push(token),
        None => tokens.extend(name.bytes().filter_map(byte_token)),
    }
}

/// One for each token, or none. Some files have them as whole numbers.
pub(super) fn scores(gguf: &Gguf) -> Vec<f32> {
    let whole = || Some(gguf.integers("tokenizer.ggml.scores")?.map(|score| score as f32).collect());
    gguf.floats("tokenizer.ggml.scores").map(Iterator::collect).or_else(whole).unwrap_or_default()
}

/// Appends the bytes that a token's name spells.
pub(super) fn unspell(name: &[u8], bytes: &mut Vec<u8>) {
    bytes.extend(String::from_utf8_lossy(name).replace(SPACE, " ").bytes());
}
