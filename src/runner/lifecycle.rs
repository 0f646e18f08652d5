//! What the device does to a run: suspension, memory pressure, battery, network and heat.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use agentlib_core::run::{HookEvent, Input};
use tokio::time::{Instant, timeout};

use super::driver::Request;
use super::mail::collect_mail;
use super::{Runner, Shared, intercept, sources, waiting};
use crate::providers::Providers;
use crate::{DeviceState, Error};

/// The end of a deadline that is kept for closing the store, or a quarter if that is less.
const RELEASE_TIME: Duration = Duration::from_millis(100);

/// How a suspension went. The run is safe on disk in any case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suspension {
    /// How long it took until the run was safe.
    pub committed_in: Duration,
    /// The `OnSuspend` hooks ended in time.
    pub hooks_finished: bool,
    /// The engine stopped in time, having saved its cache if that fitted.
    pub engine_idle: bool,
}

impl Runner {
    /// Call this when the app goes to the background. Within `deadline` it stops the model, commits
    /// the text so far, fires `OnSuspend`, saves the KV cache if there is time, and lets go of every
    /// file lock. Only a store that hangs makes it fail.
    ///
    /// Running tools are left alone, with their time-outs paused. If one ends meanwhile, its result
    /// is committed and the locks are let go again. Nothing new starts until [`wake`](Self::wake).
    pub async fn suspend(&self, deadline: Duration) -> Result<Suspension, Error> {
        let (shared, start) = (self.shared(), Instant::now());
        let left = || deadline.saturating_sub(start.elapsed());
        let newly = !shared.suspended.send_replace(true);
        let held = timeout(deadline, shared.input(Input::Hold)).await;
        let committed_in = start.elapsed();

        let (mut hooks_finished, mut engine_idle) = (false, false);
        if matches!(held, Ok(Ok(()))) {
            let time = left().saturating_sub(RELEASE_TIME.min(deadline / 4));
            let hooks = async {
                if newly {
                    intercept::notify(shared, HookEvent::OnSuspend).await;
                }
            };
            let (hooks, engine) = tokio::join!(timeout(time, hooks), timeout(time, shared.config.quiesce(time)));
            (hooks_finished, engine_idle) = (hooks.is_ok(), engine.is_ok());
        }
        let released = timeout(left(), shared.request(Request::Release)).await;
        held.map_err(|_| Error::Deadline("the run was committed"))??;
        released.map_err(|_| Error::Deadline("the store was closed"))??;
        Ok(Suspension { committed_in, hooks_finished, engine_idle })
    }

    /// Call this when the app is back. It continues the turn, applies waiting pushes and fires
    /// `OnResume`. It fails if another Runner has opened the run meanwhile; then reopen it.
    pub async fn wake(&self) -> Result<(), Error> {
        let shared = self.shared();
        if !shared.suspended.send_replace(false) {
            return Ok(());
        }
        shared.config.all_providers().flat_map(Providers::all).for_each(|provider| provider.reconnect());
        sources::reconnect(shared);
        // Both are queued before anything is awaited, so that a suspension cannot come between.
        let (reclaimed, continued) =
            tokio::join!(biased; shared.request(Request::Reclaim), shared.input(Input::Continue));
        reclaimed.and(continued)?;
        collect_mail(shared).await?;
        if !shared.cold.swap(false, Ordering::Relaxed) {
            intercept::notify(shared, HookEvent::OnResume).await;
        }
        waiting::check_now(shared, true).await;
        Ok(())
    }

    /// Call this when the system wants memory back. It frees the model and fires
    /// `OnMemoryPressure`. A turn in progress then loads it again and goes on where it was, unless
    /// the run is suspended.
    pub async fn memory_pressure(&self) -> Result<(), Error> {
        let shared = self.shared();
        let suspended = || *shared.suspended.borrow();
        if !suspended() {
            shared.input(Input::Hold).await?;
        }
        let unloaded = shared.config.unload();
        shared.unloads.send_replace(());
        // Queued at once, so that dropping this future cannot leave the run held.
        if !suspended() {
            shared.report(Input::Continue);
        }
        unloaded.await;
        intercept::notify(shared, HookEvent::OnMemoryPressure).await;
        Ok(())
    }

    /// Takes new readings, and fires the hooks of those that have changed. One that is left out
    /// stays as it was, and the first of the network or the heat counts as a change. A run that is
    /// paused for lack of a provider tries again, if the change can matter to that.
    pub async fn set_device_state(&self, readings: DeviceState) {
        take_readings(self.shared(), readings).await;
    }
}

pub(super) async fn take_readings(shared: &Arc<Shared>, readings: DeviceState) {
    shared.config.all_providers().for_each(|providers| providers.notice(readings));
    let mut before = DeviceState::default();
    shared.device.send_modify(|known| before = std::mem::replace(known, readings.or(*known)));
    let (now, threshold) = (readings.or(before), shared.config.providers.low_battery_percent);
    if now.network != before.network && before.network.is_some() {
        sources::reconnect(shared);
        waiting::check_soon(shared);
    }
    let was_above = before.battery_percent.is_none_or(|percent| percent > threshold);
    let battery = now.battery_percent.filter(|percent| was_above && *percent <= threshold);
    let events = [
        battery.map(|percent| HookEvent::OnLowBattery { percent }),
        now.network.filter(|_| now.network != before.network).map(|network| HookEvent::OnNetworkChange { network }),
        now.thermal.filter(|_| now.thermal != before.thermal).map(|thermal| HookEvent::OnThermalChange { thermal }),
    ];
    for event in events.into_iter().flatten() {
        intercept::notify(shared, event).await;
    }
    // The charge and the free memory change all the time, and each try may cost a request.
    let more_memory = now.free_memory_bytes > before.free_memory_bytes.map(|bytes| bytes.saturating_add(bytes / 8));
    let telling =
        |state: DeviceState| (state.network, state.background, state.charging, state.power_saving, state.thermal);
    if telling(now) != telling(before) || more_memory {
        // A Runner that has stopped has nothing to try.
        shared.input(Input::Reroute).await.ok();
    }
}
