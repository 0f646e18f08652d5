//! BERT's kind of tokenizer: a cleaned text is split into words, and each takes the longest pieces that fit.
//!
//! It follows the `tokenizers` library, with which such models are trained, where llama.cpp does not.

use agentlib_core::decode::Token;
use agentlib_models::gguf::Gguf;
use unicode_categories::UnicodeCategories;
use unicode_normalization::UnicodeNormalization;

use super::sentencepiece::SPACE;
use super::strings::Strings;

/// A longer word is unknown.
const MAX_LETTERS: usize = 100;

pub(super) struct WordPiece {
    lowers_case: bool,
    strips_accents: bool,
    unknown: Token,
}

impl WordPiece {
    pub(super) fn new(gguf: &Gguf, names: &Strings, unknown: Token) -> Self {
        // Older files do not say, but only a vocabulary that keeps the case has capitals.
        let has_capitals = names.find("▁A".as_bytes()).is_some();
        let lowers_case = gguf.flag("tokenizer.ggml.normalizer.lowercase").unwrap_or(!has_capitals);
        let strips_accents = gguf.flag("tokenizer.ggml.normalizer.strip_accents").unwrap_or(lowers_case);
        Self { lowers_case, strips_accents, unknown }
    }

    /// It may stop once there are more tokens than `enough`.
    pub(super) fn tokenize(&self, text: &str, names: &Strings, enough: usize, tokens: &mut Vec<Token>) {
        let visible = text.chars().filter(|letter| !is_dropped(*letter));
        let plain: &mut dyn Iterator<Item = char> = match self.strips_accents && !text.is_ascii() {
            true => &mut visible.nfd().filter(|letter| letter.is_ascii() || !letter.is_mark_nonspacing()),
            false => &mut { visible },
        };
        let letters: &mut dyn Iterator<Item = char> =
            if self.lowers_case { &mut plain.flat_map(char::to_lowercase) } else { plain };
        // GGUF marks the pieces that start a word, where BERT marks the others.
        let mut word = String::from(SPACE);
        for letter in letters {
            let is_alone = stands_alone(letter);
            if is_alone || letter.is_whitespace() {
                self.take(&mut word, names, tokens);
                word.extend(is_alone.then_some(letter));
                self.take(&mut word, names, tokens);
                if tokens.len() > enough {
                    return;
                }
            } else if word.len() <= SPACE.len() + 4 * MAX_LETTERS {
                word.push(letter);
            }
        }
        self.take(&mut word, names, tokens);
    }

    /// Turns the word into tokens, and leaves its mark for the next.
    fn take(&self, word: &mut String, names: &Strings, tokens: &mut Vec<Token>) {
        let before = tokens.len();
        if word.len() > SPACE.len() && split(word, names, tokens).is_none() {
            tokens.truncate(before);
            tokens.push(self.unknown);
        }
        word.truncate(SPACE.len());
    }
}

fn split(word: &str, names: &Strings, tokens: &mut Vec<Token>) -> Option<()> {
    if word.chars().count() > 1 + MAX_LETTERS {
        return None;
    }
    let mut rest = word;
    while !rest.is_empty() {
        // The mark is no piece by itself, and one that the text holds starts no word.
        let (marked, longest) = match rest.starts_with(SPACE) {
            true if rest.len() == word.len() => (SPACE.len(), rest),
            true => (0, SPACE),
            false => (0, rest),
        };
        let ends = longest.char_indices().rev().map(|(start, letter)| start + letter.len_utf8());
        let piece = |end: usize| Some((names.find(&rest.as_bytes()[..end])?, end));
        let (token, end) = ends.take_while(|end| *end > marked).find_map(piece)?;
        tokens.push(token);
        rest = &rest[end..];
    }
    Some(())
}

fn is_dropped(letter: char) -> bool {
    match letter {
        '\t' | '\n' | '\r' | ' '..='~' => false,
        _ => letter == char::REPLACEMENT_CHARACTER || letter.is_other(),
    }
}

/// Punctuation, and the ideographs of Chinese.
fn stands_alone(letter: char) -> bool {
    match u32::from(letter) {
        ..0x80 => letter.is_ascii_punctuation(),
        0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff => true,
        0x20000..=0x2a6df | 0x2a700..=0x2b81f | 0x2b920..=0x2ceaf | 0x2f800..=0x2fa1f => true,
        _ => letter.is_punctuation(),
    }
}
