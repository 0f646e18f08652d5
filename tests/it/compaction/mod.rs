//! Conversations that outgrow their context.

mod starter;
mod summaries;
mod windows;

use agentlib::provider::{Capabilities, ModelError, ModelRequest};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use crate::support::*;

const CONTEXT: u32 = 2048;
const SUMMARY: &str = "The user keeps asking about the harbour, and each question got its answer.";

/// The count of a model whose tokens are shorter than the run would guess, and whose start is longer.
fn tokens(request: &ModelRequest) -> u64 {
    let calls = request.messages.iter().flat_map(Message::calls).map(|call| call.arguments.to_string().len() + 20);
    let results = request.messages.iter().flat_map(Message::results).map(|result| result.output.len());
    let texts = request.messages.iter().map(|message| message.text().len() + 12);
    400 + calls.chain(results).chain(texts).sum::<usize>() as u64 / 3
}

fn asks_for_summary(request: &ModelRequest) -> bool {
    request.messages.last().unwrap().text().starts_with("Summarize")
}

fn capabilities(context: Option<u32>) -> Capabilities {
    let mut capabilities = Capabilities::default();
    (capabilities.on_device, capabilities.context_tokens) = (true, context);
    capabilities
}

/// It refuses a prompt that fills its context, and gives `summary` when it is asked for one.
fn model(
    summary: ScriptedTurn,
    turn: impl Fn(&ModelRequest) -> ScriptedTurn + Send + Sync + 'static,
) -> ScriptedProvider {
    let model = ScriptedProvider::from_fn(move |request| {
        assert!(calls_have_results(&request.messages) && request.messages[0].role() == Role::User);
        let needed = tokens(request);
        if needed >= CONTEXT.into() {
            return ScriptedTurn::default().and_fail_with(ModelError::overflow(needed as usize, CONTEXT as usize));
        }
        (if asks_for_summary(request) { summary.clone() } else { turn(request) }).usage(Usage::new(needed, 0, 10))
    });
    model.with_capabilities(capabilities(Some(CONTEXT)))
}

/// A message of the form `TOOL TEXT` gets that call, and then an answer.
fn obeying(request: &ModelRequest) -> ScriptedTurn {
    match request.messages.last().unwrap().text().split_once(' ') {
        Some((name @ ("fill" | "read" | "send"), text)) => call(name, text),
        _ => say("That is the answer about the harbour."),
    }
}

/// `fill` returns so many bytes, and `read` the length of a file.
fn config(model: &ScriptedProvider) -> RunConfig {
    let text = |arguments: &Value| arguments["text"].as_str().unwrap().to_owned();
    let fill = tool("fill", "", any_arguments(), move |arguments, _| async move {
        Ok("tide ".repeat(text(&arguments).parse::<usize>().unwrap() / 5))
    });
    let read = tool("read", "", any_arguments(), move |arguments, context| async move {
        Ok(context.vfs().read(&text(&arguments)).await?.len())
    });
    let tools = [fill.idempotent(true), read.idempotent(true), Log::default().tool("send")];
    RunConfig::new(agent(tools), model.clone()).allow_repeats_after_kill().run_id("run")
}

fn question(number: usize) -> String {
    format!("Question {number}: {}", "what lies in the harbour? ".repeat(6))
}

async fn request(runner: &Runner, text: impl Into<Message>) -> Vec<RunEvent> {
    until_final(&mut runner.send(text).await.unwrap()).await
}

/// Asks questions up to the first compaction, and returns that request's events.
async fn chat_until_compacted(runner: &Runner) -> Vec<RunEvent> {
    for number in 0..100 {
        let events = request(runner, question(number)).await;
        assert!(matches!(events.last(), Some(RunEvent::Finished { stop: Stop::EndTurn, .. })), "{events:?}");
        if compaction(&events).is_some() {
            return events;
        }
    }
    panic!("nothing was compacted");
}

fn compaction(events: &[RunEvent]) -> Option<Value> {
    events.iter().find(|event| matches!(event, RunEvent::Compacted { .. })).map(|event| json!(event))
}

fn last_shown(model: &ScriptedProvider) -> String {
    json!(model.requests().last().unwrap().messages).to_string()
}

fn overflows(model: &ScriptedProvider) -> usize {
    model.requests().iter().filter(|request| tokens(request) >= CONTEXT.into()).count()
}
