use agentlib::BoxError;
use agentlib_inference::engines::Ceiling;
use agentlib_models::gguf::Gguf;
use agentlib_models::packed::{Layout, Packed, RANKS};
use serde_json::{Map, Value, json};

use crate::args::{Rounds, Target};
use crate::support::{BASELINE, median, median_ratio};
use crate::workload::with_depth;

/// Runs `speed` for the baseline and for each engine, in alternating processes. Gives each figure's
/// median for each side, and the median of its ratio to the baseline's within a round.
pub(crate) fn measure(target: &Target, depth: Option<usize>, rounds: &Rounds) -> Result<Value, BoxError> {
    let sides: Vec<_> = [BASELINE].into_iter().chain(target.engine.split(',')).collect();
    let readings: Vec<Vec<Map<String, Value>>> = rounds
        .alternate(sides.len(), |side| target.with_engine(sides[side]).in_new_process(&with_depth("speed", depth)))?;
    let mut figures = summary(target, rounds, &sides, &readings);
    figures.insert("ceiling".into(), ceiling(target)?);
    Ok(figures.into())
}

/// The baseline is the first side.
pub(crate) fn summary(
    target: &Target,
    rounds: &Rounds,
    sides: &[&str],
    readings: &[Vec<Map<String, Value>>],
) -> Map<String, Value> {
    let mut figures = Map::new();
    figures.insert("model".into(), target.model.file_name().unwrap_or_default().to_string_lossy().into());
    figures.insert("threads".into(), target.threads.into());
    figures.insert("pairs".into(), rounds.pairs.into());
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
            row[ratio] = median_ratio(of(side), of(0)).into();
        }
        figures.insert(name.clone(), row);
    }
    figures
}

/// The speeds if nothing but the weights cost anything: reading them in decode, and multiplying by
/// those of the layers in prefill, where the last layer only gives keys and values.
pub(crate) fn ceiling(target: &Target) -> Result<Value, BoxError> {
    let gguf = Gguf::open(&target.model)?;
    let Ceiling { bytes_per_second, operations_per_second } = Ceiling::measure(&gguf, target.threads)?;
    let packed = Packed::find(&gguf, None, Layout::native());
    let bytes = |name: &str| {
        let mut files = packed.iter().map(Packed::file).chain([&gguf]);
        files.find_map(|file| Some(file.data(file.tensor(name)?).len()))
    };
    let output = [RANKS, "output.weight", "token_embd.weight"].into_iter().find_map(bytes);
    let layers = || gguf.tensors().iter().filter(|tensor| tensor.name.starts_with("blk."));
    let last = format!("blk.{}.", gguf.setting("block_count").unwrap_or(1).saturating_sub(1));
    let multiplied = layers().filter(|tensor| {
        tensor.name.strip_prefix(&last).is_none_or(|name| ["attn_k.weight", "attn_v.weight"].contains(&name))
    });
    Ok(json!({
        "prefill_tps": operations_per_second / multiplied.map(|tensor| 2 * tensor.shape.iter().product::<usize>()).sum::<usize>() as f64,
        "decode_tps": bytes_per_second / layers().filter_map(|tensor| bytes(&tensor.name)).chain(output).sum::<usize>() as f64,
        "gb_per_s": bytes_per_second / 1e9,
        "gops": operations_per_second / 1e9,
    }))
}
