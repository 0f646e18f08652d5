//! From a request to the tokens of its prompt.

mod dialect;
mod examples;
mod guard;
mod pieces;
mod template;

use std::sync::Arc;

use agentlib_core::decode::{THINK_CLOSE, THINK_OPEN, Token, Vocabulary, shared_prefix};
use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_core::run::{Message, Part, Role};
pub use dialect::Dialect;
use dialect::Layout;
use guard::Guard;
use pieces::Pieces;
pub use template::Template;

use crate::engine_failed;

/// No text averages more, so a longer one is refused without being tokenized.
const MAX_BYTES_PER_TOKEN: usize = 32;
/// What a template adds to each message, for estimates.
const MESSAGE_OVERHEAD_BYTES: usize = 16;

/// Writes prompts for one model.
pub struct Prompter {
    template: Template,
    layout: Layout,
    guard: Guard,
    pieces: Pieces,
    vocabulary: Arc<dyn Vocabulary>,
    thinking: bool,
}

/// A prompt, ready for the engine.
#[derive(Debug)]
pub struct Prompt {
    /// At least one token.
    pub tokens: Vec<Token>,
    /// The template has already opened a think block.
    pub opens_thinking: bool,
}

impl Prompter {
    /// Uses the model's `template`, or ChatML if it has none.
    pub fn new(template: Option<&str>, vocabulary: Arc<dyn Vocabulary>, thinking: bool) -> Result<Self, ModelError> {
        let name = |token: Option<Token>| token.map(|token| guard::name_of(&*vocabulary, token)).unwrap_or_default();
        let template =
            Template::new(template.unwrap_or(template::CHATML), &name(vocabulary.bos()), &name(vocabulary.eos()))?;
        let (guard, pieces) = (Guard::new(&*vocabulary)?, Pieces::new(vocabulary.clone())?);
        Ok(Self { layout: Layout::detect(&template), guard, pieces, template, vocabulary, thinking })
    }

    /// How this model writes calls.
    pub fn dialect(&self) -> Dialect {
        self.layout.dialect
    }

    /// The prompt for `request`, which leaves room in `context` for at least one token.
    ///
    /// A conversation that has outgrown the context loses its oldest exchanges, from the prompt
    /// only. If the last exchange alone is too long, that is an error.
    pub fn prompt(&self, request: &ModelRequest, context: usize) -> Result<Prompt, ModelError> {
        let mut budget = context.saturating_mul(MAX_BYTES_PER_TOKEN);
        let last_exchange = request.messages.iter().rposition(|message| message.role() == Role::User).unwrap_or(0);
        let mut tried = None;
        loop {
            let start = window_start(&request.messages, budget);
            budget = budget * 3 / 4;
            if tried.replace(start) == Some(start) {
                continue;
            }
            match self.prompt_from(request, &request.messages[start..], context) {
                Err(ModelError::ContextOverflow(_)) if start < last_exchange => {}
                outcome => return outcome,
            }
        }
    }

    /// The tokens that the prompt will start with, whatever the user says after `messages`.
    pub fn start(
        &self,
        request: &ModelRequest,
        messages: &[Message],
        context: usize,
    ) -> Result<Vec<Token>, ModelError> {
        let mut probe = request.clone();
        let [first, second] = ["a", "?"].map(|text| {
            probe.messages = Arc::new([messages, &[Message::user(text)]].concat());
            self.prompt(&probe, context).map(|prompt| prompt.tokens)
        });
        let mut tokens = first?;
        tokens.truncate(shared_prefix(&tokens, &second?));
        Ok(tokens)
    }

    fn prompt_from(&self, request: &ModelRequest, messages: &[Message], context: usize) -> Result<Prompt, ModelError> {
        let fit = |needed: usize| {
            if needed <= context { Ok(()) } else { Err(ModelError::overflow(needed, context)) }
        };
        fit((request.instructions.len() + messages.iter().map(size_of).sum::<usize>()) / MAX_BYTES_PER_TOKEN)?;
        let (messages, tools) = self.layout.arrange(request, messages, &self.guard);
        // A turn that is constrained from its first token has no room to think.
        let structured = request.output_schema.is_some() || request.must_call;
        let mut text = self.template.render(&messages, &tools, self.thinking && !structured)?;
        let mut opens_thinking = text.trim_end().ends_with(THINK_OPEN);
        if opens_thinking && structured {
            (text, opens_thinking) = (format!("{text}\n{THINK_CLOSE}\n\n"), false);
        }

        let mut tokens = self.pieces.tokenize(guard::parts(&text), context).map_err(engine_failed)?;
        if let Some(bos) = self.vocabulary.bos().filter(|bos| self.vocabulary.adds_bos() && tokens.first() != Some(bos))
        {
            tokens.insert(0, bos);
        }
        if tokens.is_empty() {
            return Err(ModelError::Failed("the model's chat template gives an empty prompt".into()));
        }
        fit(tokens.len() + 1).map(|()| Prompt { tokens, opens_thinking })
    }
}

/// The user message from which about `budget` bytes are left. It moves on in steps of half the
/// budget and depends only on the messages, so most turns find their prefix in the cache.
fn window_start(messages: &[Message], budget: usize) -> usize {
    // Where each exchange starts, and the bytes before it.
    let (mut exchanges, mut total) = (Vec::new(), 0);
    for (index, message) in messages.iter().enumerate() {
        exchanges.extend((index == 0 || message.role() == Role::User).then_some((index, total)));
        total += size_of(message);
    }
    let dropped = total.saturating_sub(budget).next_multiple_of((budget / 2).max(1));
    exchanges.iter().find(|(_, before)| *before >= dropped).or(exchanges.last()).map_or(0, |(index, _)| *index)
}

fn size_of(message: &Message) -> usize {
    let size = |part: &Part| match part {
        Part::Text(text) => text.len(),
        Part::Result(result) => result.output.len(),
        _ => 0,
    };
    MESSAGE_OVERHEAD_BYTES + message.parts().iter().map(size).sum::<usize>()
}
