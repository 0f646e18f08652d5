//! Measurements of an engine by itself, with no Runner above it.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use agentlib::{BoxError, EngineKind};
use agentlib_core::decode::{EngineSettings, Logits, MAX_LOGIT_ROWS, Model, Token};
use agentlib_models::gguf::Gguf;
use serde_json::{Value, json};

use crate::Target;
use crate::support::{CONTEXT, median, milliseconds};

const BATCHES: [usize; 6] = [1, 2, 4, 8, 16, 32];
const CACHED_TOKENS: usize = 128;
const ROUNDS: usize = 15;
const PERPLEXITY_WINDOW: usize = 512;

/// The time of a batch, and how many batches of one token that is, with the last token's logits
/// and with those of all.
pub(crate) fn batches(target: &Target) -> Result<Value, BoxError> {
    let model = load(target)?;
    let mut engine = model.open(&EngineSettings::new(CONTEXT, target.threads))?;
    engine.checkpoint_at(&[CACHED_TOKENS]);
    let tokens: Vec<_> = (0..CACHED_TOKENS).map(|index| (index * 7 % model.vocabulary().size()) as Token).collect();
    tokens.chunks(engine.max_batch()).try_for_each(|batch| engine.feed(batch, Logits::Last, &|| false).map(drop))?;
    let mut rounds = [[[0.0; 2]; BATCHES.len()]; ROUNDS];
    for (times, count) in rounds.iter_mut().flat_map(|round| round.iter_mut().zip(BATCHES)) {
        for (time, logits) in times.iter_mut().zip([Logits::Last, Logits::All]) {
            let start = Instant::now();
            engine.feed(&tokens[..count], logits, &|| false)?;
            *time = milliseconds(start.elapsed());
            if engine.rewind(CACHED_TOKENS) != CACHED_TOKENS {
                return Err("this model's cache cannot be rewound".into());
            }
        }
    }
    let row = |(index, count): (usize, usize)| {
        let [time, cost] = [false, true].map(|relative| {
            [0, 1].map(|kind| {
                median(rounds.iter().map(|round| round[index][kind] / if relative { round[0][kind] } else { 1.0 }))
            })
        });
        (
            format!("batch_{count}"),
            json!({"ms": time[0], "cost": cost[0], "all_logits_ms": time[1], "all_logits_cost": cost[1]}),
        )
    };
    Ok(Value::Object(BATCHES.into_iter().enumerate().map(row).collect()))
}

/// Over the second half of each whole window of the text, as `llama-perplexity` has it.
pub(crate) fn perplexity(target: &Target, text: &Path) -> Result<Value, BoxError> {
    let (model, mut tokens) = (load(target)?, Vec::new());
    model.vocabulary().tokenize(&std::fs::read_to_string(text)?, false, &mut tokens)?;
    let mut engine = model.open(&EngineSettings::new(PERPLEXITY_WINDOW, target.threads))?;
    let (mut surprise, mut count) = (0.0, 0);
    for window in tokens.chunks_exact(PERPLEXITY_WINDOW) {
        engine.rewind(0);
        let (early, late) = window.split_at(PERPLEXITY_WINDOW / 2);
        early.chunks(engine.max_batch()).try_for_each(|batch| engine.feed(batch, Logits::None, &|| false).map(drop))?;
        for (batch, following) in late.chunks(MAX_LOGIT_ROWS).zip(late[1..].chunks(MAX_LOGIT_ROWS)) {
            let rows = engine.feed(batch, Logits::All, &|| false)?.chunks(model.vocabulary().size());
            for (logits, next) in rows.zip(following) {
                surprise +=
                    logits.iter().map(|logit| f64::from(logit - logits[*next as usize]).exp()).sum::<f64>().ln();
                count += 1;
            }
        }
    }
    if count == 0 {
        return Err(format!("the text has fewer than {PERPLEXITY_WINDOW} tokens").into());
    }
    Ok(json!({"perplexity": (surprise / f64::from(count)).exp(), "tokens": count}))
}

pub(crate) fn load(target: &Target) -> Result<Box<dyn Model>, BoxError> {
    Ok(target.engine.parse::<EngineKind>()?.load(&Arc::new(Gguf::open(&target.model)?))?)
}
