//! Reads the host's messages in order, and starts its commands.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, unconstrained};

use crate::commands::{self, Items, State};
use crate::fault::{Fault, Kind};
use crate::outbox::Outbox;

/// Read apart from the rest, so that whoever waits learns of a message that is too deep or has a broken string.
#[derive(Deserialize)]
struct Address {
    id: Option<u64>,
    abort: Option<u64>,
    answer: Option<u64>,
}

struct Dispatcher {
    state: Arc<State>,
    outbox: Arc<Outbox>,
    /// Each gives its id.
    running: JoinSet<u64>,
    aborts: HashMap<u64, oneshot::Sender<()>>,
}

/// Runs until the bridge closes. The commands are then dropped, and with them the runs.
pub(crate) async fn serve(mut messages: mpsc::UnboundedReceiver<Vec<u8>>, state: Arc<State>, outbox: Arc<Outbox>) {
    let mut dispatcher = Dispatcher { state, outbox: outbox.clone(), running: JoinSet::new(), aborts: HashMap::new() };
    let mut closed = pin!(outbox.closed());
    loop {
        tokio::select! {
            biased;
            () = &mut closed => return,
            Some(ended) = dispatcher.running.join_next() => dispatcher.forget(ended.ok()),
            Some(message) = messages.recv() => dispatcher.take(&message),
        }
    }
}

impl Dispatcher {
    fn take(&mut self, message: &[u8]) {
        let fields = || serde_json::from_slice::<Map<String, Value>>(message);
        let refuse = |fault: Fault| self.outbox.push(&json!({"id": null, "error": fault}));
        match serde_json::from_slice(message) {
            Ok(Address { id: Some(id), .. }) => self.start(id, fields()),
            Ok(Address { answer: Some(request), .. }) => self.state.host.answer(request, fields()),
            Ok(Address { abort: Some(id), .. }) => drop(self.aborts.remove(&id).map(|abort| abort.send(()))),
            Ok(_) => refuse(Kind::Invalid.because("a message needs `id`, `abort` or `answer`")),
            Err(error) => refuse(error.into()),
        }
    }

    fn start(&mut self, id: u64, fields: serde_json::Result<Map<String, Value>>) {
        let (state, outbox, (abort, aborted)) = (self.state.clone(), self.outbox.clone(), oneshot::channel());
        let mut command = Box::pin(async move {
            let work = async { commands::run(&state, fields?, &Items { id, outbox: &outbox }).await };
            let outcome = tokio::select! {
                biased;
                Ok(()) = aborted => Err(Kind::Aborted.because("the command was aborted")),
                outcome = AssertUnwindSafe(work).catch_unwind() => {
                    outcome.unwrap_or_else(|_| Err(Kind::Internal.because("the command panicked; report this as a bug of agentlib")))
                }
            };
            outbox.push(&match outcome {
                Ok(value) => json!({"id": id, "ok": value}),
                Err(fault) => json!({"id": id, "error": fault}),
            });
            id
        });
        // Its first step is taken here, so that a `wake` cannot overtake the `suspend` before it.
        if unconstrained(&mut command).now_or_never().is_none() {
            self.aborts.insert(id, abort);
            self.running.spawn(command);
        }
    }

    /// The host may have used the id again by now.
    fn forget(&mut self, ended: Option<u64>) {
        if let Some(id) = ended.filter(|id| self.aborts.get(id).is_some_and(oneshot::Sender::is_closed)) {
            self.aborts.remove(&id);
        }
    }
}
