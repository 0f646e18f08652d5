//! Events on their way to subscribers, with back-pressure.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use agentlib_core::run::{Cursor, Follower, RunEvent};
use futures_util::{Stream, StreamExt};
use tokio::sync::{Notify, mpsc};

/// The model is not read while a subscriber has this many events waiting.
const BACKLOG: usize = 64;

/// A stream of a run's events.
///
/// The model waits while many are unread. Cancelling and suspending never do.
#[derive(Debug)]
pub struct Events {
    receiver: mpsc::UnboundedReceiver<(RunEvent, Cursor)>,
    unread: Arc<AtomicUsize>,
    caught_up: Arc<Notify>,
    cursor: Cursor,
}

impl Events {
    /// The next event. It is safe to cancel.
    pub async fn next(&mut self) -> Option<RunEvent> {
        StreamExt::next(self).await
    }

    /// The place after the last event read, for [`Runner::subscribe`](crate::Runner::subscribe).
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }
}

impl Stream for Events {
    type Item = RunEvent;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<RunEvent>> {
        let Some((event, cursor)) = ready!(self.receiver.poll_recv(context)) else { return Poll::Ready(None) };
        self.cursor = cursor;
        if self.unread.fetch_sub(1, Ordering::AcqRel) == BACKLOG {
            self.caught_up.notify_one();
        }
        Poll::Ready(Some(event))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.receiver.close();
        self.caught_up.notify_one();
    }
}

#[derive(Default)]
pub(super) struct Subscribers {
    all: Vec<Subscriber>,
    pub(super) caught_up: Arc<Notify>,
}

struct Subscriber {
    follower: Follower,
    sender: mpsc::UnboundedSender<(RunEvent, Cursor)>,
    unread: Arc<AtomicUsize>,
    /// Its stream ends with the request.
    until_final: bool,
}

impl Subscribers {
    /// Adds a subscriber, which first gets what `follower` has collected since `cursor`.
    pub(super) fn add(&mut self, cursor: Cursor, follower: Follower, until_final: bool) -> Events {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut subscriber = Subscriber { follower, sender, unread: Arc::default(), until_final };
        let events = Events { receiver, unread: subscriber.unread.clone(), caught_up: self.caught_up.clone(), cursor };
        subscriber.flush();
        self.all.push(subscriber);
        events
    }

    /// Shows each follower something, and sends the events that come of it.
    pub(super) fn publish(&mut self, show: impl Fn(&mut Follower)) {
        self.all.retain_mut(|subscriber| {
            show(&mut subscriber.follower);
            subscriber.flush()
        });
    }

    pub(super) fn keep_up(&self) -> bool {
        self.all
            .iter()
            .all(|subscriber| subscriber.unread.load(Ordering::Acquire) < BACKLOG || subscriber.sender.is_closed())
    }
}

impl Subscriber {
    /// Returns whether it wants more.
    fn flush(&mut self) -> bool {
        self.follower.drain().all(|(event, cursor)| {
            let last = self.until_final && event.is_final();
            self.unread.fetch_add(1, Ordering::AcqRel);
            self.sender.send((event, cursor)).is_ok() && !last
        })
    }
}
