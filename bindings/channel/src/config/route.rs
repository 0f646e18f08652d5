//! A run's models, and the choice among them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agentlib::{ModelProvider, ModelRoute};
use serde::Deserialize;

use crate::Maybe;
use crate::callbacks::{Platform, host_route};
use crate::commands::State;
use crate::fault::{Fault, Kind};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Model {
    Local(u64),
    #[cfg(feature = "cloud")]
    Cloud(super::cloud::Cloud),
    #[cfg(not(feature = "cloud"))]
    Cloud(serde::de::IgnoredAny),
    Platform(Platform),
    Scripted(super::scripted::Scripted),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Route {
    policy: Policy,
    budget_ms: Option<u64>,
    choose: Option<u64>,
    #[serde(default)]
    measured: BTreeMap<String, f32>,
    least_accuracy: Option<f32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Policy {
    LocalOnly,
    PreferLocal,
    PreferCloud,
    Fastest,
    Custom,
}

pub(super) fn providers(models: Vec<Model>, state: &State) -> Result<Vec<Arc<dyn ModelProvider>>, Fault> {
    models.into_iter().map(|model| model.build(state)).collect()
}

impl Model {
    pub(crate) fn build(self, state: &State) -> Result<Arc<dyn ModelProvider>, Fault> {
        match self {
            Self::Local(number) => state.model(number),
            #[cfg(feature = "cloud")]
            Self::Cloud(cloud) => Ok(Arc::new(cloud.build(&state.host)?)),
            #[cfg(not(feature = "cloud"))]
            Self::Cloud(_) => Err(Fault::lacks("cloud")),
            Self::Platform(platform) => Ok(Arc::new(platform.build(&state.host, &state.platforms))),
            Self::Scripted(scripted) => Ok(Arc::new(scripted.build())),
        }
    }
}

impl Route {
    pub(super) fn build(self, state: &State) -> Result<ModelRoute, Fault> {
        let route = match self.policy {
            Policy::LocalOnly => ModelRoute::local_only(),
            Policy::PreferLocal => {
                ModelRoute::prefer_local(self.budget_ms.map_or(ModelRoute::DEFAULT_BUDGET, Duration::from_millis))
            }
            Policy::PreferCloud => ModelRoute::prefer_cloud(),
            Policy::Fastest => ModelRoute::fastest(),
            Policy::Custom => {
                let choose = self.choose.ok_or_else(|| Kind::Config.because("a custom route needs `choose`"))?;
                host_route(state.host.callback(choose))
            }
        };
        let route = self.measured.into_iter().fold(route, |route, (name, accuracy)| route.measured(name, accuracy));
        Ok(route.maybe(self.least_accuracy, ModelRoute::least_accuracy))
    }
}
