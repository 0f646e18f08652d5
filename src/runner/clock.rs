//! Time limits that can be paused, and tasks that can be given up on.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

/// Resolves once `limit` has passed. Time counts only while the run is not `suspended` and there
/// are no `waits`. The senders of both must outlive it.
pub(super) async fn expiry(
    mut limit: Duration,
    mut suspended: watch::Receiver<bool>,
    mut waits: watch::Receiver<usize>,
) {
    loop {
        let running = !*suspended.borrow_and_update() & (*waits.borrow_and_update() == 0);
        let start = Instant::now();
        tokio::select! {
            biased;
            Ok(()) = suspended.changed() => {}
            Ok(()) = waits.changed() => {}
            () = sleep(limit), if running => return,
            else => return,
        }
        // A change can be noticed late, if the process was frozen right after the suspension.
        if running && start.elapsed() < limit {
            limit -= start.elapsed();
        }
    }
}

/// The app's code on a task of its own, so that neither its panic nor its blocking reaches ours.
/// Dropping this aborts it. A panic gives its message as the error.
pub(super) struct Isolated<T>(JoinHandle<T>);

impl<T: Send + 'static> Isolated<T> {
    pub(super) fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl<T> Future for Isolated<T> {
    type Output = Result<T, String>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(context)
            .map_err(|error| error.try_into_panic().map_or("was stopped".into(), describe_panic))
    }
}

impl<T> Drop for Isolated<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(super) fn describe_panic(payload: Box<dyn Any + Send>) -> String {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    format!("panicked ({})", message.unwrap_or("without a message"))
}
