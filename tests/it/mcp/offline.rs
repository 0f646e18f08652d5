//! A server that is down, a device that is offline, and a run that must stay on it.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use agentlib::transport::{HttpRequest, HttpResponse, HttpTransport, Transport, TransportError};
use tokio::time::Instant;

use super::*;
use crate::support::mcp::{Answer, Mock};

/// A network that can be turned off, and that counts the attempts to use it.
#[derive(Clone)]
struct Radio {
    http: HttpTransport,
    on: Arc<AtomicBool>,
    attempts: Arc<AtomicUsize>,
}

impl Radio {
    fn new(on: bool) -> Self {
        Self { http: HttpTransport::new().unwrap(), on: Arc::new(on.into()), attempts: Arc::default() }
    }
}

impl Transport for Radio {
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        self.attempts.fetch_add(1, SeqCst);
        match self.on.load(SeqCst) {
            true => self.http.send(request),
            false => Box::pin(async { Err(TransportError::NotSent("no signal".into())) }),
        }
    }
}

fn on(network: Network) -> DeviceState {
    DeviceState::default().network(network)
}

#[tokio::test]
async fn a_server_that_is_down_does_not_stop_the_agent() {
    // Bound, so that nothing else has the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for scheme in ["http", "ws"] {
        let server = McpServer::new("demo", format!("{scheme}://{}/", socket.local_addr().unwrap())).unwrap();
        let events = until_final(&mut start(&server).await.send("Hello").await.unwrap()).await;
        let failed = events.iter().find(|event| matches!(event, RunEvent::ToolSourceFailed { .. }));
        assert_has(&json!(failed)["error"], "the MCP server demo cannot be reached");
        assert_eq!(text_of(&events), "Tools:");
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_tried_less_and_less_until_the_network_changes() {
    let (mock, radio) = (Mock::new(), Radio::new(false));
    let server = mock.server().transport(radio.clone());
    let mut tried_at = Vec::new();
    for second in 0..40 {
        tried_at.extend(server.refresh(None, true).await.is_err().then_some(second));
        skip(SECOND).await;
    }
    assert_eq!((tried_at.len(), radio.attempts.load(SeqCst)), (4, 4), "{tried_at:?}");
    radio.on.store(true, SeqCst);
    server.reconnect();
    server.refresh(None, true).await.unwrap();
    assert_eq!(names(&server), ["send"]);
}

#[tokio::test]
async fn a_server_that_hangs_holds_up_one_turn_briefly() {
    let (mock, cache) = (Mock::new(), tempfile::tempdir().unwrap());
    mock.server().refresh(cache.path().to_str(), true).await.unwrap();
    mock.on("*", |_| Some(Answer::Silent));
    tokio::time::pause();
    for (cache, seconds, tools) in [(cache.path().to_str(), 1, 1), (None, 4, 0)] {
        let (server, began) = (mock.server(), Instant::now());
        assert_has(server.refresh(cache, true).await.unwrap_err(), "no list came");
        for _ in 0..10 {
            server.refresh(cache, true).await.unwrap();
        }
        assert_eq!((began.elapsed().as_secs(), server.tools().len()), (seconds, tools));
        server.close().await;
        assert_eq!(began.elapsed().as_secs(), seconds);
    }
}

#[tokio::test]
async fn a_cold_start_has_the_kept_list_unless_the_server_has_a_newer_one() {
    let (mock, cache) = (Mock::new(), tempfile::tempdir().unwrap());
    let cold = async |server: McpServer, online| {
        server.refresh(cache.path().to_str(), online).await.ok();
        names(&server)
    };
    assert_eq!(cold(mock.server(), true).await, ["send"]);
    mock.on("tools/list", |_| Some(Answer::tools(["newer"])));
    let radio = Radio::new(true);
    assert_eq!(cold(mock.server().transport(radio.clone()), false).await, ["send"]);
    assert_eq!(radio.attempts.load(SeqCst), 0);
    assert_eq!(cold(mock.server().transport(Radio::new(false)), true).await, ["send"]);
    assert_eq!(cold(mock.server(), true).await, ["newer"]);
    assert_eq!(cold(mock.server(), false).await, ["newer"]);
    assert_eq!(cold(Mock::new().server(), false).await, [""; 0], "another address has another list");

    let files: Vec<_> = fs::read_dir(cache.path().join("mcp")).unwrap().map(|file| file.unwrap().path()).collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    let sound = fs::read_to_string(file).unwrap();
    let torn = sound[..sound.len() / 2].into();
    for damaged in [torn, sound.replace("false", "true"), sound.replace("\"version\":", "\"version\":9")] {
        fs::write(file, damaged).unwrap();
        assert_eq!(cold(mock.server(), false).await, [""; 0]);
    }
    assert_eq!(cold(mock.server(), true).await, ["newer"]);
    assert_eq!(fs::read_to_string(file).unwrap(), sound);
}

#[tokio::test]
async fn a_call_that_never_left_is_an_error_by_default() {
    let (mock, radio) = (Mock::new(), Radio::new(true));
    let runner = start(&mock.server().transport(radio.clone())).await;
    radio.on.store(false, SeqCst);
    assert_has(failure_of(&runner, "send", json!({})).await, "no signal");
    // The pause between listings does not hold up a call.
    radio.on.store(true, SeqCst);
    assert_eq!(output_of(&runner, "send", json!({})).await, "done");
    assert_eq!(mock.count("tools/call"), 1);
}

#[tokio::test]
async fn a_call_that_never_left_can_wait_for_the_network_across_a_reopening() {
    let (mock, radio, folder) = (Mock::new(), Radio::new(true), tempfile::tempdir().unwrap());
    let config = |network| {
        let server = mock.server().transport(radio.clone()).wait_for_network(true);
        config(&server).store(SqliteStore::open(folder.path()).unwrap()).device_state(on(network))
    };
    let runner = Runner::start(config(Network::Unmetered)).await.unwrap();
    radio.on.store(false, SeqCst);
    let events = until_final(&mut runner.send(request("send", json!({}))).await.unwrap()).await;
    assert_has(types(&events), "tool_parked paused");
    runner.close().await.unwrap();

    let runner = Runner::reopen("run", config(Network::Offline)).await.unwrap();
    assert_eq!((runner.wait().await.unwrap(), mock.count("tools/call")), (RunStatus::Paused, 0));
    radio.on.store(true, SeqCst);
    runner.set_device_state(on(Network::Unmetered)).await;
    eventually(async || runner.status() == RunStatus::Idle).await;
    assert_eq!((outputs(&runner), mock.count("tools/call")), (vec!["done".into()], 1));
}

#[tokio::test]
async fn a_device_that_says_it_is_offline_sends_no_call() {
    let mock = Mock::new();
    let runner = Runner::start(config(&mock.server())).await.unwrap();
    runner.set_device_state(on(Network::Offline)).await;
    assert_has(failure_of(&runner, "send", json!({})).await, "the device is offline");
    assert_eq!(mock.count("tools/call"), 0);
}

#[tokio::test]
async fn a_local_only_run_makes_no_request() {
    let (mock, radio, folder) = (Mock::new(), Radio::new(true), tempfile::tempdir().unwrap());
    let store = || SqliteStore::open(folder.path()).unwrap();
    Runner::start(config(&mock.server()).store(store()).run_id("other")).await.unwrap().close().await.unwrap();

    let server = mock.server().transport(radio.clone());
    let runner = Runner::start(config(&server).store(store()).local_only()).await.unwrap();
    assert_eq!(names(&server), ["send"]);
    assert_eq!(runner.ask("What is there?").await.unwrap(), "Tools:");
    assert_has(failure_of(&runner, "send", json!({})).await, "must stay on the device");

    // Nor does the tool, if an app wraps it in one that is not marked as remote.
    let inner = server.tools()[0].clone();
    let wrapper = tool("wrapper", "", any_arguments(), move |arguments, context| inner.execute(arguments, context));
    let runner = Runner::start(scripted([wrapper], [call("wrapper", ""), say("Oh.")]).local_only()).await.unwrap();
    runner.ask("Go").await.unwrap();
    assert_has(&outputs(&runner)[0], "nothing is sent");
    assert_eq!(radio.attempts.load(SeqCst), 0);
}
