//! Running the hooks, and turning their outcomes into the machine's inputs.

use std::sync::Arc;

use agentlib_core::run::{
    HookEvent, HookKind, HookOutcome, Input, Machine, Message, Part, Role, RunEvent, ToolCall, ToolResult, Verdict,
};
use tokio::sync::watch;

use super::Shared;
use super::clock::{Isolated, expiry};
use super::driver::Request;
use crate::{Error, Hook, HookContext};

/// Runs hooks whose outcomes do not matter.
pub(super) async fn notify(shared: &Arc<Shared>, event: HookEvent) {
    for hook in shared.config.hooks.matching(&event) {
        call(shared, &hook, event.clone()).await.ok();
    }
}

/// Runs hooks that can only deny, and gives the reason if one does.
pub(super) async fn permit(shared: &Arc<Shared>, event: HookEvent) -> Result<(), String> {
    for hook in shared.config.hooks.matching(&event) {
        if let Ok(HookOutcome::Deny(reason)) = call(shared, &hook, event.clone()).await {
            return Err(format!("a {:?} hook denied the turn: {reason}", event.kind()));
        }
    }
    Ok(())
}

pub(super) async fn screen_message(shared: &Arc<Shared>, mut message: Message) -> Result<Message, Error> {
    for hook in shared.config.hooks.matching(&HookEvent::OnUserMessage { message: message.clone() }) {
        match call(shared, &hook, HookEvent::OnUserMessage { message: message.clone() }).await {
            Ok(HookOutcome::Deny(reason)) => return Err(Error::Denied(reason)),
            Ok(HookOutcome::Replace(text)) => {
                let others = message.parts().iter().filter(|part| !matches!(part, Part::Text(_))).cloned();
                message = Message::new(Role::User, [Part::Text(text)].into_iter().chain(others));
            }
            _ => {}
        }
    }
    let Some(now) = &shared.config.moment else { return Ok(message) };
    // One that is sent again from the transcript is sent now.
    let parts = message.parts().iter().filter(|part| !matches!(part, Part::Moment(_))).cloned();
    Ok(Message::new(message.role(), [Part::Moment(now().to_string())].into_iter().chain(parts)))
}

/// The app's own summary, if it has one, or the reason why there must be no compaction.
pub(super) async fn screen_compaction(shared: &Arc<Shared>, event: HookEvent) -> Result<Option<String>, String> {
    let mut summary = None;
    for hook in shared.config.hooks.matching(&event) {
        match call(shared, &hook, event.clone()).await {
            Ok(HookOutcome::Deny(reason)) => return Err(reason),
            Ok(HookOutcome::Replace(text)) => summary = Some(text),
            _ => {}
        }
    }
    Ok(summary)
}

pub(super) async fn review(shared: &Arc<Shared>, call: ToolCall, by_model: bool) -> Input {
    let id = call.id.clone();
    let verdict = match allow(shared, call.clone(), by_model).await {
        Ok(verdict) => verdict,
        Err(output) => Verdict::Deny(screen_result(shared, &call, ToolResult::error(id.clone(), output)).await.output),
    };
    Input::Reviewed { id, verdict }
}

async fn allow(shared: &Arc<Shared>, mut tool_call: ToolCall, by_model: bool) -> Result<Verdict, String> {
    let toolbox = shared.tools.current();
    let high_impact = toolbox.check_call(&tool_call.name, &tool_call.arguments, by_model)?.spec.high_impact;
    let event = |call: &ToolCall| HookEvent::PreToolUse { call: call.clone(), high_impact };
    let mut question = None;
    for hook in shared.config.hooks.matching(&event(&tool_call)) {
        match call(shared, &hook, event(&tool_call)).await {
            Err(cause) => return Err(format!("The call was denied, because a check of it {cause}.")),
            Ok(HookOutcome::Deny(reason)) => return Err(format!("The call was denied: {reason}")),
            Ok(HookOutcome::Ask(text)) => question = question.or(Some(text)),
            Ok(HookOutcome::Rewrite(arguments)) => {
                toolbox.check_call(&tool_call.name, &arguments, by_model)?;
                tool_call.arguments = arguments;
            }
            Ok(_) => {}
        }
    }
    Ok(Verdict::Allow { arguments: tool_call.arguments, question })
}

pub(super) async fn screen_result(shared: &Arc<Shared>, tool_call: &ToolCall, mut result: ToolResult) -> ToolResult {
    let event = |result: &ToolResult| HookEvent::after_tool(tool_call.clone(), result.clone());
    for hook in shared.config.hooks.matching(&event(&result)) {
        if let Ok(HookOutcome::Replace(output)) = call(shared, &hook, event(&result)).await {
            result.output = output;
        }
    }
    result
}

pub(super) async fn settle(
    shared: &Arc<Shared>,
    tool_call: ToolCall,
    idempotency_key: String,
    reason: String,
) -> Input {
    let id = || tool_call.id.clone();
    let (mut result, mut known) = (Machine::unknown_result(id(), &reason), false);
    let event = HookEvent::OnUnknownOutcome { call: tool_call.clone(), idempotency_key, reason };
    for hook in shared.config.hooks.matching(&event) {
        (result, known) = match call(shared, &hook, event.clone()).await {
            Ok(HookOutcome::Succeeded(output)) => (ToolResult::ok(id(), output), true),
            Ok(HookOutcome::Failed(reason)) => (ToolResult::error(id(), reason), true),
            _ => continue,
        };
        break;
    }
    Input::Resolved { result: screen_result(shared, &tool_call, result).await, known }
}

/// Calls one hook within its time limit, and reports a failure.
async fn call(shared: &Arc<Shared>, hook: &Hook, event: HookEvent) -> Result<HookOutcome, String> {
    let kind = event.kind();
    // A suspension must not deny a call, but other hooks run during one and need their limit.
    let (never, no_waits) = (watch::Sender::new(false), watch::Sender::new(0));
    let paused = if kind == HookKind::PreToolUse { &shared.suspended } else { &never };
    let (handler, context) = (hook.handler.clone(), HookContext(shared.clone()));
    let outcome = tokio::select! {
        biased;
        ended = Isolated::spawn(async move { handler(event, context).await }) => {
            ended.and_then(|outcome| outcome.map_err(|error| format!("failed ({error})")))
        }
        () = expiry(hook.timeout, paused.subscribe(), no_waits.subscribe()) => Err("timed out".into()),
    };
    outcome.inspect_err(|cause| shared.post(Request::Emit(RunEvent::hook_failed(kind, format!("the hook {cause}")))))
}
