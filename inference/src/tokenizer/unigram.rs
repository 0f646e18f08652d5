//! XLM-R's kind of tokenizer: each word is split into the pieces whose scores have the highest sum.

use agentlib_core::decode::Token;
use agentlib_models::gguf::Gguf;

use super::charsmap::Charsmap;
use super::roles::Type;
use super::sentencepiece::{SPACE, scores};
use super::strings::Strings;

/// How far below the worst piece a letter without one scores.
const UNKNOWN_PENALTY: f64 = 10.0;
/// SentencePiece learns pieces of up to 16 letters.
const MAX_PIECE_BYTES: usize = 128;
/// A longer run without a blank is split in parts, the first of which is more than any encoder reads.
const MAX_WORD_BYTES: usize = 1 << 17;

pub(super) struct Unigram {
    charsmap: Charsmap,
    /// For each token. That of one which no text may give is not a number.
    scores: Vec<f32>,
    /// For each first byte after any mark, the length of the longest piece.
    longest: [u8; 256],
    unknown: (Token, f64),
    adds_space: bool,
    joins_spaces: bool,
}

/// The best way to a place in a word.
#[derive(Clone, Copy)]
struct Path {
    score: f64,
    /// Where its last piece starts.
    start: u32,
    token: Token,
}

impl Unigram {
    pub(super) fn new(gguf: &Gguf, names: &Strings, types: &[Type], unknown: Token) -> Result<Self, String> {
        let (mut scores, mut longest, mut worst) = (scores(gguf), [0; 256], 0_f32);
        scores.resize(types.len(), 0.0);
        for ((token, score), kind) in (0..).zip(&mut scores).zip(types) {
            let name = names.get(token);
            if matches!(kind, Type::Normal | Type::Added) && name.len() <= MAX_PIECE_BYTES && score.is_finite() {
                let longest = &mut longest[group_of(name)];
                (*longest, worst) = ((*longest).max(name.len() as u8), worst.min(*score));
            } else {
                *score = f32::NAN;
            }
        }
        let rules = gguf.bytes("tokenizer.ggml.precompiled_charsmap").filter(|rules| !rules.is_empty());
        Ok(Self {
            charsmap: rules.map_or(Some(Charsmap::default()), Charsmap::new).ok_or("its charsmap is damaged")?,
            scores,
            longest,
            unknown: (unknown, f64::from(worst) - UNKNOWN_PENALTY),
            adds_space: gguf.flag("tokenizer.ggml.add_space_prefix").unwrap_or(false),
            joins_spaces: gguf.flag("tokenizer.ggml.remove_extra_whitespaces").unwrap_or(false),
        })
    }

    /// It may stop once there are more tokens than `enough`.
    pub(super) fn tokenize(&self, text: &str, names: &Strings, enough: usize, tokens: &mut Vec<Token>) {
        let (mut word, mut paths, mut needs_mark) = (String::new(), Vec::new(), self.adds_space);
        for letter in self.charsmap.normalize(text) {
            let (is_gap, is_mark) = (self.joins_spaces && letter.is_whitespace(), matches!(letter, ' ' | '▁'));
            if is_gap || is_mark || word.len() >= MAX_WORD_BYTES {
                self.split(&word, names, &mut paths, tokens);
                word.clear();
                if tokens.len() > enough {
                    return;
                }
            }
            if !is_gap {
                word.push_str(if is_mark || needs_mark { SPACE } else { "" });
                word.extend((!is_mark).then_some(letter));
            }
            needs_mark = is_gap;
        }
        self.split(&word, names, &mut paths, tokens);
    }

    fn split(&self, word: &str, names: &Strings, paths: &mut Vec<Path>, tokens: &mut Vec<Token>) {
        let (unknown, penalty) = self.unknown;
        paths.clear();
        paths.resize(word.len() + 1, Path { score: f64::NEG_INFINITY, start: 0, token: unknown });
        paths[0].score = 0.0;
        for (start, _) in word.char_indices() {
            let (rest, so_far) = (&word[start..], paths[start].score);
            let longest = usize::from(self.longest[group_of(rest.as_bytes())]);
            let pieces = rest.char_indices().take_while(|(before, _)| *before == 0 || *before < longest);
            for (before, letter) in pieces {
                let end = before + letter.len_utf8();
                let known =
                    names.find(&rest.as_bytes()[..end]).map(|token| (token, self.scores[token as usize].into()));
                let known = known.filter(|(_, score): &(_, f64)| !score.is_nan());
                if let Some((token, score)) = known.or((before == 0).then_some((unknown, penalty)))
                    && so_far + score > paths[start + end].score
                {
                    paths[start + end] = Path { score: so_far + score, start: start as u32, token };
                }
            }
        }
        let (first, mut end) = (tokens.len(), word.len());
        while end > 0 {
            let Path { start, token, .. } = paths[end];
            // Unknown letters in a row are one token.
            if token != unknown || tokens[first..].last() != Some(&unknown) {
                tokens.push(token);
            }
            end = start as usize;
        }
        tokens[first..].reverse();
    }
}

/// The first byte after any mark, which tells scripts apart.
fn group_of(name: &[u8]) -> usize {
    name.strip_prefix(SPACE.as_bytes()).unwrap_or(name).first().map_or(0, |byte| usize::from(*byte))
}
