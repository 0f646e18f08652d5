//! Old servers, the oldest transport, and servers that have been restarted.

use std::sync::{Arc, Mutex};

use agentlib::transport::{HttpRequest, HttpResponse, Transport, TransportError};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::peers::Peer;
use super::*;
use crate::support::mcp::{Answer, Mock, Received, usual};

#[tokio::test]
async fn an_old_server_is_reached_however_it_takes_the_new_handshake() {
    let rebuffs: [fn() -> Answer; 11] = [
        || Answer::Error("unknown".into()),
        || Answer::Result(json!({})),
        || Answer::status(202),
        || Answer::status(401),
        || Answer::status(403),
        || Answer::status(404),
        || Answer::status(429),
        || Answer::status(500),
        || Answer::Dropped,
        || Answer::Silent,
        || Answer::Events(": hello\n\n".into()),
    ];
    for rebuff in rebuffs {
        let mock = Mock::new();
        mock.on("server/discover", move |_| Some(rebuff()));
        let server = mock.server();
        eventually(async || server.refresh(None, true).await.is_ok() && names(&server) == ["send"]).await;
        assert_eq!(mock.received("tools/list")[0].header("mcp-protocol-version"), "2025-11-25");
    }
}

/// A server of HTTP+SSE within the process. It answers a post to its stream's address with `rebuff`.
#[derive(Clone)]
struct Oldest {
    rebuff: u16,
    greeting: &'static str,
    outbox: Arc<Mutex<Option<mpsc::UnboundedSender<String>>>>,
    posts: Log,
}

impl Oldest {
    fn new(rebuff: u16, greeting: &'static str) -> Self {
        Self { rebuff, greeting, outbox: Arc::default(), posts: Log::default() }
    }

    fn server(&self) -> McpServer {
        McpServer::new("demo", "https://mcp.example/v1/sse").unwrap().transport(self.clone())
    }

    fn calls(&self) -> Vec<String> {
        self.posts.all().iter().filter_map(|post| post.strip_prefix("tools/call ")).map(String::from).collect()
    }

    fn answer(&self, request: &HttpRequest) -> HttpResponse {
        let empty = |status| HttpResponse::new(status, Vec::new(), stream::empty().boxed());
        if request.url.ends_with("/sse") {
            if request.method == "POST" && self.rebuff != 200 {
                return empty(self.rebuff);
            }
            let (outbox, mut events) = mpsc::unbounded_channel();
            outbox.send(self.greeting.into()).unwrap();
            *self.outbox.lock().unwrap() = Some(outbox);
            let body = stream::poll_fn(move |context| events.poll_recv(context)).map(|event: String| Ok(event.into()));
            return HttpResponse::new(200, vec![("content-type".into(), "text/event-stream".into())], body.boxed());
        }
        let message: Value = serde_json::from_slice(&request.body).unwrap();
        let (method, mut outbox) = (message["method"].as_str().unwrap(), self.outbox.lock().unwrap());
        self.posts.push(format!("{method} {}", request.url));
        match (usual(method), &*outbox) {
            _ if message["params"]["arguments"]["dies"] == true => *outbox = None,
            (Answer::Result(result), Some(outbox)) => {
                outbox
                    .send(format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": message["id"], "result": result})))
                    .ok();
            }
            _ => {}
        }
        empty(202)
    }
}

impl Transport for Oldest {
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        Box::pin(async move { Ok(self.answer(&request)) })
    }
}

#[tokio::test(start_paused = true)]
async fn http_with_sse_is_found_however_a_post_is_turned_down() {
    for (rebuff, greeting, address) in [
        (405, "event: endpoint\ndata: /in?s=4\n\n", "https://mcp.example/in?s=4"),
        (
            404,
            ": hi\r\n\r\nevent: ping\r\ndata: 1\r\n\r\nevent:endpoint\r\ndata:in\r\n\r\n",
            "https://mcp.example/v1/in",
        ),
        (400, "retry: 5\nevent: endpoint\ndata: https://mcp.example/in \n\n", "https://mcp.example/in"),
        (501, "event: endpoint\ndata: /in\n\n", "https://mcp.example/in"),
        (200, "event: endpoint\ndata: /in\n\n", "https://mcp.example/in"),
    ] {
        let oldest = Oldest::new(rebuff, greeting);
        assert_eq!(output_of(&start(&oldest.server()).await, "send", json!({})).await, "done", "after {rebuff}");
        assert_eq!(oldest.calls(), [address]);
    }
}

