//! The built-in policies. Each takes at least one offer, and gives an index with a reason.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::{Network, Offer, Situation};

/// A change of provider loses its cache and changes the agent's voice, so it must gain this much.
const MARGIN: f32 = 1.2;

type Choice = (usize, String);

pub(super) fn prefer_local(situation: &Situation, offers: &[Offer], budget: Duration) -> Choice {
    let budget = budget.as_secs_f32() * if situation.device.network == Some(Network::Metered) { 2.0 } else { 1.0 };
    among_the_soundest(offers, |sound| {
        let limit = if situation.in_cloud { budget / MARGIN } else { budget };
        let local = || sound.iter().filter(|(_, offer)| offer.capabilities.on_device);
        match local().find(|(_, offer)| offer.seconds.is_none_or(|seconds| seconds <= limit)) {
            Some((index, offer)) => (*index, format!("it is on the device, and {}", expectation(offer))),
            None if local().next().is_none() => (sound[0].0, "it is the first choice off the device".into()),
            None => {
                // Of the remote ones only the first competes, since the app has ranked them.
                let cloud = sound.iter().find(|(_, offer)| !offer.capabilities.on_device);
                let (index, reason) = quickest(&local().chain(cloud).copied().collect::<Vec<_>>());
                (index, format!("the device is too slow for the budget of {budget:.1} s; {reason}"))
            }
        }
    })
}

pub(super) fn prefer_cloud(offers: &[Offer]) -> Choice {
    among_the_soundest(offers, |sound| match sound.iter().find(|(_, offer)| !offer.capabilities.on_device) {
        Some((index, _)) => (*index, "the route prefers the cloud".into()),
        None => (sound[0].0, "it is the first choice on the device".into()),
    })
}

pub(super) fn fastest(offers: &[Offer]) -> Choice {
    among_the_soundest(offers, quickest)
}

/// Chooses among the offers that have least against them, and tells why the others were left out.
fn among_the_soundest(offers: &[Offer], choose: impl Fn(&[(usize, &Offer)]) -> Choice) -> Choice {
    let least = offers.iter().map(|offer| offer.weight).min();
    let (sound, others): (Vec<_>, Vec<_>) =
        offers.iter().enumerate().partition(|(_, offer)| Some(offer.weight) == least);
    let (index, mut reason) = choose(&sound);
    if let Some(drawback) = &offers[index].drawback {
        reason = format!("there is no better choice, although {drawback}");
    }
    for (_, Offer { name, drawback, .. }) in others {
        reason += &format!("; not {name}: {}", drawback.as_deref().unwrap_or_default());
    }
    (index, reason)
}

/// One that was never measured goes first, or it never would be.
fn quickest(offers: &[(usize, &Offer)]) -> Choice {
    let cost = |offer: &Offer| offer.seconds.unwrap_or(0.0) / if offer.incumbent { MARGIN } else { 1.0 };
    let (index, best) =
        offers.iter().fold(offers[0], |best, next| if cost(next.1) < cost(best.1) { *next } else { best });
    let mut reason = format!("it {}", expectation(best));
    for (_, other) in offers.iter().filter(|(other, _)| *other != index) {
        reason += &format!(", and {} {}", other.name, expectation(other));
    }
    (index, reason)
}

fn expectation(offer: &Offer) -> String {
    offer.seconds.map_or("is not measured yet".into(), |seconds| format!("should take {seconds:.1} s"))
}
