//! Calibration in the time between turns.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use agentlib_core::decode::Interrupt;
use agentlib_models::limits::Demand;

use super::plan::{Plan, Settings};
use crate::device;
use crate::engines::EngineKind;

/// A shorter pause is a tool at work, or a program that is about to end.
const QUIET: Duration = Duration::from_secs(2);

/// Runs on a thread of its own, so that a turn never waits for it.
#[derive(Default)]
pub(crate) struct IdleWork(Option<(Arc<AtomicBool>, JoinHandle<()>)>);

impl IdleWork {
    /// Goes on with the calibration after a quiet while, if anything is left to it.
    pub(crate) fn start(&mut self, settings: &Settings, loaded: &Plan, in_background: bool) {
        self.finish();
        if settings.engine != EngineKind::Auto && settings.threads.is_some() || !settings.gguf.is_current() {
            return;
        }
        let calibration = settings.calibration.clone();
        if !calibration.is_due(&settings.engine.candidates(&settings.gguf)) {
            return;
        }
        // Another engine is loaded beside ours, which must never be what gets the app killed.
        let within_budget = settings.memory_budget.map(|_| settings.budget().saturating_sub(loaded.held_bytes));
        let memory = within_budget.or_else(|| Some(device::available_memory()? / 4)).unwrap_or(loaded.held_bytes);
        let mut engines = calibration.affordable(settings.engine, memory, Demand::data(loaded.held_bytes));
        engines.retain(|engine| !(in_background && settings.needs_foreground(*engine)));
        if !calibration.is_due(&engines) {
            return;
        }
        let (stopped, since) = (Arc::new(AtomicBool::new(false)), Instant::now());
        let flag = stopped.clone();
        let stop: Arc<Interrupt> = Arc::new(move || flag.load(Relaxed));
        let work = move || {
            while let Some(left) = QUIET.checked_sub(since.elapsed()).filter(|_| !stop()) {
                thread::park_timeout(left);
            }
            calibration.measure(&engines, &stop);
        };
        self.0 =
            thread::Builder::new().name("agentlib-calibrate".into()).spawn(work).ok().map(|thread| (stopped, thread));
    }

    pub(crate) fn stop(&self) {
        if let Some((stopped, thread)) = &self.0 {
            stopped.store(true, Relaxed);
            thread.thread().unpark();
        }
    }

    /// Stops it, and waits for that.
    pub(crate) fn finish(&mut self) {
        self.stop();
        self.0.take().map(|(_, thread)| thread.join());
    }
}

impl Drop for IdleWork {
    fn drop(&mut self) {
        self.finish();
    }
}