#[tokio::test(start_paused = true)]
async fn http_with_sse_posts_to_no_other_origin_and_repeats_no_call() {
    let astray = Oldest::new(405, "event: endpoint\ndata: https://other.example/in\n\n");
    assert_has(astray.server().refresh(None, true).await.unwrap_err(), "another origin");
    assert_eq!(astray.posts.all(), [""; 0]);

    let oldest = Oldest::new(405, "event: endpoint\ndata: /in\n\n");
    let runner = start(&oldest.server()).await;
    doubt_of(&runner, "send", json!({"dies": true})).await;
    settle(&runner).await;
    assert_eq!(output_of(&runner, "send", json!({})).await, "done");
    assert_eq!(oldest.calls().len(), 2);
}

fn refusal(request: &Received, status: u16, message: &str) -> Answer {
    let error = json!({"jsonrpc": "2.0", "id": request.body["id"], "error": {"code": -32000, "message": message}});
    Answer::Whole(status, String::new(), error.to_string())
}

/// From now on the mock answers so in its first session. The log has the session of each call that ran.
fn restart(mock: &Mock, stale: fn(&Received) -> Answer) -> Log {
    let log = Log::default();
    mock.on("*", move |request| (request.header("mcp-session-id") == "session-0").then(|| stale(request)));
    let calls = log.clone();
    mock.on("tools/call", move |call| {
        calls.push(call.header("mcp-session-id"));
        None
    });
    log
}

#[tokio::test]
async fn a_restarted_server_gets_a_new_handshake_and_the_call_once_however_it_says_so() {
    let notices: [fn(&Received) -> Answer; 9] = [
        |_| Answer::Whole(400, String::new(), "No such session here".into()),
        |_| Answer::Whole(400, String::new(), String::new()),
        |_| Answer::status(400),
        |_| Answer::status(401),
        |_| Answer::status(410),
        |_| {
            Answer::Whole(
                200,
                String::new(),
                r#"{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"Bad session"}}"#.into(),
            )
        },
        |request| refusal(request, 400, "Bad Request: Server not initialized"),
        |request| refusal(request, 400, "Who are you?"),
        |request| refusal(request, 200, "The session has expired"),
    ];
    for (case, stale) in notices.into_iter().enumerate() {
        let mock = Mock::new();
        let unused = OAuth::new("app://back", |_| async { Err("there is nothing to sign in to".into()) });
        let runner = start(&mock.server().oauth(unused)).await;
        let ran = restart(&mock, stale);
        assert_eq!(output_of(&runner, "send", json!({})).await, "done", "case {case}");
        assert_eq!(ran.all(), ["session-1"]);

        // A listing finds it out too.
        let mock = Mock::new();
        let server = mock.server();
        server.refresh(None, true).await.unwrap();
        restart(&mock, stale);
        server.reconnect();
        assert_eq!((server.refresh(None, true).await, mock.count("initialize")), (Ok(()), 2));
    }
}

#[tokio::test]
async fn a_failure_that_may_be_the_calls_own_is_not_sent_again() {
    let failures: [fn(&Received) -> Answer; 2] = [|_| Answer::status(500), |request| refusal(request, 200, "Oops")];
    for stale in failures {
        let mock = Mock::new();
        let runner = start(&mock.server()).await;
        let ran = restart(&mock, stale);
        assert!(result_of(&runner, "send", json!({})).await.is_error);
        assert_eq!(ran.all(), [""; 0]);
        assert!(mock.count("initialize") > 1, "later calls have a new session");
    }

    // The session is sound, so it stays.
    let mock = Mock::new();
    let runner = start(&mock.server()).await;
    mock.on("tools/call", |call| Some(refusal(call, 400, "that yoga session is full")));
    assert_has(failure_of(&runner, "send", json!({})).await, "yoga");
    assert_eq!((mock.count("tools/call"), mock.count("initialize")), (1, 1));
}

