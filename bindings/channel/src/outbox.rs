//! Messages that wait for the host to pull them.

use std::sync::Mutex;

use serde_json::Value;
use tokio::sync::watch;

use crate::lock;

/// Events and progress wait while so many messages have not been pulled, and so the model does.
const BACKLOG: usize = 256;
const NONE: &str = "[]";

/// Tells the host that messages wait, and returns whether the host is still there.
pub type Wake = Box<dyn Fn() -> bool + Send>;

pub(crate) struct Outbox {
    /// None once it is closed.
    waiting: watch::Sender<Option<Vec<String>>>,
    /// It is locked while it is called, so that no call follows a close.
    wake: Mutex<Option<Wake>>,
}

impl Outbox {
    pub(crate) fn new(wake: Option<Wake>) -> Self {
        Self { waiting: watch::Sender::new(Some(Vec::new())), wake: Mutex::new(wake) }
    }

    pub(crate) fn push(&self, message: &Value) {
        let text = message.to_string();
        let is_first = self.waiting.send_if_modified(|waiting| {
            waiting.as_mut().is_some_and(|waiting| {
                waiting.push(text);
                waiting.len() == 1
            })
        });
        if is_first && !lock(&self.wake).as_ref().is_none_or(|wake| wake()) {
            self.close();
        }
    }

    /// Takes all that waits, as a JSON array.
    pub(crate) fn take(&self) -> Option<String> {
        let mut taken = None;
        self.waiting.send_if_modified(|waiting| {
            taken = waiting.as_mut().map(std::mem::take);
            taken.as_ref().is_some_and(|taken| taken.len() >= BACKLOG)
        });
        taken.map(|messages| format!("[{}]", messages.join(",")))
    }

    pub(crate) async fn pull(&self) -> Option<String> {
        loop {
            self.ready().await;
            // Another reader may have been quicker.
            match self.take() {
                Some(messages) if messages == NONE => {}
                messages => return messages,
            }
        }
    }

    pub(crate) async fn ready(&self) {
        self.until(|waiting| !waiting.is_empty()).await;
    }

    pub(crate) async fn room(&self) {
        self.until(|waiting| waiting.len() < BACKLOG).await;
    }

    pub(crate) async fn closed(&self) {
        self.until(|_| false).await;
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.waiting.borrow().is_none()
    }

    pub(crate) fn close(&self) {
        self.waiting.send_replace(None);
        lock(&self.wake).take();
    }

    /// Until that holds or it is closed.
    async fn until(&self, holds: impl Fn(&[String]) -> bool) {
        self.waiting.subscribe().wait_for(|waiting| waiting.as_deref().is_none_or(&holds)).await.ok();
    }
}
