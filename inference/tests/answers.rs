//! Real models on whatever CPU this runs on. `scripts/check-cpus.sh` names their files.

use std::sync::Arc;

use agentlib_core::provider::{ModelEvent, ModelProvider, ModelRequest};
use agentlib_core::run::Message;
use agentlib_inference::{EngineKind, LocalModel};
use agentlib_models::gguf::Gguf;
use agentlib_models::packed::{Layout, Packed};
use futures_util::StreamExt;

fn capital_of_france(model: LocalModel) -> String {
    let mut request = ModelRequest::default();
    request.instructions = "Be brief.".into();
    request.messages = Arc::new(vec![Message::user("What is the capital of France?")]);
    request.max_tokens = Some(7);
    let model = model.engine(EngineKind::Candle);
    let text = model.stream(request).map(|event| match event.unwrap() {
        ModelEvent::Text(text) => text,
        _ => String::new(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(text.collect())
}

#[test]
fn the_starter_model_answers() {
    let path = std::env::var("AGENTLIB_TEST_MODEL").expect("AGENTLIB_TEST_MODEL names the starter model's file");
    assert_eq!(capital_of_france(LocalModel::open(path).unwrap().packing(false)), "The capital of France is Paris.");
}

#[test]
#[ignore = "scripts/check-cpus.sh packs Granite for each CPU, and runs this"]
fn granite_answers_on_packed_weights() {
    let path = std::env::var("AGENTLIB_TEST_PACKED_GRANITE").unwrap();
    assert!(Packed::find(&Gguf::open(path.as_ref()).unwrap(), None, Layout::native()).is_some());
    assert_eq!(capital_of_france(LocalModel::open(path).unwrap()), "Paris.");
}
