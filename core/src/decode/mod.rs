//! From logits to events, for every engine: the sampler, the text stream and the turn parser.

mod engine;
mod parser;
mod sampler;
mod text;

pub use engine::{Engine, EngineError, EngineSettings, Interrupt, Logits, Model, Token, TokenKind, Vocabulary};
pub use parser::{CALL_CLOSE, CALL_OPEN, Piece, THINK_CLOSE, THINK_OPEN, TurnParser};
pub use sampler::{Sampler, Sampling};
pub use text::TextStream;
