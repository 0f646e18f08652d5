//! One turn, in as few passes of the engine as can be.
//!
//! Tokens that the grammar forces, and tokens drafted from the context, ride along with the next
//! pass. Each other token is sampled as it would be anyway, and a draft only supplies its logits
//! sooner, so no shortcut changes the distribution.

mod allowed;
mod cache;
mod decoder;
pub mod grammar;
mod lookup;
mod pace;
mod timings;

use std::ops::AddAssign;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib_core::decode::{EngineError, Interrupt, Logits, Sampler, Token, Vocabulary, shared_prefix};
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use agentlib_core::run::Stop;
use allowed::Allowed;
pub(crate) use cache::PrefixCache;
use decoder::Decoder;
use grammar::Grammars;
use lookup::Lookup;
pub(crate) use pace::{BATCHES, Pace};
pub(crate) use timings::Timings;

/// A prompt, ready for the engine.
#[derive(Debug)]
pub struct Prompt {
    /// At least one token.
    pub tokens: Vec<Token>,
    /// The template has already opened a think block.
    pub opens_thinking: bool,
    /// The most tokens that the turn may spend in think blocks.
    pub thinking_budget: usize,
}

/// Leans a turn towards some tokens. It looks only at the turn so far, so a draft goes on as it would have.
pub(crate) trait Guide {
    /// The tokens that must follow those of `turn`.
    fn forced(&self, turn: &[Token]) -> &[Token];

    /// What a token's logit gains after `turn`, while no call is open.
    fn outside(&self, turn: &[Token]) -> Option<(Token, f32)>;

    /// What tokens' logits gain after the text of an open `call`. A token can have several gains.
    fn within(&self, call: &str, grammars: &Grammars) -> Vec<(Token, f32)>;
}

/// Which shortcuts are taken. Benchmarks turn them off one by one.
#[derive(Debug, Clone, Copy)]
pub struct Shortcuts {
    /// What the grammar fixes is fed as a batch, with no logits.
    pub forced: bool,
    /// Only the allowed logits are computed where they are few.
    pub chosen: bool,
    /// Drafts from the context are verified in one batch.
    pub speculation: bool,
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self { forced: true, chosen: true, speculation: true }
    }
}

/// What turns have cost.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    /// Calls of the engine that gave logits.
    pub passes: usize,
    /// Tokens that the grammar fixed.
    pub forced: usize,
    /// Tokens that were drafted.
    pub drafted: usize,
    /// Those of them that came true.
    pub accepted: usize,
    /// The time in those calls.
    pub engine_time: Duration,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.passes += more.passes;
        self.forced += more.forced;
        self.drafted += more.drafted;
        self.accepted += more.accepted;
        self.engine_time += more.engine_time;
    }
}

/// What outlasts a turn.
pub(crate) struct Craft {
    pub(crate) grammars: Grammars,
    pub(crate) pace: Pace,
    lookup: Lookup,
    shortcuts: Shortcuts,
}

impl Craft {
    pub(crate) fn new(grammars: Grammars, pace: Pace, shortcuts: Shortcuts) -> Self {
        let vocabulary: Arc<dyn Vocabulary> = grammars.vocabulary().clone();
        Self { grammars, pace, lookup: Lookup::new(vocabulary), shortcuts }
    }
}

/// Why a turn ended early.
pub(crate) enum Halt {
    Engine(EngineError),
    Turn(ModelError),
}

impl From<EngineError> for Halt {
    fn from(error: EngineError) -> Self {
        Self::Engine(error)
    }
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        Self::Turn(error)
    }
}

pub(crate) fn engine_failed(error: EngineError) -> ModelError {
    ModelError::Failed(error.to_string())
}

pub(crate) struct Turn<'a> {
    craft: &'a mut Craft,
    decoder: Decoder<'a>,
    sampler: Sampler,
    guide: Option<&'a dyn Guide>,
    /// The prompt's, and then the turn's own.
    tokens: Vec<Token>,
    prompt_length: usize,
    pub(crate) tally: Tally,
}

impl<'a> Turn<'a> {
    /// The prompt's first `start` tokens are the agent's own.
    pub(crate) fn begin(
        request: &'a ModelRequest,
        prompt: &Prompt,
        guide: Option<&'a dyn Guide>,
        start: usize,
        context: usize,
        craft: &'a mut Craft,
    ) -> Result<Self, ModelError> {
        let room = (context - prompt.tokens.len()).min(request.max_tokens.map_or(usize::MAX, |most| most as usize));
        let seed = request.sampling.seed.unwrap_or_else(|| getrandom::u64().unwrap_or_default());
        craft.lookup.begin(start);
        let mut turn = Self {
            sampler: Sampler::new(&request.sampling, seed, craft.grammars.vocabulary().size()),
            decoder: Decoder::start(request, prompt, room, &mut craft.grammars)?,
            tokens: prompt.tokens.clone(),
            prompt_length: prompt.tokens.len(),
            tally: Tally::default(),
            guide,
            craft,
        };
        turn.catch_up()?;
        Ok(turn)
    }

