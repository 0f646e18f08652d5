//! The host's end of the channel.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use agentlib::BoxFuture;
use serde_json::json;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use crate::callbacks::Host;
use crate::commands::{self, State};
use crate::dispatch;
use crate::outbox::{Outbox, Wake};

/// They only pass messages. Engines, stores and scripts have threads of their own.
const WORKER_THREADS: usize = 2;

/// Takes a host's commands and answers, and gives it replies, events and requests.
pub struct Channel {
    inbox: mpsc::UnboundedSender<Vec<u8>>,
    outbox: Arc<Outbox>,
    state: Weak<State>,
    runtime: &'static Runtime,
}

impl Channel {
    /// It fails if the system refuses its threads.
    pub fn open(wake: Option<Wake>) -> Result<Self, &'static std::io::Error> {
        static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
        let start =
            || Builder::new_multi_thread().worker_threads(WORKER_THREADS).thread_name("agentlib").enable_all().build();
        let runtime = RUNTIME.get_or_init(start).as_ref()?;
        let ((inbox, messages), outbox) = (mpsc::unbounded_channel(), Arc::new(Outbox::new(wake)));
        let state = Arc::new(State::new(Host::new(outbox.clone())));
        let channel = Self { inbox, outbox: outbox.clone(), state: Arc::downgrade(&state), runtime };
        runtime.spawn(dispatch::serve(messages, state, outbox));
        Ok(channel)
    }

    /// Queues one message, and says whether it was open.
    pub fn send(&self, message: Vec<u8>) -> bool {
        !self.outbox.is_closed() && self.inbox.send(message).is_ok()
    }

    /// Waits for messages, and takes all of them as a JSON array. There are none once it is closed.
    pub fn pull(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(self.outbox.pull())
    }

    /// As [`pull`](Self::pull), but it blocks, and gives an empty array after `wait`.
    pub fn pull_within(&self, wait: Duration) -> Option<String> {
        if !wait.is_zero() {
            self.runtime.block_on(async { tokio::time::timeout(wait, self.outbox.ready()).await.ok() });
        }
        self.outbox.take()
    }

    /// Blocks until a command has its reply. There is none once it is closed.
    pub fn call(&self, command: &[u8]) -> Option<String> {
        let replied = async { Some(commands::run_now(&self.state.upgrade()?, command, &self.outbox).await) };
        let reply = self.runtime.block_on(replied)?;
        Some(reply.map_or_else(|fault| json!({"error": fault}), |value| json!({"ok": value})).to_string())
    }

    /// Ends its commands and closes its runs, without waiting for either.
    pub fn close(&self) {
        self.outbox.close();
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.close();
    }
}
