use alloc::string::{String, ToString};

use super::*;
use crate::provider::{Estimate, ModelError};
use crate::run::Usage;

const SECOND: Duration = Duration::from_secs(1);

/// A local model that needs `seconds` for the turn, and a cloud that was never measured.
fn pair(seconds: f32) -> [Candidate; 2] {
    let mut candidates = ["local", "cloud"].map(|name| Candidate { name: name.into(), ..Candidate::default() });
    candidates[0].capabilities.on_device = true;
    candidates[0].estimate.decode_tps = Some(60.0 / seconds);
    candidates
}

fn on(device: DeviceState) -> Situation {
    let needs = Needs { answer_tokens: 60.0, ..Needs::default() };
    Situation { needs, device, low_battery_percent: 20, ..Situation::default() }
}

fn pick(route: &ModelRoute, situation: &Situation, candidates: &[Candidate]) -> String {
    match route.decide(situation, candidates) {
        Ok(decision) => format!("{}: {}", candidates[decision.candidate].name, decision.reason),
        Err(obstacles) => format!("none: {}", obstacles.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")),
    }
}

#[track_caller]
fn assert_picks(picked: String, name: &str, reason: &str) {
    assert!(picked.starts_with(name) && picked.contains(reason), "{picked}");
}

#[test]
fn prefer_local_leaves_a_device_that_is_weak_hot_or_nearly_empty() {
    let (route, unknown) = (ModelRoute::prefer_local(5 * SECOND), DeviceState::default());
    let cases = [
        (unknown, 4.0, "local", "should take 4.0 s"),
        (unknown, 8.0, "cloud", "too slow for the budget of 5.0 s"),
        (unknown.network(Network::Metered), 8.0, "local", "should take 8.0 s"),
        (unknown.battery(100), 1.0, "local", "on the device"),
        (unknown.battery(5), 1.0, "cloud", "the battery is at 5%"),
        (unknown.battery(5).charging(true), 1.0, "local", "on the device"),
        (unknown.battery(5).network(Network::Offline), 99.0, "local", "not cloud: the device is offline"),
        (unknown.power_saving(true), 1.0, "cloud", "saving power"),
        (unknown.thermal(Thermal::Fair), 1.0, "local", "on the device"),
        (unknown.thermal(Thermal::Serious).charging(true), 1.0, "cloud", "the device is hot"),
    ];
    for (device, seconds, name, reason) in cases {
        assert_picks(pick(&route, &on(device), &pair(seconds)), name, reason);
    }
    assert_picks(pick(&ModelRoute::prefer_local(SECOND), &on(unknown), &pair(1.5)), "local", "cloud should take 1.8 s");
}

#[test]
fn what_a_provider_cannot_do_rules_it_out_under_every_policy() {
    type Change = fn(&mut Situation, &mut Candidate);
    let cases: [(Change, &str); 6] = [
        (|situation, _| situation.needs.images = true, "takes no images"),
        (|situation, local| (situation.needs.tools, local.capabilities.tools) = (true, false), "calls no tools"),
        (
            |situation, local| {
                (situation.needs.structured_output, local.capabilities.structured_output) = (true, false)
            },
            "structured",
        ),
        (
            |situation, local| (situation.device.background, local.capabilities.background) = (Some(true), false),
            "background",
        ),
        (
            |situation, local| {
                (situation.device.free_memory_bytes, local.estimate.memory_bytes) = (Some(1 << 20), 3 << 20)
            },
            "needs 3 MiB",
        ),
        (|_, local| local.estimate = Estimate::unavailable("it is still downloading"), "downloading"),
    ];
    for (change, reason) in cases {
        let (mut situation, mut candidates) = (on(DeviceState::default()), pair(0.1));
        candidates[1].capabilities.images = true;
        change(&mut situation, &mut candidates[0]);
        for route in [
            ModelRoute::prefer_local(SECOND),
            ModelRoute::fastest(),
            ModelRoute::custom(|_, _| Some((0, "first".into()))),
        ] {
            assert_picks(pick(&route, &situation, &candidates), "cloud", reason);
            let private = Situation { needs: Needs { local_only: true, ..situation.needs }, ..situation.clone() };
            assert_picks(pick(&route, &private, &candidates), "none", "cloud: the run is local-only");
        }
        assert_picks(pick(&ModelRoute::local_only(), &situation, &candidates), "none", reason);
    }
}

#[test]
fn a_model_that_was_never_measured_gets_the_turn_and_is_judged_by_it() {
    for route in [ModelRoute::fastest(), ModelRoute::prefer_local(5 * SECOND)] {
        let (situation, mut candidates) = (on(DeviceState::default()), pair(1.0));
        candidates[0].estimate = Estimate { uncached_tokens: 100, ..Estimate::default() };
        assert_picks(pick(&route, &situation, &candidates), "local", "not measured yet");
        let timing = Timing { first: 20 * SECOND, rest: 3 * SECOND, usage: Usage::new(600, 100, 30) };
        candidates[0].track.succeeded(Duration::ZERO, true, &Estimate::default(), timing);
        assert_picks(pick(&route, &situation, &candidates), "cloud", "local should take 10.0 s");
    }
}

#[test]
fn readings_that_waver_around_a_threshold_change_the_provider_once() {
    let changes = |route: ModelRoute, readings: [(u8, f32); 2]| {
        let (mut last, mut changes) = (0, 0);
        for (battery, seconds) in readings.into_iter().cycle().take(20) {
            let (mut situation, mut candidates) = (on(DeviceState::default().battery(battery)), pair(seconds));
            (candidates[last].incumbent, situation.in_cloud) = (true, last == 1);
            let next = route.decide(&situation, &candidates).unwrap().candidate;
            changes += usize::from(core::mem::replace(&mut last, next) != next);
        }
        changes
    };
    assert_eq!(changes(ModelRoute::prefer_local(5 * SECOND), [(20, 1.0), (22, 1.0)]), 1);
    assert_eq!(changes(ModelRoute::prefer_local(5 * SECOND), [(90, 5.3), (90, 4.7)]), 1);
    assert_eq!(changes(ModelRoute::fastest(), [(90, 2.3), (90, 1.7)]), 1);
    assert_eq!(changes(ModelRoute::fastest(), [(90, 4.0), (90, 1.0)]), 20);
}

#[test]
fn a_provider_that_failed_rests_for_longer_each_time_and_is_then_tried_again() {
    let (route, mut candidates) = (ModelRoute::prefer_cloud(), pair(1.0));
    let at = |seconds: u32| Situation { now: seconds * SECOND, ..on(DeviceState::default()) };
    let mut now = 0;
    for rest in [15, 30, 60, 120, 240, 300, 300] {
        candidates[1].track.failed(now * SECOND, &ModelError::unavailable("HTTP 529"));
        now += rest;
        assert_picks(pick(&route, &at(now - 1), &candidates), "local", "just failed (HTTP 529)");
        assert_picks(pick(&route, &at(now - 1), &candidates[1..]), "cloud", "the only provider");
        assert_picks(pick(&route, &at(now), &candidates), "cloud", "prefers the cloud");
    }
    candidates[1].track.failed(now * SECOND, &ModelError::overflow(2, 1));
    assert_picks(pick(&route, &at(now), &candidates), "cloud", "prefers the cloud");
}

#[test]
fn a_model_that_scored_badly_is_avoided_for_tools_while_a_better_one_can_serve() {
    let (route, mut situation) = (ModelRoute::prefer_local(5 * SECOND), on(DeviceState::default()));
    let weak = route.clone().measured("local", 0.6);
    assert_picks(pick(&weak, &situation, &pair(1.0)), "local", "on the device");
    situation.needs.tools = true;
    assert_picks(pick(&weak, &situation, &pair(1.0)), "cloud", "not local: it got 60% of its evaluation right");
    assert_picks(pick(&weak.clone().least_accuracy(0.5), &situation, &pair(1.0)), "local", "on the device");
    assert_picks(pick(&weak.clone().measured("cloud", 0.4), &situation, &pair(1.0)), "local", "not cloud: it got 40%");
    assert_picks(pick(&route.measured("local", 0.8), &situation, &pair(1.0)), "local", "on the device");
    situation.device = situation.device.network(Network::Offline);
    assert_picks(pick(&weak, &situation, &pair(1.0)), "local", "offline");
}
