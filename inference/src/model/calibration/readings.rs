//! What has been measured, what to measure next, and what is best.

use serde::{Deserialize, Serialize};

use super::{BATCHES, EngineKind};

/// The turn by which settings are compared.
const PROMPT_TOKENS: f32 = 100.0;
const ANSWER_TOKENS: f32 = 50.0;
/// Readings are noisy and a change of engine loses the KV caches, so a setting must beat the one
/// that is expected to be best by this much.
const MARGIN: f32 = 1.15;
/// Fewer threads take less energy, so they may be this much slower at a step.
const STEP_ALLOWANCE: f32 = 1.03;

/// The speed of a model on one engine and number of threads.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// The engine.
    pub engine: EngineKind,
    /// Its threads.
    pub threads: usize,
    /// Tokens a second with a short context. It is 0 if the engine failed, and an upper bound if
    /// the setting was dropped as too slow.
    pub decode_tps: f32,
    /// Tokens a second, unless it failed or was dropped.
    pub prefill_tps: Option<f32>,
    /// Batches of 2, 4 and 8 tokens with all their logits, in batches of 1. Measured only for a
    /// setting that was its engine's best so far.
    #[doc(hidden)]
    pub batch_costs: Option<[f32; BATCHES.len()]>,
    /// How many layers llama.cpp put on a GPU, if any. The output layer counts as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_layers: Option<usize>,
}

impl Reading {
    pub(super) fn failed(engine: EngineKind, threads: usize) -> Self {
        Self { engine, threads, decode_tps: 0.0, prefill_tps: None, batch_costs: None, gpu_layers: None }
    }

    pub(super) fn seconds_per_turn(&self) -> f32 {
        PROMPT_TOKENS / self.prefill_tps.unwrap_or(0.0) + ANSWER_TOKENS / self.decode_tps
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Readings(pub(crate) Vec<Reading>);

impl Readings {
    pub(crate) fn of(&self, engine: EngineKind, threads: usize) -> Option<&Reading> {
        self.0.iter().find(|reading| (reading.engine, reading.threads) == (engine, threads))
    }

    pub(crate) fn has_worked(&self, engine: EngineKind) -> bool {
        self.0.iter().any(|reading| reading.engine == engine && reading.prefill_tps.is_some())
    }

    /// The fewest threads, up to `threads`, that are about as fast as any at a step of one token.
    /// Only our own pass can take fewer for that.
    pub(crate) fn step_threads(&self, engine: EngineKind, threads: usize) -> usize {
        let own = || {
            self.0.iter().filter(|each| each.engine == engine && each.prefill_tps.is_some() && each.threads <= threads)
        };
        let best = own().map(|each| each.decode_tps).fold(0.0, f32::max);
        let enough = own().filter(|each| each.decode_tps * STEP_ALLOWANCE >= best).map(|each| each.threads).min();
        enough.filter(|_| engine == EngineKind::Candle && self.of(engine, threads).is_some()).unwrap_or(threads)
    }

    /// The next setting to measure. `counts` starts with the usual number of threads.
    pub(super) fn next(&self, engines: &[EngineKind], counts: &[usize]) -> Option<(EngineKind, usize)> {
        let worth = |&(engine, threads): &(EngineKind, usize)| {
            let Some(usual) = self.of(engine, counts[0]) else { return true };
            // Beyond the usual count, more threads do not mend what fewer made worse.
            let made_worse = |reading: &Reading| {
                reading.engine == engine
                    && (usual.threads + 1..threads).contains(&reading.threads)
                    && reading.seconds_per_turn() > usual.seconds_per_turn()
                    && (engine != EngineKind::Candle || reading.prefill_tps <= usual.prefill_tps)
            };
            let on_cpu = !engine.is_accelerator();
            on_cpu && usual.decode_tps > 0.0 && self.of(engine, threads).is_none() && !self.0.iter().any(made_worse)
        };
        engines.iter().flat_map(|engine| counts.iter().map(|threads| (*engine, *threads))).find(worth)
    }

    /// Each engine with its best number of threads, the fastest first. Without readings of the
    /// first engine, the order stays.
    pub(crate) fn ranked(
        &self,
        engines: &[EngineKind],
        threads: Option<usize>,
        usual: usize,
    ) -> Vec<(EngineKind, usize)> {
        let usual = threads.unwrap_or(usual);
        let best = |engine: EngineKind| {
            let readings = self.0.iter().filter(|each| each.engine == engine && each.prefill_tps.is_some());
            let allowed =
                |each: &&Reading| engine.is_accelerator() || threads.is_none_or(|count| count == each.threads);
            let times = readings.filter(allowed).map(|each| {
                let expected = (engine, each.threads) == (engines[0], usual);
                let steps =
                    threads.is_none().then(|| self.of(engine, self.step_threads(engine, each.threads))).flatten();
                let each = Reading { decode_tps: steps.unwrap_or(each).decode_tps, ..*each };
                (each.seconds_per_turn() / if expected { MARGIN } else { 1.0 }, each.threads)
            });
            let unmeasured = if engine == engines[0] && self.of(engine, usual).is_none() { 0.0 } else { f32::INFINITY };
            times.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((unmeasured, usual))
        };
        let mut ranked: Vec<_> = engines.iter().map(|engine| (*engine, best(*engine))).collect();
        ranked.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
        ranked.into_iter().map(|(engine, (_, best))| (engine, threads.unwrap_or(best))).collect()
    }
}
