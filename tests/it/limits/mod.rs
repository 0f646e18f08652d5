//! The limits of `docs/limits.md`, at their number and just past it.

mod cloud;
mod files;
mod hub;
mod inputs;
mod mcp;
mod models;
mod runs;
mod scripts;
mod times;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::transport::{HttpRequest, HttpResponse, Transport, TransportError};
use agentlib::*;
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use crate::support::*;

const MIB: usize = 1 << 20;
/// Nothing is sent to it, since the transports here answer by themselves.
const ADDRESS: &str = "http://127.0.0.1:9";

/// An object of so many levels.
fn nested(levels: usize) -> Value {
    (1..levels).fold(json!({}), |inner, _| json!({"a": inner}))
}

/// The results of a request in which the model makes these `calls` of the first tool, one to a turn.
async fn results_of(tools: impl IntoIterator<Item = FnTool>, calls: &[Value]) -> Vec<ToolResult> {
    let runner = Runner::start(calling(tools, calls)).await.unwrap();
    runner.ask("Go").await.unwrap();
    results(&runner)
}

fn calling(tools: impl IntoIterator<Item = FnTool>, calls: &[Value]) -> RunConfig {
    let tools: Vec<_> = tools.into_iter().collect();
    let turns: Vec<_> =
        calls.iter().map(|arguments| ScriptedTurn::call(tools[0].spec().name, arguments.clone())).collect();
    scripted(tools, turns.into_iter().chain([say("Done.")])).default_context(u32::MAX).max_turns(1000)
}

fn idle(name: &str) -> FnTool {
    tool(name, "", any_arguments(), |_, _| async { Ok("done") })
}

/// What `work` gives, which must take so many `seconds` of a paused clock.
async fn taking<T>(seconds: u64, work: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let outcome = work.await;
    assert_eq!(start.elapsed().as_secs(), seconds);
    outcome
}

type Answering = dyn Fn(&HttpRequest, usize) -> Option<HttpResponse> + Send + Sync;

/// A server within the process, so that the clock can be paused. Clones share its count.
#[derive(Clone)]
struct Server(Arc<Answering>, Arc<AtomicUsize>);

impl Server {
    /// `answer` gets each request and how many came before. Where it gives nothing, the server is silent.
    fn new(answer: impl Fn(&HttpRequest, usize) -> Option<HttpResponse> + Send + Sync + 'static) -> Self {
        Self(Arc::new(answer), Arc::default())
    }

    fn requests(&self) -> usize {
        self.1.load(Ordering::Relaxed)
    }
}

impl Transport for Server {
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, TransportError>> {
        match (self.0)(&request, self.1.fetch_add(1, Ordering::Relaxed)) {
            Some(response) => Box::pin(async { Ok(response) }),
            None => Box::pin(std::future::pending()),
        }
    }
}

fn response(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Option<HttpResponse> {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Some(HttpResponse::new(status, headers, stream::iter([Ok(body.to_string().into())]).boxed()))
}

/// A redirect that adds `/x` to the address, until that has so many.
fn redirect(request: &HttpRequest, times: usize) -> Option<HttpResponse> {
    response(307, &[("location", &format!("{}/x", request.url))], "")
        .filter(|_| request.url.matches("/x").count() < times)
}
