//! A model turn, as a stream of the machine's inputs. Dropping the stream stops the turn.

mod attempt;
mod routing;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use agentlib_core::BoxStream;
use agentlib_core::provider::{ModelError, ModelRequest};
use agentlib_core::run::{FailureKind, HookEvent, Input, Message, Role, RunStatus};
use futures_util::{Stream, StreamExt, stream};
use routing::RoutedTurn;

use super::clock::describe_panic;
use super::{Shared, intercept};
use crate::providers::Occasion;

pub(super) type TurnStream = BoxStream<'static, Input>;

pub(super) fn call_model(shared: Arc<Shared>) -> TurnStream {
    contained(stream::unfold(RoutedTurn::new(shared), |mut turn| async { Some((turn.next().await, turn)) }))
}

pub(super) fn review_turn(shared: Arc<Shared>, message: Message, complete: bool) -> TurnStream {
    contained(stream::once(async move {
        let is_answer = complete && message.calls().next().is_none();
        let checked = if is_answer { shared.tools.current().check_answer(&message.text()) } else { Ok(()) };
        let permitted = intercept::permit(&shared, HookEvent::PostModelCall { message }).await;
        checked.and(permitted).map_or_else(failed, |()| Input::TurnAccepted)
    }))
}

/// Readies the provider that would serve the next turn if it were warm.
pub(super) async fn prewarm(shared: &Shared) -> Result<(), ModelError> {
    let (providers, mut suspended) = (&shared.config.providers, shared.suspended.subscribe());
    if *suspended.borrow() || *shared.status.borrow() != RunStatus::Idle {
        return Ok(());
    }
    let mut occasion = occasion(shared);
    let mut request = occasion.request.clone();
    request.must_call = shared.config.agent.always_calls;
    // The last request's picture says nothing of the next.
    occasion.request.messages = Arc::default();
    // No hook has cleared a route, so nothing may leave the device.
    let Some(choice) = providers.choose(occasion).await.ok().filter(|choice| choice.provider.capabilities().on_device)
    else {
        return Ok(());
    };
    let length = request.messages.len();
    tokio::select! {
        outcome = choice.provider.prewarm(request) => outcome?,
        _ = suspended.wait_for(|suspended| *suspended) => return Ok(()),
    }
    *crate::lock(&shared.prewarmed) = Some((choice.provider.name().into(), length));
    Ok(())
}

/// The label is read with the messages, so a request never holds what its label does not cover.
fn occasion(shared: &Shared) -> Occasion {
    let (config, machine) = (&shared.config, shared.machine());
    let mut request = ModelRequest::default();
    request.instructions.clone_from(&config.agent.instructions);
    request.output_schema.clone_from(&config.agent.output_schema);
    request.tools = shared.tools.current().offered(machine.state().is_local_only()).clone();
    request.sampling = config.sampling.clone();
    request.max_tokens = config.max_tokens;
    [request.cache_dir, request.shared_cache_dir] = shared.cache_dirs.clone();
    request.messages = machine.messages();
    request.must_call = config.agent.always_calls
        && !request.tools.is_empty()
        && request.messages.last().is_some_and(|last| last.role() == Role::User);
    request.draft = machine.draft().cloned();
    let mut routing = machine.state().routing().clone();
    if let Some((name, length)) = crate::lock(&shared.prewarmed).clone() {
        let seen = routing.seen.entry(name).or_default();
        *seen = length.max(*seen);
    }
    Occasion {
        request,
        routing,
        local_only: machine.state().is_local_only(),
        device: *shared.device.borrow(),
        barred: Vec::new(),
    }
}

fn failed(error: String) -> Input {
    Input::ModelFailed(FailureKind::Other, error)
}

/// A provider or a route may be the app's own, and its panic fails the turn only.
fn contained(inputs: impl Stream<Item = Input> + Send + 'static) -> TurnStream {
    let panicked = |panic| failed(format!("the route {}", describe_panic(panic)));
    AssertUnwindSafe(inputs).catch_unwind().map(move |input| input.unwrap_or_else(panicked)).boxed()
}
