//! Minutes of decoding, in which a phone heats up and slows down.

use std::time::{Duration, Instant};

use agentlib::BoxError;
use serde_json::{Value, json};

use crate::args::{CoolDown, Target};
use crate::conditions::Conditions;
use crate::contender::with_contender;
use crate::support::{median, peak_mib};
use crate::workload::{DECODE_TOKENS, Workload};

pub(crate) async fn measure(target: &Target, seconds: u32, cool_down: &CoolDown) -> Result<Value, BoxError> {
    let prompt = Workload::from_new_process(target, None)?.short;
    with_contender(target, &std::env::temp_dir(), async |contender, _| {
        contender.generate(&prompt, 1).await?;
        cool_down.wait();
        let (before, start, mut samples) = (Conditions::now(), Instant::now(), Vec::new());
        while samples.is_empty() || start.elapsed() < Duration::from_secs(seconds.into()) {
            let (time, _) = contender.generate(&prompt, DECODE_TOKENS).await?;
            samples.push((start.elapsed().as_secs_f64(), DECODE_TOKENS as f64 / time.as_secs_f64(), Conditions::now()));
        }
        let (fifth, after) = (samples.len().div_ceil(5), Conditions::now());
        let [first, last] = [&samples[..fifth], &samples[samples.len() - fifth..]].map(|some| median(some.iter().map(|each| each.1)));
        let drop = |read: fn(&Conditions) -> Option<f64>| Some(read(&before)? - read(&after)?);
        let rows = samples.iter().map(|(second, rate, now)| {
            json!({"second": second, "decode_tps": rate, "celsius": now.celsius, "battery_percent": now.battery_percent})
        });
        Ok(json!({
            "samples": rows.collect::<Vec<_>>(),
            "first_fifth_tps": first,
            "last_fifth_tps": last,
            "kept": last / first,
            "hottest_celsius": samples.iter().filter_map(|each| each.2.celsius).reduce(f64::max),
            "drained_percent": drop(|conditions| conditions.battery_percent),
            "drained_mah": drop(|conditions| conditions.charge_mah),
            "peak_mib": peak_mib(),
        }))
    })
    .await
}
