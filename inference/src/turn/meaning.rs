//! What the model means by its next token, from how sure it is and from what the prompt says.

use std::cell::OnceCell;
use std::sync::Arc;

use agentlib_core::decode::{Token, Vocabulary};

/// A model that gives its best token less than this has no value in mind.
const SURE: f32 = 0.05;
/// The same for a value that the conversation bears out. Random weights give any token far less.
const SURE_OF_COPY: f32 = 0.001;
/// How many of the best tokens may stand in for an escape, and how far one may lie behind a rival, in logits.
const PLAIN_CANDIDATES: usize = 32;
const PLAIN_MARGIN: f32 = 1.0;
/// No more of a value is compared with the prompt.
const RECENT_TOKENS: usize = 32;

/// Whether the model is sure enough of `token` for a grammar to give way. `logits` is a whole row.
pub(super) fn is_sure(token: Token, logits: &[f32], is_copied: bool) -> bool {
    let own = logits[token as usize];
    logits.iter().map(|logit| (logit - own).exp()).sum::<f32>() * if is_copied { SURE_OF_COPY } else { SURE } <= 1.0
}

/// A token that spells plainly what the model has begun to write as an escape.
pub(super) struct Plain {
    pub(super) token: Token,
    /// The model's own token ends at the backslash, so only the next one tells which escape it is.
    pub(super) if_unicode: bool,
}

/// The prompt's text, which is spelled out only when it is needed.
pub(super) struct Said<'a> {
    vocabulary: Arc<dyn Vocabulary>,
    /// The agent's own start, and the conversation.
    tokens: [&'a [Token]; 2],
    texts: OnceCell<[Vec<u8>; 2]>,
}

impl<'a> Said<'a> {
    pub(super) fn new(vocabulary: Arc<dyn Vocabulary>, prompt: &'a [Token], start: usize) -> Self {
        Self { vocabulary, tokens: prompt.split_at(start).into(), texts: OnceCell::new() }
    }

    /// Whether `token`, after the JSON of `turn`, goes on with a value that the conversation has, or is a null.
    pub(super) fn is_copied(&self, turn: &[Token], token: Token) -> bool {
        let (written, piece) = (self.recent(turn), self.spell(&[token]));
        let opens = |at: &usize| matches!(written[..*at], [.., b'"' | b'['] | [.., b'"', b':'] | [.., b',', b' ']);
        let begun = written[(0..=written.len()).rfind(opens).unwrap_or(0)..].trim_ascii_start();
        let more = piece.split(|byte| b"\"}]".contains(byte)).next().unwrap_or_default();
        let value = [begun, more].concat();
        let value = value.trim_ascii();
        // Nearly any first word is somewhere in a conversation.
        let counts = !begun.is_empty() || matches!(value, [b'-' | b'0'..=b'9', ..]);
        value == b"null" || counts && after_each(&self.texts()[1], value).next().is_some()
    }

    /// Small models garble the digits of `\u` escapes, though they know the letters. So where `token` begins one,
    /// this gives the model's own next choice, if that goes on with a word of the prompt which has such a letter.
    pub(super) fn plain(
        &self,
        turn: &[Token],
        token: Token,
        scored: impl Iterator<Item = (Token, f32)>,
    ) -> Option<Plain> {
        let piece = self.spell(&[token]);
        let (head, escape) = piece.split_at(piece.iter().position(|byte| *byte == b'\\')?);
        let written = self.recent(turn);
        let is_escaped = head.is_empty() && written.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        if is_escaped || !matches!(escape, [_] | [_, b'u', ..]) || self.texts().iter().all(|text| text.is_ascii()) {
            return None;
        }
        let word = &written[written.iter().rposition(|byte| !is_in_word(*byte)).map_or(0, |end| end + 1)..];
        let goes_on = |plain: &[u8]| {
            let (text, more) = ([word, plain].concat(), &plain[head.len()..]);
            let has_letter =
                |rest: &[u8]| more.iter().chain(rest).take_while(|it| is_in_word(**it)).any(|it| !it.is_ascii());
            // With the head alone, the model gets to choose again at the start of the word.
            more.is_empty() || self.texts().iter().any(|said| after_each(said, &text).any(has_letter))
        };
        let mut best: Vec<_> = scored.collect();
        let (count, best_first) =
            (PLAIN_CANDIDATES.min(best.len()), |a: &(Token, f32), b: &(Token, f32)| b.1.total_cmp(&a.1));
        best.select_nth_unstable_by(count.checked_sub(1)?, best_first);
        best[..count].sort_by(best_first);
        let spelled = best[..count].iter().map(|&(token, logit)| (token, logit, self.spell(&[token])));
        let mut plain = spelled.filter(|(.., piece)| !piece.is_empty() && !piece.contains(&b'\\'));
        // No escape means a letter of ASCII, so only another character can be what the model has in mind.
        let is_rival = |piece: &[u8]| !piece.strip_prefix(head).unwrap_or(piece).iter().all(u8::is_ascii_alphanumeric);
        let least =
            plain.clone().find(|(.., piece)| is_rival(piece)).map_or(f32::MIN, |(_, logit, _)| logit - PLAIN_MARGIN);
        let (token, ..) =
            plain.find(|(_, logit, piece)| *logit >= least && piece.starts_with(head) && goes_on(piece))?;
        Some(Plain { token, if_unicode: escape.len() == 1 })
    }

    /// Whether `token` makes a `\u` escape of the backslash before it.
    pub(super) fn makes_unicode(&self, token: Token) -> bool {
        self.spell(&[token]).starts_with(b"u")
    }

    fn texts(&self) -> &[Vec<u8>; 2] {
        self.texts.get_or_init(|| self.tokens.map(|tokens| self.spell(tokens)))
    }

    fn recent(&self, turn: &[Token]) -> Vec<u8> {
        self.spell(&turn[turn.len().saturating_sub(RECENT_TOKENS)..])
    }

    fn spell(&self, tokens: &[Token]) -> Vec<u8> {
        let mut bytes = Vec::new();
        tokens.iter().for_each(|token| self.vocabulary.piece(*token, &mut bytes));
        bytes
    }
}

/// What follows each place in `said` where `text` starts a word. Beyond ASCII any character may start one.
fn after_each<'a>(said: &'a [u8], text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let starts_word =
        |at: &usize| *at == 0 || !said[*at].is_ascii_alphanumeric() || !said[at - 1].is_ascii_alphanumeric();
    (0..said.len()).filter(starts_word).filter_map(move |at| said[at..].strip_prefix(text).filter(|_| !text.is_empty()))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}
