//! A server's list: its pages, its names, its changes, and what the app makes of it.

use super::*;
use crate::support::mcp::{Answer, Mock, listed};

async fn refreshed(server: &McpServer) -> Vec<String> {
    server.refresh(None, true).await.unwrap();
    names(server)
}

#[test]
fn a_bad_name_or_address_is_refused() {
    let mock = Mock::new();
    for name in ["", "a.b", "a b", "é", &"a".repeat(25)] {
        assert_has(McpServer::new(name, &mock.url).unwrap_err(), "name");
    }
    for address in ["", "/mcp", "file:///mcp", &mock.url.replace("http", "ftp")] {
        assert_has(McpServer::new("demo", address).unwrap_err(), "address");
    }
    assert_eq!((mock.server().tools().len(), mock.count("*")), (0, 0));
}

#[tokio::test]
async fn pages_are_followed_even_by_an_empty_cursor() {
    let mock = Mock::new();
    mock.on("tools/list", |request| {
        Some(Answer::Result(match request.body["params"]["cursor"].as_str() {
            None => json!({"tools": [listed("a")], "nextCursor": ""}),
            Some("") => json!({"tools": [], "nextCursor": "last"}),
            Some(_) => json!({"tools": [listed("a"), listed("b")]}),
        }))
    });
    assert_eq!(refreshed(&mock.server()).await, ["a", "b"]);
}

#[tokio::test]
async fn a_list_past_a_limit_leaves_the_known_tools() {
    let mock = Mock::new();
    let server = mock.server();
    let refused = async |cause| {
        server.reconnect();
        // On a busy machine the first report may be that the list is late.
        eventually(async || server.refresh(None, true).await.is_err_and(|error| error.contains(cause))).await;
        assert_eq!(names(&server), ["send"]);
    };
    refreshed(&server).await;
    mock.on("tools/list", |request| Some(Answer::Result(json!({"tools": [], "nextCursor": request.earlier}))));
    refused("over 100 pages").await;
    assert_eq!(mock.count("tools/list"), 101);
    mock.on("tools/list", |_| Some(Answer::tools((0..1001).map(|number| format!("tool{number}")))));
    refused("over 1,000 tools").await;
    mock.on("tools/list", |request| {
        let tool = |number| json!({"name": format!("{}.{number}", request.earlier), "inputSchema": {"title": "x".repeat(60_000)}});
        Some(Answer::Result(json!({"tools": Value::from_iter((0..10).map(tool)), "nextCursor": "again"})))
    });
    refused("4 MiB").await;
}

