//! A provider's record: how fast its last turns were, and how they failed.

use alloc::string::{String, ToString};
use core::time::Duration;

use super::{Network, Situation, Thermal};
use crate::provider::{Estimate, ModelError};
use crate::run::Usage;

/// What a cloud is taken for until it has been measured.
const CLOUD_LATENCY: f32 = 0.8;
const METERED_LATENCY: f32 = 1.2;
const CLOUD_DECODE_TPS: f32 = 60.0;
/// Older measurements are dropped, so that a provider that was slow once is tried again.
const FRESH: Duration = Duration::from_secs(10 * 60);
const FIRST_REST: Duration = Duration::from_secs(15);
const LONGEST_REST: Duration = Duration::from_secs(5 * 60);
/// How far one turn moves a figure.
const PULL: f32 = 0.4;
/// Fewer tokens say little about a rate.
const LEAST_TOKENS: f32 = 8.0;

/// The times of a finished turn.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// Until its first event.
    pub first: Duration,
    /// From then until its end.
    pub rest: Duration,
    /// Its tokens.
    pub usage: Usage,
}

/// What has been seen of a provider. Times are on any one steady clock.
#[derive(Debug, Clone, Default)]
pub struct Track {
    speed: Speed,
    failures: u32,
    /// Until when it is avoided, and for which error.
    rest: Option<(Duration, String)>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Speed {
    /// The seconds before the first token that the prefill does not explain.
    latency: Option<f32>,
    prefill_tps: Option<f32>,
    decode_tps: Option<f32>,
    measured: Duration,
}

impl Track {
    /// Takes a turn that ended `now`, and that the provider had given this `estimate` for.
    pub fn succeeded(&mut self, now: Duration, on_device: bool, estimate: &Estimate, timing: Timing) {
        let Timing { first, rest, usage } = timing;
        let (first, rest) = (first.as_secs_f32(), rest.as_secs_f32());
        let (read, written) =
            (usage.input_tokens.saturating_sub(usage.cached_tokens) as f32, usage.output_tokens as f32);
        let mut speed = self.fresh_speed(now);
        let pull =
            |figure: &mut Option<f32>, seen: f32| *figure = Some(figure.map_or(seen, |old| old + PULL * (seen - old)));
        if on_device && read >= LEAST_TOKENS && first > 0.0 && estimate.prefill_tps.is_none() {
            pull(&mut speed.prefill_tps, read / first);
        }
        let prefill = estimate.prefill_tps.or(speed.prefill_tps).map_or(0.0, |rate| read / rate);
        pull(&mut speed.latency, (first - prefill).max(0.0));
        if written >= LEAST_TOKENS && rest > 0.0 {
            // As times, so that one burst does not count for more than one slow turn.
            let mut per_token = speed.decode_tps.map(f32::recip);
            pull(&mut per_token, rest / written);
            speed.decode_tps = per_token.map(f32::recip);
        }
        *self = Self { speed: Speed { measured: now, ..speed }, failures: 0, rest: None };
    }

    /// Takes a failure. Each in a row doubles the rest, unless it was the request's own fault.
    pub fn failed(&mut self, now: Duration, error: &ModelError) {
        let asked = match error {
            ModelError::ContextOverflow(_) | ModelError::Refused(_) | ModelError::Unsupported(_) => return,
            ModelError::Unavailable { retry_after, .. } => retry_after.unwrap_or_default(),
            _ => Duration::ZERO,
        };
        let rest = (FIRST_REST * (1 << self.failures.min(8))).min(LONGEST_REST).max(asked);
        self.failures = self.failures.saturating_add(1);
        self.rest = Some((now.saturating_add(rest), error.to_string()));
    }

    pub(super) fn resting(&self, now: Duration) -> Option<&str> {
        self.rest.as_ref().filter(|(until, _)| now < *until).map(|(_, error)| error.as_str())
    }

    /// The seconds that a turn should take.
    pub(super) fn forecast(&self, on_device: bool, estimate: &Estimate, situation: &Situation) -> Option<f32> {
        let (Situation { device, needs, now, .. }, usable) = (situation, |rate: &f32| *rate > 0.0);
        let speed = self.fresh_speed(*now);
        // A calibration was made on a cooler device, and a recent turn was not.
        let throttle = match device.thermal {
            Some(Thermal::Serious) if on_device => 1.5,
            Some(Thermal::Critical) if on_device => 2.5,
            _ => 1.0,
        };
        let declared = estimate.decode_tps.filter(usable).map(|rate| rate / throttle);
        let decode_tps = speed.decode_tps.or(declared).or((!on_device).then_some(CLOUD_DECODE_TPS))?;
        let latency = speed.latency.unwrap_or(match device.network {
            _ if on_device => 0.0,
            Some(Network::Metered) => METERED_LATENCY,
            _ => CLOUD_LATENCY,
        });
        let prefill_tps = estimate.prefill_tps.filter(usable).map(|rate| rate / throttle).or(speed.prefill_tps);
        let prefill = prefill_tps.map_or(0.0, |rate| estimate.uncached_tokens as f32 / rate);
        Some(latency + prefill + needs.answer_tokens / decode_tps)
    }

    fn fresh_speed(&self, now: Duration) -> Speed {
        if now.saturating_sub(self.speed.measured) < FRESH { self.speed } else { Speed::default() }
    }
}
