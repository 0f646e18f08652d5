//! Packing and calibration, in the time between turns.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use agentlib_core::decode::Interrupt;
use agentlib_models::ModelsError;
use agentlib_models::limits::Demand;
use agentlib_models::packed::Packed;

use super::plan::{Plan, Settings};
use crate::device;
use crate::engines::EngineKind;

/// A shorter pause is a tool at work, or a program that is about to end.
const QUIET: Duration = Duration::from_secs(2);

/// Runs on a thread of its own, so that a turn never waits for it.
#[derive(Default)]
pub(crate) struct IdleWork {
    running: Option<(Arc<AtomicBool>, JoinHandle<()>)>,
    /// Whether the weights are packed, or that has failed. It is tried again at the next load.
    is_packing_over: Arc<AtomicBool>,
}

impl IdleWork {
    /// Goes on after a quiet while, if anything is left to do.
    pub(crate) fn start(&mut self, settings: &Settings, loaded: &Plan, in_background: bool) {
        self.finish();
        if !settings.gguf.is_current() {
            return;
        }
        let (calibration, is_packing_over) = (settings.calibration.clone(), self.is_packing_over.clone());
        let may_pack = loaded.engine == EngineKind::Candle && !in_background && !is_packing_over.load(Relaxed);
        let packing = may_pack
            .then(|| calibration.places.leaving(settings.demand(loaded), &settings.gguf).wanted_for(&settings.gguf))
            .flatten();
        let engines = engines_to_measure(settings, loaded, in_background);
        if packing.is_none() && engines.is_empty() {
            return;
        }
        let (stopped, since) = (Arc::new(AtomicBool::new(false)), Instant::now());
        let flag = stopped.clone();
        let stop: Arc<Interrupt> = Arc::new(move || flag.load(Relaxed));
        let work = move || {
            while let Some(left) = QUIET.checked_sub(since.elapsed()).filter(|_| !stop()) {
                thread::park_timeout(left);
            }
            if let Some((folder, layout)) = packing.filter(|_| !stop()) {
                let (gguf, report) =
                    (&calibration.gguf, |_, _| if stop() { Err(ModelsError::Cancelled) } else { Ok(()) });
                let is_over = Packed::find(gguf, Some(&folder), layout).is_some()
                    || !matches!(Packed::make(gguf, &folder, layout, &report), Err(ModelsError::Cancelled));
                is_packing_over.store(is_over, Relaxed);
            }
            calibration.measure(&engines, &stop);
        };
        self.running =
            thread::Builder::new().name("agentlib-calibrate".into()).spawn(work).ok().map(|thread| (stopped, thread));
    }

    pub(crate) fn stop(&self) {
        if let Some((stopped, thread)) = &self.running {
            stopped.store(true, Relaxed);
            thread.thread().unpark();
        }
    }

    /// Stops it, and waits for that.
    pub(crate) fn finish(&mut self) {
        self.stop();
        self.running.take().map(|(_, thread)| thread.join());
    }
}

/// None, if nothing is left to measure of those that can be afforded.
fn engines_to_measure(settings: &Settings, loaded: &Plan, in_background: bool) -> Vec<EngineKind> {
    let (calibration, is_chosen) =
        (&settings.calibration, settings.engine != EngineKind::Auto && settings.threads.is_some());
    if is_chosen || !calibration.is_due(&settings.engine.candidates(&settings.gguf)) {
        return Vec::new();
    }
    // Another engine is loaded beside ours, which must never be what gets the app killed.
    let within_budget = settings.memory_budget.map(|_| settings.budget().saturating_sub(loaded.held_bytes));
    let memory = within_budget.or_else(|| Some(device::available_memory()? / 4)).unwrap_or(loaded.held_bytes);
    let mut engines = calibration.affordable(settings.engine, memory, Demand::data(loaded.held_bytes));
    engines.retain(|engine| !(in_background && settings.needs_foreground(*engine)));
    if calibration.is_due(&engines) { engines } else { Vec::new() }
}

impl Drop for IdleWork {
    fn drop(&mut self) {
        self.finish();
    }
}
