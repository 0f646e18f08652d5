//! How far an engine's probabilities are from those of the model at F16, beside llama.cpp's on the same file.

use std::path::Path;

use agentlib::BoxError;
use agentlib_core::decode::{EngineSettings, Logits, MAX_LOGIT_ROWS};
use serde_json::{Value, json};

use crate::Target;
use crate::engine::load;

const WINDOW: usize = 512;

/// The mean Kullback-Leibler divergence in nats, over the second half of each whole window of the text.
/// Our own pass runs the reference, because llama.cpp rounds its activations to F16 too, and gives Granite no numbers.
pub(crate) fn measure(target: &Target, reference: &Path, text: &Path, small_cache: bool) -> Result<Value, BoxError> {
    let reference = Target { model: reference.into(), ..target.with_engine("candle") };
    let models = [load(&reference)?, load(target)?, load(&target.with_engine("llama"))?];
    let (vocabulary, mut tokens) = (models[0].vocabulary(), Vec::new());
    if vocabulary.size() != models[1].vocabulary().size() {
        return Err("the reference is another model".into());
    }
    vocabulary.tokenize(&std::fs::read_to_string(text)?, false, &mut tokens)?;
    let settings = EngineSettings { small_cache, ..EngineSettings::new(WINDOW, target.threads) };
    let mut engines = models.iter().map(|model| model.open(&settings)).collect::<Result<Vec<_>, _>>()?;

    let (mut sums, mut count) = ([0.0; 2], 0);
    for window in tokens.chunks_exact(WINDOW) {
        let (early, late) = window.split_at(WINDOW / 2);
        for engine in &mut engines {
            engine.rewind(0);
            early
                .chunks(engine.max_batch())
                .try_for_each(|batch| engine.feed(batch, Logits::None, &|| false).map(drop))?;
        }
        for batch in late.chunks(MAX_LOGIT_ROWS) {
            let logits = engines.iter_mut().map(|engine| engine.feed(batch, Logits::All, &|| false));
            let logits = logits.collect::<Result<Vec<_>, _>>()?;
            for row in 0..batch.len() {
                let of = |side: usize| logarithms(&logits[side][row * vocabulary.size()..][..vocabulary.size()]);
                let exact = of(0);
                for (sum, found) in sums.iter_mut().zip([of(1), of(2)]) {
                    *sum += exact
                        .iter()
                        .zip(found)
                        .map(|(exact, found)| f64::from(exact.exp() * (exact - found)))
                        .sum::<f64>();
                }
                count += 1;
            }
        }
    }
    if count == 0 {
        return Err(format!("the text has fewer than {WINDOW} tokens").into());
    }
    let [ours, baseline] = sums.map(|sum| 1000.0 * sum / f64::from(count));
    Ok(json!({"millinats": {"ours": ours, "baseline": baseline, "ratio": ours / baseline}, "tokens": count}))
}

/// Those of the probabilities.
fn logarithms(logits: &[f32]) -> Vec<f32> {
    let peak = logits.iter().copied().fold(f32::MIN, f32::max);
    let total = peak + logits.iter().map(|logit| f64::from((logit - peak).exp())).sum::<f64>().ln() as f32;
    logits.iter().map(|logit| logit - total).collect()
}
