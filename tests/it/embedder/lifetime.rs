//! Cancelling, sharing, unloading, memory and a file that changes.

use std::pin::pin;
use std::sync::Arc;

use agentlib::models::Quant;
use agentlib::provider::ModelError;
use futures_util::FutureExt;

use super::*;

/// It would take the real model many minutes.
fn endless() -> Vec<String> {
    vec!["word ".repeat(250); 30_000]
}

#[tokio::test]
async fn a_short_call_passes_a_long_one_which_ends_when_it_is_dropped() {
    let embedder = Arc::new(open(&ENGLISH));
    let expected = {
        let mut long = pin!(embedder.embed(endless()));
        assert!(long.as_mut().now_or_never().is_none());
        let shared = embedder.clone();
        let short = tokio::spawn(async move { embed_one(&shared, "a question").await }).await.unwrap();
        assert!(long.now_or_never().is_none());
        short
    };
    // This waits for all work that is still under way.
    embedder.unload().await;
    assert_eq!(embed_one(&embedder, "a question").await, expected);
}

#[tokio::test]
async fn too_little_memory_and_too_many_threads_are_errors() {
    let within = async |bytes| open(&ENGLISH).memory_budget(bytes).embed(["text"]).await;
    let Err(ModelError::OverBudget { needed_mib, budget_mib: 1 }) = within(1 << 20).await else { panic!() };
    assert_eq!(within(needed_mib << 20).await.unwrap().len(), 1);
    for threads in [0, 257] {
        assert_has(open(&ENGLISH).threads(threads).embed(["text"]).await.unwrap_err(), "from 1 to 256");
    }
}

#[tokio::test]
async fn a_changed_file_is_used_only_if_it_is_the_same_embedder() {
    let source = Source::new();
    let (path, spare) = (source.0.path().join("embedder.gguf"), source.0.path().join("spare"));
    let own = fs::read(source.convert().await.unwrap()).unwrap();
    source.write_weights(2);
    let other = fs::read(source.convert().await.unwrap()).unwrap();
    fs::write(&path, &own).unwrap();
    let embedder = open(&path);
    let expected = embed_one(&embedder, "text").await;

    let replace = |bytes: &[u8]| fs::write(&spare, bytes).and_then(|()| fs::rename(&spare, &path)).unwrap();
    replace(&other);
    assert_has(embedder.embed(["text"]).await.unwrap_err(), "now holds another embedder");
    assert_ne!(open(&path).identity(), embedder.identity());
    replace(&own);
    assert_eq!(embed_one(&embedder, "text").await, expected);

    fs::write(&path, &own[..own.len() / 2]).unwrap();
    assert_has(embedder.embed(["text"]).await.unwrap_err(), "truncated");
    fs::write(&path, &own).unwrap();
    assert_eq!(embed_one(&embedder, "text").await, expected);
    fs::remove_file(&path).unwrap();
    embedder.unload().await;
    assert_eq!(embed_one(&embedder, "text").await, expected);
}

/// Apps store it with their indexes.
#[tokio::test]
async fn the_identity_of_an_embedder_does_not_drift() {
    let source = Source::new();
    let models = Models::new(source.0.path().join("models")).quant(Quant::F16);
    assert_eq!(
        open(&models.pull(source.file("").to_str().unwrap()).await.unwrap()).identity(),
        "a08835f56bcca59f1c5b2dd62bb63320"
    );
}
