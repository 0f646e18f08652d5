//! An encoder's file, and what can be told of it before it is loaded.

use std::path::Path;
use std::sync::Arc;

use agentlib_core::digest::digest;
use agentlib_core::provider::ModelError;
use agentlib_models::architectures::Description;
use agentlib_models::gguf::Gguf;
use agentlib_models::{ModelsError, Purpose};

use crate::tokenizer::Tokenizer;

/// The most that the pass takes in one text.
const MAX_TOKENS: usize = 8192;
/// Room for the tokens that open and close a text, and for one of its own.
const MIN_TOKENS: usize = 3;
/// How much of each tensor the identity covers. Training changes nearly every weight.
const SAMPLE_BYTES: usize = 256;
/// The charsmap, a batch's keys and values, and stacks.
const FIXED_BYTES: u64 = 6 << 20;
const TOKENIZER_BYTES_PER_TOKEN: u64 = 40;

#[derive(Clone)]
pub(super) struct Model {
    pub(super) gguf: Arc<Gguf>,
    pub(super) dimensions: usize,
    pub(super) max_tokens: usize,
    pub(super) identity: String,
    /// About what it holds once it has embedded the longest text.
    pub(super) held_bytes: u64,
}

impl Model {
    pub(super) fn open(path: &Path) -> Result<Self, ModelsError> {
        let bad = |problem: String| ModelsError::BadFile { path: path.into(), problem };
        let gguf = Arc::new(Gguf::open_for(Purpose::Embedding, path)?);
        let (architecture, lacking) = (gguf.architecture(), agentlib_pass::lacks(&gguf));
        let refusal =
            |cause: String| bad(format!("cannot run this embedder of the architecture {architecture:?}: {cause}"));
        let model = gguf.description().ok_or_else(|| refusal("only \"bert\" and \"mpnet\" are known".into()))?;
        if let Some(cause) = lacking.or_else(|| Tokenizer::lacks(&gguf)) {
            return Err(refusal(cause));
        }
        // sentence-transformers cuts texts to the length that it trained on, which may be less than there are positions.
        let trained = gguf.setting("max_sequence_length").unwrap_or(u64::MAX);
        let max_tokens = trained.min(model.context.min(MAX_TOKENS) as u64) as usize;
        if max_tokens < MIN_TOKENS {
            return Err(refusal(format!("it reads only {max_tokens} tokens")));
        }
        let hidden = model.layers.iter().map(|layer| layer.hidden).max().unwrap_or(0);
        let activations = 4 * max_tokens.max(agentlib_pass::MAX_BATCH) as u64 * (8 * model.width + 2 * hidden) as u64;
        let opened = Self {
            dimensions: model.width,
            max_tokens,
            identity: identity(&gguf, model, max_tokens),
            held_bytes: FIXED_BYTES + TOKENIZER_BYTES_PER_TOKEN * model.vocabulary as u64 + activations,
            gguf: gguf.clone(),
        };
        gguf.verify().map(|()| opened)
    }

    /// Opens the file again if it has changed. Vectors of another model would spoil an index without a word.
    pub(super) fn refresh(&mut self) -> Result<(), ModelError> {
        if !self.gguf.is_current() {
            let now = Self::open(self.gguf.path()).map_err(|error| ModelError::Failed(error.to_string()))?;
            if now.identity != self.identity {
                let path = self.gguf.path().display();
                return Err(ModelError::Failed(format!(
                    "{path}: the file now holds another embedder; open it again, and embed stored texts again"
                )));
            }
            *self = now;
        }
        Ok(())
    }
}

/// Apps store it, so whatever changes how it is made makes them embed all their texts again.
fn identity(gguf: &Gguf, model: &Description, max_tokens: usize) -> String {
    let flags = ["normalizer.lowercase", "normalizer.strip_accents", "add_space_prefix", "remove_extra_whitespaces"];
    let flags = flags.map(|name| gguf.flag(&format!("tokenizer.ggml.{name}")).map_or(2, u8::from));
    let mut sample =
        format!("{} {max_tokens} {}", gguf.setting("pooling_type").unwrap_or(1), model.vocabulary).into_bytes();
    sample.extend(flags);
    for tensor in gguf.tensors() {
        let data = gguf.data(tensor);
        sample.extend(format!(" {} {} {}", tensor.name, tensor.kind.name, data.len()).bytes());
        sample.extend(data[data.len() / 2..].iter().take(SAMPLE_BYTES));
    }
    digest(sample)
}
