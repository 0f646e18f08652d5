//! `models`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use agentlib::json;
use agentlib::models::{CATALOGUE, Hub, Models, ModelsError, Progress, Quant, Stage};
use agentlib::transport::HttpTransport;
use indicatif::{ProgressBar, ProgressStyle};

use crate::args::{Global, ModelChoice, ModelsCommand};
use crate::failure::Failure;
use crate::output::Output;

pub(crate) async fn run(global: &Global, command: ModelsCommand, output: &mut Output) -> Result<(), Failure> {
    match command {
        ModelsCommand::List => list(output)?,
        ModelsCommand::Pull(ModelChoice { spec, quant }) => {
            pull(global, &spec, quant).await?;
            let path = library(quant)?.info(&spec)?.path;
            output.item(json!({"path": path.to_string_lossy()}), path.to_string_lossy())?;
        }
        ModelsCommand::Path(ModelChoice { spec, quant }) => {
            let path = library(quant)?.path(&spec)?.ok_or_else(|| not_pulled(&spec))?;
            output.item(json!({"path": path.to_string_lossy()}), path.to_string_lossy())?;
        }
        ModelsCommand::Info(ModelChoice { spec, quant }) => {
            let info = match library(quant)?.info(&spec) {
                Err(ModelsError::NotDownloaded(_)) => return Err(not_pulled(&spec)),
                info => serde_json::to_value(info?)?,
            };
            let fields = info.as_object().into_iter().flatten();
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

/// The model's file, fetched with a display of progress if need be.
pub(crate) async fn pull(global: &Global, spec: &str, quant: Option<Quant>) -> Result<PathBuf, Failure> {
    let mut models = library(quant)?;
    if let Some(path) = models.path(spec)? {
        return Ok(path);
    }
    if !global.offline {
        models = models.hub(Hub::from_env(HttpTransport::new()?));
    }
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?);
    let (shown, name, last_stage) = (bar.clone(), spec.to_owned(), Mutex::new(None));
    let show = move |Progress { stage, done, total, .. }| {
        if last_stage.lock().is_ok_and(|mut last| last.replace(stage) != Some(stage)) {
            let message = format!("{} {name}", if stage == Stage::Download { "Downloading" } else { "Converting" });
            if !std::io::stderr().is_terminal() {
                writeln!(std::io::stderr(), "{message} ({})", size(total)).ok();
            }
            shown.reset();
            shown.set_length(total);
            shown.set_message(message);
        }
        shown.set_position(done);
    };
    let pulled = models.on_progress(show).pull(spec).await;
    bar.finish_and_clear();
    Ok(pulled?)
}

fn list(output: &mut Output) -> Result<(), Failure> {
    let installed = library(None)?.installed()?;
    for model in &installed {
        let path = model.path.to_string_lossy();
        let item = json!({"name": model.name, "installed": true, "bytes": model.bytes, "path": path});
        output.item(item, format!("{:14} {:>8}  {path}", model.name, size(model.bytes)))?;
    }
    for entry in CATALOGUE.iter().filter(|entry| installed.iter().all(|model| model.name != entry.name)) {
        let item = json!({"name": entry.name, "installed": false, "repository": entry.repository, "licence": entry.licence, "tested": entry.tested});
        let caveat = if entry.tested { "" } else { "; untested" };
        output
            .item(item, format!("{:14} {:>8}  {} ({}{caveat})", entry.name, "-", entry.description, entry.licence))?;
    }
    Ok(())
}

pub(crate) fn library(quant: Option<Quant>) -> Result<Models, ModelsError> {
    Ok(Models::in_default_folder()?.quant(quant.unwrap_or_default()))
}

fn not_pulled(spec: &str) -> Failure {
    Failure::failed(format!("{spec} is not on this device; get it with `agentlib models pull`"))
}

fn size(bytes: u64) -> String {
    format!("{} MB", bytes.div_ceil(1_000_000))
}
