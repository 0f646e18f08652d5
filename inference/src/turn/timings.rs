//! The speeds of real turns, as they would be with a short context.

use std::time::Duration;

use agentlib_core::decode::Logits;
use agentlib_models::gguf::Gguf;

use crate::engines::footprint::bytes_per_step;
use crate::engines::memory::Memory;

/// So many tokens move a reading halfway to their speed.
const HALFWAY_STEPS: f32 = 500.0;
const HALFWAY_PREFILL: f32 = 2000.0;
/// Shorter batches, and deeper ones, are slower for reasons of their own.
const LEAST_PREFILL: usize = 32;
const DEEPEST_PREFILL: usize = 1024;

pub(crate) struct Timings {
    /// What a cached token adds to the bytes that a step reads, as a share of the weights.
    share_per_token: f32,
    steps: Total,
    prefill: Total,
}

#[derive(Clone, Copy, Default)]
struct Total {
    tokens: f32,
    seconds: f32,
}

impl Timings {
    pub(crate) fn new(gguf: &Gguf) -> Self {
        let share_per_token = Memory::of(gguf).token_bytes as f32 / bytes_per_step(gguf).max(1) as f32;
        Self { share_per_token, steps: Total::default(), prefill: Total::default() }
    }

    /// Takes the time of `count` tokens after `depth` cached ones.
    pub(crate) fn add(&mut self, depth: usize, count: usize, logits: Logits<'_>, time: Duration) {
        let total = match count {
            1 if logits == Logits::Tail(1) => &mut self.steps,
            LEAST_PREFILL.. if depth + count <= DEEPEST_PREFILL => &mut self.prefill,
            _ => return,
        };
        total.tokens += count as f32;
        total.seconds += time.as_secs_f32() / (1.0 + self.share_per_token * (depth + count / 2) as f32);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps.tokens + self.prefill.tokens == 0.0
    }

    pub(crate) fn drain_steps_into(&mut self, decode_tps: &mut f32) {
        std::mem::take(&mut self.steps).move_rate(decode_tps, HALFWAY_STEPS);
    }

    pub(crate) fn drain_prefill_into(&mut self, prefill_tps: Option<&mut f32>) {
        let total = std::mem::take(&mut self.prefill);
        if let Some(rate) = prefill_tps {
            total.move_rate(rate, HALFWAY_PREFILL);
        }
    }
}

impl Total {
    /// Moves it towards what has been seen.
    fn move_rate(self, rate: &mut f32, halfway: f32) {
        if self.seconds > 0.0 {
            *rate += (self.tokens / self.seconds - *rate) * self.tokens / (self.tokens + halfway);
        }
    }
}
