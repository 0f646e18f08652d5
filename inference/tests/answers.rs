//! The starter model on whatever CPU this runs on. `scripts/check-cpus.sh` names its file.

use std::sync::Arc;

use agentlib_core::provider::{ModelEvent, ModelProvider, ModelRequest};
use agentlib_core::run::Message;
use agentlib_inference::{EngineKind, LocalModel};
use futures_util::StreamExt;

#[test]
fn the_starter_model_answers() {
    let path = std::env::var("AGENTLIB_TEST_MODEL").expect("AGENTLIB_TEST_MODEL names the starter model's file");
    let mut request = ModelRequest::default();
    request.instructions = "Be brief.".into();
    request.messages = Arc::new(vec![Message::user("What is the capital of France?")]);
    request.max_tokens = Some(7);
    let model = LocalModel::open(path).unwrap().engine(EngineKind::Candle);
    let text = model.stream(request).map(|event| match event.unwrap() {
        ModelEvent::Text(text) => text,
        _ => String::new(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(text.collect::<String>()), "The capital of France is Paris.");
}
