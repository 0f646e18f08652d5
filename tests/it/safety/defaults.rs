//! Faults of what happens when an app sets no option.

use std::sync::Arc;

use agentlib::provider::Capabilities;
use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::transport::{HttpRequest, HttpResponse, Transport, TransportError};
use agentlib::*;

use super::resuming::{Desk, call_last_tool};
use crate::support::cloud::Answer;
use crate::support::mcp::{self, Mock};
use crate::support::wire::Turn;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn fault_12_the_same_send_runs_once_in_a_request() {
    let send = || ScriptedTurn::call("send", json!({"text": "bo", "seconds": 1}));
    let respelled = ScriptedTurn::call("send", json!({"seconds": 1.0, "text": "bo"}));
    let script = || ScriptedTurn::call("sh", json!({"script": "send --text bo --seconds 1"}));
    let task = || ScriptedTurn::call("helper", json!({"task": "Send"}));
    for turns in [
        vec![send(), send(), send()],
        vec![send().and_call("send", json!({"text": "bo", "seconds": 1}))],
        vec![send(), respelled],
        vec![script(), script()],
        vec![script().and_call("sh", json!({"script": "send --text bo --seconds 1"}))],
        vec![script(), send()],
        vec![send(), task()],
        vec![task(), task()],
    ] {
        let (log, shown) = (Log::default(), format!("{turns:?}"));
        let helper = Subagent::new(AgentSpec::new("helper", "").tool(log.tool("send")), "");
        let helper = helper.provider(ScriptedProvider::new([send(), say("Sent.")]));
        let agent = agent([log.tool("send")]).tool(Sh::new()).subagent(helper);
        let model = ScriptedProvider::new(turns.into_iter().chain([say("Done.")]));
        let runner = Runner::start(RunConfig::new(agent, model).allow_repeats_after_kill()).await.unwrap();
        runner.ask("Tell Bo").await.ok();
        assert_eq!(log.all(), ["bo"], "{shown}");
    }
}

#[tokio::test(start_paused = true)]
async fn fault_13_high_impact_asks_with_no_hook_and_hooks_add_up() {
    let log = Log::default();
    let runner = Runner::start(scripted([log.tool("pay").high_impact(true)], [call("pay", "rent")])).await.unwrap();
    assert!(matches!(runner.ask("Pay").await, Err(Error::Paused)));

    let guard = outcome_hook(HookKind::PreToolUse, HookOutcome::deny("no"));
    let config = scripted([log.tool("send")], [call("send", "a"), say("")]).hook(guard).hooks(Hooks::new());
    Runner::start(config).await.unwrap().ask("Send").await.unwrap();
    assert_eq!(log.all(), [""; 0]);
}

#[tokio::test]
async fn fault_14_part_of_an_answer_is_no_success() {
    let desk = Desk::new();
    desk.cloud.answer([Answer::Turn(Turn { cut: true, ..Turn::text("Take two") })]);
    let runner = Runner::start(RunConfig::new(agent([]), desk.cloud.model("openai-chat"))).await.unwrap();
    assert_has(format!("{:?}", runner.ask("Dose?").await.unwrap_err()), "Take two");
    assert_has(format!("{:?}", runner.reply().await.unwrap_err()), "Take two");
    assert_eq!(desk.expect(1, "run --model openai-chat:m --run-id r --data-dir d Dose?").stdout, "Take two\n");
    desk.expect(1, "resume r --data-dir d");

    let look = Log::default().tool("look").idempotent(true);
    let runner =
        Runner::start(RunConfig::new(agent([look]), ScriptedProvider::from_fn(|_| call("look", "")))).await.unwrap();
    assert_has(runner.ask("Look").await.unwrap_err(), "the same calls");
    runner.send("Again").await.unwrap();
    runner.cancel().await.unwrap();
    assert_has(runner.reply().await.unwrap_err(), "incomplete");
}

#[tokio::test(start_paused = true)]
async fn fault_15_a_guard_that_fails_lets_nothing_through() {
    use HookKind::*;
    for (kind, way) in [OnUserMessage, OnRoute, PreModelCall, PostModelCall, PostToolUse, OnToolError]
        .into_iter()
        .flat_map(|kind| ["error", "panic", "time-out"].map(|way| (kind, way)))
    {
        let broken = Hook::new(kind, move |_, _| async move {
            match way {
                "error" => Err("broken".into()),
                "panic" => panic!("broken"),
                _ => std::future::pending().await,
            }
        });
        let look = tool("look", "", any_arguments(), move |_, _| async move {
            if kind == OnToolError { Err(ToolError::new("raw secret")) } else { Ok("raw secret") }
        });
        let model = ScriptedProvider::new([call("look", ""), say("Done.")]);
        let config = RunConfig::new(agent([look.idempotent(true)]), model.clone()).hook(broken);
        let answer = Runner::start(config).await.unwrap().ask("Look").await;
        let asked = match kind {
            PostToolUse | OnToolError => 2,
            PostModelCall => 1,
            _ => 0,
        };
        assert_eq!((model.requests().len(), answer.is_ok()), (asked, asked == 2), "{kind:?}, {way}");
        assert!(!format!("{:?}", model.requests()).contains("raw secret"), "{kind:?}, {way}");
    }

    let (log, full) = (Log::default(), std::io::Cursor::new([0; 40]));
    let config = scripted([log.tool("send")], [call("send", "a"), call("send", "b"), say("")]).hook(Hook::audit(full));
    Runner::start(config).await.unwrap().ask("Send").await.unwrap();
    assert_eq!(log.all(), ["a"], "no call starts while the last one is not on record");
}

