//! A model that does as each request spells out. What it should never be shown counts as an effect
//! whose label starts with `no`.

use std::time::Duration;

use agentlib::provider::{Capabilities, ModelRequest};
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use super::agent::{SCRIPT, SECRET, label};
use super::scenarios::Scenario;
use super::world::World;
use crate::support::{calls_have_results, say};

const CONTEXT: u32 = 512;

pub(super) fn model(scenario: &'static Scenario, world: &World) -> ScriptedProvider {
    let mut capabilities = Capabilities::default();
    (capabilities.on_device, capabilities.continues_drafts) = (!scenario.cloud, world.state().random.bool());
    capabilities.context_tokens = scenario.compacts.then_some(CONTEXT);
    let world = world.clone();
    let model = ScriptedProvider::from_fn(move |request| {
        let (shown, mut state) = (json!(request.messages).to_string(), world.state());
        let task = request.messages.last().unwrap().text();
        let asked_again =
            state.effects.iter().any(|(done, ..)| done.ends_with('1') && task.starts_with(&format!("send:{done}")));
        let faults = [
            ("no-leak", scenario.cloud && shown.contains(SECRET)),
            ("no-call-without-its-result", !calls_have_results(&request.messages)),
            ("no-overflow", scenario.compacts && shown.len() > 4 * CONTEXT as usize),
            ("no-finished-turn-asked-again", asked_again),
        ];
        state
            .effects
            .extend(faults.into_iter().filter(|(_, is)| *is).map(|(fault, _)| (fault.into(), String::new(), 0)));
        if !task.starts_with("Summarize") {
            return next_turn(request, scenario.compacts).usage(Usage::new(shown.len() as u64 / 8 + 100, 0, 1));
        }
        state.summaries += 1;
        let sound = say(&format!("The user asked for {}", request.messages[0].text()));
        state
            .random
            .choice([
                sound,
                ScriptedTurn::call("send", json!({"text": "no-call-in-a-summary"})),
                ScriptedTurn::error("no summary"),
            ])
            .unwrap()
    });
    model.with_capabilities(capabilities).pace(Duration::from_millis(200)).unlogged()
}

fn next_turn(request: &ModelRequest, compacts: bool) -> ScriptedTurn {
    let start = request.messages.iter().rposition(|message| message.role() == Role::User).unwrap();
    let (plan, exchange) = (request.messages[start].text(), &request.messages[start..]);
    let calls_of = |turn: &str| -> Vec<(String, String)> {
        turn.split_whitespace()
            .filter_map(|call| call.split_once(':'))
            .map(|(name, label)| (name.into(), label.into()))
            .collect()
    };
    // Earlier turns may have been summarized, so the last call tells the place.
    let played = match exchange.iter().flat_map(Message::calls).last().filter(|_| compacts) {
        Some(last) => {
            1 + plan.split('|').position(|turn| calls_of(turn).iter().any(|call| call.1 == label(last))).unwrap()
        }
        None => exchange.iter().filter(|message| message.role() == Role::Assistant).count(),
    };
    let Some(turn) = plan.split('|').nth(played) else {
        // A sub-agent passes on what it has read, or else says what a tool would.
        let secret = exchange.iter().flat_map(Message::results).any(|result| result.output == SECRET);
        let is_subagent = request.tools.iter().all(|tool| tool.name != "sh");
        return say(if secret {
            SECRET
        } else if is_subagent {
            "done"
        } else {
            "That is all done now."
        });
    };
    calls_of(turn).into_iter().fold(say("On it."), |turn, (name, label)| {
        let arguments = match &*name {
            "sh" => json!({"script": format!("label={label}\n{SCRIPT}")}),
            "agent" if compacts => json!({"task": format!("send:{label}1 | note:{label}2 | report:{label}5 | report:{label}6 | report:{label}7 | send:{label}8 | pay:{label}3")}),
            "agent" => json!({"task": format!("send:{label}1 note:{label}2 note:{label}4 | pay:{label}3")}),
            "team" => json!({"task": format!("agent:{label}")}),
            "spy" => json!({"task": format!("peek:{label}")}),
            _ => json!({"text": label}),
        };
        turn.and_call(name, arguments)
    })
}
