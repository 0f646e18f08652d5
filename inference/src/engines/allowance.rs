//! The memory and the threads that an engine may take.

use agentlib_core::provider::ModelError;
use agentlib_models::limits::Shortfall;

use crate::device;

const MAX_THREADS: usize = 256;

/// The app's budget or else the free memory, and never more than the system would kill for.
pub(crate) fn budget(of_app: Option<u64>) -> u64 {
    let capped = of_app.map(|budget| budget.min(device::memory_before_a_kill().unwrap_or(budget)));
    capped.or_else(device::available_memory).unwrap_or(u64::MAX)
}

pub(crate) fn check_threads(threads: usize) -> Result<(), ModelError> {
    match threads {
        1..=MAX_THREADS => Ok(()),
        _ => Err(ModelError::Unsupported(format!("the number of threads must be from 1 to {MAX_THREADS}"))),
    }
}

pub(crate) fn over_budget(Shortfall { needed, left }: Shortfall) -> ModelError {
    ModelError::OverBudget { needed_mib: needed.div_ceil(1 << 20), budget_mib: left >> 20 }
}
