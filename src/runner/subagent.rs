//! Drives a sub-agent's conversation. Its records go to the run's journal, and its calls to the
//! run's machine, which makes each only once.

use std::collections::BTreeMap;
use std::sync::Arc;

use agentlib_core::BoxFuture;
use agentlib_core::route::Obstacle;
use agentlib_core::run::{Effect, Ending, Input, Message, Part, Role, RunState, Stop, ToolCall, ToolResult, Verdict};
use agentlib_core::tool::{ToolError, ToolSpec};
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::FuturesUnordered;
use tracing::Span;

use super::Shared;
use super::execution::Call;
use super::turn::{self, TurnStream};
use crate::subagent::TASK;

struct Conversation {
    call: Arc<Call>,
    shared: Arc<Shared>,
    turn: Option<TurnStream>,
    calls: FuturesUnordered<BoxFuture<'static, Input>>,
    /// The tools that the run's machine has been told of.
    announced: Option<Arc<[ToolSpec]>>,
}

/// Takes up the conversation in `shared` where it was, and returns its answer.
pub(super) async fn run(call: Arc<Call>, shared: Arc<Shared>, task: ToolCall) -> Result<String, ToolError> {
    let earlier_writes = shared.run().machine().subagent_edits(&task.id);
    for edits in earlier_writes {
        call.take_in(edits).await;
    }
    let (mut suspended, mut unloads) = (shared.suspended.subscribe(), shared.unloads.subscribe());
    let mut conversation = Conversation { call, shared, turn: None, calls: FuturesUnordered::new(), announced: None };
    let shared = conversation.shared.clone();
    shared.trace.begin(&shared, &Span::current());
    // Its open calls may be of a source's tools.
    super::sources::refresh(&shared).await;
    if shared.machine().state().messages().is_empty() {
        conversation.feed(Input::User(first_message(&shared, &task))).await?;
    }
    suspended.mark_changed();
    loop {
        if shared.machine().state().is_idle() {
            let ending = shared.run().machine().subagent_ending(&task.id);
            return result_of(ending, shared.machine().state());
        }
        let input = tokio::select! {
            biased;
            _ = suspended.changed() => if *suspended.borrow_and_update() { Input::Hold } else { Input::Continue },
            _ = unloads.changed() => {
                suspended.mark_changed();
                Input::Hold
            }
            Some(input) = conversation.calls.next() => input,
            Some(Some(input)) = OptionFuture::from(conversation.turn.as_mut().map(StreamExt::next)) => input,
        };
        conversation.feed(input).await?;
        tokio::task::coop::consume_budget().await;
    }
}

impl Conversation {
    async fn feed(&mut self, input: Input) -> Result<(), ToolError> {
        let (shared, id) = (self.shared.clone(), self.call.id.clone());
        let output = shared.machine().handle(input)?;
        if output.stop_model {
            self.turn = None;
        }
        if let Some(records) = output.batch.map(|batch| batch.records).filter(|records| !records.is_empty()) {
            shared.trace.observe(&shared, &records);
            shared.input(Input::Subagent { id: id.clone(), records }).await?;
        }
        for effect in output.effects {
            match effect {
                Effect::CallModel if shared.run().machine().has_spent_budget() => {
                    return Err(unfinished("the request's token budget is spent", shared.machine().state()));
                }
                Effect::CallModel => self.turn = Some(turn::call_model(shared.clone())),
                Effect::ReviewTurn(message, stop) => {
                    self.turn = Some(turn::review_turn(shared.clone(), message, stop == Stop::EndTurn));
                }
                Effect::Review(inner) => {
                    self.announce_tools().await?;
                    self.calls.push(Box::pin(call_in_run(self.call.clone(), inner)));
                }
                // The run parks the call, and tries again when a provider may have come back.
                Effect::Paused => {
                    let machine = shared.machine();
                    let reasons: Vec<_> = machine.state().obstacles().iter().map(Obstacle::to_string).collect();
                    return Err(ToolError::not_sent(reasons.join("; ")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn announce_tools(&mut self) -> Result<(), ToolError> {
        let tools = self.shared.tools.current().specs.clone();
        if self.announced.replace(tools.clone()).is_none_or(|known| !Arc::ptr_eq(&known, &tools)) {
            self.shared.input(Input::SubagentTools { id: self.call.id.clone(), tools }).await?;
        }
        Ok(())
    }
}

async fn call_in_run(parent: Arc<Call>, inner: ToolCall) -> Input {
    let child = ToolCall::new(parent.id.within(&inner.id), inner.name, inner.arguments);
    let result = match parent.call_child(child, Vec::new()).await {
        Ok(output) => ToolResult::ok(inner.id.clone(), output),
        Err(error) => ToolResult::error(inner.id.clone(), error.to_string()),
    };
    Input::Reviewed { id: inner.id, verdict: Verdict::Done(result) }
}

/// The task, at the moment of the user's own message.
fn first_message(shared: &Shared, task: &ToolCall) -> Message {
    let machine = shared.run().machine();
    let asked = machine.state().messages().iter().rfind(|message| message.role() == Role::User);
    let moment = asked.into_iter().flat_map(Message::parts).filter(|part| matches!(part, Part::Moment(_)));
    let text = Part::Text(task.arguments[TASK].as_str().unwrap_or_default().into());
    Message::new(Role::User, moment.cloned().chain([text]))
}

fn result_of(ending: Option<Ending>, state: &RunState) -> Result<String, ToolError> {
    let reason = match &ending {
        Some(Ending::Finished(Stop::EndTurn, text)) => return Ok(text.clone()),
        Some(Ending::Finished(Stop::MaxTokens, text)) if !text.is_empty() => {
            return Ok(format!("{text}\n[The answer was cut off.]"));
        }
        Some(Ending::Finished(Stop::MaxTurns, _)) => "it reached its limit of turns",
        Some(Ending::Finished(Stop::RepeatedCalls, _)) => "it kept repeating its calls",
        Some(Ending::Finished(..)) => "it ran out of tokens",
        Some(Ending::Failed(error)) => error,
        None => "its records are incomplete",
    };
    Err(unfinished(reason, state))
}

/// The parent must learn what was done, or it may ask for the same again.
fn unfinished(reason: &str, state: &RunState) -> ToolError {
    let mut made = BTreeMap::<&str, usize>::new();
    state.messages().iter().flat_map(Message::calls).for_each(|call| *made.entry(&call.name).or_default() += 1);
    let made: Vec<_> = made.iter().map(|(name, count)| format!("{count} of {name:.64}")).collect();
    let done = match made.is_empty() {
        true => "It made no call.".into(),
        false => format!("Its file changes are discarded. Any other effects of its calls stand: {}.", made.join(", ")),
    };
    ToolError::new(format!("{} did not finish: {reason}. {done}", state.agent()))
}