    /// The prompt's tokens, and the turn's so far.
    pub(crate) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        self.decoder.stop()
    }

    pub(crate) fn grammars(&mut self) -> &mut Grammars {
        &mut self.craft.grammars
    }

    pub(crate) fn take_events(&mut self) -> Vec<ModelEvent> {
        self.decoder.take_events()
    }

    pub(crate) fn finish(self) -> Vec<ModelEvent> {
        self.decoder.finish()
    }

    /// One pass, which adds at least one token. The cache must hold a start of the tokens, and not all.
    pub(crate) fn step(&mut self, cache: &mut PrefixCache<'_>, interrupt: &Interrupt) -> Result<(), Halt> {
        let (known, mut batch) = (self.tokens.len(), self.tokens[cache.len()..].to_vec());
        let (unfed, mut allowed) = (batch.len(), self.decoder.allowed()?);
        let logits = match &allowed {
            Allowed::Few(tokens) if self.craft.shortcuts.chosen => Logits::Chosen(tokens),
            _ => {
                batch.extend(self.draft(cache.room_for_draft(unfed), &allowed));
                Logits::Tail(batch.len() + 1 - unfed)
            }
        };
        let (draft, start) = (&batch[unfed..], Instant::now());
        let rows = cache.feed(&batch, logits, interrupt)?;
        let time = start.elapsed();
        if unfed == 1 && matches!(logits, Logits::Tail(_)) {
            self.craft.pace.observe(draft.len(), time);
        }

        let width = rows.len() / (draft.len() + 1);
        loop {
            self.sample(&allowed, &rows[(self.tokens.len() - known) * width..][..width])?;
            if self.stop().is_some() || !draft.starts_with(&self.tokens[known..]) {
                break;
            }
            allowed = self.decoder.allowed()?;
        }
        let accepted = shared_prefix(draft, &self.tokens[known..]);
        cache.rewind(known + accepted);
        self.tally += Tally { passes: 1, forced: 0, drafted: draft.len(), accepted, engine_time: time };
        Ok(())
    }

    fn draft(&mut self, room: usize, allowed: &Allowed) -> Vec<Token> {
        let Craft { lookup, pace, shortcuts, .. } = &mut *self.craft;
        let room = room.min(self.decoder.room() - 1);
        if !shortcuts.speculation || room == 0 {
            return Vec::new();
        }
        let matches = lookup.matches(&self.tokens, self.decoder.is_constrained());
        let drafts = matches.filter(|found| allowed.contains(self.tokens[found.next])).filter_map(|found| {
            let (length, gain) =
                pace.best_draft(lookup.chances(found).take(room.min(self.tokens.len() - found.next)))?;
            Some((&self.tokens[found.next..][..length], gain))
        });
        let draft = drafts.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(&[][..], |(draft, _)| draft);
        draft[..self.decoder.admits(draft)].into()
    }

    fn sample(&mut self, allowed: &Allowed, logits: &[f32]) -> Result<(), ModelError> {
        let biased = allowed.biased(logits, &self.biases());
        let token = allowed.sample(&mut self.sampler, &biased, self.decoder.tokens());
        let token = token
            .ok_or_else(|| ModelError::Failed("the model produced no usable token; its file may be damaged".into()))?;
        if self.craft.shortcuts.speculation && !matches!(allowed, Allowed::Few(_)) {
            for found in self.craft.lookup.matches(&self.tokens, self.decoder.is_constrained()) {
                if allowed.contains(self.tokens[found.next]) {
                    self.craft.lookup.score(found, self.tokens[found.next] == token);
                }
            }
        }
        self.decoder.accept(token, &mut self.craft.grammars)?;
        self.catch_up()
    }

    fn biases(&self) -> Vec<(Token, f32)> {
        let Some(guide) = self.guide else { return Vec::new() };
        match self.decoder.open_call() {
            Some(call) => guide.within(&call, &self.craft.grammars),
            None => guide.outside(self.decoder.tokens()).into_iter().collect(),
        }
    }

    /// Takes what the guide and the grammar force, and brings `tokens` up to date with the decoder.
    fn catch_up(&mut self) -> Result<(), ModelError> {
        for &token in self.guide.map_or(&[][..], |guide| guide.forced(self.decoder.tokens())) {
            if self.decoder.stop().is_none() {
                self.decoder.accept(token, &mut self.craft.grammars)?;
            }
        }
        if self.craft.shortcuts.forced {
            self.tally.forced += self.decoder.accept_forced(&mut self.craft.grammars)?;
        }
        self.tokens.extend_from_slice(&self.decoder.tokens()[self.tokens.len() - self.prompt_length..]);
        Ok(())
    }
}