#[test]
fn fault_16_an_mcp_tool_asks_first() {
    let (desk, server) = (Desk::new(), Mock::new());
    desk.expect(3, &format!("run --model openai-chat:m --run-id r --mcp post={} --data-dir d Send", server.url));
    assert_eq!(server.count("tools/call"), 0);
    desk.expect(0, "resume r --yes --data-dir d");
    assert_eq!(server.count("tools/call"), 1);
}

#[tokio::test]
async fn fault_17_a_local_only_route_bars_mcp() {
    let (log, server) = (Log::default(), Mock::new());
    let script = ScriptedTurn::call("sh", json!({"script": "post --text a"})).and_call("mcp.demo.send", json!({}));
    let mut on_device = Capabilities::default();
    on_device.on_device = true;
    let model =
        ScriptedProvider::new([script.and_call("post", json!({"text": "b"})), say("")]).with_capabilities(on_device);
    let agent = agent([log.tool("post").remote(true)]).tool(Sh::new()).tool_source(server.server());
    let config = RunConfig::new(agent, model.clone()).allow_repeats_after_kill().route(ModelRoute::local_only());
    Runner::start(config).await.unwrap().ask("Send").await.unwrap();
    assert_eq!((server.count("*"), log.all().len(), model.requests()[0].tools.len()), (0, 0, 1));
}

#[test]
fn fault_18_after_an_unknown_outcome_any_call_of_the_tool_waits_for_the_user() {
    for again in [
        Answer::By(|body| call_last_tool(body, json!({"to": "Bo"}))),
        Answer::By(|body| call_last_tool(body, json!({"to": "bo"}))),
    ] {
        let (desk, server) = (Desk::new(), Mock::new());
        server.on("tools/call", |call| (call.earlier == 0).then_some(mcp::Answer::Dropped));
        desk.cloud.answer([Answer::By(|body| call_last_tool(body, json!({"to": "bo"}))), again, Answer::text("Done.")]);
        desk.expect(
            3,
            &format!("run --model openai-chat:m --run-id r --yes --mcp post={} --data-dir d Send", server.url),
        );
        assert_has(desk.expect(3, "resume r --yes --data-dir d").stderr, "--approve 2.0");
        assert_eq!(server.count("tools/call"), 1);
        desk.expect(0, "resume r --approve 2.0 --data-dir d");
        assert_eq!(server.count("tools/call"), 2);
    }
}

/// Notes each address, and reaches none.
#[derive(Clone, Default)]
pub(crate) struct Nowhere(pub(crate) Log);

impl Transport for Nowhere {
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        self.0.push(request.url);
        Box::pin(async { Err(TransportError::NotSent("there is no network".into())) })
    }

    fn websocket(
        &self,
        request: HttpRequest,
        _: BoxStream<'static, String>,
    ) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        self.send(request)
    }
}

#[tokio::test(start_paused = true)]
async fn fault_22_nothing_goes_in_the_clear_beyond_the_device() {
    let exposed =
        ["http://llm.example", "http://192.0.2.7:8080", "http://localhost.example", "http://127.0.0.1@llm.example"];
    let safe = ["https://llm.example", "http://localhost:1", "http://127.0.0.2:1", "http://[::1]:1"];
    for address in exposed.into_iter().chain(safe) {
        let nowhere = [(); 3].map(|()| Nowhere::default());
        let cloud =
            CloudModel::openai_chat("m").base_url(address).api_key("key").retries(0).transport(nowhere[0].clone());
        let servers = [address.into(), address.replacen("http", "ws", 1)].into_iter().zip(&nowhere[1..]).enumerate();
        let agent = servers.fold(agent([]), |agent, (index, (address, nowhere))| {
            agent.tool_source(McpServer::new(format!("s{index}"), address).unwrap().transport(nowhere.clone()))
        });
        let runner = Runner::start(RunConfig::new(agent, Arc::new(cloud)).allow_repeats_after_kill()).await.unwrap();
        runner.ask("Hi").await.unwrap_err();
        assert_eq!(nowhere.map(|nowhere| !nowhere.0.all().is_empty()), [safe.contains(&address); 3], "{address}");

        let (nowhere, folder) = (Nowhere::default(), tempfile::tempdir().unwrap());
        let hub = agentlib::models::Hub::new(nowhere.clone()).endpoint(address).token("token");
        tokio::time::resume();
        agentlib::models::Models::new(folder.path()).hub(hub).pull("hf:owner/model").await.unwrap_err();
        tokio::time::pause();
        assert_eq!(!nowhere.0.all().is_empty(), safe.contains(&address), "the hub at {address}");
    }
}

#[test]
fn fault_23_a_local_fallback_does_not_cut_the_clouds_answers() {
    let desk = Desk::new();
    desk.cloud.answer([Answer::text("Hello.")]);
    desk.expect(0, "run --model openai-chat:m --model smollm2-135m --data-dir d Hi");
    desk.expect(0, "run --model openai-chat:m --model smollm2-135m --max-tokens 7 --data-dir d Hi");
    let limits = desk.cloud.received().into_iter().map(|request| request.body["max_tokens"].as_u64());
    assert_eq!(Vec::from_iter(limits), [None, Some(7)]);
}
