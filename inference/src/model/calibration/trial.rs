//! Measures one setting in a handful of passes, and gives up early on a slow one.

use std::sync::Arc;
use std::time::Duration;

use agentlib_core::decode::{Engine, EngineError, Interrupt, Logits, Token};

use super::readings::{Reading, Readings};
use crate::turn::BATCHES;

/// All that a trial feeds fits in this.
pub(super) const CONTEXT: usize = 128;
const STEPS: usize = 5;
const PREFILL_TOKENS: usize = 32;
/// A setting whose steps take so many times the best one's is dropped.
const HOPELESS: f32 = 2.5;
/// The first pass also starts threads and reads the weights in.
const WARM_UP: Duration = Duration::from_secs(1);

/// The time since some fixed moment.
pub(super) type Clock = dyn Fn() -> Duration + Send + Sync;

pub(super) struct Trial<'a> {
    pub(super) engine: &'a mut dyn Engine,
    pub(super) clock: Arc<Clock>,
    pub(super) stop: Arc<Interrupt>,
}

impl Trial<'_> {
    /// Fills in `reading`, unless the engine fails.
    pub(super) fn measure(&mut self, reading: &mut Reading, known: &Readings) -> Result<(), EngineError> {
        let patience = HOPELESS / known.0.iter().map(|each| each.decode_tps).fold(0.0, f32::max);
        let Some(step) = self.step(patience)? else {
            reading.decode_tps = patience.recip();
            return Ok(());
        };
        let count = PREFILL_TOKENS.min(self.engine.max_batch());
        if reading.engine.is_accelerator() {
            // A driver compiles its kernels for batches when it meets the first.
            self.time(count, Logits::None, f32::INFINITY)?;
        }
        reading.prefill_tps = self.time(count, Logits::None, f32::INFINITY)?.map(|time| count as f32 / time);
        reading.decode_tps = step.recip();

        let mut rivals = known.0.iter().filter(|each| each.engine == reading.engine);
        if self.engine.max_draft() > 0 && rivals.all(|rival| rival.seconds_per_turn() > reading.seconds_per_turn()) {
            let mut costs = [f32::INFINITY; BATCHES.len()];
            for index in (0..2).flat_map(|_| 0..BATCHES.len()) {
                let time = self.time(BATCHES[index], Logits::All, f32::INFINITY)?;
                costs[index] = costs[index].min(time.unwrap_or(f32::INFINITY) / step);
            }
            reading.batch_costs = Some(costs);
        }
        Ok(())
    }

    /// The median step, unless most take longer than `patience`.
    fn step(&mut self, patience: f32) -> Result<Option<f32>, EngineError> {
        if self.time(1, Logits::Last, patience + WARM_UP.as_secs_f32())?.is_none() {
            return Ok(None);
        }
        let mut times = Vec::new();
        for done in 1..=STEPS {
            // A GPU cannot be cut off.
            times.extend(self.time(1, Logits::Last, patience)?.filter(|time| *time <= patience));
            if done - times.len() > STEPS / 2 {
                return Ok(None);
            }
        }
        times.sort_by(f32::total_cmp);
        Ok(Some(times[STEPS / 2]))
    }

    /// The seconds of one pass, unless it was cut off after `patience` of them.
    fn time(&mut self, count: usize, logits: Logits<'_>, patience: f32) -> Result<Option<f32>, EngineError> {
        let (clock, stop, start) = (self.clock.clone(), self.stop.clone(), (self.clock)());
        let interrupt = move || stop() || (clock() - start).as_secs_f32() > patience;
        let tokens: Vec<_> = (0..count as Token).collect();
        match self.engine.feed(&tokens, logits, &interrupt) {
            Ok(_) => Ok(Some(((self.clock)() - start).as_secs_f32().max(1e-6))),
            Err(EngineError::Interrupted) if !(self.stop)() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;
    use crate::engines::EngineKind::{self, Candle, Llama, Metal};

    /// Spends simulated milliseconds. A batch costs a fifth of a step for each further token.
    struct Simulated {
        tokens_per_second: f32,
        now: Arc<AtomicU64>,
    }

    impl Engine for Simulated {
        fn tokens(&self) -> &[Token] {
            &[]
        }

        fn max_batch(&self) -> usize {
            CONTEXT
        }

        fn feed(&mut self, tokens: &[Token], _: Logits<'_>, interrupt: &Interrupt) -> Result<&[f32], EngineError> {
            for _ in 0..((800.0 + 200.0 * tokens.len() as f32) / self.tokens_per_second).round() as u64 {
                self.now.fetch_add(1, Relaxed);
                if interrupt() {
                    return Err(EngineError::Interrupted);
                }
            }
            Ok(&[])
        }

        fn rewind(&mut self, position: usize) -> usize {
            position
        }
    }

    /// The readings, and the milliseconds that each took.
    fn calibrate(
        engines: &[EngineKind],
        counts: &[usize],
        speed: fn(EngineKind, usize) -> f32,
    ) -> (Readings, Vec<u64>) {
        let (mut readings, mut times) = (Readings::default(), Vec::new());
        while let Some((engine, threads)) = readings.next(engines, counts) {
            let (now, mut reading) = (Arc::new(AtomicU64::new(0)), Reading::failed(engine, threads));
            let (engine, time) =
                (&mut Simulated { tokens_per_second: speed(engine, threads), now: now.clone() }, now.clone());
            let clock = Arc::new(move || Duration::from_millis(time.load(Relaxed)));
            Trial { engine, clock, stop: Arc::new(|| false) }.measure(&mut reading, &readings).unwrap();
            readings.0.push(reading);
            times.push(now.load(Relaxed));
        }
        (readings, times)
    }

    #[test]
    fn a_setting_that_collapses_is_dropped_quickly_and_more_threads_are_not_tried() {
        let (readings, times) =
            calibrate(&[Llama], &[3, 2, 5, 8], |_, threads| [0.0, 0.0, 20.0, 28.0, 0.0, 0.26][threads]);
        assert_eq!((readings.ranked(&[Llama], None, 3), times.len()), (vec![(Llama, 3)], 3));
        // One step on five threads would take 3,846.
        assert!(times[2] < 1200, "{times:?}");
        let costs = readings.0[0].batch_costs.unwrap();
        assert!(costs.iter().zip([1.2, 1.6, 2.4]).all(|(cost, expected)| (cost - expected).abs() < 0.05), "{costs:?}");
    }

    #[test]
    fn a_slow_accelerator_loses_to_the_cpu_and_a_fast_one_wins() {
        let engines = [Candle, Llama, Metal];
        let (slow, _) =
            calibrate(&engines, &[4, 2], |engine, threads| if engine == Metal { 12.0 } else { 5.0 * threads as f32 });
        assert_eq!(slow.ranked(&engines, None, 4), [(Candle, 4), (Llama, 4), (Metal, 4)]);
        let (fast, _) =
            calibrate(&engines, &[4, 2], |engine, threads| if engine == Metal { 40.0 } else { 5.0 * threads as f32 });
        assert_eq!(fast.ranked(&engines, None, 4)[0].0, Metal);
    }

    #[test]
    fn prefill_gets_every_core_that_helps_it_and_a_step_only_those_that_it_needs() {
        let reading = |(threads, prefill, decode_tps)| Reading {
            prefill_tps: Some(prefill),
            decode_tps,
            ..Reading::failed(Candle, threads)
        };
        let mut readings =
            Readings([(4, 40.0, 30.0), (3, 31.0, 30.5), (2, 21.0, 24.0), (6, 60.0, 15.0)].map(reading).into());
        assert_eq!(readings.next(&[Candle], &[4, 3, 2, 6, 8]), Some((Candle, 8)));
        readings.0.push(reading((8, 50.0, 9.0)));
        assert_eq!((readings.ranked(&[Candle], None, 4), readings.step_threads(Candle, 6)), (vec![(Candle, 6)], 3));
        readings.0.iter_mut().for_each(|reading| reading.engine = Llama);
        assert_eq!((readings.ranked(&[Llama], None, 4), readings.step_threads(Llama, 4)), (vec![(Llama, 4)], 4));
    }

    #[test]
    fn fewer_threads_or_another_engine_win_only_by_a_margin_and_within_the_apps_choice() {
        let engines = [Candle, Llama];
        let speed = |engine, threads| match (engine, threads) {
            (Candle, 4) => 20.0,
            (Candle, _) => 21.0,
            (_, 4) => 22.0,
            _ => 30.0,
        };
        let (readings, _) = calibrate(&engines, &[4, 2], speed);
        assert_eq!(readings.ranked(&engines, None, 4), [(Llama, 2), (Candle, 4)]);
        assert_eq!(readings.ranked(&engines, Some(4), 4), [(Candle, 4), (Llama, 4)]);
        assert_eq!(readings.ranked(&engines, Some(3), 4), [(Candle, 3), (Llama, 3)]);
    }
}
