//! Carries out a compaction: the hooks, and then a turn that only the run sees.

use std::sync::Arc;

use agentlib_core::provider::{ModelEvent, ModelProvider};
use agentlib_core::route::Obstacle;
use agentlib_core::run::{HookEvent, Input, Message, Need, Part, Plan, Role, Usage};

use super::attempt::{Attempt, Purpose};
use super::occasion;
use crate::providers::Occasion;
use crate::runner::{Shared, intercept};

/// A cloud model's thinking counts against its limit, and the summary is cut to size anyway.
const ROOM_TO_THINK: u32 = 4;
/// No summary is that long, so a provider that does not keep to its limit is not heard out.
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// The input that makes the conversation fit `provider`, unless it needs none or nothing helps.
pub(super) async fn compact(shared: &Arc<Shared>, provider: &dyn ModelProvider, need: Need) -> Option<Input> {
    let request = occasion(shared).request;
    let plan = Plan::new(&shared.machine(), &request, provider, shared.config.default_context, need)?;
    drop(request);
    let event = HookEvent::PreCompact { messages: plan.summarized().into() };
    if let Some(own) = intercept::screen_compaction(shared, event).await.ok()? {
        return Some(plan.finish(Some(&own), None, Usage::default()));
    }
    let mut usage = Usage::default();
    let (author, text) = summarize(shared, &plan, need, &mut usage).await.unzip();
    Some(plan.finish(text.as_deref(), author, usage))
}

/// The provider that wrote a sound summary, and that summary.
async fn summarize(shared: &Arc<Shared>, plan: &Plan, need: Need, usage: &mut Usage) -> Option<(String, String)> {
    let (messages, tokens) = plan.question()?;
    let messages = Arc::new(messages);
    // The instructions and tools are as in any turn, so the provider finds them in its cache.
    let asking = |barred: &[Obstacle], tokens: u32| {
        let Occasion { mut request, mut routing, local_only, device, .. } = occasion(shared);
        request.max_tokens = Some(tokens.min(request.max_tokens.unwrap_or(u32::MAX)));
        (request.messages, request.must_call, request.output_schema, request.draft) =
            (messages.clone(), false, None, None);
        request.in_words = true;
        routing.seen.values_mut().for_each(|seen| *seen = (messages.len() - 1).min(*seen));
        // No one has asked for anything, so nothing leaves the device.
        Occasion { request, routing, local_only: local_only || need == Need::Idle, device, barred: barred.into() }
    };
    let mut barred = Vec::new();
    loop {
        let choice = shared.config.providers.choose(asking(&barred, tokens)).await.ok()?;
        let (provider, on_device) = (choice.provider.name().to_owned(), choice.provider.capabilities().on_device);
        let proposed = HookEvent::OnRoute { provider: provider.clone(), reason: choice.reason.clone() };
        if intercept::permit(shared, proposed).await.is_ok() {
            intercept::permit(shared, HookEvent::PreModelCall { provider: provider.clone() }).await.ok()?;
            let occasion = asking(&barred, if on_device { tokens } else { tokens * ROOM_TO_THINK });
            // A late result may have labelled the run while the hooks ran.
            if on_device || !occasion.local_only {
                let mut attempt = Attempt::begin(shared, choice, occasion, Purpose::Summary);
                let answer = listen(shared, &mut attempt).await;
                *usage += attempt.usage;
                // A weak answer is no reason to send the conversation to another provider.
                if let Some(text) = answer {
                    let message = Message::new(Role::Assistant, [Part::Text(text.clone())]);
                    intercept::permit(shared, HookEvent::PostModelCall { message }).await.ok()?;
                    return plan.accepts(&text).then_some((provider, text));
                }
            }
        }
        barred.push(Obstacle::lasting(&provider, "it wrote no summary"));
    }
}

/// The turn's text, which is empty if it made a call or declined. There is none if the provider failed.
async fn listen(shared: &Shared, attempt: &mut Attempt) -> Option<String> {
    let mut text = String::new();
    while text.len() < MAX_ANSWER_BYTES {
        match attempt.next(shared).await {
            Ok(ModelEvent::Text(more)) => text += &more,
            Ok(ModelEvent::Reset) => text.clear(),
            Ok(ModelEvent::Call { .. }) => return Some(String::new()),
            Ok(ModelEvent::Done(_)) => break,
            Ok(_) => {}
            Err(setback) => return setback.is_refusal().then(String::new),
        }
    }
    Some(text)
}
