//! The cloud providers. Every address here is on loopback.

mod bodies;
mod compatible;
mod faults;
mod llama_server;
mod recordings;
mod secrets;

use std::sync::Arc;

use agentlib::provider::{ModelError, ModelEvent, ModelRequest};
use agentlib::*;
use futures_util::StreamExt;

/// A turn's events since its last reset, and its error.
async fn turn_of(model: &CloudModel, has_fallback: bool) -> (Vec<ModelEvent>, Option<ModelError>) {
    let mut request = ModelRequest::default();
    (request.messages, request.has_fallback) = (Arc::new(vec![Message::user("Hi")]), has_fallback);
    let (mut stream, mut events) = (model.stream(request), Vec::new());
    while let Some(event) = stream.next().await {
        match event {
            Ok(ModelEvent::Reset) => events.clear(),
            Ok(event) => events.push(event),
            Err(error) => return (events, Some(error)),
        }
    }
    (events, None)
}

async fn failure_of(model: &CloudModel) -> ModelError {
    turn_of(model, false).await.1.expect("it should have failed")
}

/// A program that `./x test` installs, and names in this variable.
pub(crate) fn peer(variable: &str) -> Option<String> {
    std::env::var(variable).inspect_err(|_| eprintln!("skipped: {variable} is not set; ./x test sets it")).ok()
}
