//! A model turn, as a stream of the machine's inputs. Dropping the stream stops the turn.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use agentlib_core::BoxStream;
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use agentlib_core::run::{HookEvent, Input, Message, Role, RunStatus};
use futures_util::{Stream, StreamExt, stream};

use super::clock::describe_panic;
use super::{Shared, intercept};

pub(super) type TurnStream = BoxStream<'static, Input>;

pub(super) fn call_model(shared: Arc<Shared>) -> TurnStream {
    let routed = stream::once(async move {
        let provider = &shared.config.provider;
        let (name, reason) = (provider.name().to_owned(), "it is the only provider".to_owned());
        if let Err(error) = clear_route(&shared, &name, &reason).await {
            return stream::iter([Input::ModelFailed(error)]).boxed();
        }
        let routed = Input::Routed { provider: name, reason, continues: provider.capabilities().continues_drafts };
        // The request is made only after `Routed`, which decides whether the draft stays.
        let events = stream::once(async move { shared.config.provider.stream(request(&shared)) }).flatten();
        let cut_short = stream::iter([Err(ModelError::Failed("the model stopped in the middle of its turn".into()))]);
        let input = |event: Result<ModelEvent, ModelError>| {
            event.map_or_else(|error| Input::ModelFailed(error.to_string()), Input::Model)
        };
        stream::iter([routed]).chain(events.chain(cut_short).map(input)).boxed()
    });
    contained(routed.flatten())
}

pub(super) fn review_turn(shared: Arc<Shared>, message: Message, complete: bool) -> TurnStream {
    contained(stream::once(async move {
        let is_answer = complete && message.calls().next().is_none();
        let checked = if is_answer { shared.toolbox.check_answer(&message.text()) } else { Ok(()) };
        let permitted = intercept::permit(&shared, HookEvent::PostModelCall { message }).await;
        checked.and(permitted).map_or_else(Input::ModelFailed, |()| Input::TurnAccepted)
    }))
}

async fn clear_route(shared: &Arc<Shared>, provider: &str, reason: &str) -> Result<(), String> {
    intercept::permit(shared, HookEvent::OnRoute { provider: provider.into(), reason: reason.into() }).await?;
    intercept::permit(shared, HookEvent::PreModelCall { provider: provider.into() }).await?;
    let on_device = shared.config.provider.capabilities().on_device;
    if !on_device && shared.machine().state().is_local_only() {
        return Err(format!("the run is local-only, and {provider} is not on this device"));
    }
    Ok(())
}

pub(super) async fn prewarm(shared: &Shared) -> Result<(), ModelError> {
    let (provider, mut suspended) = (&shared.config.provider, shared.suspended.subscribe());
    // No hook has cleared a route, so nothing may leave the device.
    if !provider.capabilities().on_device || *suspended.borrow() || *shared.status.borrow() != RunStatus::Idle {
        return Ok(());
    }
    let mut request = request(shared);
    request.must_call = shared.config.agent.always_calls;
    tokio::select! {
        outcome = provider.prewarm(request) => outcome,
        _ = suspended.wait_for(|suspended| *suspended) => Ok(()),
    }
}

fn request(shared: &Shared) -> ModelRequest {
    let (config, machine) = (&shared.config, shared.machine());
    let mut request = ModelRequest::default();
    request.instructions.clone_from(&config.agent.instructions);
    request.output_schema.clone_from(&config.agent.output_schema);
    request.tools = shared.toolbox.specs.clone();
    request.sampling = config.sampling.clone();
    request.max_tokens = config.max_tokens;
    [request.cache_dir, request.shared_cache_dir] = shared.cache_dirs.clone();
    request.messages = machine.messages();
    request.must_call =
        config.agent.always_calls && request.messages.last().is_some_and(|last| last.role() == Role::User);
    request.draft = machine.draft().cloned();
    request
}

/// A provider may be the app's own, and its panic fails the turn only.
fn contained(inputs: impl Stream<Item = Input> + Send + 'static) -> TurnStream {
    let failed = |panic| Input::ModelFailed(format!("the provider {}", describe_panic(panic)));
    AssertUnwindSafe(inputs).catch_unwind().map(move |input| input.unwrap_or_else(failed)).boxed()
}
