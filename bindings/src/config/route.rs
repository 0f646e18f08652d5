//! A run's models, and the choice among them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agentlib::{ModelProvider, ModelRoute};
use serde::Deserialize;

use crate::Maybe;
use crate::callbacks::Platform;
use crate::commands::State;
use crate::fault::Fault;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Model {
    Local(u64),
    #[cfg(feature = "cloud")]
    Cloud(super::cloud::Cloud),
    #[cfg(not(feature = "cloud"))]
    Cloud(serde::de::IgnoredAny),
    Platform(Platform),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Route {
    policy: Policy,
    budget_ms: Option<u64>,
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
}

pub(super) fn providers(models: Vec<Model>, state: &State) -> Result<Vec<Arc<dyn ModelProvider>>, Fault> {
    let provider = |model| -> Result<Arc<dyn ModelProvider>, Fault> {
        match model {
            Model::Local(number) => state.model(number),
            #[cfg(feature = "cloud")]
            Model::Cloud(cloud) => Ok(Arc::new(cloud.build(&state.host)?)),
            #[cfg(not(feature = "cloud"))]
            Model::Cloud(_) => Err(Fault::lacks("cloud")),
            Model::Platform(platform) => Ok(Arc::new(platform.build(&state.host, &state.platforms))),
        }
    };
    models.into_iter().map(provider).collect()
}

impl Route {
    pub(super) fn build(self) -> ModelRoute {
        let route = match self.policy {
            Policy::LocalOnly => ModelRoute::local_only(),
            Policy::PreferLocal => {
                ModelRoute::prefer_local(self.budget_ms.map_or(ModelRoute::DEFAULT_BUDGET, Duration::from_millis))
            }
            Policy::PreferCloud => ModelRoute::prefer_cloud(),
            Policy::Fastest => ModelRoute::fastest(),
        };
        let route = self.measured.into_iter().fold(route, |route, (name, accuracy)| route.measured(name, accuracy));
        route.maybe(self.least_accuracy, ModelRoute::least_accuracy)
    }
}
