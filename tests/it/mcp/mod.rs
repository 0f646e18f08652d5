//! The MCP client. Every address here is on loopback.

mod calls;
mod cli;
mod handshakes;
mod lists;
mod oauth;
mod official;
mod offline;
mod peers;
mod questions;
mod resources;
mod secrets;
mod sockets;

use std::time::Duration;

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::*;

use crate::support::*;

const UNKNOWN: &str = "The outcome is unknown";
const MAY_HAVE_RUN: &str = "It may have taken effect";

/// A run whose model takes each message for a call, as `request` writes it.
fn config(server: &McpServer) -> RunConfig {
    config_of(agent([]).tool_source(server.clone()))
}

fn config_of(agent: AgentSpec) -> RunConfig {
    let model = ScriptedProvider::from_fn(|request| {
        let last = request.messages.last().unwrap();
        match serde_json::from_str::<(String, Value)>(&last.text()) {
            Ok((name, arguments)) => ScriptedTurn::call(name, arguments),
            Err(_) => say(&request.tools.iter().fold("Tools:".into(), |all, tool| format!("{all} {}", tool.name))),
        }
    });
    RunConfig::new(agent, model).allow_repeats_after_kill().without_consent("mcp.*").run_id("run")
}

async fn start(server: &McpServer) -> Runner {
    Runner::start(config(server)).await.unwrap()
}

fn request(tool: &str, arguments: Value) -> String {
    json!([format!("mcp.demo.{tool}"), arguments]).to_string()
}

async fn result_of(runner: &Runner, tool: &str, arguments: Value) -> ToolResult {
    runner.ask(request(tool, arguments)).await.unwrap();
    results(runner).pop().unwrap()
}

async fn output_of(runner: &Runner, tool: &str, arguments: Value) -> String {
    let result = result_of(runner, tool, arguments).await;
    assert!(!result.is_error, "{result:?}");
    result.output
}

/// The message of a call that is known to have failed.
async fn failure_of(runner: &Runner, tool: &str, arguments: Value) -> String {
    let result = result_of(runner, tool, arguments).await;
    assert!(result.is_error && !result.output.contains(UNKNOWN), "{result:?}");
    result.output
}

/// The message of a call whose outcome is unknown.
async fn doubt_of(runner: &Runner, tool: &str, arguments: Value) -> String {
    let result = result_of(runner, tool, arguments).await;
    assert_has(&result.output, UNKNOWN);
    result.output
}

/// Until the last call's outcome is known, the user would be asked about each further one.
async fn settle(runner: &Runner) {
    runner.supply_result(ToolResult::error(results(runner).pop().unwrap().id, "lost")).await.unwrap();
}

/// The server's tools, without their prefix.
fn names(server: &McpServer) -> Vec<String> {
    server.tools().iter().map(|tool| tool.spec().name.strip_prefix("mcp.demo.").unwrap().into()).collect()
}

/// Waits for something that another thread or process brings about.
async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(SECOND / 200).await;
        }
    };
    tokio::time::timeout(20 * SECOND, polling).await.expect("it never happened");
}

/// Moves the clock on. It cannot stay paused, or it would jump whenever a socket is waited for.
async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}
