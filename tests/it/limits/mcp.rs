//! How long an MCP server is waited for, and how much it may list.

use super::*;

/// A server of the 2025 revision, whose `answer` gives the result of each request after the handshake.
fn server(redirects: usize, answer: impl Fn(&Value) -> Option<Value> + Send + Sync + 'static) -> McpServer {
    let transport = Server::new(move |request, _| {
        if let Some(moved) = redirect(request, redirects) {
            return Some(moved);
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let result = match body["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"},
            }),
            Some("tools/list" | "tools/call") => answer(&body)?,
            _ => return response(if body["id"].is_null() { 202 } else { 400 }, &[], ""),
        };
        response(200, &[], json!({"jsonrpc": "2.0", "id": body["id"], "result": result}))
    });
    McpServer::new("x".repeat(24), ADDRESS).unwrap().transport(transport)
}

fn tools(count: usize) -> Option<Value> {
    let listed = |index| json!({"name": format!("{index:0256}"), "inputSchema": {"type": "object"}});
    Some(json!({"tools": Value::from_iter((0..count).map(listed))}))
}

#[tokio::test(start_paused = true)]
async fn a_list_has_1000_tools_or_100_pages_behind_3_redirects() {
    let full = server(3, |_| tools(1000));
    assert_eq!((full.refresh(None, true).await, full.tools().len()), (Ok(()), 1000));
    assert_has(server(4, |_| tools(1)).refresh(None, true).await.unwrap_err(), "redirects");

    let paged = server(0, |request| match request["params"]["cursor"].as_str().unwrap_or_default() {
        cursor if cursor.len() < 99 => Some(json!({"tools": [], "nextCursor": format!("{cursor}x")})),
        _ => tools(1),
    });
    assert_eq!((paged.refresh(None, true).await, paged.tools().len()), (Ok(()), 1));
}

#[tokio::test(start_paused = true)]
async fn a_connection_and_a_list_have_20_seconds_of_which_a_turn_waits_4() {
    let silent = McpServer::new("silent", ADDRESS).unwrap().transport(Server::new(|_, _| None));
    for (server, cause) in [(silent, "no connection was made in 20s"), (server(0, |_| None), "no list came in 20s")] {
        assert_has(taking(4, server.refresh(None, true)).await.unwrap_err(), "no list came in 4s");
        tokio::time::sleep(15 * SECOND).await;
        assert_eq!(server.refresh(None, true).await, Ok(()));
        tokio::time::sleep(2 * SECOND).await;
        assert_has(server.refresh(None, true).await.unwrap_err(), cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_has_8_continuations() {
    for (continuations, output) in [(8, "done"), (9, "The outcome is unknown")] {
        let server = server(0, move |request| match request["params"]["requestState"].as_str().unwrap_or_default() {
            _ if request["method"] == "tools/list" => tools(1),
            state if state.len() < continuations => {
                Some(json!({"resultType": "input_required", "requestState": format!("{state}x")}))
            }
            _ => Some(json!({"content": [{"type": "text", "text": "done"}]})),
        });
        server.refresh(None, true).await.unwrap();
        let model = ScriptedProvider::new([call(&server.tools()[0].spec().name, ""), say("Done.")]);
        let config =
            RunConfig::new(agent([]).tool_source(server), model).allow_repeats_after_kill().without_consent("mcp.*");
        let runner = Runner::start(config).await.unwrap();
        runner.ask("Go").await.unwrap();
        assert_has(&outputs(&runner)[0], output);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_probe_holds_up_the_old_handshake_for_less_than_2_seconds() {
    let transport = Server::new(|request, _| {
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let result = match body["method"].as_str() {
            Some("server/discover") => return None,
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}})
            }
            _ => tools(1)?,
        };
        response(200, &[], json!({"jsonrpc": "2.0", "id": body["id"], "result": result}))
    });
    let server = McpServer::new("quiet", ADDRESS).unwrap().transport(transport);
    assert_eq!((taking(1, server.refresh(None, true)).await, server.tools().len()), (Ok(()), 1));
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_2_minutes_for_resources_and_20_seconds_for_one() {
    let transport = Server::new(|request, _| {
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let result = match body["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25", "capabilities": {"resources": {}}, "serverInfo": {"name": "a", "version": "1"},
            }),
            Some("resources/list") => json!({"resources": [{"uri": "db://slow"}]}),
            Some("resources/read") => return None,
            _ if body["id"].is_null() => return response(202, &[], ""),
            _ => {
                return response(
                    200,
                    &[],
                    json!({"jsonrpc": "2.0", "id": body["id"], "error": {"code": -32601, "message": "no"}}),
                );
            }
        };
        response(200, &[], json!({"jsonrpc": "2.0", "id": body["id"], "result": result}))
    });
    let server = McpServer::new("slow", ADDRESS).unwrap().transport(transport);
    assert_eq!(server.refresh(None, true).await, Ok(()), "a server need not have tools");
    let script = ScriptedTurn::call("sh", json!({"script": "for n in $(seq 9); do cat /mcp/slow/db/slow; done"}));
    let agent = agent([]).tool(Sh::new()).tool_source(server);
    let config = RunConfig::new(agent, ScriptedProvider::new([script, say("Done.")])).allow_repeats_after_kill();
    let runner = Runner::start(config).await.unwrap();
    taking(120, runner.ask("Go")).await.unwrap();
    let count = |cause| outputs(&runner)[0].matches(cause).count();
    assert_eq!((count("no content came in 20s"), count("waits 2 minutes")), (6, 3));
}
