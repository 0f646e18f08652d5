//! Tokenizes a prompt turn by turn, so that only new turns cost anything.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use agentlib_core::decode::{EngineError, Token, TokenKind, Vocabulary};
use agentlib_core::provider::ModelError;
use aho_corasick::{AhoCorasick, MatchKind};

use super::guard::name_of;

/// So many contexts' worth of tokens are remembered.
const CONTEXTS: usize = 4;

pub(super) struct Pieces {
    vocabulary: Arc<dyn Vocabulary>,
    /// The names of the tokens that end a turn. No other token reaches across one.
    ends: AhoCorasick,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    pieces: HashMap<String, Box<[Token]>>,
    tokens: usize,
}

impl Pieces {
    pub(super) fn new(vocabulary: Arc<dyn Vocabulary>) -> Result<Self, ModelError> {
        let is_found_by_name = |(token, name): &(Token, String)| {
            let mut tokens = Vec::new();
            name.starts_with('<') && vocabulary.tokenize(name, true, &mut tokens).is_ok() && tokens == [*token]
        };
        let ends = (0..vocabulary.size() as Token).filter(|token| vocabulary.kind(*token) == TokenKind::End);
        let names = ends.map(|token| (token, name_of(&*vocabulary, token))).filter(is_found_by_name);
        let ends = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(names.map(|(_, name)| name));
        Ok(Self {
            ends: ends.map_err(|error| ModelError::Failed(error.to_string()))?,
            vocabulary,
            known: Mutex::default(),
        })
    }

    /// The tokens of `parts`, each of which is tokenized apart.
    pub(super) fn tokenize(
        &self,
        parts: impl Iterator<Item = String>,
        context: usize,
    ) -> Result<Vec<Token>, EngineError> {
        let (mut known, mut tokens) = (self.known.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
        for part in parts {
            let mut start = 0;
            for end in self.ends.find_iter(&part).map(|found| found.start()).chain([part.len()]) {
                let (piece, before) = (&part[std::mem::replace(&mut start, end)..end], tokens.len());
                if let Some(known) = known.pieces.get(piece) {
                    tokens.extend_from_slice(known);
                    continue;
                }
                self.vocabulary.tokenize(piece, true, &mut tokens)?;
                known.tokens += tokens.len() - before;
                known.pieces.insert(piece.into(), tokens[before..].into());
                if known.tokens / CONTEXTS > context {
                    *known = Known::default();
                }
            }
        }
        Ok(tokens)
    }
}
