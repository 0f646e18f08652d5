use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use agentlib_core::run::{Input, Machine, RunState, RunStatus};
use agentlib_core::vfs::{Files, Mount, Node, Root, Stat, VfsError};
use tokio::sync::{mpsc, oneshot, watch};

use super::driver::{Reply, Request};
use super::sources::Tools;
use super::with_memory;
use crate::{DeviceState, Error, Network, RunConfig, lock};

/// What the Runner, its driver, its tools and its hooks all reach.
pub(crate) struct Shared {
    pub(crate) run_id: String,
    pub(crate) config: RunConfig,
    pub(super) tools: Arc<Tools>,
    /// Only the driver changes it. The lock is never held across an await or a call to the app.
    pub(super) machine: Arc<Mutex<Machine>>,
    pub(super) root: Arc<Root>,
    pub(super) memory: Arc<dyn Mount>,
    /// The run's own, and the one that runs share.
    pub(super) cache_dirs: [Option<String>; 2],
    /// Held by the call whose turn it is at the files.
    pub(super) turn: Arc<tokio::sync::Mutex<()>>,
    pub(super) requests: mpsc::UnboundedSender<Request>,
    /// As of the last commit.
    pub(super) status: watch::Sender<RunStatus>,
    pub(super) suspended: watch::Sender<bool>,
    /// It was opened suspended and has not been woken, so its first waking is no `OnResume`.
    pub(super) cold: AtomicBool,
    pub(super) device: watch::Sender<DeviceState>,
    /// A provider, and how many messages it was readied with.
    pub(super) prewarmed: Mutex<Option<(String, usize)>>,
    /// Why the driver stopped, unless it was closed.
    pub(super) fatal: OnceLock<Error>,
}

impl Shared {
    pub(crate) fn machine(&self) -> MutexGuard<'_, Machine> {
        lock(&self.machine)
    }

    pub(super) fn is_offline(&self) -> bool {
        self.device.borrow().network == Some(Network::Offline)
    }

    /// Also if the label is yet to be committed.
    pub(super) fn is_local_only(&self) -> bool {
        self.root.has_read_local_only() || self.machine().state().is_local_only()
    }

    pub(crate) fn serialize_state(&self) -> Result<RunState, Error> {
        let state = self.machine().state().clone();
        Ok(with_memory(state, &*self.memory)?)
    }

    /// Tells the driver something. A driver that has stopped no longer needs to know.
    pub(super) fn post(&self, request: Request) {
        self.requests.send(request).ok();
    }

    pub(super) fn report(&self, input: Input) {
        self.post(Request::Report(input, None));
    }

    pub(super) async fn request<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, Error> {
        let (reply, replied) = oneshot::channel();
        self.post(request(reply));
        replied.await.unwrap_or_else(|_| Err(self.stopped()))
    }

    /// Resolves once the input's records are committed.
    pub(super) async fn input(&self, input: Input) -> Result<(), Error> {
        self.request(|reply| Request::Input(input, reply)).await
    }

    pub(super) async fn wait_for(&self, wanted: impl Fn(RunStatus) -> bool) -> Result<RunStatus, Error> {
        let mut status = self.status.subscribe();
        loop {
            let now = *status.borrow_and_update();
            if self.fatal.get().is_none() && wanted(now) {
                return Ok(now);
            }
            tokio::select! {
                biased;
                _ = status.changed() => {}
                () = self.requests.closed() => return Err(self.stopped()),
            }
        }
    }

    pub(super) fn stopped(&self) -> Error {
        self.fatal.get().cloned().unwrap_or(Error::Closed)
    }
}

/// The run's own tree, as the machine has it now.
pub(super) struct OwnFiles(pub(super) Arc<Mutex<Machine>>);

impl Files for OwnFiles {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        lock(&self.0).state().own_files().stat(path)
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        lock(&self.0).state().own_files().read(path)
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        lock(&self.0).state().own_files().list(path)
    }
}
