//! One fixture for each phase of a run, and what each input does there.

use alloc::{format, vec};

use serde_json::json;

use super::*;
use crate::provider::ModelEvent;
use crate::run::{Role, ToolCall, ToolResult};
use crate::tool::Schema;

const LIMITS: Limits = Limits { max_turns: 3, token_budget: None, max_repeats: 2 };

fn tools() -> Vec<ToolSpec> {
    let spec = |name| ToolSpec::new(name, "", Schema::object([]));
    vec![spec("send"), ToolSpec { idempotent: true, ..spec("read") }]
}

/// The names of an output's records and effects, with `sync` where the driver waits for the disk.
fn summary(output: Output) -> String {
    let name = |debug: String| debug.split(['(', ' ']).next().unwrap().into();
    let mut words: Vec<String> = Vec::new();
    if let Some(batch) = output.batch {
        words.extend(batch.records.iter().map(|record| name(format!("{record:?}"))));
        words.extend((batch.durability == Durability::Synced).then(|| "sync".into()));
    }
    words.extend(output.effects.iter().map(|effect| name(format!(">{effect:?}"))));
    words.join(" ")
}

#[track_caller]
fn step(machine: &mut Machine, input: Input) -> String {
    summary(machine.handle(input).unwrap())
}

fn restart_with(machine: &Machine, tools: &[ToolSpec]) -> Machine {
    Machine::new(RunState::from_json(&machine.state().to_json()).unwrap(), tools, LIMITS, 2)
}

fn restart(machine: &Machine) -> Machine {
    restart_with(machine, &tools())
}

fn routed(continues: bool) -> Input {
    Input::Routed { provider: "p".into(), reason: String::new(), continues }
}

fn allow(id: &str, question: Option<&str>) -> Input {
    Input::Reviewed {
        id: id.into(),
        verdict: Verdict::Allow { arguments: json!({}), questions: question.map(String::from).into_iter().collect() },
    }
}

fn done(id: &str) -> Input {
    Input::Returned { id: id.into(), outcome: Outcome::Done(ToolResult::ok(id, "done"), Vec::new()) }
}

fn call_turn(machine: &mut Machine, name: &str) -> String {
    step(machine, Input::Model(ModelEvent::Call { name: name.into(), arguments: json!({}) }));
    assert_eq!(step(machine, Input::Model(ModelEvent::Done(Stop::EndTurn))), ">ReviewTurn");
    step(machine, Input::TurnAccepted)
}

fn idle() -> Machine {
    let mut machine = Machine::new(RunState::new("run".into(), "agent".into(), 0), &tools(), LIMITS, 1);
    assert_eq!(step(&mut machine, Input::Continue), "");
    machine
}

fn streaming() -> Machine {
    let mut machine = idle();
    assert_eq!(step(&mut machine, Input::User("hi".into())), "Opened User >CallModel");
    assert_eq!(step(&mut machine, routed(true)), "Routed");
    assert_eq!(step(&mut machine, Input::Model(ModelEvent::Text("Hel".into()))), "");
    machine
}

fn reviewing(name: &str) -> Machine {
    let mut machine = streaming();
    assert_eq!(call_turn(&mut machine, name), "Turn >Review");
    machine
}

fn asking() -> Machine {
    let mut machine = reviewing("send");
    assert_eq!(step(&mut machine, allow("1.0", Some("Sure?"))), "Asked sync >Paused");
    machine
}

fn executing(name: &str) -> Machine {
    let mut machine = reviewing(name);
    assert!(step(&mut machine, allow("1.0", None)).contains("Started sync"));
    machine
}

#[test]
fn idle_refuses_bad_messages_and_ignores_stale_inputs() {
    let mut machine = idle();
    assert_eq!(machine.handle(Input::User(" \n".into())).unwrap_err(), Refusal::EmptyMessage);
    assert_eq!(machine.handle(Input::User(Message::new(Role::Tool, []))).unwrap_err(), Refusal::NotUserMessage);
    assert!(matches!(machine.handle(Input::User("x".repeat(33 << 20).into())), Err(Refusal::OverLimit(_))));
    for stale in [
        Input::Cancel,
        Input::TurnAccepted,
        Input::ModelFailed(Default::default(), "late".into()),
        routed(true),
        allow("1.0", None),
        done("1.0"),
    ] {
        assert_eq!(step(&mut machine, stale), "");
    }
    assert_eq!(machine.state().sequence(), 0);
}

#[test]
fn streaming_keeps_its_text_when_cancelled_and_refuses_a_second_message() {
    let mut machine = streaming();
    assert_eq!(machine.handle(Input::User("more".into())).unwrap_err(), Refusal::Busy);
    assert_eq!(step(&mut machine, Input::Cancel), "Turn Finished sync >Notify");
    assert_eq!(machine.state().messages()[1].text(), "Hel");
}

#[test]
fn streaming_continues_or_resets_after_a_restart() {
    for (continues, expected) in [(true, "Opened Routed"), (false, "Opened TurnReset Routed")] {
        let mut machine = restart(&streaming());
        assert_eq!(step(&mut machine, Input::Continue), ">CallModel");
        assert_eq!(step(&mut machine, routed(continues)), expected);
        assert_eq!(machine.draft().is_some(), continues);
    }
}

