//! Gemma 4's kind of tokenizer: whole lines are spelled as in SentencePiece, and merged by rank.

use agentlib_core::decode::Token;

use super::merge::merge;
use super::ranks::Ranks;
use super::sentencepiece::{SPACE, push_or_spell};
use super::strings::Strings;

pub(super) fn tokenize(text: &str, ranks: &Ranks, names: &Strings, tokens: &mut Vec<Token>) {
    let text = text.replace(' ', SPACE);
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let is_breaks = rest.starts_with('\n');
        let word;
        (word, rest) = rest.split_at(rest.find(|letter| (letter == '\n') != is_breaks).unwrap_or(rest.len()));
        match is_breaks.then(|| names.find(word.as_bytes())).flatten() {
            Some(whole) => tokens.push(whole),
            None => merge(word, |both, middle| ranks.of(both, middle, names))
                .for_each(|part| push_or_spell(part, names, tokens)),
        }
    }
}