#[tokio::test]
async fn the_typescript_servers_work_in_each_transport_and_after_a_restart() {
    let mut peer = Peer::typescript();
    let mut runners = Vec::new();
    for path in ["new", "old", "sse"] {
        let runner = start(&peer.server("http", path)).await;
        assert_eq!(output_of(&runner, "send", json!({"to": path})).await, path);
        // The SDK turns the output down after the tool has run.
        assert_has(failure_of(&runner, "pay", json!({})).await, MAY_HAVE_RUN);
        runners.push(runner);
    }
    peer.restart();
    for (index, runner) in runners.iter().enumerate() {
        eventually(async || runner.ask("What is there?").await.unwrap().contains("send")).await;
        output_of(runner, "send", json!({"to": format!("again {index}")})).await;
    }
    assert_eq!((peer.logged("sent to again").len(), peer.logged("paid").len()), (3, 3));
}

#[tokio::test]
async fn the_stateless_revision_repeats_a_calls_name_and_marked_arguments_in_headers() {
    let mock = Mock::new();
    let greeting = json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}});
    mock.on("server/discover", move |request| {
        let error = json!({"code": -32022, "message": "Not here", "data": {"supported": ["2026-07-28"]}});
        let refusal = json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error}).to_string();
        Some(if request.earlier == 0 {
            Answer::Whole(400, String::new(), refusal)
        } else {
            Answer::Result(greeting.clone())
        })
    });
    let marked = |kind: &str, name: &str| json!({"type": kind, "x-mcp-header": name});
    let tool = |name: &str, properties: Value| json!({"name": name, "inputSchema": {"properties": properties}});
    let deep = json!({"properties": {"count": marked("integer", "Count")}});
    let tools = [
        tool("send", json!({"to": marked("string", "To"), "cc": marked("string", "Cc"), "deep": deep})),
        tool("twice", json!({"a": marked("string", "A"), "b": marked("string", "a")})),
        tool("broken", json!({"a": marked("string", "A\r\nB")})),
        tool("float", json!({"a": marked("number", "A")})),
        tool("listed", json!({"a": {"items": marked("string", "A")}})),
    ];
    mock.on("tools/list", move |_| Some(Answer::Result(json!({"tools": tools}))));
    let server = mock.server();
    output_of(&start(&server).await, "send", json!({"to": "a\nb", "deep": {"count": 3}})).await;
    assert_eq!((names(&server), mock.count("initialize")), (vec!["send".into()], 0));
    let [call] = mock.received("tools/call").try_into().unwrap();
    let headers = ["protocol-version", "method", "name", "param-to", "param-cc", "param-count"];
    let sent = headers.map(|name| call.header(&format!("mcp-{name}")).to_string());
    assert_eq!(sent, ["2026-07-28", "tools/call", "send", "=?base64?YQpi?=", "", "3"]);
}

#[tokio::test]
async fn a_servers_own_requests_are_answered_and_an_unknown_revision_is_named() {
    let mock = Mock::new();
    mock.on("tools/call", |call| {
        let asks = |method: &str| json!({"jsonrpc": "2.0", "id": method, "method": method});
        let result = json!({"jsonrpc": "2.0", "id": call.body["id"].to_string(), "result": {}});
        Some(Answer::Events([asks("ping"), asks("roots/list"), result].map(|it| format!("data: {it}\n\n")).concat()))
    });
    let runner = start(&mock.server()).await;
    output_of(&runner, "send", json!({})).await;
    eventually(async || mock.count("POST") == 2).await;
    let [pong, refusal] = mock.received("POST").try_into().unwrap();
    assert_eq!((&pong.body["result"], &refusal.body["error"]["code"]), (&json!({}), &json!(-32601)));

    mock.on("initialize", |_| Some(Answer::Result(json!({"protocolVersion": "1999-01-01"}))));
    assert_has(mock.server().refresh(None, true).await.unwrap_err(), "1999-01-01");
}
