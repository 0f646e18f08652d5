//! The folder of models, and downloads into it.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use agentlib::Network;
use agentlib::models::{Hub, Models, ModelsError, NetworkWatch, Packing, Progress, Quant, Stage, total_memory};
use agentlib::transport::HttpTransport;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Items, Reply, State, blocking};
use crate::Maybe;
use crate::fault::Kind;

/// Often enough for a progress bar.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How long a phone may take to first say which network it is on.
const FIRST_REPORT: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Pull(Pull),
    List {},
    Remove { spec: String },
    SetMemoryBudget { bytes: Option<u64> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pull {
    spec: Option<String>,
    quant: Option<String>,
    packing: Option<Packing>,
    endpoint: Option<String>,
    token: Option<String>,
    #[serde(default)]
    only_unmetered: bool,
    #[serde(default)]
    allow_metered: bool,
    memory_bytes: Option<u64>,
}

pub(super) async fn run(state: &State, folder: Option<PathBuf>, command: Command, items: &Items<'_>) -> Reply {
    let models = folder.map_or_else(Models::in_default_folder, |folder| Ok(Models::new(folder)))?;
    match command {
        Command::Pull(pull) => pull.run(state, models, items).await,
        Command::Remove { spec } => blocking(move || Ok(models.remove(&spec)?.into())).await,
        Command::SetMemoryBudget { bytes } => {
            agentlib::models::set_memory_budget(bytes);
            Ok(Value::Null)
        }
        Command::List {} => {
            let installed = blocking(move || Ok(models.installed()?)).await?;
            Ok(installed
                .iter()
                .map(|it| json!({"name": it.name, "path": it.path.to_string_lossy(), "bytes": it.bytes}))
                .collect())
        }
    }
}

impl Pull {
    async fn run(self, state: &State, models: Models, items: &Items<'_>) -> Reply {
        let transport = blocking(|| HttpTransport::new().map_err(|error| Kind::System.because(error))).await?;
        let quant =
            self.quant.map(|quant| quant.parse::<Quant>()).transpose().map_err(|error| Kind::Config.because(error))?;
        let (network, (reports, mut progress)) = (NetworkWatch::default(), watch::channel(None));
        // The environment's token is for the environment's hub.
        let hub = match self.endpoint {
            Some(endpoint) => Hub::new(transport).endpoint(endpoint),
            None => Hub::from_env(transport),
        };
        let hub = (hub.maybe(self.token, Hub::token).network(network.clone()))
            .when(self.allow_metered, Hub::allow_metered)
            .when(self.only_unmetered, |hub| hub.only_unmetered(network.clone()));
        let report = move |at| reports.send_modify(|last| *last = Some(at));
        let models =
            models.hub(hub).maybe(quant, Models::quant).maybe(self.packing, Models::packing).on_progress(report);
        let was_unreported = state.device.borrow().network.is_none();
        let fetching = async {
            let attempt = || fetch(&models, self.spec.as_deref(), self.memory_bytes);
            let outcome = attempt().await;
            // An app starts its readings and its pull together, and an unknown network counts as metered.
            if was_unreported
                && matches!(outcome, Err(ModelsError::Metered(_)))
                && let Some(reported) = first_report(state).await
            {
                network.set(reported);
                return attempt().await;
            }
            outcome
        };
        let outcome = tokio::select! {
            biased;
            never = follow_network(state, &network) => match never {},
            outcome = fetching => outcome,
            never = show(&mut progress, items) => match never {},
        };
        show_latest(&mut progress, items).await;
        Ok(outcome?)
    }
}

async fn fetch(models: &Models, spec: Option<&str>, memory: Option<u64>) -> Result<Value, ModelsError> {
    let Some(spec) = spec else {
        let choice = models.choose(memory.or_else(total_memory)).await?;
        let missed: Value =
            choice.missed.iter().map(|(entry, reason)| json!({"name": entry.name, "reason": reason})).collect();
        return Ok(json!({"name": choice.entry.name, "path": choice.path.to_string_lossy(), "missed": missed}));
    };
    Ok(json!({"path": models.pull(spec).await?.to_string_lossy(), "name": spec, "missed": []}))
}

async fn first_report(state: &State) -> Option<Network> {
    let mut device = state.device.subscribe();
    tokio::time::timeout(FIRST_REPORT, device.wait_for(|device| device.network.is_some())).await.ok()?.ok()?.network
}

async fn follow_network(state: &State, network: &NetworkWatch) -> Infallible {
    let mut device = state.device.subscribe();
    loop {
        if let Some(reported) = device.borrow_and_update().network {
            network.set(reported);
        }
        device.changed().await.ok();
    }
}

async fn show(progress: &mut watch::Receiver<Option<Progress>>, items: &Items<'_>) -> Infallible {
    loop {
        if progress.changed().await.is_ok() {
            progress.mark_changed();
        }
        show_latest(progress, items).await;
        tokio::time::sleep(PROGRESS_INTERVAL).await;
    }
}

async fn show_latest(progress: &mut watch::Receiver<Option<Progress>>, items: &Items<'_>) {
    let news = Some(progress.borrow_and_update()).filter(watch::Ref::has_changed).and_then(|latest| *latest);
    if let Some(Progress { stage, done, total, waiting, resumes_in, .. }) = news {
        let stage = match stage {
            Stage::Convert => "convert",
            Stage::Pack => "pack",
            _ => "download",
        };
        let resumes_in = resumes_in.map(|length| length.as_millis() as u64);
        let item =
            json!({"stage": stage, "done": done, "total": total, "waiting": waiting, "resumes_in_ms": resumes_in});
        items.send(item).await;
    }
}
