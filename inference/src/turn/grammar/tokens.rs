//! A model's vocabulary, as llguidance takes it.

use std::sync::Arc;

use agentlib_core::decode::{Dialect, Token, TokenKind, Vocabulary};
use llguidance::ParserFactory;
use llguidance::toktrie::{TokEnv, TokRxInfo, TokTrie, TokenizerEnv};

use super::first_line;

/// Each state takes a kilobyte or two, and the default allows 250,000.
const MAX_LEXER_STATES: usize = 30_000;

/// Appends what a token adds to the turn's text. Of the control tokens only the dialect's markers do.
pub(crate) fn visible_piece(vocabulary: &dyn Vocabulary, dialect: Dialect, token: Token, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    vocabulary.piece(token, bytes);
    let is_marker = || dialect.markers().any(|marker| marker.as_bytes() == &bytes[start..]);
    if matches!(vocabulary.kind(token), TokenKind::Control | TokenKind::End) && !is_marker() {
        bytes.truncate(start);
    }
}

pub(super) fn new_factory(vocabulary: &Arc<dyn Vocabulary>, dialect: Dialect) -> Result<ParserFactory, String> {
    let tokens = 0..vocabulary.size() as Token;
    let word = |token| {
        let mut bytes = Vec::new();
        visible_piece(&**vocabulary, dialect, token, &mut bytes);
        if bytes.is_empty() && vocabulary.kind(token) != TokenKind::Text {
            bytes.push(TokTrie::SPECIAL_TOKEN_MARKER);
            bytes.extend(format!("<[{token}]>").bytes());
        }
        bytes
    };
    let words: Vec<_> = tokens.clone().map(word).collect();
    let ends: Vec<_> = tokens.filter(|token| vocabulary.kind(*token) == TokenKind::End).collect();
    let info = TokRxInfo::new(words.len() as u32, *ends.first().ok_or("the model has no token that ends a turn")?);
    let env: TokEnv =
        Arc::new(Tokens { trie: TokTrie::from(&info, &words).with_eos_tokens(&ends), vocabulary: vocabulary.clone() });
    let mut factory = ParserFactory::new_simple(&env).map_err(first_line)?;
    let limits = factory.quiet().limits_mut();
    // Verbose errors would quote the user's text.
    (limits.max_lexer_states, limits.verbose_errors) = (MAX_LEXER_STATES, false);
    Ok(factory)
}

struct Tokens {
    trie: TokTrie,
    vocabulary: Arc<dyn Vocabulary>,
}

impl TokenizerEnv for Tokens {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// The model's own tokens, which it was trained on, unless they spell something else:
    /// SentencePiece adds a space at the start, and a control token that is no marker spells nothing.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<Token> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let mut tokens = Vec::new();
            let exact = self.vocabulary.tokenize(text, true, &mut tokens).is_ok()
                && self.trie.decode_raw(&tokens) == text.as_bytes();
            if exact { tokens } else { self.trie.greedy_tokenize(text.as_bytes()) }
        })
    }

    fn tokenize_is_canonical(&self) -> bool {
        true
    }
}
