//! `doctor`.

use agentlib::models::{Quant, STARTER_MODEL};
use agentlib::{EngineKind, LocalModel, Plan, Reading, json};
use agentlib_inference::device::{self, Cores};

use crate::args::{DoctorFlags, Global};
use crate::failure::Failure;
use crate::output::Output;
use crate::{models, setup};

pub(crate) async fn run(global: &Global, flags: DoctorFlags, output: &mut Output) -> Result<(), Failure> {
    let (cores, features, engines) = (Cores::get(), device::cpu_features(), EngineKind::built_in());
    let (total, available) = (device::total_memory(), device::available_memory());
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

    let spec = flags.model.as_deref().unwrap_or(STARTER_MODEL);
    let Some(model) = open(global, &flags, spec, flags.quant).await? else {
        lines.push(format!("Model    none; get one with `agentlib models pull {spec}`, or give --model"));
        return Ok(output.item(facts, lines.join("\n"))?);
    };
    if flags.recalibrate || model.readings().is_empty() {
        output.note(&format!("Calibrating {spec}, which takes a few seconds."));
    }
    model.calibrate(flags.recalibrate).await?;
    let (readings, plan) = (model.readings(), model.plan()?);
    lines.push(format!("Model    {spec}\n\nengine  threads  prefill/s  decode/s  batches of 2, 4, 8"));
    lines.extend(readings.iter().map(row));
    let Plan { engine, threads, held_bytes, peak_bytes, .. } = plan;
    let [held, peak] = [held_bytes, peak_bytes].map(|bytes| mebibytes(Some(bytes)));
    lines.push(format!("\nChoice   {engine} with --threads {threads}"));
    lines.push(format!("Needs    {held} with the context full, and {peak} with the mapped weights"));
    (facts["model"], facts["calibration"], facts["choice"]) = (spec.into(), json!(readings), json!(plan));
    Ok(output.item(facts, lines.join("\n"))?)
}

/// It downloads only a model that was asked for by name.
async fn open(
    global: &Global,
    flags: &DoctorFlags,
    spec: &str,
    quant: Option<Quant>,
) -> Result<Option<LocalModel>, Failure> {
    if flags.model.is_none() && models::library(quant)?.path(spec)?.is_none() {
        return Ok(None);
    }
    let model = LocalModel::open(models::pull(global, spec, quant).await?)?;
    let model = model.engine(flags.engine.unwrap_or_default()).calibration_dir(setup::calibration_dir(global)?);
    Ok(Some(flags.context.into_iter().fold(model, |model, context| model.context(context as usize))))
}

fn row(&Reading { engine, threads, decode_tps, prefill_tps, batch_costs, .. }: &Reading) -> String {
    let costs = batch_costs.iter().flatten().map(|cost| format!("{cost:.1}")).collect::<Vec<_>>().join(", ");
    let figures = match prefill_tps {
        Some(prefill_tps) => format!("{prefill_tps:>9.0}  {decode_tps:>8.1}  {costs}"),
        None if decode_tps > 0.0 => "dropped as too slow".into(),
        None => "cannot run it".into(),
    };
    format!("{engine:7} {threads:>7}  {}", figures.trim_end())
}

fn mebibytes(bytes: Option<u64>) -> String {
    bytes.map_or("unknown".into(), |bytes| format!("{} MiB", bytes >> 20))
}
