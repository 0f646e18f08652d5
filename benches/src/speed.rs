use std::time::Duration;

use agentlib::BoxError;
use serde_json::{Value, json};

use crate::Target;
use crate::contender::{Contender, with_contender};
use crate::support::{memory_mib, milliseconds, peak_mib};
use crate::workload::{DECODE_TOKENS, PREFILL_TOKENS, Prompt, Workload};

const WARM_UP_TOKENS: usize = 8;
/// A recurrent model goes back to a checkpoint, and computes the few tokens after it again.
const MOST_AGAIN: usize = 64;

pub(crate) async fn measure(target: &Target, depth: Option<usize>) -> Result<Value, BoxError> {
    let workload = Workload::from_new_process(target, depth)?;
    with_contender(target, &std::env::temp_dir(), async |contender, load| race(contender, load, &workload).await).await
}

pub(crate) async fn race(
    contender: &mut Contender<'_>,
    load: Duration,
    workload: &Workload,
) -> Result<Value, BoxError> {
    let (first_answer, _) = contender.generate(&workload.short, WARM_UP_TOKENS).await?;
    let (prefill, prefilled) = contender.generate(&workload.long, 1).await?;
    expect_fed(prefilled, PREFILL_TOKENS)?;
    let mut figures = json!({
        "prefill_tps": prefilled as f64 / prefill.as_secs_f64(),
        "load_ms": milliseconds(load),
        // The first tokens pay for whatever loading put off.
        "first_answer_ms": milliseconds(load + first_answer),
        "anon_mib": memory_mib("status", "RssAnon"),
        "dirty_file_mib": dirty_file_mib(),
    });
    figures["decode_tps"] = decode(contender, &workload.short).await?.into();
    if let Some(deep) = &workload.deep {
        figures["deep_decode_tps"] = decode(contender, deep).await?.into();
    }
    figures["peak_mib"] = peak_mib().into();
    Ok(figures)
}

async fn decode(contender: &mut Contender<'_>, prompt: &Prompt) -> Result<f64, BoxError> {
    contender.prepare(prompt).await?;
    // All but the prompt's last token is now cached, so each token costs one step of one token.
    let (time, fed) = contender.generate(prompt, DECODE_TOKENS).await?;
    expect_fed(fed, 1)?;
    Ok(DECODE_TOKENS as f64 / time.as_secs_f64())
}

fn expect_fed(fed: usize, expected: usize) -> Result<(), String> {
    (expected..=expected + MOST_AGAIN)
        .contains(&fed)
        .then_some(())
        .ok_or(format!("this model's cache cannot be rewound: {fed} tokens were fed, not {expected}"))
}

/// Mapped pages that the system must write before it can reclaim them.
fn dirty_file_mib() -> Option<f64> {
    let [private, shared, anonymous] =
        ["Private_Dirty", "Shared_Dirty", "Anonymous"].map(|name| memory_mib("smaps_rollup", name));
    Some((private? + shared? - anonymous?).max(0.0))
}
