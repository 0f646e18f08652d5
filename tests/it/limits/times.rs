//! How long the app's own code, and a server that says nothing, are waited for.

use std::future::pending;
use std::io::Read;
use std::net::TcpListener;

use agentlib::platform::{PlatformEvent, PlatformModel, PlatformProvider, PlatformRequest, Profile};
use agentlib::provider::{Estimate, ModelError, ModelRequest, ModelStream};
use agentlib::transport::HttpTransport;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_tool_has_a_minute() {
    for (idempotent, outcome) in [(true, "The call timed out after 60s"), (false, "The outcome is unknown")] {
        let hung = tool("hung", "", any_arguments(), |_, _| pending::<Result<(), _>>()).idempotent(idempotent);
        assert_has(&taking(60, results_of([hung], &[json!({})])).await[0].output, outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_and_a_save_have_ten_seconds() {
    let config = calling([idle("work")], &[json!({})]);
    let runner = Runner::start(config.hook(Hook::new(HookKind::PreToolUse, |_, _| pending()))).await.unwrap();
    taking(10, runner.ask("Go")).await.unwrap();
    assert_has(&outputs(&runner)[0], "denied, because a check of it timed out");

    let runner = Runner::start(scripted([], [say("Hi")]).on_save(|_| pending())).await.unwrap();
    assert_has(taking(10, runner.ask("Go")).await.unwrap_err(), "callback timed out");
}

#[tokio::test(start_paused = true)]
async fn an_estimate_has_a_second() {
    struct Undecided;
    impl ModelProvider for Undecided {
        fn name(&self) -> &str {
            "undecided"
        }

        fn estimate<'a>(&'a self, _: &'a ModelRequest) -> BoxFuture<'a, Estimate> {
            Box::pin(pending())
        }

        fn stream(&self, _: ModelRequest) -> ModelStream {
            stream::pending().boxed()
        }
    }
    let config = RunConfig::new(agent([]), Undecided).provider(ScriptedProvider::new([say("Second.")]));
    assert_eq!(taking(1, Runner::start(config).await.unwrap().ask("Go")).await.unwrap(), "Second.");
}

/// Says so many bytes, and then nothing.
struct Host(usize);

impl PlatformModel for Host {
    fn name(&self) -> &str {
        "host"
    }

    fn profile(&self) -> Profile {
        Profile::new(4096)
    }

    fn availability(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn generate(&self, _: PlatformRequest) -> BoxStream<'static, Result<PlatformEvent, ModelError>> {
        stream::iter([Ok(PlatformEvent::Delta("x".repeat(self.0)))]).chain(stream::pending()).boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn a_platform_model_has_1_mib_and_a_minute() {
    for (bytes, seconds, cause) in [(MIB, 60, "silent for 60s"), (MIB + 1, 0, "longer than 1 MiB")] {
        let runner = Runner::start(RunConfig::new(agent([]), PlatformProvider::new(Host(bytes)))).await.unwrap();
        assert_has(taking(seconds, runner.ask("Go")).await.unwrap_err(), cause);
    }
}

/// A connection is not made until its TLS handshake is over.
#[tokio::test(start_paused = true)]
async fn a_server_has_15_seconds_to_connect_and_a_minute_to_speak() {
    for (scheme, seconds) in [("https", 15), ("http", 60)] {
        let (listener, transport) = (TcpListener::bind("127.0.0.1:0").unwrap(), HttpTransport::new().unwrap());
        let request = HttpRequest::get(format!("{scheme}://{}", listener.local_addr().unwrap()));
        // The clock stands still until the client has spoken.
        let heard = tokio::task::spawn_blocking(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.read_exact(&mut [0]).map(|()| stream)
        });
        let error = error_of(taking(seconds, transport.send(request)).await);
        assert_eq!(matches!(error, TransportError::NotSent(_)), scheme == "https", "{error}");
        heard.await.unwrap().unwrap();
    }
}
