//! What conversion and rounding cost trained models.

use agentlib::models::{Hub, Models, Quant};
use agentlib::transport::HttpTransport;
use agentlib_core::decode::MAX_LOGIT_ROWS;

use super::*;
use crate::support::models::{ENGINES, GRANITE, GRANITE_MODEL, STARTER};

/// Texts that are not in the sample of a conversion, each with Granite's perplexity by `scripts/reference-perplexity.py`.
const PROSE: (&str, f64) = (include_str!("texts/prose.txt"), 25.7993);
const CHAT: (&str, f64) = (include_str!("texts/chat.txt"), 144.2553);
/// Granite half knows this by heart, which makes it several times as sensitive to rounding.
const LICENCE: (&str, f64) = (include_str!("../../../LICENSE-APACHE"), 2.4745);
/// The size of what `llama-quantize` makes of Granite as Q4_K_M.
const LLAMA_CPPS_Q4_K_M_BYTES: u64 = 236_984_800;

#[test]
fn the_starter_models_is_within_1_percent_of_llama_cpps() {
    let [ours, theirs] = ENGINES.map(|engine| perplexity(engine, &STARTER, PROSE.0));
    assert!((ours / theirs - 1.0).abs() < 0.01 && ours < 40.0, "{ours} {theirs}");
}

#[test]
fn granites_at_q8_0_is_near_transformers() {
    // On the licence, the order in which a CPU's kernels add moves the figure by some tenths of a percent.
    for ((text, reference), tolerance) in [(PROSE, 0.01), (LICENCE, 0.02)] {
        let ours = perplexity(EngineKind::Candle, &GRANITE, text);
        assert!((ours / reference - 1.0).abs() < tolerance, "{ours} {reference}");
    }
}

#[tokio::test]
async fn granites_at_4_bits_is_within_10_percent_of_transformers_in_both_engines() {
    let folder = tempfile::tempdir().unwrap();
    let models = Models::new(folder.path()).hub(Hub::from_env(HttpTransport::new().unwrap()));
    let path = models.quant(Quant::Q4KM).pull(GRANITE_MODEL).await.unwrap();
    assert!(path.metadata().unwrap().len() <= LLAMA_CPPS_Q4_K_M_BYTES);
    for engine in ENGINES {
        for (text, reference) in [PROSE, CHAT] {
            let found = perplexity(engine, &path, text);
            assert!((found / reference - 1.0).abs() < 0.1, "{engine:?} {found} {reference}");
        }
    }
}

fn perplexity(engine: EngineKind, path: &Path, text: &str) -> f64 {
    let (model, mut tokens) = (load(engine, path).unwrap(), Vec::new());
    model.vocabulary().tokenize(text, true, &mut tokens).unwrap();
    let mut engine = model.open(&EngineSettings::new(tokens.len().next_multiple_of(256), 1)).unwrap();
    let (size, predicted, mut surprise) = (model.vocabulary().size(), tokens.len() - 1, 0.0);
    for (batch, following) in tokens[..predicted].chunks(MAX_LOGIT_ROWS).zip(tokens[1..].chunks(MAX_LOGIT_ROWS)) {
        for (logits, next) in engine.feed(batch, Logits::All, &|| false).unwrap().chunks(size).zip(following) {
            surprise += logits.iter().map(|logit| f64::from(logit - logits[*next as usize]).exp()).sum::<f64>().ln();
        }
    }
    (surprise / predicted as f64).exp()
}
