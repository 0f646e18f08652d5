//! Where later prompts are likely to leave this one. A model that cannot rewind freely keeps
//! checkpoints there.

use std::sync::Arc;

use agentlib_core::decode::{Token, TokenKind, Vocabulary, shared_prefix};
use agentlib_core::provider::ModelRequest;
use agentlib_core::run::{Message, Part, Role};

use super::Prompter;

/// No template adds more to open the model's turn.
const GENERATION_PROMPT_TOKENS: usize = 32;

/// How many of `tokens` stay as they are once the last user message of `messages` is no longer the last.
pub(crate) fn end_of_history(
    prompter: &Prompter,
    request: &ModelRequest,
    messages: &[Message],
    tokens: &[Token],
    context: usize,
) -> usize {
    let last = messages.iter().rposition(|message| message.role() == Role::User).unwrap_or(0);
    let (history, exchange) = messages.split_at(last);
    // Whatever goes with the last message moves on behind this exchange.
    let between = [Message::user("?"), Message::new(Role::Assistant, [Part::Text("?".into())])];
    let mut probe = request.clone();
    probe.messages = Arc::new([history, &between, exchange].concat());
    prompter.prompt(&probe, context).map_or(0, |probe| shared_prefix(&probe.tokens, tokens))
}

/// The last control token. What follows it, such as an empty think block, may be written otherwise
/// once the turn is a past one.
pub(crate) fn generation_prompt(vocabulary: &dyn Vocabulary, tokens: &[Token]) -> usize {
    let earliest = tokens.len().saturating_sub(GENERATION_PROMPT_TOKENS);
    let is_control = |token: &Token| matches!(vocabulary.kind(*token), TokenKind::Control | TokenKind::End);
    earliest + tokens[earliest..].iter().rposition(is_control).unwrap_or(0)
}
