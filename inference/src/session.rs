//! A loaded model, serving one turn after another.

use std::time::Instant;

use agentlib_core::decode::{EngineError, Model, Occasion, Sampler, Token};
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use agentlib_core::run::{Stop, Usage};

use crate::cache::PrefixCache;
use crate::decoder::Decoder;
use crate::engine_failed;
use crate::grammar::Grammars;
use crate::prompt::Prompter;
use crate::worker::{EventSender, Settings};

pub(crate) struct Session<'a> {
    prompter: Prompter,
    grammars: Grammars,
    cache: PrefixCache<'a>,
    context: usize,
    broken: bool,
}

impl<'a> Session<'a> {
    pub(crate) fn open(model: &'a dyn Model, settings: &Settings) -> Result<Self, ModelError> {
        let template = settings.gguf.string("tokenizer.chat_template");
        let prompter = Prompter::new(template, model.vocabulary(), settings.thinking)?;
        let engine = model.open(&settings.engine_settings).map_err(engine_failed)?;
        Ok(Self {
            grammars: Grammars::new(model.vocabulary(), prompter.dialect()),
            prompter,
            cache: PrefixCache::new(engine, &settings.gguf, settings.cache_limit),
            context: settings.engine_settings.context,
            broken: false,
        })
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken
    }

    pub(crate) fn save(&mut self, deadline: Option<Instant>) {
        self.cache.save(Occasion::Leaving(deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))));
    }

    /// Streams a turn into `events`, and stops quietly as soon as no one is listening.
    pub(crate) fn turn(&mut self, request: ModelRequest, events: &EventSender) -> Result<(), ModelError> {
        let outcome = self.generate(request, events);
        self.cache.save(Occasion::TurnEnded);
        outcome
    }

    fn generate(&mut self, mut request: ModelRequest, events: &EventSender) -> Result<(), ModelError> {
        if let Some(problem) = request.sampling.problem() {
            return Err(ModelError::Unsupported(problem.into()));
        }
        let prompt = self.prompter.prompt(&request, self.context)?;
        // Holding the transcript would make the Runner copy it to add to it.
        request.messages = Default::default();
        let room =
            (self.context - prompt.tokens.len()).min(request.max_tokens.map_or(usize::MAX, |most| most as usize));
        let seed = request.sampling.seed.unwrap_or_else(|| getrandom::u64().unwrap_or_default());
        let mut sampler = Sampler::new(&request.sampling, seed, self.grammars.vocabulary().size());
        let mut decoder = Decoder::start(&request, &prompt, room, &mut self.grammars)?;

        let closed = events.clone();
        let interrupt = move || closed.is_closed();
        let known: Vec<Token> = [&prompt.tokens[..], decoder.tokens()].concat();
        let cached = self.cache.reuse(&known, request.cache_dir.as_deref());
        let usage = |output: usize| {
            Usage::new(prompt.tokens.len() as u64, cached.min(prompt.tokens.len()) as u64, output as u64)
        };
        let send = |batch: Vec<ModelEvent>| events.blocking_send(batch.into_iter().map(Ok).collect()).is_ok();

        let mut unfed = known[cached..].to_vec();
        let stop: Stop = loop {
            if let Some(stop) = decoder.stop() {
                break stop;
            }
            let logits = match self.cache.feed(&unfed, &interrupt) {
                Ok(logits) => logits,
                Err(EngineError::Interrupted) => return Ok(()),
                Err(error) => {
                    self.broken = true;
                    return Err(engine_failed(error));
                }
            };
            let token = decoder.pick(&mut sampler, logits)?;
            decoder.accept(token, &mut self.grammars)?;
            let mut batch = decoder.take_events();
            batch.push(ModelEvent::Usage(usage(decoder.tokens().len())));
            if !send(batch) {
                return Ok(());
            }
            // Right after the first token, so that a kill in mid-answer does not cost the prefill.
            if unfed.len() > 1 && decoder.stop().is_none() {
                self.cache.save(Occasion::Prefilled);
            }
            unfed.clear();
            unfed.push(token);
        };
        let used = usage(decoder.tokens().len());
        send([decoder.finish(), vec![ModelEvent::Usage(used), ModelEvent::Done(stop)]].concat());
        Ok(())
    }
}
