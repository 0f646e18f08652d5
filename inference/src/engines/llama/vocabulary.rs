use std::sync::Arc;

use agentlib_core::decode::{EngineError, Token, TokenKind, Vocabulary};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token_type::LlamaTokenAttr;

pub(super) struct LlamaVocabulary {
    model: Arc<LlamaModel>,
    kinds: Vec<TokenKind>,
}

impl LlamaVocabulary {
    pub(super) fn new(model: Arc<LlamaModel>) -> Self {
        let vocab = model.vocab();
        let kind = |token| match vocab.attr(token) {
            _ if vocab.is_eog(token) => TokenKind::End,
            attributes if attributes.intersects(LlamaTokenAttr::Control | LlamaTokenAttr::Unknown) => {
                TokenKind::Control
            }
            attributes if attributes.contains(LlamaTokenAttr::UserDefined) => TokenKind::Added,
            _ => TokenKind::Text,
        };
        Self { kinds: (0..vocab.n_tokens()).map(LlamaToken).map(kind).collect(), model }
    }

    /// llama.cpp ends the process on a token that it does not have.
    fn known(&self, token: LlamaToken) -> Option<Token> {
        Token::try_from(token.0).ok().filter(|token| (*token as usize) < self.kinds.len())
    }
}

impl Vocabulary for LlamaVocabulary {
    fn size(&self) -> usize {
        self.kinds.len()
    }

    fn kind(&self, token: Token) -> TokenKind {
        self.kinds.get(token as usize).copied().unwrap_or(TokenKind::Control)
    }

    fn piece(&self, token: Token, bytes: &mut Vec<u8>) {
        let token = LlamaToken(token.cast_signed());
        if self.known(token).is_some() {
            bytes.extend(self.model.vocab().token_to_piece(token, true, None));
        }
    }

    fn tokenize(&self, text: &str, controls: bool, tokens: &mut Vec<Token>) -> Result<(), EngineError> {
        if i32::try_from(text.len()).is_err() {
            return Err(EngineError::Failed("the text is too long to tokenize".into()));
        }
        tokens.extend(
            self.model
                .vocab()
                .tokenize(text.as_bytes(), false, controls)
                .into_iter()
                .filter_map(|token| self.known(token)),
        );
        Ok(())
    }

    fn bos(&self) -> Option<Token> {
        self.known(self.model.vocab().bos())
    }

    fn adds_bos(&self) -> bool {
        self.model.vocab().should_add_bos()
    }

    fn eos(&self) -> Option<Token> {
        self.known(self.model.vocab().eos())
    }
}
