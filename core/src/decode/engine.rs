//! What an inference engine must provide. Everything above these traits is written once.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

/// An index into a model's vocabulary.
pub type Token = u32;

/// Says whether work should stop. Engines ask it often, from any of their threads.
pub type Interrupt = dyn Fn() -> bool + Send + Sync;

/// Loaded weights, which any number of engines can share.
pub trait Model: Send + Sync {
    /// Its tokenizer.
    fn vocabulary(&self) -> Arc<dyn Vocabulary>;

    /// An engine with an empty cache.
    fn open(&self, settings: &EngineSettings) -> Result<Box<dyn Engine + '_>, EngineError>;
}

/// A model's tokenizer.
pub trait Vocabulary: Send + Sync {
    /// How many tokens there are, which is also the length of a row of logits.
    fn size(&self) -> usize;

    /// What a token is for.
    fn kind(&self, token: Token) -> TokenKind;

    /// Appends a token's bytes. Those of a control token are its name.
    fn piece(&self, token: Token, bytes: &mut Vec<u8>);

    /// Appends the tokens of `text`, and no others. The name of a control token becomes that token
    /// only if `controls` is set; that of an added token always does.
    fn tokenize(&self, text: &str, controls: bool, tokens: &mut Vec<Token>) -> Result<(), EngineError>;

    /// The token that opens a text, if there is one.
    fn bos(&self) -> Option<Token>;

    /// Whether every prompt must start with [`bos`](Self::bos).
    fn adds_bos(&self) -> bool;

    /// The token that templates call `eos_token`.
    fn eos(&self) -> Option<Token>;
}

/// What a token is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// Ordinary text.
    Text,
    /// Text that is always this one token, such as `<tool_call>`.
    Added,
    /// Structure, such as the start of a turn. It is never shown.
    Control,
    /// A control token that ends the model's turn.
    End,
}

/// How to open an engine.
#[derive(Debug, Clone)]
pub struct EngineSettings {
    /// The most tokens that its cache holds.
    pub context: usize,
    /// How many threads compute.
    pub threads: usize,
}

/// One sequence of tokens and its cache. It lives on one thread.
pub trait Engine {
    /// How many tokens are in the cache.
    fn position(&self) -> usize;

    /// The most tokens that [`feed`](Self::feed) takes at once.
    fn max_batch(&self) -> usize;

    /// Adds tokens to the cache, and returns the logits asked for, row after row.
    ///
    /// After an error, [`position`](Self::position) says how much of the cache is left.
    fn feed(&mut self, tokens: &[Token], logits: Logits<'_>, interrupt: &Interrupt) -> Result<&[f32], EngineError>;

    /// Forgets the tokens from `position` on, and returns the position that it really reached.
    /// That is earlier for a model whose cache cannot be cut just anywhere.
    fn rewind(&mut self, position: usize) -> usize;

    /// Makes the current position one that [`rewind`](Self::rewind) can reach.
    fn checkpoint(&mut self) {}

    /// Names the format of [`save`](Self::save). Files of any other name are never loaded.
    fn cache_format(&self) -> &str;

    /// About how many bytes [`save`](Self::save) would write.
    fn cache_bytes(&self) -> u64;

    /// Writes the cache, which holds `tokens`, to a file.
    fn save(&mut self, path: &str, tokens: &[Token]) -> Result<(), EngineError>;

    /// Replaces the cache with a file's, which the caller has verified, and returns its tokens.
    /// After an error the cache is empty.
    fn load(&mut self, path: &str) -> Result<Vec<Token>, EngineError>;
}

/// Which logits to compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Logits<'a> {
    /// None, which saves the output layer.
    None,
    /// One row, after the last token.
    Last,
    /// One row after each token.
    All,
    /// After the last token, only those of these tokens, in this order.
    Chosen(&'a [Token]),
}

/// Why an engine stopped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EngineError {
    /// It was asked to.
    #[error("interrupted")]
    Interrupted,
    /// It failed.
    #[error("{0}")]
    Failed(String),
}
