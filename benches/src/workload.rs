//! The prompts of `speed`, so that both sides compute the very same tokens.

use std::path::Path;
use std::sync::Arc;

use agentlib::provider::ModelRequest;
use agentlib::{BoxError, EngineKind, Message};
use agentlib_inference::prompt::Prompter;
use agentlib_models::gguf::Gguf;
use serde::{Deserialize, Serialize};

use crate::support::CONTEXT;

pub(crate) const PREFILL_TOKENS: usize = 512;
pub(crate) const DECODE_TOKENS: usize = 128;
const STORY: &str =
    "the old ferry left the harbour at dawn and a gull followed it past the light house until land was out of sight";

#[derive(Serialize, Deserialize)]
pub(crate) struct Workload {
    /// Warms up, and later starts the decode.
    pub(crate) short: Prompt,
    /// Has exactly `PREFILL_TOKENS` after what it shares with `short`.
    pub(crate) long: Prompt,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Prompt {
    pub(crate) text: String,
    pub(crate) tokens: Vec<u32>,
}

impl Workload {
    pub(crate) fn for_model(path: &Path) -> Result<Self, BoxError> {
        let gguf = Arc::new(Gguf::open(path)?);
        let prompter =
            Prompter::new(gguf.string("tokenizer.chat_template"), EngineKind::Auto.load(&gguf)?.vocabulary(), false)?;
        let prompt = |text: String| -> Result<Prompt, BoxError> {
            let mut request = ModelRequest::default();
            request.messages = Arc::new(vec![Message::user(&text)]);
            Ok(Prompt { tokens: prompter.prompt(&request, CONTEXT)?.tokens, text })
        };
        let short = prompt("Write a long story about the sea.".into())?;
        let mut text = String::from("Summarize:");
        // Words that would overshoot are passed over, and digits fill the last gap.
        for word in STORY.split(' ').map(|word| format!(" {word}")).chain(["7".into()]).cycle().take(4 * PREFILL_TOKENS)
        {
            let long = prompt(format!("{text}{word}"))?;
            match (long.tokens.len() - shared_prefix(&short.tokens, &long.tokens)).cmp(&PREFILL_TOKENS) {
                std::cmp::Ordering::Less => text = long.text,
                std::cmp::Ordering::Equal => return Ok(Self { short, long }),
                std::cmp::Ordering::Greater => {}
            }
        }
        Err(format!("found no prompt of exactly {PREFILL_TOKENS} tokens").into())
    }
}

pub(crate) fn shared_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
