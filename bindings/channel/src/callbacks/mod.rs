//! Requests to the host's own functions.

mod platform;
mod route;
mod tool;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use agentlib::{BoxError, BoxFuture, HookContext, ToolContext};
pub(crate) use platform::{Platform, Platforms};
pub(crate) use route::host_route;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
pub(crate) use tool::{HostExample, HostHook, HostTool};

use crate::fault::{Fault, Kind};
use crate::lock;
use crate::outbox::Outbox;

pub(crate) struct Host {
    outbox: Arc<Outbox>,
    open: Mutex<HashMap<u64, (mpsc::UnboundedSender<Answer>, Scope)>>,
    next: AtomicU64,
}

/// What the host can reach until it has answered.
#[derive(Clone)]
pub(crate) enum Scope {
    Nothing,
    Tool(ToolContext),
    Hook(HookContext),
}

enum Answer {
    Item(Value),
    End(Result<Value, Fault>),
}

/// One of the host's functions.
#[derive(Clone)]
pub(crate) struct Callback {
    host: Arc<Host>,
    number: u64,
}

/// Dropping it cancels it. After the bridge has closed it gets no answer, as after a kill.
struct Request {
    host: Arc<Host>,
    number: u64,
    answers: mpsc::UnboundedReceiver<Answer>,
    is_cancelled: bool,
}

impl Host {
    pub(crate) fn new(outbox: Arc<Outbox>) -> Arc<Self> {
        Arc::new(Self { outbox, open: Mutex::default(), next: AtomicU64::new(1) })
    }

    pub(crate) fn callback(self: &Arc<Self>, number: u64) -> Callback {
        Callback { host: self.clone(), number }
    }

    pub(crate) fn scope(&self, request: u64) -> Option<Scope> {
        lock(&self.open).get(&request).map(|(_, scope)| scope.clone())
    }

    /// One that comes after its request was dropped is ignored.
    pub(crate) fn answer(&self, request: u64, fields: serde_json::Result<Map<String, Value>>) {
        let read = |mut fields: Map<String, Value>| match (fields.remove("item"), fields.remove("error")) {
            (Some(item), _) => Ok(Answer::Item(item)),
            (_, Some(error)) => Ok(Answer::End(Err(serde_json::from_value(error)?))),
            _ => Ok(Answer::End(Ok(fields.remove("ok").unwrap_or_default()))),
        };
        // A tool may well have had its effect.
        let unreadable =
            |error| Answer::End(Err(Kind::UnknownOutcome.because(format!("the answer cannot be read: {error}"))));
        let (answer, mut open) = (fields.and_then(read).unwrap_or_else(unreadable), lock(&self.open));
        let asker = if matches!(answer, Answer::End(_)) { open.remove(&request) } else { open.get(&request).cloned() };
        drop(open);
        asker.map(|(answers, _)| answers.send(answer));
    }
}

impl Callback {
    /// The future asks when it is first polled.
    pub(crate) fn call<T: DeserializeOwned>(&self, input: Value) -> BoxFuture<'static, Result<T, BoxError>> {
        self.call_in(Scope::Nothing, input)
    }

    fn call_in<T: DeserializeOwned>(&self, scope: Scope, input: Value) -> BoxFuture<'static, Result<T, BoxError>> {
        let callback = self.clone();
        Box::pin(async move { Ok(serde_json::from_value(callback.ask(scope, input).end().await?)?) })
    }

    fn ask(&self, scope: Scope, input: Value) -> Request {
        let (number, (sender, answers)) = (self.host.next.fetch_add(1, Ordering::Relaxed), mpsc::unbounded_channel());
        lock(&self.host.open).insert(number, (sender, scope));
        self.host.outbox.push(&json!({"request": number, "callback": self.number, "input": input}));
        Request { host: self.host.clone(), number, answers, is_cancelled: false }
    }
}

impl Request {
    async fn next(&mut self) -> Answer {
        self.answers.recv().await.unwrap_or(Answer::End(Ok(Value::Null)))
    }

    async fn end(&mut self) -> Result<Value, Fault> {
        loop {
            if let Answer::End(outcome) = self.next().await {
                return outcome;
            }
        }
    }

    fn cancel(&mut self) {
        if !std::mem::replace(&mut self.is_cancelled, true) {
            self.host.outbox.push(&json!({"cancel": self.number}));
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let unanswered = lock(&self.host.open).remove(&self.number);
        if unanswered.is_some() {
            self.cancel();
        }
    }
}
