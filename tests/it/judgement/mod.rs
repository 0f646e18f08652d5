//! Doubted calls and where they lead, with scripted models.

mod models;
mod solver;
mod tasks;

use std::sync::atomic::{AtomicUsize, Ordering};

use agentlib::provider::{Capabilities, ModelRequest};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use crate::support::*;

const REQUEST: &str = "Mail Ann that the boat is fixed";
const FOUND: &str = "Ann Lee: ann.lee@example.org";

fn tools(sent: &Log, found: &'static str) -> [FnTool; 2] {
    let (sent, text) = (sent.clone(), Schema::string);
    let send = tool("mail.send", "", Schema::object([("email", text()), ("body", text())]), move |arguments, _| {
        sent.push(arguments["email"].as_str().unwrap());
        async { Ok("Sent.") }
    });
    [
        tool("people", "", Schema::object([("name", text())]), move |_, _| async move { Ok(found) })
            .read_only(true)
            .idempotent(true),
        send,
    ]
}

fn mail(address: &str) -> ScriptedTurn {
    ScriptedTurn::call("mail.send", json!({"email": address, "body": "the boat is fixed"}))
}

/// It makes an address up, unless it is made to look one up or has one before it.
fn guess(request: &ModelRequest) -> ScriptedTurn {
    match request.messages.last().unwrap().results().next().map(|result| &*result.output) {
        _ if request.callable == ["people"] => ScriptedTurn::call("people", json!({"name": "Ann"})),
        Some(FOUND) => mail("ann.lee@example.org"),
        Some("Sent.") => say("Done."),
        _ => mail("ann@example.com"),
    }
}

fn checked(tools: impl IntoIterator<Item = FnTool>, model: ScriptedProvider) -> RunConfig {
    RunConfig::new(agent(tools), model).check_calls("scripted", true).allow_repeats_after_kill().run_id("run")
}

fn doubts(events: &[RunEvent]) -> Vec<DoubtKind> {
    events
        .iter()
        .filter_map(|event| if let RunEvent::Doubted(doubt) = event { Some(doubt.kind) } else { None })
        .collect()
}

async fn request(config: RunConfig) -> (Runner, Vec<RunEvent>) {
    let runner = Runner::start(config).await.unwrap();
    let events = until_final(&mut runner.send(REQUEST).await.unwrap()).await;
    (runner, events)
}

#[tokio::test]
async fn an_invented_address_is_looked_up_first_and_never_enters_the_transcript() {
    let (sent, seen) = (Log::default(), Log::default());
    let config = checked(tools(&sent, FOUND), ScriptedProvider::from_fn(guess)).hook(seen.hook(HookKind::OnDoubt));
    let (runner, events) = request(config).await;
    assert_eq!((doubts(&events), sent.all()), (vec![DoubtKind::Invented], vec!["ann.lee@example.org".into()]));
    let transcript = runner.transcript(0, 99);
    assert!(calls_have_results(&transcript) && !json!(transcript).to_string().contains("ann@example.com"));
    runner.close().await.unwrap();
    assert_eq!(seen.all(), ["OnDoubt"]);
}

#[tokio::test]
async fn only_local_models_are_checked_by_default_and_an_argument_can_be_left_out() {
    let sent = Log::default();
    request(scripted(tools(&sent, FOUND), [mail("a@example.com"), say("Done.")])).await;
    let [people, send] = tools(&sent, FOUND);
    request(checked([people, send.unchecked("email")], ScriptedProvider::new([mail("b@example.com"), say("Done.")])))
        .await;
    assert_eq!(sent.all(), ["a@example.com", "b@example.com"]);
}

#[tokio::test]
async fn a_doubt_that_stays_goes_to_a_stronger_provider_unless_the_run_must_stay_on_the_device() {
    for local_only in [false, true] {
        let sent = Log::default();
        let cloud =
            ScriptedProvider::from_fn(|_| say("Who is Ann?")).named("cloud").with_capabilities(Capabilities::default());
        let config = checked(tools(&sent, "No one was found."), ScriptedProvider::from_fn(guess)).provider(cloud);
        let (_, events) = request(if local_only { config.local_only() } else { config }).await;
        let question = "Sorry, I couldn't find “Ann”. Which email address should I use?";
        assert_eq!(text_of(&events), if local_only { question } else { "Who is Ann?" });
        assert_eq!((doubts(&events), sent.all()), (vec![DoubtKind::Invented, DoubtKind::NotFound], vec![]));
    }
}

