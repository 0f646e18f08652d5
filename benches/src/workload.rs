//! The prompts of `speed`, so that both sides compute the very same tokens.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use agentlib::provider::ModelRequest;
use agentlib::{BoxError, EngineKind, Message};
use agentlib_core::decode::shared_prefix;
use agentlib_inference::prompt::Prompter;
use agentlib_models::gguf::Gguf;
use serde::{Deserialize, Serialize};

use crate::Target;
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
    /// Has exactly as many tokens as were asked for, and starts like `long`.
    pub(crate) deep: Option<Prompt>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Prompt {
    pub(crate) text: String,
    pub(crate) tokens: Vec<u32>,
}

impl Workload {
    /// So that the tokenizer's memory and time count for neither side.
    pub(crate) fn from_new_process(target: &Target, depth: Option<usize>) -> Result<Self, BoxError> {
        target.in_new_process(&with_depth("workload", depth))
    }

    pub(crate) fn for_model(path: &Path, depth: Option<usize>) -> Result<Self, BoxError> {
        let gguf = Arc::new(Gguf::open(path)?);
        let prompter =
            Prompter::new(gguf.string("tokenizer.chat_template"), EngineKind::Auto.load(&gguf)?.vocabulary(), false)?;
        let prompt = |text: String| -> Result<Prompt, BoxError> {
            let mut request = ModelRequest::default();
            request.messages = Arc::new(vec![Message::user(&text)]);
            Ok(Prompt { tokens: prompter.prompt(&request, CONTEXT)?.tokens, text })
        };
        let short = prompt("Write a long story about the sea.".into())?;
        let of_length = |length: usize| -> Result<Prompt, BoxError> {
            let (mut text, mut words) = (String::from("Summarize:"), STORY.split(' ').cycle());
            // Each word is at most eight tokens, and digits fill the last gap.
            for _ in 0..length {
                let so_far = prompt(text)?;
                match length.checked_sub(so_far.tokens.len()) {
                    Some(0) => return Ok(so_far),
                    Some(1..8) => text = so_far.text + "7",
                    Some(gap) => text = words.by_ref().take(gap / 8).fold(so_far.text, |text, word| text + " " + word),
                    None => break,
                }
            }
            Err(format!("found no prompt of exactly {length} tokens").into())
        };
        let shared = shared_prefix(&short.tokens, &prompt("Summarize:".into())?.tokens);
        Ok(Self { long: of_length(shared + PREFILL_TOKENS)?, deep: depth.map(of_length).transpose()?, short })
    }
}

pub(crate) fn with_depth(command: &str, depth: Option<usize>) -> Vec<OsString> {
    [command.into()].into_iter().chain(depth.map(|depth| format!("--depth={depth}").into())).collect()
}
