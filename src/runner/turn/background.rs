//! What the model is told with the user's last message, and the chat does not show: memories, and the app's context.

use agentlib_core::judgement::last_request;
use agentlib_core::run::{Message, Part};

use crate::runner::shared::{Asked, Shared};

/// Those that have been recalled for the user's last message.
pub(super) fn facts(shared: &Shared) -> Vec<String> {
    let recalled = crate::lock(&shared.recalled).clone().filter(|(request, _)| *request == request_of(shared));
    recalled.map(|(_, facts)| facts).unwrap_or_default()
}

/// For the last request among `messages`.
pub(super) fn of(facts: &[String], messages: &[Message]) -> Option<String> {
    let parts = messages[last_request(messages)?].parts();
    let given = parts.iter().filter_map(|part| if let Part::Context(text) = part { Some(text.clone()) } else { None });
    let recalled = facts.iter().map(|fact| format!("The user said \"{fact}\"."));
    let all: Vec<_> = recalled.chain(given).filter(|text| !text.trim().is_empty()).collect();
    (!all.is_empty()).then(|| all.join("\n"))
}

/// The place and the text of the user's last message in the transcript.
fn request_of(shared: &Shared) -> Asked {
    let machine = shared.machine();
    last_request(machine.state().messages()).map(|last| (last, machine.state().messages()[last].text()))
}

/// Finds the facts that fit the request, once, so that its later turns find them in the cache. They are never stored
/// with the run, so one that is forgotten is gone from it too.
#[cfg(feature = "memory")]
pub(super) async fn recall(shared: &std::sync::Arc<Shared>) {
    use agentlib_core::run::Input;

    let (Some(memory), Some(request)) =
        (shared.config.memory.as_ref().filter(|_| shared.outer.is_none()), request_of(shared))
    else {
        return;
    };
    if crate::lock(&shared.recalled).as_ref().is_some_and(|(known, _)| known.as_ref() == Some(&request)) {
        return;
    }
    let mut facts = memory.recall(&shared.browse(crate::memory::FOLDER), &request.1).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "the turn goes without memories");
        Vec::new()
    });
    // A private fact must not keep a run that may use the cloud from it, so such a run goes without.
    let is_on_device = || shared.config.providers.all().all(|provider| provider.capabilities().on_device);
    if facts.iter().any(|fact| fact.local_only)
        && !((shared.stays_on_device() || is_on_device()) && shared.input(Input::LocalOnly).await.is_ok())
    {
        facts.retain(|fact| !fact.local_only);
    }
    let lines = facts.iter().map(|fact| fact.text.replace('\n', " "));
    *crate::lock(&shared.recalled) = Some((Some(request), lines.collect()));
}
