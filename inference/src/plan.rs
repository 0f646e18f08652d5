//! What the app has asked for, and the engine and threads that follow from it.

use std::sync::{Arc, Mutex};

use agentlib_core::provider::ModelError;
use agentlib_models::gguf::Gguf;
use serde::Serialize;

use crate::calibration::Calibration;
use crate::device::{self, Cores};
use crate::footprint::Footprint;
use crate::prompt::Thinking;
use crate::{EngineKind, Shortcuts, Tally};

const MAX_THREADS: usize = 256;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) gguf: Arc<Gguf>,
    pub(crate) engine: EngineKind,
    pub(crate) threads: Option<usize>,
    pub(crate) context: usize,
    pub(crate) thinking: Thinking,
    pub(crate) steering: bool,
    pub(crate) cache_limit: u64,
    pub(crate) memory_budget: Option<u64>,
    pub(crate) shortcuts: Shortcuts,
    pub(crate) calibration: Arc<Calibration>,
    /// The plan by which it is in memory now.
    pub(crate) loaded: Arc<Mutex<Option<Plan>>>,
    pub(crate) tally: Arc<Mutex<Tally>>,
}

/// How a model would be run, and the memory that it would take with its context full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// Never `Auto`.
    pub engine: EngineKind,
    /// How many threads compute.
    pub threads: usize,
    /// Whether calibration has measured this engine and these threads.
    pub calibrated: bool,
    /// What the system cannot simply drop: the KV cache, buffers and any copy of the weights.
    pub held_bytes: u64,
    /// That, the mapped weights and the code.
    pub peak_bytes: u64,
}

impl Settings {
    /// Metal cannot run in the background. Any other accelerator is left to the app in front, unless it was asked for.
    pub(crate) fn needs_foreground(&self, engine: EngineKind) -> bool {
        !engine.runs_in_background() || engine.is_accelerator() && self.engine == EngineKind::Auto
    }

    /// At least one, the best first.
    pub(crate) fn plans(&self, in_background: bool) -> Result<Vec<Plan>, ModelError> {
        let trained = self.gguf.setting("context_length").unwrap_or(u64::MAX);
        if !(2..=trained).contains(&(self.context as u64)) {
            return Err(ModelError::Unsupported(format!(
                "the context must be from 2 to {trained} tokens for this model"
            )));
        }
        if self.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            return Err(ModelError::Unsupported(format!("the number of threads must be from 1 to {MAX_THREADS}")));
        }
        let (readings, engines) = (self.calibration.get(), self.engine.candidates(&self.gguf));
        let mut ranked = readings.ranked(&engines, self.threads, Cores::get().usual_threads());
        ranked.retain(|(engine, _)| !(in_background && self.needs_foreground(*engine)));
        if ranked.is_empty() {
            return Err(ModelError::unavailable(format!("the {} engine cannot run in the background", self.engine)));
        }
        if self.engine == EngineKind::Auto {
            ranked.retain(|(engine, _)| !engine.is_accelerator() || readings.has_worked(*engine));
        }
        let mut plans: Vec<_> = (ranked.into_iter())
            .map(|(engine, threads)| {
                let Footprint { held, mapped } = Footprint::of(&self.gguf, engine, self.context);
                let calibrated = readings.of(engine, threads).is_some();
                Plan { engine, threads, calibrated, held_bytes: held, peak_bytes: held.saturating_add(mapped) }
            })
            .collect();
        let least = plans.iter().map(|plan| plan.held_bytes).min().unwrap_or(0);
        let budget = self.memory_budget.or_else(device::available_memory).unwrap_or(u64::MAX);
        plans.retain(|plan| plan.held_bytes <= budget);
        if plans.is_empty() {
            return Err(ModelError::OverBudget { needed_mib: least.div_ceil(1 << 20), budget_mib: budget >> 20 });
        }
        Ok(plans)
    }
}
