use agentlib::BoxError;
use agentlib_inference::engines::Ceiling;
use agentlib_models::gguf::Gguf;
use serde_json::{Map, Value, json};

use crate::Target;
use crate::support::{BASELINE, Report, median};

/// Runs a command for the baseline and for each engine, in alternating processes. Gives each figure's
/// median for each side, and the median of its ratio to the baseline's within a round.
pub(crate) fn alternate(target: &Target, command: &[&str], rounds: u32) -> Result<Map<String, Value>, BoxError> {
    let sides: Vec<_> = [BASELINE].into_iter().chain(target.engine.split(',')).collect();
    let mut readings: Vec<Vec<Map<String, Value>>> = vec![Vec::new(); sides.len()];
    for round in 0..rounds as usize {
        // No side always runs on the machine that the same other has just warmed.
        for side in (0..sides.len()).map(|side| (side + round) % sides.len()) {
            readings[side].push(Target { engine: sides[side].into(), ..target.clone() }.in_new_process(command)?);
        }
    }
    let mut figures = Map::new();
    figures.insert("model".into(), target.model.file_name().unwrap_or_default().to_string_lossy().into());
    figures.insert("threads".into(), target.threads.into());
    figures.insert("pairs".into(), rounds.into());
    for name in readings[0][0].iter().filter(|(_, value)| value.is_number()).map(|(name, _)| name) {
        let of = |side: usize| {
            readings[side].iter().map(|reading| reading.get(name).and_then(Value::as_f64).unwrap_or(f64::NAN))
        };
        let mut row = json!({BASELINE: median(of(0))});
        for (side, engine) in sides.iter().enumerate().skip(1) {
            let (own, ratio) = if sides.len() == 2 {
                ("ours".into(), "ratio".into())
            } else {
                (engine.to_string(), format!("{engine}_ratio"))
            };
            row[own] = median(of(side)).into();
            row[ratio] = median(of(side).zip(of(0)).map(|(ours, baseline)| ours / baseline)).into();
        }
        figures.insert(name.clone(), row);
    }
    Ok(figures)
}

pub(crate) fn measure(target: &Target, depth: Option<usize>, pairs: u32) -> Result<Report, BoxError> {
    let depth = depth.map(|depth| format!("--depth={depth}"));
    let command: Vec<_> = ["speed"].into_iter().chain(depth.as_deref()).collect();
    let mut figures = alternate(target, &command, pairs)?;
    figures.insert("ceiling".into(), ceiling(target)?);
    Report::of(figures)
}

/// The speeds if nothing but the weights cost anything: reading them in decode, and multiplying by
/// those of the layers in prefill.
pub(crate) fn ceiling(target: &Target) -> Result<Value, BoxError> {
    let gguf = Gguf::open(&target.model)?;
    let Ceiling { bytes_per_second, operations_per_second } = Ceiling::measure(&gguf, target.threads)?;
    let tied = gguf.tensor("output.weight").is_none();
    let read = gguf.tensors().iter().filter(|tensor| tied || tensor.name != "token_embd.weight");
    let multiplied = gguf.tensors().iter().filter(|tensor| tensor.name.starts_with("blk."));
    Ok(json!({
        "prefill_tps": operations_per_second / multiplied.map(|tensor| 2 * tensor.shape.iter().product::<usize>()).sum::<usize>() as f64,
        "decode_tps": bytes_per_second / read.map(|tensor| gguf.data(tensor).len()).sum::<usize>() as f64,
        "gb_per_s": bytes_per_second / 1e9,
        "gops": operations_per_second / 1e9,
    }))
}