#[test]
fn streaming_keeps_overly_deep_arguments_out_of_the_journal() {
    let mut machine = streaming();
    let arguments = (0..127).fold(json!(1), |inner, _| json!([inner]));
    step(&mut machine, Input::Model(ModelEvent::Call { name: "read".into(), arguments }));
    call_turn(&mut machine, "read");
    assert!(restart(&machine).state().messages()[1].calls().next().unwrap().arguments.is_string());
}

#[test]
fn reviewing_starts_nothing_while_held() {
    let mut machine = reviewing("send");
    assert_eq!(step(&mut machine, Input::Hold), "sync");
    assert_eq!(step(&mut machine, allow("1.0", None)), "");
    assert_eq!(step(&mut machine, Input::Continue), "Snapshot Started sync >Notify >Execute");
}

#[test]
fn asking_survives_a_restart_and_its_consent_covers_only_the_same_tool() {
    let mut machine = restart(&asking());
    assert_eq!(step(&mut machine, Input::Continue), ">Review");
    assert_eq!(step(&mut machine, Input::Answer { id: "1.0".into(), answer: Answer::Yes }), "Opened Approved sync");

    let mut updated = restart_with(&machine, &[ToolSpec::new("send", "now to everyone", Schema::object([]))]);
    step(&mut updated, Input::Continue);
    assert_eq!(step(&mut updated, allow("1.0", Some("Sure?"))), "Opened Asked sync >Paused");
    assert_eq!(step(&mut machine, allow("1.0", Some("Sure?"))), "Snapshot Started sync >Notify >Execute");
}

#[test]
fn asking_ends_with_an_error_result_when_declined() {
    let mut machine = asking();
    let decline = || Input::Answer { id: "1.0".into(), answer: Answer::No };
    assert_eq!(step(&mut machine, decline()), "Result sync >Abandon >Deliver >Notify >CallModel");
    assert_eq!(machine.handle(decline()).unwrap_err(), Refusal::NoQuestion("1.0".into()));
}

#[test]
fn executing_is_run_again_after_a_restart_only_if_idempotent() {
    assert_eq!(step(&mut restart(&executing("read")), Input::Continue), ">Review");
    assert_eq!(step(&mut restart(&executing("send")), Input::Continue), "Opened Unknown sync >Settle");
    let no_longer = [ToolSpec::new("read", "", Schema::object([]))];
    assert_eq!(step(&mut restart_with(&executing("read"), &no_longer), Input::Continue), "Opened Unknown sync >Settle");
}

#[test]
fn executing_that_is_cut_needs_consent_to_repeat_until_its_late_result() {
    for late in [false, true] {
        let mut machine = executing("send");
        let cut = Input::Returned { id: "1.0".into(), outcome: Outcome::Cut("timed out".into()) };
        assert_eq!(step(&mut machine, cut), "Unknown sync >Abandon >Settle");
        step(&mut machine, Input::Resolved { result: ToolResult::error("1.0", "unknown"), known: false });
        if late {
            assert_eq!(step(&mut machine, done("1.0")), "Settled sync >Deliver");
            assert_eq!(machine.state().messages()[2].results().next().unwrap().output, "done");
        }
        call_turn(&mut machine, "send");
        assert_eq!(step(&mut machine, allow("2.0", None)).contains("Asked"), !late);
    }
}

#[test]
fn executing_children_replay_their_results_and_refuse_to_diverge() {
    let child = |name| Input::Child { call: ToolCall::new("1.0/0", name, json!({})), readings: Vec::new() };
    let mut machine = executing("read");
    assert_eq!(step(&mut machine, child("send")), "Child >Review");
    step(&mut machine, allow("1.0/0", None));
    step(&mut machine, done("1.0/0"));

    let mut machine = restart(&machine);
    step(&mut machine, Input::Continue);
    step(&mut machine, allow("1.0", None));
    assert_eq!(machine.handle(child("read")).unwrap_err(), Refusal::Diverged("1.0/0".into()));
    assert_eq!(step(&mut machine, child("send")), ">Deliver");
}

#[test]
fn executing_that_stops_without_waiting_for_its_child_pauses_the_run() {
    for outcome in [Outcome::Deferred(Vec::new(), 0), Outcome::NotSent("offline".into())] {
        let mut machine = executing("read");
        step(&mut machine, Input::Child { call: ToolCall::new("1.0/0", "send", json!({})), readings: Vec::new() });
        step(&mut machine, Input::Returned { id: "1.0".into(), outcome });
        assert_eq!(step(&mut machine, allow("1.0/0", None)), ">Paused");
        assert_eq!(machine.status(), RunStatus::Paused);
    }
}

#[test]
fn executing_delays_a_hand_over_after_which_nothing_runs() {
    let mut machine = executing("send");
    assert_eq!(step(&mut machine, Input::HandOver), "");
    assert_eq!(step(&mut machine, done("1.0")), "Result HandedOver sync >Abandon >Deliver");
    let mut machine = restart(&machine);
    assert_eq!(step(&mut machine, Input::Continue), "");
    assert_eq!(machine.handle(Input::User("hi".into())).unwrap_err(), Refusal::HandedOver);
}

#[test]
fn executing_output_is_cut_at_its_limit_on_a_character() {
    let mut machine = executing("read");
    let outcome = Outcome::Done(ToolResult::ok("1.0", "語".repeat(2 << 20)), Vec::new());
    step(&mut machine, Input::Returned { id: "1.0".into(), outcome });
    let output = &machine.state().messages()[2].results().next().unwrap().output;
    assert!(output.len() < (4 << 20) + 100 && output.ends_with("cut at 4 MiB.]"));
}
