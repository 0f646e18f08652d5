//! llama.cpp used well: its own defaults, OpenMP, a prefix cache, and nothing else in the loop.

use std::num::NonZeroU32;
use std::path::Path;

use agentlib::BoxError;
use agentlib_core::decode::shared_prefix;
use agentlib_inference::engines::llama_backend;
use agentlib_inference::grammar::Constraint;
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::token::LlamaToken;

use crate::support::CONTEXT;

pub(crate) struct Baseline<'a> {
    context: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    cached: Vec<u32>,
    /// The tokens that would end the turn early.
    ends: Vec<usize>,
}

impl<'a> Baseline<'a> {
    /// On a GPU, if the build has one.
    pub(crate) fn load(path: &Path) -> Result<LlamaModel, BoxError> {
        Ok(LlamaModel::load_from_file(llama_backend()?, path, &LlamaModelParams::default())?)
    }

    pub(crate) fn new(model: &'a LlamaModel, threads: usize) -> Result<Self, BoxError> {
        // It gets the same cores as our engines.
        agentlib_inference::device::Cores::get().confine(threads);
        let params = LlamaContextParams::default().with_n_ctx(NonZeroU32::new(CONTEXT as u32));
        let context = model.new_context(
            llama_backend()?,
            params.with_n_threads(threads as i32).with_n_threads_batch(threads as i32),
        )?;
        let vocab = model.vocab();
        let ends = (0..vocab.n_tokens())
            .filter(|token| vocab.is_eog(LlamaToken(*token)))
            .map(|token| token as usize)
            .collect();
        Ok(Self { batch: LlamaBatch::new(context.n_batch() as usize, 1), context, cached: Vec::new(), ends })
    }

    /// Generates `count` tokens greedily, and returns how many of the prompt's it had to compute.
    pub(crate) fn generate(&mut self, prompt: &[u32], count: usize) -> Result<usize, BoxError> {
        let fed = self.prefill(prompt)?;
        for _ in 1..count {
            self.feed(&[self.best(|token| !self.ends.contains(&token))])?;
        }
        std::hint::black_box(self.best(|token| !self.ends.contains(&token)));
        Ok(fed)
    }

    /// Computes all but the prompt's last token.
    pub(crate) fn prepare(&mut self, prompt: &[u32]) -> Result<(), BoxError> {
        let reused = self.reuse(prompt)?;
        self.feed(&prompt[reused..prompt.len() - 1])
    }

    /// Masks each token, until the grammar ends.
    pub(crate) fn constrained(
        &mut self,
        prompt: &[u32],
        mut grammar: Constraint,
        most: usize,
    ) -> Result<Vec<u32>, BoxError> {
        self.prefill(prompt)?;
        let mut tokens = Vec::new();
        loop {
            let mask = grammar.mask()?;
            let token = self.best(|token| mask.get(token));
            grammar.consume(token)?;
            tokens.push(token);
            if grammar.is_satisfied() || tokens.len() == most {
                return Ok(tokens);
            }
            self.feed(&[token])?;
        }
    }

    pub(crate) fn save(&self, path: &Path) -> Result<(), BoxError> {
        let tokens: Vec<_> = self.cached.iter().map(|token| LlamaToken(token.cast_signed())).collect();
        Ok(self.context.state_seq_save_file(path, 0, &tokens).map(drop)?)
    }

    pub(crate) fn restore(&mut self, path: &Path) -> Result<(), BoxError> {
        let (tokens, _) = self.context.state_seq_load_file(path, 0, CONTEXT)?;
        self.cached = tokens.into_iter().map(|token| token.0.cast_unsigned()).collect();
        Ok(())
    }

    fn prefill(&mut self, prompt: &[u32]) -> Result<usize, BoxError> {
        let reused = self.reuse(prompt)?;
        self.feed(&prompt[reused..]).map(|()| prompt.len() - reused)
    }

    /// Keeps what it can of all but the prompt's last token. A recurrent model can only start again.
    fn reuse(&mut self, prompt: &[u32]) -> Result<usize, BoxError> {
        self.cached.truncate(shared_prefix(&self.cached, prompt).min(prompt.len() - 1));
        if !self.context.clear_kv_cache_seq(Some(0), Some(self.cached.len() as u32), None)? {
            self.context.clear_kv_cache_seq(Some(0), None, None)?;
            self.cached.clear();
        }
        Ok(self.cached.len())
    }

    fn feed(&mut self, tokens: &[u32]) -> Result<(), BoxError> {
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
        Ok(())
    }

    fn best(&self, allowed: impl Fn(usize) -> bool) -> u32 {
        let mut best = (f32::NEG_INFINITY, 0);
        for (token, logit) in self.context.get_logits_ith(self.batch.n_tokens() - 1).iter().enumerate() {
            if *logit > best.0 && allowed(token) {
                best = (*logit, token as u32);
            }
        }
        best.1
    }
}
