//! A route that the host decides.

use std::time::Duration;

use agentlib::{ModelRoute, Network, Thermal, route};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Callback;

/// As for a hook.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// What a custom route decides by.
#[derive(Serialize)]
struct Situation {
    /// The models that can serve the turn, of which there is at least one.
    offers: Vec<Offer>,
    /// Whether the agent has tools.
    needs_tools: bool,
    /// Whether the user's last message has a picture.
    needs_images: bool,
    /// About how many tokens the instructions, the tools and the current request take.
    context_tokens: u32,
    /// Whether the run's last choice was not on the device.
    in_cloud: bool,
    /// The battery's charge, if the app has reported it.
    battery_percent: Option<u8>,
    /// Likewise, whether the device is plugged in.
    charging: Option<bool>,
    /// Likewise, how hot it is.
    thermal: Option<Thermal>,
    /// Likewise, how it is connected.
    network: Option<Network>,
}

/// A model that can serve the turn.
#[derive(Serialize)]
struct Offer {
    /// Its name.
    name: String,
    /// Whether its requests stay on the device.
    on_device: bool,
    /// How long the turn should take, unless it is on the device and was never measured.
    seconds: Option<f32>,
    /// The share of an evaluation that it got right, if the app has said.
    accuracy: Option<f32>,
    /// Whether it was the run's last choice.
    incumbent: bool,
    /// What speaks against it, such as a recent failure or a low battery.
    drawback: Option<String>,
}

#[derive(Deserialize)]
struct Choice {
    provider: String,
    reason: String,
}

/// A host that fails, is late or names no offer has chosen none, which pauses the run.
pub(crate) fn host_route(choose: Callback) -> ModelRoute {
    ModelRoute::asking(move |route::Situation { needs, device, in_cloud, .. }, offers| {
        let offer = |route::Offer { name, capabilities, seconds, accuracy, incumbent, drawback, .. }| Offer {
            name,
            on_device: capabilities.on_device,
            seconds,
            accuracy,
            incumbent,
            drawback,
        };
        let situation = Situation {
            offers: offers.iter().cloned().map(offer).collect(),
            needs_tools: needs.tools,
            needs_images: needs.images,
            context_tokens: needs.context_tokens,
            in_cloud: *in_cloud,
            battery_percent: device.battery_percent,
            charging: device.charging,
            thermal: device.thermal,
            network: device.network,
        };
        let asked = choose.call::<Option<Choice>>(json!(situation));
        Box::pin(async move {
            let Choice { provider, reason } = tokio::time::timeout(TIME_LIMIT, asked).await.ok()?.ok()??;
            Some((situation.offers.iter().position(|offer| offer.name == provider)?, reason))
        })
    })
}
