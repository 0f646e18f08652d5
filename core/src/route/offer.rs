//! What rules a provider out, and what only speaks against it.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

use serde::{Deserialize, Serialize};

use super::{Network, Situation, Thermal, Track};
use crate::provider::{Capabilities, Estimate, ModelError};
use crate::run::FailureKind;

/// A run that has left the device comes back only with this much more charge, so it does not flap.
const BATTERY_MARGIN: u8 = 5;

/// All that is known of a provider before a turn.
#[derive(Debug, Clone, Default)]
pub struct Candidate {
    /// Its name.
    pub name: String,
    /// What it declares.
    pub capabilities: Capabilities,
    /// What it expects of this turn.
    pub estimate: Estimate,
    /// How its last turns went.
    pub track: Track,
    /// It was the run's last choice.
    pub incumbent: bool,
    /// Why it was not up to the current request.
    pub escalated: Option<String>,
    /// It has failed or been vetoed in this turn.
    pub barred: Option<Obstacle>,
}

/// Why a provider cannot serve a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Obstacle {
    /// Its name.
    pub provider: String,
    /// For a person to read.
    pub reason: String,
    /// How the request fails, if waiting cannot help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lasting: Option<FailureKind>,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.provider, self.reason)
    }
}

#[doc(hidden)]
impl Obstacle {
    pub fn passing(provider: &str, reason: impl Into<String>) -> Self {
        Self { provider: provider.into(), reason: reason.into(), lasting: None }
    }

    pub fn lasting(provider: &str, reason: impl Into<String>) -> Self {
        Self { lasting: Some(FailureKind::Other), ..Self::passing(provider, reason) }
    }

    pub fn of(provider: &str, error: &ModelError) -> Self {
        let lasting = (!matches!(error, ModelError::Unavailable { .. })).then(|| error.kind());
        Self { lasting, ..Self::passing(provider, error.to_string()) }
    }
}

/// A provider that can serve the turn.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Offer {
    /// Its name.
    pub name: String,
    /// What it declares.
    pub capabilities: Capabilities,
    /// How long the turn should take. Unknown for a model on the device that was never measured.
    pub seconds: Option<f32>,
    /// The share of an evaluation that it got right, if the app has said.
    pub accuracy: Option<f32>,
    /// It was the run's last choice.
    pub incumbent: bool,
    /// What speaks against it, such as a recent failure or a low battery.
    pub drawback: Option<String>,
    pub(super) weight: Weight,
    pub(super) candidate: usize,
}

/// How much a drawback counts, the least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Nothing,
    Strain,
    Inaccurate,
    RecentFailure,
    NotUpToIt,
}

impl Candidate {
    /// What cannot pass comes first, because a run must not wait for it.
    pub(super) fn obstacle(&self, Situation { needs, device, .. }: &Situation, stay: bool) -> Option<Obstacle> {
        let (can, remote) = (self.capabilities, !self.capabilities.on_device);
        let lasting = [
            (remote && needs.local_only, "the run is local-only, and this provider is not on the device"),
            (remote && stay, "the route is local-only, and this provider is not on the device"),
            (needs.images && !can.images, "it takes no images"),
            (needs.tools && !can.tools, "it calls no tools"),
            (needs.structured_output && !can.structured_output, "it gives no structured output"),
        ];
        let passing = [
            (remote && device.network == Some(Network::Offline), "the device is offline"),
            (device.background == Some(true) && !can.background, "it cannot run in the background"),
        ];
        let found = |checks: &[(bool, &'static str)]| checks.iter().find_map(|(is, reason)| is.then_some(*reason));
        let needed = self.estimate.memory_bytes;
        let no_room = device
            .free_memory_bytes
            .filter(|free| needed > *free)
            .map(|free| format!("it needs {} MiB of memory, and {} are free", needed.div_ceil(1 << 20), free >> 20));
        let passing = found(&passing).map(String::from).or_else(|| self.estimate.unavailable.clone()).or(no_room);
        (found(&lasting).map(|reason| Obstacle::lasting(&self.name, reason)))
            .or_else(|| self.barred.clone())
            .or_else(|| passing.map(|reason| Obstacle::passing(&self.name, reason)))
    }

    pub(super) fn offer(&self, candidate: usize, situation: &Situation, heeds_strain: bool) -> Offer {
        let unshown = situation.needs.tool_tokens.saturating_sub(self.capabilities.tool_tokens.unwrap_or(u32::MAX));
        let needed = situation.needs.context_tokens.saturating_sub(unshown);
        // Only a guess, so the provider is still asked if there is no other.
        let too_long = self.capabilities.context_tokens.filter(|limit| needed > *limit);
        let too_long = too_long.map(|limit| format!("the turn needs about {needed} tokens, and it holds {limit}"));
        let drawbacks = [
            (Weight::NotUpToIt, self.escalated.clone().or(too_long)),
            (
                Weight::RecentFailure,
                self.track.resting(situation.now).map(|error| format!("it has just failed ({error})")),
            ),
            (Weight::Strain, self.strain(situation).filter(|_| heeds_strain)),
        ];
        let (weight, drawback) =
            drawbacks.into_iter().find(|(_, text)| text.is_some()).unwrap_or((Weight::Nothing, None));
        Offer {
            name: self.name.clone(),
            capabilities: self.capabilities,
            seconds: self.track.forecast(self.capabilities.on_device, &self.estimate, situation),
            accuracy: None,
            incumbent: self.incumbent,
            drawback,
            weight,
            candidate,
        }
    }

    fn strain(&self, Situation { device, low_battery_percent, in_cloud, .. }: &Situation) -> Option<String> {
        let low = low_battery_percent.saturating_add(if *in_cloud { BATTERY_MARGIN } else { 0 });
        match device.battery_percent {
            _ if !self.capabilities.on_device => None,
            _ if device.thermal >= Some(Thermal::Serious) => Some("the device is hot".into()),
            _ if device.charging == Some(true) => None,
            Some(percent) if percent <= low => Some(format!("the battery is at {percent}%")),
            _ => (device.power_saving == Some(true)).then(|| "the device is saving power".into()),
        }
    }
}