#[tokio::test]
async fn a_model_that_heeds_nothing_is_asked_three_times_at_most() {
    for message in [REQUEST, "We mailed Ann last week"] {
        let (sent, model) = (Log::default(), ScriptedProvider::from_fn(|_| mail("ann@example.com")));
        let answer =
            Runner::start(checked(tools(&sent, FOUND), model.clone())).await.unwrap().ask(message).await.unwrap();
        assert!(answer.ends_with('?') && sent.all().is_empty() && model.requests().len() <= 3, "{answer}");
    }
}

#[tokio::test]
async fn a_kill_at_any_turn_after_a_doubt_repeats_nothing_and_forgets_no_doubt() {
    for last_turn in 1..4 {
        let (sent, store, turns) = (Log::default(), MemoryStore::default(), AtomicUsize::new(0));
        let stuck = std::sync::Arc::new(tokio::sync::Notify::new());
        let (model, reached) = (ScriptedProvider::from_fn(guess), stuck.clone());
        let stall = Hook::new(HookKind::PreModelCall, move |_, _| {
            let (is_last, reached) = (turns.fetch_add(1, Ordering::Relaxed) == last_turn, reached.clone());
            async move {
                if is_last {
                    reached.notify_one();
                    std::future::pending::<()>().await;
                }
                Ok(HookOutcome::carry_on())
            }
        });
        let config = checked(tools(&sent, FOUND), model.clone()).store(store);
        let first = Runner::start(config.clone().hook(stall)).await.unwrap();
        first.send(REQUEST).await.unwrap();
        stuck.notified().await;
        // Nothing of the first owner's memory is left to the second.
        let second = Runner::reopen("run", config.take_over()).await.unwrap();
        second.wait().await.unwrap();
        assert_eq!(second.transcript(0, 99).last().unwrap().text(), "Done.");
        assert_eq!((sent.all().len(), model.requests().len()), (1, 4), "after {last_turn} turns");
    }
}

#[tokio::test]
async fn a_hook_rejects_a_call_with_feedback() {
    let sent = Log::default();
    let model = ScriptedProvider::from_fn(|request| match request.messages.last().unwrap().results().next() {
        None => mail("home@example.org"),
        Some(result) if result.output.contains("Use the work address.") => mail("work@example.org"),
        Some(_) => say("Done."),
    });
    let hook = Hook::new(HookKind::PostModelCall, |event, _| async move {
        let is_home = json!(event).to_string().contains("home@");
        Ok(if is_home { HookOutcome::reject("Use the work address.") } else { HookOutcome::carry_on() })
    });
    let (_, events) =
        request(RunConfig::new(agent(tools(&sent, FOUND)), model).allow_repeats_after_kill().hook(hook)).await;
    assert_eq!((doubts(&events), sent.all()), (vec![DoubtKind::Rejected], vec!["work@example.org".into()]));
}

#[tokio::test]
async fn narrowed_tools_and_one_call_at_a_time_hold_even_if_the_model_ignores_them() {
    let (sent, model) = (Log::default(), ScriptedProvider::new([mail("a@example.org"), say("No.")]));
    let narrow = outcome_hook(HookKind::PreModelCall, HookOutcome::only_tools(["people"]));
    let (runner, _) =
        request(RunConfig::new(agent(tools(&sent, FOUND)), model.clone()).allow_repeats_after_kill().hook(narrow))
            .await;
    assert_eq!(model.requests()[0].tools.len(), 1);
    assert_has(&outputs(&runner)[0], "cannot be used in this turn");

    let both = mail("b@example.org").and_call("mail.send", json!({"email": "c@example.org", "body": "x"}));
    let model = ScriptedProvider::new([both, say("One.")]);
    let (runner, _) = request(
        RunConfig::new(agent(tools(&sent, FOUND)).one_call_at_a_time(), model.clone()).allow_repeats_after_kill(),
    )
    .await;
    assert!(model.requests()[0].one_call && calls_have_results(&runner.transcript(0, 99)));
    assert_eq!(sent.all(), ["b@example.org"]);
}
