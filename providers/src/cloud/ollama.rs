//! Ollama's context is 4,096 tokens on most machines, and it drops the start of a longer prompt without a word.

use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_core::route::tokens_of;
use serde_json::Value;

use super::reply::{items, string};

/// Lists the loaded models, from the address of Chat Completions.
pub(super) const LOADED_MODELS: &str = "../../api/ps";

pub(super) fn has_sent(event: &Value) -> bool {
    event["system_fingerprint"] == "fp_ollama"
}

pub(super) fn context_in(loaded: &Value, model: &str) -> Option<u32> {
    let is_it = |entry: &&Value| {
        [model, &format!("{model}:latest")].iter().any(|it| it.eq_ignore_ascii_case(string(&entry["name"])))
    };
    items(&loaded["models"]).iter().find(is_it)?["context_length"]
        .as_u64()?
        .try_into()
        .ok()
        .filter(|tokens| *tokens > 0)
}

/// Fails if the server has `counted` far fewer tokens than were sent, and those could not fit.
pub(super) fn check_whole(request: &ModelRequest, counted: u64, context: u32) -> Result<(), ModelError> {
    let sent = tokens_of(&request.messages).saturating_add(tokens_of(&[request.instructions.as_str().into()]));
    let is_cut = sent > context / 4 * 3 && counted > 0 && counted < u64::from(sent) / 3 * 2;
    match is_cut {
        true => Err(ModelError::ContextOverflow(format!(
            "Ollama has cut the prompt to its context of {context} tokens; send less, or raise OLLAMA_CONTEXT_LENGTH"
        ))),
        false => Ok(()),
    }
}
