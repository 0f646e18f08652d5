//! llama.cpp used well: its own defaults, OpenMP, a prefix cache, and nothing else in the loop.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::{Duration, Instant};

use agentlib::BoxError;
use agentlib_core::decode::shared_prefix;
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::token::LlamaToken;

use crate::speed::Contender;
use crate::support::CONTEXT;
use crate::workload::Prompt;

pub(crate) struct Baseline<'a> {
    context: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    cached: Vec<u32>,
    /// The tokens that would end the turn early.
    ends: Vec<usize>,
}

impl<'a> Baseline<'a> {
    pub(crate) fn load(path: &Path) -> Result<(LlamaBackend, LlamaModel), BoxError> {
        let mut backend = LlamaBackend::init()?;
        backend.void_logs();
        let model = LlamaModel::load_from_file(&backend, path, &LlamaModelParams::default())?;
        Ok((backend, model))
    }

    pub(crate) fn new(backend: &LlamaBackend, model: &'a LlamaModel, threads: usize) -> Result<Self, BoxError> {
        let params = LlamaContextParams::default().with_n_ctx(NonZeroU32::new(CONTEXT as u32));
        let context =
            model.new_context(backend, params.with_n_threads(threads as i32).with_n_threads_batch(threads as i32))?;
        let vocab = model.vocab();
        let ends = (0..vocab.n_tokens())
            .filter(|token| vocab.is_eog(LlamaToken(*token)))
            .map(|token| token as usize)
            .collect();
        Ok(Self { batch: LlamaBatch::new(context.n_batch() as usize, 1), context, cached: Vec::new(), ends })
    }

    fn step(&mut self, tokens: &[u32]) -> Result<u32, BoxError> {
        for chunk in tokens.chunks(self.context.n_batch() as usize) {
            self.batch.clear();
            for (index, token) in chunk.iter().enumerate() {
                self.batch.add(
                    LlamaToken(token.cast_signed()),
                    self.cached.len() as i32,
                    &[0],
                    index + 1 == chunk.len(),
                )?;
                self.cached.push(*token);
            }
            self.context.decode(&mut self.batch)?;
        }
        let mut best = (f32::NEG_INFINITY, 0);
        for (token, logit) in self.context.get_logits_ith(self.batch.n_tokens() - 1).iter().enumerate() {
            if *logit > best.0 && !self.ends.contains(&token) {
                best = (*logit, token as u32);
            }
        }
        Ok(best.1)
    }
}

impl Contender for Baseline<'_> {
    async fn generate(&mut self, prompt: &Prompt, count: usize) -> Result<(Duration, usize), BoxError> {
        let start = Instant::now();
        let reused = shared_prefix(&self.cached, &prompt.tokens).min(prompt.tokens.len() - 1);
        self.context.clear_kv_cache_seq(Some(0), Some(reused as u32), None)?;
        self.cached.truncate(reused);
        let mut token = self.step(&prompt.tokens[reused..])?;
        for _ in 1..count {
            token = self.step(&[token])?;
        }
        Ok((start.elapsed(), prompt.tokens.len() - reused))
    }
}
