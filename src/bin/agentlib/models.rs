//! `models`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Mutex;
#[cfg(feature = "tuned")]
use std::sync::{Arc, OnceLock};

#[cfg(feature = "tuned")]
use agentlib::Embedder;
use agentlib::models::{
    CatalogueEntry, DEFAULT_EMBEDDER, DEFAULT_TRANSCRIBER, ENGLISH_EMBEDDER, Hub, ModelInfo, Models, ModelsError,
    Packing, Progress, Purpose, Quant, STARTER_MODEL, Stage, Wait,
};
use agentlib::transport::HttpTransport;
use agentlib::{Sampling, Value, json};
use agentlib_inference::device::total_memory;
use agentlib_models::gguf::Gguf;
use agentlib_models::packed::{Layout, Packed};
use indicatif::{ProgressBar, ProgressStyle};

use crate::args::{Global, ModelChoice, ModelsCommand};
use crate::failure::Failure;
use crate::output::Output;
use crate::setup;

pub(crate) async fn run(global: &Global, command: ModelsCommand, output: &mut Output) -> Result<(), Failure> {
    match command {
        ModelsCommand::List => list(output)?,
        ModelsCommand::Pull(ModelChoice { spec, quant }) => {
            // The user has asked for this very download, so any network will do.
            obtain(global, true, &spec, quant).await?;
            obtain_embedder(global, true, &spec).await;
            let path = library(quant)?.info(&spec)?.path;
            output.item(json!({"path": path.to_string_lossy()}), path.to_string_lossy())?;
        }
        ModelsCommand::Pack { model: ModelChoice { spec, quant }, only } => {
            let packing = if only { Packing::Only } else { Packing::Beside };
            let path =
                match fetching(None, &spec, quant, async |models| models.packing(packing).pack(&spec).await).await? {
                    Err(ModelsError::NotDownloaded(_)) => return Err(not_pulled(&spec)),
                    path => path?,
                };
            output.item(json!({"path": path.to_string_lossy()}), path.to_string_lossy())?;
        }
        ModelsCommand::Path(ModelChoice { spec, quant }) => {
            let path = library(quant)?.path(&spec)?.ok_or_else(|| not_pulled(&spec))?;
            output.item(json!({"path": path.to_string_lossy()}), path.to_string_lossy())?;
        }
        ModelsCommand::Info(ModelChoice { spec, quant }) => {
            let info = match library(quant)?.info(&spec) {
                Err(ModelsError::NotDownloaded(_)) => return Err(not_pulled(&spec)),
                info => serde_json::to_value(with_cache_in_data_dir(info?, global))?,
            };
            let fields = info.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            let lines: Vec<_> = fields
                .map(|(name, value)| format!("{name:14}{}", value.as_str().map_or(value.to_string(), String::from)))
                .collect();
            output.item(&info, lines.join("\n"))?;
        }
        ModelsCommand::Remove { spec } => {
            if !library(None)?.remove(&spec)? {
                return Err(Failure::failed(format!("{spec} is not on this device")));
            }
            output.item(json!({"removed": spec}), format!("Removed {spec}."))?;
        }
    }
    Ok(())
}

/// A run packs a file of the user's own there.
fn with_cache_in_data_dir(mut info: ModelInfo, global: &Global) -> ModelInfo {
    let folder = setup::calibration_dir(global).ok();
    let find = || Packed::find(&Gguf::open(&info.path).ok()?, Some(folder.as_ref()?), Layout::native());
    info.packed_bytes = info.packed_bytes.or_else(|| Some(find()?.bytes()));
    info
}

/// The model's file, fetched with a display of progress if need be. One that is known to be for another `purpose` is not.
pub(crate) async fn pull_for(
    purpose: Purpose,
    global: &Global,
    spec: &str,
    quant: Option<Quant>,
) -> Result<PathBuf, Failure> {
    let entry = CatalogueEntry::of_spec(spec).filter(|_| purpose != Purpose::Projection);
    if let Some((entry, misuse)) = entry.and_then(|entry| Some((entry, entry.purpose.misuse(purpose)?))) {
        let command = if entry.purpose == Purpose::Embedding { "embed" } else { "transcribe" };
        let advice = if purpose == Purpose::Chat { format!("; `agentlib {command}` takes it") } else { String::new() };
        return Err(Failure::failed(format!("{spec} {misuse}{advice}")));
    }
    // The usual advice for a wrong name is about chat models in the cloud.
    let found = library(quant)?
        .path(spec)
        .map_err(|error| if purpose == Purpose::Chat { error.into() } else { Failure::failed(error) });
    if let Some(path) = found? {
        return Ok(path);
    }
    let path = obtain(global, global.allow_metered, spec, quant).await?;
    obtain_embedder(global, global.allow_metered, spec).await;
    Ok(path)
}

/// A chat model of the catalogue comes with the embedders by which it chooses tools and searches, and works without them.
async fn obtain_embedder(global: &Global, allow_metered: bool, spec: &str) {
    if cfg!(feature = "tuned")
        && CatalogueEntry::named(spec).is_some_and(|entry| entry.purpose == Purpose::Chat)
        && obtain_or_note(global, allow_metered, DEFAULT_EMBEDDER, "tools are chosen less well without the embedder")
            .await
        && cfg!(feature = "search")
    {
        obtain_english(global, allow_metered).await;
    }
}

