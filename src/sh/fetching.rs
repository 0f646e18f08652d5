//! Remote files for a script, whose thread blocks while the tool's task fetches them.

use std::future::ready;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use agentlib_core::BoxFuture;
use agentlib_core::vfs::{Fetch, Look, Turnstile, Vfs, VfsError};
use futures_util::FutureExt;

/// Files whose futures never wait, once it is the script's turn at them.
pub(super) struct BlockingFiles {
    pub(super) vfs: Vfs,
    waited_ns: Arc<AtomicU64>,
}

impl BlockingFiles {
    /// `hand_over` gives work to the tool's task, which finishes it or drops it.
    pub(super) fn new(vfs: &Vfs, hand_over: impl Fn(BoxFuture<'static, ()>) + Send + Sync + 'static) -> Self {
        let waited_ns = Arc::<AtomicU64>::default();
        let vfs = vfs.with_turnstile(|inner| Arc::new(Blocking { inner, hand_over, waited_ns: waited_ns.clone() }));
        Self { vfs, waited_ns }
    }

    /// How long the script has been blocked since this was last asked, if it has.
    pub(super) fn take_wait(&self) -> Option<Duration> {
        let has_waited = self.waited_ns.load(Ordering::Relaxed) > 0;
        has_waited.then(|| Duration::from_nanos(self.waited_ns.swap(0, Ordering::Relaxed)))
    }
}

struct Blocking<F> {
    inner: Arc<dyn Turnstile>,
    hand_over: F,
    waited_ns: Arc<AtomicU64>,
}

impl<F: Fn(BoxFuture<'static, ()>) + Send + Sync> Turnstile for Blocking<F> {
    fn enter(&self) -> BoxFuture<'_, ()> {
        self.inner.enter()
    }

    fn fetch(&self, look: Look, path: &str) -> Option<Fetch> {
        let fetch = self.inner.fetch(look, path)?;
        let (began, (reply, replied)) = (Instant::now(), mpsc::channel());
        (self.hand_over)(Box::pin(fetch.map(move |outcome| drop(reply.send(outcome)))));
        let outcome = replied.recv().unwrap_or_else(|_| Err(VfsError::Io(format!("{path}: the script was cancelled"))));
        self.waited_ns.fetch_add(began.elapsed().as_nanos() as u64, Ordering::Relaxed);
        Some(Box::pin(ready(outcome)))
    }
}