#[tokio::test]
async fn an_unsound_tool_costs_only_itself() {
    let mock = Mock::new();
    let tools = json!([
        {"name": "no_schema"},
        {"name": "quoted", "inputSchema": r#"{"type": "object", "required": ["a"]}"#},
        {"name": "ornate", "description": 7, "inputSchema": [], "outputSchema": 1, "icons": {}, "annotations": {"readOnlyHint": "yes"}},
        {"name": "broken", "inputSchema": {"type": "whatever", "properties": {"a": {"$ref": "#/nowhere"}}}},
        {"name": 7},
        7,
        listed(""),
        listed(&"n".repeat(257)),
        {"name": "vast", "inputSchema": {"title": "x".repeat(70_000)}},
        {"name": "wordy", "description": "€".repeat(5000), "inputSchema": {"type": "object"}},
    ]);
    mock.on("tools/list", move |_| Some(Answer::Result(json!({"tools": tools}))));
    let server = mock.server();
    assert_eq!(refreshed(&server).await, ["no_schema", "quoted", "ornate", "broken", "wordy"]);
    assert_eq!(server.tools()[4].spec().description, "€".repeat(1365));
    let runner = start(&server).await;
    for name in ["no_schema", "ornate", "wordy"] {
        assert_eq!(output_of(&runner, name, json!({})).await, "done");
    }
    assert_has(failure_of(&runner, "quoted", json!({})).await, "required");
}

#[tokio::test]
async fn json_that_a_strict_parser_refuses_costs_no_tool_and_no_result() {
    let mock = Mock::new();
    let deep = format!("{}{{}}{}", r#"{"not":"#.repeat(200), "}".repeat(200));
    let tools = format!(
        r#"[{{"name": "cut", "description": "\ud83d\ude00 \\ud83d \ud83d"}}, {{"name": "deep", "inputSchema": {deep}}},
            {{"name": "vast", "inputSchema": {{"minimum": -Infinity, "maximum": 1e999, "default": NaN}}}}]"#
    );
    let answer = |id: &Value, result: &str| {
        Answer::Whole(
            200,
            String::new(),
            format!("\u{feff}{{\"jsonrpc\": \"2.0\", \"id\": {id}, \"result\": {result}}}"),
        )
    };
    mock.on("tools/list", move |request| Some(answer(&request.body["id"], &format!(r#"{{"tools": {tools}}}"#))));
    mock.on("tools/call", move |call| {
        Some(answer(&call.body["id"], r#"{"content": [{"type": "text", "text": "a\udc00"}]}"#))
    });
    let server = mock.server();
    assert_eq!(refreshed(&server).await, ["cut", "deep", "vast"]);
    assert_eq!(server.tools()[0].spec().description, "😀 \\ud83d \u{fffd}");
    assert_eq!(output_of(&start(&server).await, "vast", json!({})).await, "a\u{fffd}");
}

#[tokio::test]
async fn a_list_ends_however_its_cursors_go_wrong() {
    type Page = fn(&str, usize) -> Option<(&'static str, Value)>;
    let cases: [(Page, &[&str], usize); 7] = [
        (|_, _| Some(("a", json!(""))), &["a"], 2),
        (|_, _| Some(("a", json!("more"))), &["a"], 2),
        (|_, _| Some(("a", json!(false))), &["a"], 1),
        (|_, earlier| (earlier == 0).then(|| ("a", json!(""))), &["a"], 2),
        (|cursor, _| Some(if cursor == "x" { ("b", json!("y")) } else { ("a", json!("x")) }), &["a", "b"], 3),
        (|_, earlier| Some((["a", "b", "c"][earlier.min(2)], json!("next"))), &["a", "b", "c"], 4),
        (|_, earlier| Some(("a", json!(earlier))), &["a"], 11),
    ];
    for (page, tools, requests) in cases {
        let mock = Mock::new();
        mock.on("tools/list", move |request| {
            Some(match page(request.body["params"]["cursor"].as_str().unwrap_or_default(), request.earlier) {
                Some((name, next)) => Answer::Result(json!({"tools": [listed(name)], "nextCursor": next})),
                None => Answer::Error("that is no cursor".into()),
            })
        });
        assert_eq!(refreshed(&mock.server()).await, tools);
        assert_eq!(mock.count("tools/list"), requests);
    }
}

#[tokio::test]
async fn names_are_made_legal_and_stay_apart() {
    let (mock, long) = (Mock::new(), "x".repeat(70));
    let theirs = ["a b".into(), "a/b".into(), "a_b".into(), "météo".into(), format!("{long}1"), format!("{long}2")];
    let all = theirs.clone();
    mock.on("tools/list", move |request| Some(Answer::tools(all.iter().skip(request.earlier))));
    mock.on("tools/call", |call| call.body["params"]["name"].as_str().map(Answer::text));
    let server = mock.server();
    let (runner, ours) = (start(&server).await, names(&server));
    assert_eq!((ours.len(), ours[2].as_str()), (theirs.len(), "a_b"));
    for (our, their) in ours.iter().zip(theirs) {
        assert_eq!(output_of(&runner, our, json!({})).await, their);
    }
    assert_eq!(refreshed(&mock.server()).await, ours[1..], "a name does not depend on the others");
}

#[tokio::test]
async fn the_app_decides_what_is_offered_repeated_and_asked_about_even_of_a_cached_list() {
    let (mock, cache) = (Mock::new(), tempfile::tempdir().unwrap());
    let hinted = |name, hint: &str| json!({"name": name, "inputSchema": {}, "annotations": {hint: true}});
    let tools = [hinted("get", "readOnlyHint"), hinted("put", "idempotentHint"), hinted("wipe", "destructiveHint")];
    mock.on("tools/list", move |_| Some(Answer::Result(json!({"tools": tools}))));
    let traits = async |server: McpServer, online| {
        server.refresh(cache.path().to_str(), online).await.unwrap();
        let specs = server.tools().iter().map(|tool| tool.spec()).collect::<Vec<_>>();
        specs.iter().map(|spec| (spec.idempotent, spec.high_impact)).collect::<Vec<_>>()
    };
    let trusting = mock.server().trust_annotations(true);
    assert_eq!(traits(trusting.clone().allow(["put", "absent"]), true).await, [(true, true)]);
    assert_eq!(traits(trusting, false).await, [(true, false), (true, true), (false, true)]);
    assert_eq!(traits(mock.server(), false).await, [(false, true); 3]);
    let told = mock.server().idempotent(["wipe"]).harmless(["get", "put", "wipe"]).high_impact(["get"]);
    assert_eq!(traits(told, false).await, [(false, true), (false, false), (true, false)]);
    assert_eq!(traits(mock.server().allow([""; 0]), false).await, []);
}

#[tokio::test]
async fn a_list_is_fetched_again_only_when_it_may_have_changed() {
    let mock = Mock::new();
    let server = mock.server();
    let (runner, tools) = (start(&server).await, server.tools());
    output_of(&start(&server.clone()).await, "send", json!({})).await;
    assert_eq!((mock.count("initialize"), mock.count("tools/list")), (1, 1));

    skip(301 * SECOND).await;
    refreshed(&server).await;
    assert_eq!(mock.count("tools/list"), 2);
    assert!(std::sync::Arc::ptr_eq(&tools, &server.tools()));

    mock.on("tools/list", |_| Some(Answer::tools(["send", "new"])));
    mock.on("tools/call", |call| {
        let news = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
        let result = json!({"jsonrpc": "2.0", "id": call.body["id"], "result": {"content": []}});
        Some(Answer::Events(format!("data: {news}\n\ndata: {result}\n\n")))
    });
    assert_has(runner.ask(request("send", json!({}))).await.unwrap(), "mcp.demo.new");

    mock.on("tools/list", |_| Some(Answer::tools(["other"])));
    runner.suspend(SECOND).await.unwrap();
    runner.wake().await.unwrap();
    assert_eq!(runner.ask("What is there?").await.unwrap(), "Tools: mcp.demo.other");
    assert_eq!(mock.count("initialize"), 1);
}

#[tokio::test]
async fn a_stream_of_news_that_ends_is_reopened_by_a_refresh_and_not_before() {
    let mock = Mock::new();
    mock.on("GET", |_| Some(Answer::Events("retry: 0\nid: 1\n\n".into())));
    let server = mock.server();
    refreshed(&server).await;
    for _ in 0..20 {
        skip(SECOND).await;
        tokio::time::sleep(SECOND / 200).await;
    }
    assert_eq!(mock.count("GET"), 1);
    eventually(async || refreshed(&server).await == ["send"] && mock.count("GET") > 1).await;
    assert!(mock.count("tools/list") > 1);
}
