use agentlib::BoxError;
use serde_json::json;

use crate::Target;
use crate::speed::Speed;
use crate::support::{Report, median};

/// The medians of each side, and of the ratio within each pair.
pub(crate) fn measure(ours: &Target, pairs: u32) -> Result<Report, BoxError> {
    let baseline = Target { engine: "baseline".into(), ..ours.clone() };
    let mut readings: Vec<(Speed, Speed)> = Vec::new();
    for pair in 0..pairs {
        // Neither side always runs on the machine that the other has just warmed.
        let early = (pair % 2 == 0).then(|| baseline.in_new_process("speed")).transpose()?;
        let reading = ours.in_new_process("speed")?;
        readings.push((reading, early.map_or_else(|| baseline.in_new_process("speed"), Ok)?));
    }
    let row = |figure: fn(&Speed) -> f64| {
        json!({
            "ours": median(readings.iter().map(|(ours, _)| figure(ours))),
            "baseline": median(readings.iter().map(|(_, baseline)| figure(baseline))),
            "ratio": median(readings.iter().map(|(ours, baseline)| figure(ours) / figure(baseline))),
        })
    };
    Report::of(json!({
        "model": ours.model.file_name().unwrap_or_default().to_string_lossy(),
        "engine": ours.engine,
        "threads": ours.threads,
        "pairs": pairs,
        "prefill_tps": row(|speed| speed.prefill_tps),
        "decode_tps": row(|speed| speed.decode_tps),
        "load_ms": row(|speed| speed.load_ms),
        "anon_mib": row(|speed| speed.anon_mib.unwrap_or(f64::NAN)),
    }))
}