pub(crate) async fn obtain_english(global: &Global, allow_metered: bool) {
    obtain_or_note(global, allow_metered, ENGLISH_EMBEDDER, "a search finds less without the English embedder").await;
}

async fn obtain_or_note(global: &Global, allow_metered: bool, name: &str, loss: &str) -> bool {
    let is_there = obtain(global, allow_metered, name, None).await.is_ok();
    if !is_there {
        writeln!(std::io::stderr(), "note: {loss}. `agentlib models pull {name}` tries again").ok();
    }
    is_there
}

/// The default one, which tool choice, search and memory share.
#[cfg(feature = "tuned")]
pub(crate) fn installed_embedder() -> Option<Arc<Embedder>> {
    static OPEN: OnceLock<Arc<Embedder>> = OnceLock::new();
    open_once(&OPEN, DEFAULT_EMBEDDER)
}

#[cfg(feature = "search")]
pub(crate) fn installed_english() -> Option<Arc<Embedder>> {
    static OPEN: OnceLock<Arc<Embedder>> = OnceLock::new();
    open_once(&OPEN, ENGLISH_EMBEDDER)
}

/// The tool, with the embedders that are installed.
#[cfg(feature = "search")]
pub(crate) fn installed_search() -> Option<agentlib::Search> {
    let search = agentlib::Search::new(installed_embedder()?);
    Some(installed_english().into_iter().fold(search, agentlib::Search::english))
}

#[cfg(feature = "tuned")]
fn open_once(open: &OnceLock<Arc<Embedder>>, name: &str) -> Option<Arc<Embedder>> {
    if open.get().is_none() {
        open.set(Embedder::open(library(None).ok()?.path(name).ok()??).ok()?.into()).ok();
    }
    open.get().cloned()
}

/// The default one, which is fetched if need be.
#[cfg(feature = "memory")]
pub(crate) async fn embedder(global: &Global) -> Result<Arc<Embedder>, Failure> {
    let path = pull_for(Purpose::Embedding, global, DEFAULT_EMBEDDER, None).await?;
    installed_embedder().map_or_else(|| Ok(Embedder::open(path)?.into()), Ok)
}

async fn obtain(global: &Global, allow_metered: bool, spec: &str, quant: Option<Quant>) -> Result<PathBuf, Failure> {
    if let Some(path) = library(quant)?.path(spec)? {
        return Ok(path);
    }
    let smallest = CatalogueEntry::for_memory(Some(0)).name;
    let stand_in =
        CatalogueEntry::named(spec).filter(|entry| entry.name != STARTER_MODEL && entry.purpose == Purpose::Chat).map(
            |entry| {
                if entry.name == smallest { format!("the starter model, {STARTER_MODEL}") } else { smallest.into() }
            },
        );
    match fetching(hub(global, allow_metered)?, spec, quant, async |models| models.pull(spec).await).await? {
        Err(error @ (ModelsError::Refused(_) | ModelsError::Network(_) | ModelsError::NotDownloaded(_)))
            if stand_in.is_some() =>
        {
            Err(Failure::failed(format!("{error}, or use {}", stand_in.unwrap_or_default())))
        }
        pulled => pulled.map_err(failure),
    }
}

/// The name of the best model for this device that can be had. It is fetched if need be.
pub(crate) async fn choose(global: &Global, quant: Option<Quant>) -> Result<&'static str, Failure> {
    let choice = match library(quant)?.choose(total_memory()).await {
        Ok(installed) if installed.missed.is_empty() => installed,
        _ => {
            let hub = hub(global, global.allow_metered)?;
            let before = library(quant)?.installed()?.len();
            let choice =
                fetching(hub, "", quant, async |models| models.choose(total_memory()).await).await?.map_err(failure)?;
            if library(quant)?.installed()?.len() > before {
                obtain_embedder(global, global.allow_metered, choice.entry.name).await;
            }
            choice
        }
    };
    if let Some((best, reason)) = choice.missed.first() {
        let name = choice.entry.name;
        let instead =
            if name == STARTER_MODEL { format!("the starter model, {name}, which is weak,") } else { name.into() };
        let retry = format!("`agentlib models pull {}` tries again", best.name);
        writeln!(std::io::stderr(), "note: using {instead} in place of {}: {reason}. {retry}", best.name).ok();
    }
    Ok(choice.entry.name)
}

/// There is none while the device is offline.
fn hub(global: &Global, allow_metered: bool) -> Result<Option<Hub>, Failure> {
    if global.offline {
        return Ok(None);
    }
    let hub = Hub::from_env(HttpTransport::new()?);
    Ok(Some(if allow_metered { hub.allow_metered() } else { hub }))
}

fn failure(error: ModelsError) -> Failure {
    match error {
        ModelsError::Metered(what) => Failure::failed(format!(
            "{what} is not downloaded on a network that may be metered; use Wi-Fi, or give --allow-metered"
        )),
        error => error.into(),
    }
}

