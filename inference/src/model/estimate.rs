//! What a turn would cost, for the route. It loads and tokenizes nothing.

use std::sync::PoisonError;

use agentlib_core::provider::{Estimate, ModelRequest};
use agentlib_core::route::tokens_of;

use super::plan::Settings;

/// The agent's own start is left out, because it is computed once for all runs.
pub(crate) fn of(settings: &Settings, request: &ModelRequest) -> Estimate {
    let mut estimate = Estimate::default();
    let Ok(settings) = settings.current() else { return estimate };
    let loaded = *settings.loaded.lock().unwrap_or_else(PoisonError::into_inner);
    let loaded = loaded.filter(|plan| !(request.in_background && settings.needs_foreground(plan.engine)));
    // One that has no plan fails as soon as it is asked, and says why.
    let Some(plan) = loaded.or_else(|| settings.plans(request.in_background).ok()?.first().copied()) else {
        return estimate;
    };
    let on_disk = request.cache_dir.is_some() && settings.cache_limit > 0;
    let cached = if loaded.is_some() || on_disk { request.seen_messages } else { 0 };
    let context = settings.context.try_into().unwrap_or(u32::MAX);
    // Each message takes a token, and the prompt drops the oldest.
    let fresh = request.messages.get(cached.max(request.messages.len().saturating_sub(settings.context))..);
    estimate.uncached_tokens = tokens_of(fresh.unwrap_or_default()).min(context);
    estimate.memory_bytes = if loaded.is_some() { 0 } else { plan.held_bytes };
    let readings = settings.calibration.get();
    estimate.prefill_tps = readings.of(plan.engine, plan.threads).and_then(|reading| reading.prefill_tps);
    estimate.decode_tps = readings.of(plan.engine, plan.step_threads).map(|reading| reading.decode_tps);
    estimate
}
