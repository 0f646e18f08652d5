//! `doctor`.

use agentlib::models::{CatalogueEntry, ModelsError, STARTER_MODEL};
use agentlib::models::{Plan, Reading};
use agentlib::{AgentSpec, EngineKind, ModelProvider, json};
use agentlib_inference::device::{Cores, available_memory, cpu_features, total_memory};

use crate::args::{DoctorFlags, Global};
use crate::failure::Failure;
use crate::output::Output;
use crate::{device, models, route};

pub(crate) async fn run(global: &Global, mut flags: DoctorFlags, output: &mut Output) -> Result<(), Failure> {
    let (cores, features, engines) = (Cores::get(), cpu_features(), EngineKind::built_in());
    let (total, available) = (total_memory(), available_memory());
    let mut facts = json!({
        "cpu_features": features, "cores": cores.count, "big_cores": cores.big, "kernels": null,
        "memory_bytes": total, "available_memory_bytes": available, "engines": engines,
    });
    let big = if cores.big.is_empty() { "all alike".into() } else { format!("of which {:?} are big", cores.big) };
    let mut lines = vec![
        format!("CPU      {}: {}", std::env::consts::ARCH, features.join(" ")),
        format!("Cores    {}, {big}", cores.count),
        format!("Memory   {}, of which {} are free", mebibytes(total), mebibytes(available)),
        format!("Engines  {}", engines.iter().map(EngineKind::to_string).collect::<Vec<_>>().join(", ")),
    ];
    #[cfg(feature = "tuned")]
    {
        let kernels = agentlib_inference::engines::kernels()?;
        facts["kernels"] = kernels.into();
        lines.push(format!("Kernels  {kernels}"));
    }
    #[cfg(feature = "llama")]
    {
        let devices = agentlib_inference::engines::llama_devices().unwrap_or_else(|error| vec![error.to_string()]);
        lines.push(format!("Llama    {}", devices.join(", ")));
        facts["llama_devices"] = devices.into();
    }

    let state = device::overrides(global, &flags.models).or(device::read());
    facts["device"] = json!(state);
    let known = facts["device"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| !value.is_null() && *name != "free_memory_bytes");
    let known: Vec<_> = known.map(|(name, value)| format!("{name} {}", value.to_string().trim_matches('"'))).collect();
    lines.push(format!("Device   {}", if known.is_empty() { "no readings".into() } else { known.join(", ") }));

    let suited = CatalogueEntry::for_memory(total).name;
    facts["default_model"] = suited.into();
    lines.push(format!("Suits    {suited}"));
    // It downloads only a model that was asked for by name.
    if flags.models.model.is_empty() {
        match models::library(flags.models.quant)?.choose(total).await {
            Ok(installed) => flags.models.model.push(installed.entry.name.into()),
            Err(ModelsError::NotDownloaded(_)) => {
                let advice = format!("get {suited} or the starter model, {STARTER_MODEL}, with `agentlib models pull`");
                lines.push(format!("Model    none; {advice}, or give --model"));
                return Ok(output.item(facts, lines.join("\n"))?);
            }
            Err(error) => return Err(error.into()),
        }
    }
    let listed = route::open(global, &flags.models, false, |model| model).await?;
    let mut models = Vec::new();
    for model in &listed.local {
        if flags.recalibrate || model.readings().is_empty() {
            output.note(&format!("Calibrating {}, which takes a few seconds.", model.name()));
        }
        model.calibrate(flags.recalibrate).await?;
        let (readings, plan) = (model.readings(), model.plan()?);
        lines.extend(describe(model.name(), &readings, plan));
        models.push(json!({"model": model.name(), "calibration": readings, "choice": plan}));
    }
    facts["models"] = models.into();
    let config = listed.config(AgentSpec::new("doctor", ""), global, &flags.models);
    let pick = config.preview_route("Hello".into()).await;
    facts["route"] = pick.as_ref().map_or_else(
        |error| json!({"error": error.to_string()}),
        |(provider, reason)| json!({"provider": provider, "reason": reason}),
    );
    lines.push(format!(
        "\nRoute    {}",
        pick.map_or_else(|error| error.to_string(), |(provider, reason)| format!("{provider}: {reason}"))
    ));
    Ok(output.item(facts, lines.join("\n"))?)
}

fn describe(
    name: &str,
    readings: &[Reading],
    Plan { engine, threads, step_threads, held_bytes, peak_bytes, .. }: Plan,
) -> Vec<String> {
    let mut lines = vec![format!("\nModel    {name}\n\nengine      threads  prefill/s  decode/s  batches of 2, 4, 8")];
    lines.extend(readings.iter().map(row));
    let [held, peak] = [held_bytes, peak_bytes].map(|bytes| mebibytes(Some(bytes)));
    let fewer = if step_threads < threads { format!(", and {step_threads} for a single token") } else { String::new() };
    lines.push(format!("\nChoice   {engine} with --threads {threads}{fewer}"));
    lines.push(format!("Needs    {held} with the context full, and {peak} with the mapped weights"));
    lines
}

fn row(&Reading { engine, threads, decode_tps, prefill_tps, batch_costs, gpu_layers, .. }: &Reading) -> String {
    let costs = batch_costs.iter().flatten().map(|cost| format!("{cost:.1}")).collect::<Vec<_>>().join(", ");
    let figures = match prefill_tps {
        Some(prefill_tps) => format!("{prefill_tps:>9.0}  {decode_tps:>8.1}  {costs}"),
        None if decode_tps > 0.0 => "dropped as too slow".into(),
        None => "cannot run it".into(),
    };
    let offloaded = gpu_layers.map(|layers| format!("; {layers} layers on the GPU")).unwrap_or_default();
    format!("{engine:11} {threads:>7}  {}{offloaded}", figures.trim_end())
}

fn mebibytes(bytes: Option<u64>) -> String {
    bytes.map_or("unknown".into(), |bytes| format!("{} MiB", bytes >> 20))
}
