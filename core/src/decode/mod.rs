//! From logits to events, for every engine: the sampler, the text stream and the turn parser.

mod engine;
mod parser;
mod sampler;
mod text;

pub use engine::{
    CacheFiles, Engine, EngineError, EngineSettings, Interrupt, Logits, MAX_LOGIT_ROWS, Model, Occasion, Token,
    TokenKind, Vocabulary, shared_prefix,
};
pub use parser::{CALL_CLOSE, CALL_OPEN, Piece, THINK_CLOSE, THINK_OPEN, TurnParser};
pub use sampler::{Sampler, Sampling};
pub use text::TextStream;
