//! What must hold when a scenario is over.

use std::collections::BTreeMap;

use agentlib::vfs::{Files, Node};
use agentlib::*;

use super::agent::label;
use super::app::User;
use super::scenarios::{Scenario, Step};
use super::world::World;
use crate::support::calls_have_results;

fn require(holds: bool, violation: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(violation()) }
}

pub(super) fn check_effects(
    scenario: &Scenario,
    world: &World,
    user: &User,
    state: &RunState,
    replay: &[RunEvent],
) -> Result<(), String> {
    let effects = world.state().effects.clone();
    let mount_failed = world.state().mount_failed;
    let runs_of = |label: &str| effects.iter().filter(|(ran, ..)| ran == label).collect::<Vec<_>>();
    let requests = scenario.steps.iter().filter_map(|step| if let Step::Ask(text) = step { Some(text) } else { None });
    let planned: Vec<_> =
        requests.flat_map(|text| text.split_whitespace()).filter_map(|call| call.split_once(':')).collect();

    for (label, key, restarts) in &effects {
        let (runs, may_repeat) = (runs_of(label), planned.contains(&("fetch", label)));
        require(!label.starts_with("no"), || format!("{label} ran"))?;
        require(runs.len() == 1 || may_repeat, || format!("{label} ran {} times", runs.len()))?;
        require(runs.iter().all(|(_, other, _)| other == key), || format!("{label} changed its key"))?;
        require(!(scenario.updates && runs.len() > 1), || {
            format!("{label} ran again after it ceased to be idempotent")
        })?;
        let consented =
            user.approvals.iter().any(|(approved, when)| approved == label && (!scenario.updates || when == restarts));
        require(consented || !(planned.contains(&("pay", label)) || label.ends_with('3')), || {
            format!("{label} ran without consent")
        })?;
    }

    // What the model was told of the first call for each label. Reverted ones are in the events only.
    let called =
        replay.iter().filter_map(|event| if let RunEvent::ToolCalled(call) = event { Some(call) } else { None });
    let returned =
        replay.iter().filter_map(|event| if let RunEvent::ToolResult(result) = event { Some(result) } else { None });
    let calls: Vec<_> = state.messages().iter().flat_map(Message::calls).chain(called).collect();
    let results: Vec<_> = state.messages().iter().flat_map(Message::results).chain(returned).collect();
    let told = |wanted: &str| {
        let call = calls.iter().find(|call| label(call) == wanted)?;
        Some(results.iter().find(|result| result.id == call.id)?.output.trim_end())
    };
    let unknown = |label: &str| told(label).is_some_and(|output| output.starts_with("The outcome is unknown"));
    let text = |node| {
        if let Some(Node::File(bytes)) = node { String::from_utf8(bytes.to_vec()).unwrap() } else { String::new() }
    };
    let notes = [text(world.read("/notes").unwrap()), text(state.file("/tmp/notes").map(Node::File))];
    for (name, label) in
        planned.into_iter().filter(|(name, label)| !["peek", "spy"].contains(name) && !label.starts_with("no"))
    {
        let done = told(label) == Some("done") || (label.starts_with("undone") && told(label).is_some());
        require(done || unknown(label) || mount_failed, || format!("{label} ended as {:?}", told(label)))?;
        let composite = ["sh", "agent", "team"].contains(&name) || name.ends_with("batch");
        if name == "sh" {
            let count = text(world.read("/scripts").unwrap()).lines().filter(|line| *line == label).count();
            require(count == 1 || (mount_failed && count == 0), || format!("the script {label} wrote {count} times"))?;
        }
        if name == "note" || composite {
            let line = if name == "note" { label.to_owned() } else { format!("{label}2") };
            let counts = notes.each_ref().map(|notes| notes.lines().filter(|noted| *noted == line).count());
            let expected = usize::from(done && !label.starts_with("undone"));
            require(counts == [expected; 2] || (mount_failed && counts.iter().all(|count| *count <= 1)), || {
                format!("{line} is noted {counts:?} times")
            })?;
        } else {
            require(!runs_of(label).is_empty() || unknown(label), || {
                format!("{label} never ran, and no one was told")
            })?;
        }
        if composite && done && !scenario.saves_itself {
            for child in if name == "sh" { "1356" } else { "13" }.chars().map(|digit| format!("{label}{digit}")) {
                require(runs_of(&child).len() == 1 || unknown(&child), || {
                    format!("{child} never ran, and no one was told")
                })?;
            }
        }
    }
    require(world.state().summaries > 0 || !scenario.compacts, || "nothing was summarized".into())?;
    require(calls_have_results(state.messages()), || "a call lacks its result".into())
}

/// Each call has one result, and the screen, which was followed through every kill, shows what a
/// replay of the journal does.
pub(super) fn check_events(scenario: &Scenario, screen: &[RunEvent], replay: &[RunEvent]) -> Result<(), String> {
    if scenario.saves_itself {
        return Ok(());
    }
    let mut tally: BTreeMap<&CallId, [usize; 2]> = BTreeMap::new();
    for event in replay {
        match event {
            RunEvent::ToolCalled(call) => tally.entry(&call.id).or_default()[0] += 1,
            RunEvent::ToolResult(result) => tally.entry(&result.id).or_default()[1] += 1,
            _ => {}
        }
    }
    require(tally.values().all(|counts| *counts == [1, 1]), || format!("calls and results do not pair up: {tally:?}"))?;

    let redraws = |events: &[RunEvent]| events.iter().filter(|event| **event == RunEvent::TranscriptReplaced).count();
    // After a power cut took what it had shown, the screen is told to start afresh.
    require(redraws(screen) > redraws(replay) || drawn(screen) == drawn(replay), || {
        format!("the screen shows {:?}, not {:?}", drawn(screen), drawn(replay))
    })
}

fn drawn(events: &[RunEvent]) -> Vec<String> {
    let (mut lines, mut text) = (Vec::new(), String::new());
    for event in events {
        match event {
            RunEvent::TextDelta { text: more, .. } => text += more,
            RunEvent::TurnReset => text.clear(),
            RunEvent::Routed { .. } | RunEvent::Resumed | RunEvent::Paused => {}
            RunEvent::Failed { error, .. } if error.contains("simulated") => {}
            other => lines.extend([std::mem::take(&mut text), json!(other).to_string()]),
        }
    }
    lines
}
