//! The app's agent: its tools and its sub-agents.

use std::time::Duration;

use agentlib::*;
use tokio::time::sleep;

use super::model::model;
use super::scenarios::Scenario;
use super::world::{RUN, SimulatedStore, World};
use crate::support::any_arguments;

pub(super) const SECRET: &str = "the secret";
/// It does what `batch` does, and more. Its calls depend on the clock, and on a list that changes at each restart.
pub(super) const SCRIPT: &str = r#"{
    cat list | sed "s/^/$label/" | xargs -n1 send --at "$(date +%s%N)" --text
    echo "$(note --text ${label}2)" | while read -r _; do pay --text ${label}3; done
    echo $label >> scripts
} > /dev/null 2>&1
printf done"#;

pub(super) fn label(call: &ToolCall) -> String {
    if let Some(task) = call.arguments["task"].as_str() {
        return task.split(':').nth(1).unwrap()[..1].into();
    }
    match call.arguments["script"].as_str() {
        Some(script) => script.strip_prefix("label=").and_then(|rest| rest.lines().next()).unwrap().into(),
        None => call.arguments["text"].as_str().unwrap().into(),
    }
}

pub(super) fn config(scenario: &'static Scenario, world: &World, store: &SimulatedStore) -> RunConfig {
    let version = if scenario.updates { world.state().restarts } else { 0 };
    let names =
        ["send", "pay", "fetch", "note", "peek", "defer", "late", "drop", "hang", "batch", "risky-batch", "report"];
    let tools = names.map(|name| {
        let world = world.clone();
        let description = if name == "pay" { format!("version {version}") } else { String::new() };
        tool(name, description, any_arguments(), move |arguments, context| {
            execute(name, arguments, context, world.clone())
        })
        .idempotent(["note", "peek", "batch"].contains(&name) || (name == "fetch" && version == 0))
        .high_impact(name == "pay")
    });

    let worker = |name| tools.iter().cloned().fold(AgentSpec::new(name, ""), AgentSpec::tool);
    let helper = |agent| Subagent::new(agent, format!("version {version}"));
    let team = AgentSpec::new("team", "").subagent(helper(worker("agent")));
    let agent = worker("test").tool(Sh::new()).subagent(helper(worker("agent"))).subagent(helper(worker("spy")));

    let (saver, suspender) = (world.clone(), world.clone());
    let save_on_suspend = Hook::new(HookKind::OnSuspend, move |_, context| {
        suspender.write(|| suspender.state().saved = Some(context.serialize_state().unwrap().to_json()));
        async { Ok(HookOutcome::carry_on()) }
    });
    let config = RunConfig::new(agent.subagent(helper(team)), model(scenario, world))
        .store(store.clone())
        .run_id(RUN)
        .mount("/workspace", world.clone());
    let config = config.hook(Hook::consent()).hook(save_on_suspend).tool_timeout(Duration::from_secs(10));
    if !scenario.saves_itself {
        return config;
    }
    config.on_save(move |state| {
        std::future::ready(saver.write(|| saver.state().saved = Some(state.to_json())).ok_or("simulated".into()))
    })
}

async fn execute(
    name: &'static str,
    arguments: Value,
    context: ToolContext,
    world: World,
) -> Result<String, ToolError> {
    let label = arguments["text"].as_str().unwrap();
    let pause = Duration::from_millis(world.state().random.u64(..50));
    sleep(pause).await;
    match name {
        "peek" => return Ok(context.vfs().read_to_string("secret").await?),
        "note" => {
            context.vfs().append("notes", format!("{label}\n")).await?;
            sleep(pause).await;
            context.vfs().append("/tmp/notes", format!("{label}\n")).await?;
        }
        "batch" | "risky-batch" => {
            let child = |name, index| context.call(name, json!({"text": format!("{label}{index}")}));
            if context.last_checkpoint().is_none() {
                let (_, first, second) = tokio::join!(child("send", 1), child("note", 2), child("note", 4));
                first.and(second)?;
                context.checkpoint(json!("half")).await?;
            }
            child("pay", 3).await.ok();
        }
        _ => {
            if world.step(false) {
                let mut state = world.state();
                let restarts = state.restarts;
                state.effects.push((label.into(), context.idempotency_key().into(), restarts));
            }
            if !world.step(false) || name == "hang" {
                std::future::pending::<()>().await;
            }
            match name {
                "defer" => return Err(ToolError::deferred()),
                "drop" => return Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into()),
                "late" => sleep(Duration::from_secs(20)).await,
                _ => sleep(pause).await,
            }
        }
    }
    Ok(format!("done{}", if name == "report" { " ".repeat(900) } else { String::new() }))
}
