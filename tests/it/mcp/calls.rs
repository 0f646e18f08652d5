//! Calls that go wrong, none of which may repeat an effect.

use std::sync::{Arc, Mutex};

use super::*;
use crate::support::mcp::{Answer, Mock, Received};

fn event(message: Value) -> String {
    format!("data: {message}\n\n")
}

fn result_for(call: &Received, text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": call.body["id"], "result": {"content": [{"type": "text", "text": text}]}})
}

fn error_for(call: &Received, code: i32, message: &str) -> String {
    json!({"jsonrpc": "2.0", "id": call.body["id"], "error": {"code": code, "message": message}}).to_string()
}

#[tokio::test]
async fn a_call_that_may_have_arrived_is_sent_once_and_has_an_unknown_outcome() {
    type Case = (fn(&Received) -> Answer, &'static str);
    let cases: [Case; 14] = [
        (|call| Answer::Whole(502, String::new(), error_for(call, -32603, "no upstream")), "status 502"),
        (|call| Answer::Whole(200, String::new(), error_for(call, -32001, "Request timed out")), "timed out"),
        (|_| Answer::Dropped, "closed"),
        (|_| Answer::Events(": working\n\n".into()), "closed"),
        (|_| Answer::Events("id: 1\ndata:\n\n".into()), "closed"),
        (|_| Answer::status(504), "status 504"),
        (|_| Answer::status(202), "status 202"),
        (|_| Answer::Whole(303, "location: /mcp\r\n".into(), String::new()), "status 303"),
        (|_| Answer::Whole(200, String::new(), r#"{"jsonrpc":"2.0","id":"other","result":{}}"#.into()), "status 200"),
        (|_| Answer::Endless("application/json", "\"", "x".repeat(1 << 16)), "over 8 MiB"),
        (|_| Answer::Endless("text/event-stream", "id: 1\n\ndata: ", "x".repeat(1 << 16)), "over 8 MiB"),
        (|_| Answer::Endless("text/event-stream", "", format!(":{}\n", "x".repeat(1 << 16))), "over 8 MiB"),
        (|_| Answer::Events(format!("data: [{}0]\n\n", "0,".repeat(300_000))), "250,000 values"),
        (|_| Answer::Events(event(json!({"jsonrpc": "2.0", "id": 1, "method": "ping"})).repeat(1001)), "too many"),
    ];
    let mock = Mock::new();
    mock.on("GET", |request| (!request.header("last-event-id").is_empty()).then(|| Answer::status(404)));
    let runner = start(&mock.server()).await;
    for (index, (answer, cause)) in cases.into_iter().enumerate() {
        mock.on("tools/call", move |call| Some(answer(call)));
        assert_has(doubt_of(&runner, "send", json!({"case": index})).await, cause);
        settle(&runner).await;
        assert_eq!(mock.count("tools/call"), index + 1);
    }
    mock.on("tools/call", |_| None);
    assert_eq!(output_of(&runner, "send", json!({})).await, "done");
}

#[tokio::test]
async fn a_refusal_is_an_ordinary_error() {
    let mock = Mock::new();
    let runner = start(&mock.server().wait_for_network(true)).await;
    mock.on("tools/call", |call| match call.earlier {
        0 => Some(Answer::Error("no such contact".into())),
        1 => Some(Answer::Result(json!({"isError": true, "content": [{"type": "text", "text": "it is late"}]}))),
        2 => Some(Answer::status(429)),
        _ => Some(Answer::status(403)),
    });
    for cause in ["no such contact", "it is late", "status 429", "denies access"] {
        assert_has(failure_of(&runner, "send", json!({})).await, cause);
    }
    assert_eq!(mock.count("tools/call"), 4);
}

#[tokio::test]
async fn a_tool_that_fails_may_have_taken_effect_unless_it_is_idempotent() {
    type Case = (fn(&Received) -> Answer, bool);
    let cases: [Case; 4] = [
        (|_| Answer::Result(json!({"isError": true, "content": [{"type": "text", "text": "no paper"}]})), true),
        (|call| Answer::Whole(200, String::new(), error_for(call, -32603, "no paper")), true),
        (|call| Answer::Whole(200, String::new(), error_for(call, -32602, "Output validation: no paper")), true),
        (|call| Answer::Whole(200, String::new(), error_for(call, -32602, "no paper of that size")), false),
    ];
    for ((answer, has_run), idempotent) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let mock = Mock::new();
        mock.on("tools/call", move |call| Some(answer(call)));
        let model = ScriptedProvider::new([call("mcp.demo.send", "a"), call("mcp.demo.send", "a"), say("Sorry.")]);
        let agent = agent([]).tool_source(mock.server().idempotent(idempotent.then_some("send")));
        let runner = Runner::start(RunConfig::new(agent, model).allow_repeats_after_kill().without_consent("mcp.*"));
        let runner = runner.await.unwrap();
        runner.ask("Print it").await.unwrap();
        let is_in_doubt = has_run && !idempotent;
        assert_has(&outputs(&runner)[0], "no paper");
        assert_eq!(outputs(&runner)[0].contains(MAY_HAVE_RUN), is_in_doubt);
        assert_eq!(mock.count("tools/call"), if is_in_doubt { 1 } else { 2 }, "the model cannot repeat it blindly");
    }
}

#[tokio::test]
async fn only_an_idempotent_call_is_sent_again_after_a_broken_connection() {
    let mock = Mock::new();
    mock.on("tools/call", |call| (call.earlier != 1).then_some(Answer::Dropped));
    let runner = start(&mock.server().idempotent(["send"])).await;
    assert_eq!(output_of(&runner, "send", json!({})).await, "done");
    assert!(result_of(&runner, "send", json!({})).await.is_error);
    assert_eq!(mock.count("tools/call"), 4);
}

#[tokio::test]
async fn a_call_in_an_expired_session_is_sent_in_a_new_one_once() {
    const NO_SESSION: &str = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}"#;
    let mock = Mock::new();
    mock.on("tools/call", |call| match call.earlier {
        1 | 3 => None,
        2 => Some(Answer::Whole(400, String::new(), NO_SESSION.into())),
        _ => Some(Answer::status(404)),
    });
    let runner = start(&mock.server()).await;
    for _ in 0..2 {
        assert_eq!(output_of(&runner, "send", json!({})).await, "done");
    }
    assert_has(failure_of(&runner, "send", json!({})).await, "ended the session");
    let sessions: Vec<_> =
        mock.received("tools/call").iter().map(|call| call.header("mcp-session-id").to_string()).collect();
    assert_eq!(sessions, [0, 1, 1, 2, 2, 3].map(|number| format!("session-{number}")));
}

#[tokio::test]
async fn a_broken_stream_is_resumed_without_another_call() {
    let (mock, result) = (Mock::new(), Arc::new(Mutex::new(Value::Null)));
    let kept = result.clone();
    mock.on("tools/call", move |call| {
        *kept.lock().unwrap() = result_for(call, "late");
        Some(Answer::Events("id: 7\nretry: 0\ndata:\n\n".into()))
    });
    mock.on("GET", move |request| {
        (request.header("last-event-id") == "7").then(|| Answer::Events(event(result.lock().unwrap().clone())))
    });
    assert_eq!(output_of(&start(&mock.server()).await, "send", json!({})).await, "late");
    assert_eq!(mock.count("tools/call"), 1);
}

#[tokio::test]
async fn a_call_past_its_time_limit_is_cancelled() {
    for idempotent in [None, Some("send")] {
        let mock = Mock::new();
        mock.on("tools/call", |_| Some(Answer::Silent));
        let runner = start(&mock.server().idempotent(idempotent).timeout(3 * SECOND)).await;
        let mut events = runner.send(request("send", json!({}))).await.unwrap();
        eventually(async || mock.count("tools/call") == 1).await;
        skip(3 * SECOND).await;
        until_final(&mut events).await;
        assert_has(&outputs(&runner)[0], "timed out after 3s");
        assert_eq!(outputs(&runner)[0].contains(UNKNOWN), idempotent.is_none());
        eventually(async || mock.count("notifications/cancelled") == 1).await;
        let (calls, cancelled) = (mock.received("tools/call"), mock.received("notifications/cancelled"));
        assert_eq!((calls.len(), &cancelled[0].body["params"]["requestId"]), (1, &calls[0].body["id"]));
    }
}

#[tokio::test]
async fn a_call_goes_on_from_the_state_that_the_server_hands_back() {
    let mock = Mock::new();
    let paused = |state| Answer::Result(json!({"resultType": "input_required", "requestState": state}));
    mock.on("tools/call", move |call| match (call.earlier, call.body["params"]["requestState"].as_str()) {
        (_, Some("halfway")) => None,
        (_, Some(_)) => Some(Answer::status(404)),
        (0, None) => Some(paused("halfway")),
        (2, None) => Some(paused("doomed")),
        _ => Some(Answer::Result(
            json!({"resultType": "input_required", "inputRequests": {"a": {"method": "roots/list"}}}),
        )),
    });
    let runner = start(&mock.server()).await;
    assert_eq!(output_of(&runner, "send", json!({})).await, "done");
    // The first half has run, so an expired session is no reason to begin again.
    assert_has(doubt_of(&runner, "send", json!({"n": 1})).await, "midway");
    settle(&runner).await;
    assert_has(failure_of(&runner, "send", json!({"n": 2})).await, "asks for input");
    assert_eq!(mock.count("tools/call"), 5);
}

#[tokio::test]
async fn output_is_the_structured_content_or_else_the_text() {
    let mock = Mock::new();
    let content = json!([
        {"type": "text", "text": "a"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "notes://1", "text": "b"}},
        {"type": "resource_link", "uri": "notes://2", "name": "two"},
        {"type": "hologram"},
    ]);
    mock.on("tools/call", move |call| match call.earlier {
        0 => Some(Answer::Result(json!({"content": content, "structuredContent": {"z": 1, "a": [2]}}))),
        _ => Some(Answer::Result(json!({"content": content}))),
    });
    let runner = start(&mock.server()).await;
    assert_eq!(output_of(&runner, "send", json!({})).await, r#"{"z":1,"a":[2]}"#);
    let text = "a\n[image: image/png]\nb\n[resource: notes://2]\n[unknown content]";
    assert_eq!(output_of(&runner, "send", json!({})).await, text);
}

#[tokio::test]
async fn a_call_that_ends_while_its_token_is_fetched_holds_up_no_other() {
    let (mock, fetches) = (Mock::new(), Log::default());
    mock.on("tools/call", |call| (call.earlier == 0).then(|| Answer::status(401)));
    let counted = fetches.clone();
    let server = mock.server().idempotent(["send"]).credentials(move || {
        counted.push("fetch");
        let hangs = counted.all().len() == 2;
        async move { if hangs { std::future::pending().await } else { Ok(Credential::bearer("token")) } }
    });
    let runner = start(&server).await;
    drop(runner.send(request("send", json!({}))).await.unwrap());
    eventually(async || fetches.all().len() == 2).await;
    runner.cancel().await.unwrap();
    eventually(async || mock.count("notifications/cancelled") == 1).await;
    assert_eq!(output_of(&runner, "send", json!({})).await, "done");
}