/// Does `work` with the hub at hand, and shows its progress.
async fn fetching<T>(
    hub: Option<Hub>,
    spec: &str,
    quant: Option<Quant>,
    work: impl AsyncFnOnce(Models) -> T,
) -> Result<T, Failure> {
    let models = hub.into_iter().fold(library(quant)?, Models::hub);
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?);
    let (shown, name, last_stage) = (bar.clone(), spec.to_owned(), Mutex::new(None));
    let show = move |Progress { stage, done, total, chosen, waiting, resumes_in, .. }| {
        if let Some(reason) = waiting.and_then(reason_to_tell) {
            let length = resumes_in.map(|length| format!(" {} s", length.as_secs_f32().ceil())).unwrap_or_default();
            shown.suspend(|| writeln!(std::io::stderr(), "Waiting{length} {reason}").ok());
        }
        // Until the files have been listed, there is nothing else to show.
        if total == 0 {
            return;
        }
        if last_stage.lock().is_ok_and(|mut last| last.replace((stage, chosen)) != Some((stage, chosen))) {
            let name = chosen.unwrap_or(&name);
            let message = match stage {
                Stage::Download => format!("Downloading {name}"),
                Stage::Pack => format!("Packing {name}"),
                _ => format!("Converting {name}"),
            };
            if !std::io::stderr().is_terminal() {
                writeln!(std::io::stderr(), "{message} ({})", size(total)).ok();
            }
            shown.reset();
            shown.set_length(total);
            shown.set_message(message);
        }
        shown.set_position(done);
    };
    let outcome = work(models.on_progress(show)).await;
    bar.finish_and_clear();
    Ok(outcome)
}

/// A retry is over before it could be read.
fn reason_to_tell(wait: Wait) -> Option<&'static str> {
    match wait {
        Wait::RateLimit => Some("for the hub's rate limit"),
        Wait::OtherPull => Some("for another pull of this model"),
        _ => None,
    }
}

/// The installed models, and then the rest of the catalogue.
fn list(output: &mut Output) -> Result<(), Failure> {
    let installed = library(None)?.installed()?;
    for model in &installed {
        let path = model.path.to_string_lossy();
        let (mut item, about) =
            CatalogueEntry::named(&model.name).map_or((json!({"name": model.name}), String::new()), describe);
        (item["installed"], item["bytes"], item["path"]) = (true.into(), model.bytes.into(), json!(path));
        let row = format!("{:19} {:>8}  {path}\n{:30}{about}", model.name, size(model.bytes), "");
        output.item(item, row.trim_end())?;
    }
    for entry in CatalogueEntry::all().filter(|entry| installed.iter().all(|model| model.name != entry.name)) {
        let (item, about) = describe(entry);
        output.item(item, format!("{:19} {:>5} MB  {about}", entry.name, entry.megabytes))?;
    }
    Ok(())
}

fn describe(entry: &CatalogueEntry) -> (Value, String) {
    let CatalogueEntry { name, repository, description, licence, licence_limits, device_gigabytes, tested, .. } =
        *entry;
    let settings = |thinking| {
        let Sampling { temperature, top_p, top_k, repetition_penalty, presence_penalty, .. } = entry.sampling(thinking);
        // Widened as it is, 0.7 would show as 0.699999988079071.
        let short = |value: f32| (f64::from(value) * 1000.0).round() / 1000.0;
        json!({
            "temperature": short(temperature), "top_p": short(top_p), "top_k": top_k,
            "repetition_penalty": short(repetition_penalty), "presence_penalty": short(presence_penalty),
        })
    };
    let is_default = name == CatalogueEntry::for_memory(total_memory()).name;
    let (sampling, for_thinking) = (entry.purpose == Purpose::Chat).then(|| (settings(false), settings(true))).unzip();
    let item = json!({
        "name": name, "purpose": entry.purpose, "installed": false, "bytes": u64::from(entry.megabytes) * 1_000_000, "repository": repository,
        "commit": entry.commit(),
        "licence": licence, "licence_limits": licence_limits, "device_gigabytes": device_gigabytes, "tested": tested,
        "default": is_default, "sampling": sampling, "sampling_for_thinking": for_thinking,
    });
    let limits = licence_limits.map(|limits| format!(": {limits}")).unwrap_or_default();
    let run = if tested { "tested" } else { "untested" };
    let default = match name {
        DEFAULT_EMBEDDER => "; the default of `embed`",
        DEFAULT_TRANSCRIBER => "; the default of `transcribe`",
        _ if is_default => "; the default here",
        _ => "",
    };
    (item, format!("{description}; for {device_gigabytes} GB; {run}{default} ({licence}{limits})"))
}

pub(crate) fn library(quant: Option<Quant>) -> Result<Models, ModelsError> {
    Ok(quant.into_iter().fold(Models::in_default_folder()?, Models::quant))
}

fn not_pulled(spec: &str) -> Failure {
    Failure::failed(format!("{spec} is not on this device; get it with `agentlib models pull {spec}`"))
}

fn size(bytes: u64) -> String {
    format!("{} MB", bytes.div_ceil(1_000_000))
}
