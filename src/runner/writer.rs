//! The one thread through which a run reaches its store and writes to its folders.

use std::sync::{Arc, OnceLock, mpsc};

use agentlib_core::provider::Draft;
use agentlib_core::run::{Durability, Record};
use tokio::sync::oneshot;

use crate::Error;
use crate::store::{Commit, Store, StoreError};

type Job = Box<dyn FnOnce() + Send>;

/// Does its jobs in order. Dropping it releases the run.
pub(super) struct Writer {
    claim: Arc<Claim>,
    /// There is none for a store that never blocks.
    thread: Option<mpsc::Sender<Job>>,
}

/// A run in a store.
pub(super) struct Claim {
    pub(super) store: Arc<dyn Store>,
    pub(super) run: String,
    epoch: OnceLock<u64>,
    /// After a failed commit nothing more is written, since it would follow a gap.
    failure: OnceLock<StoreError>,
}

impl Claim {
    pub(super) fn take(&self, take_over: bool) -> Result<(), StoreError> {
        let epoch = self.store.claim(&self.run, take_over)?;
        self.epoch.get_or_init(|| epoch);
        Ok(())
    }

    pub(super) fn commit(&self, commit: Commit) -> Result<(), StoreError> {
        self.check()?;
        let committed = self.store.commit(&self.run, self.epoch.get().copied().unwrap_or_default(), commit);
        committed.map_err(|error| self.failure.get_or_init(|| error).clone())
    }

    pub(super) fn release(&self) {
        if let Some(epoch) = self.epoch.get() {
            self.store.release(&self.run, *epoch);
        }
    }

    fn check(&self) -> Result<(), StoreError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Writer {
    pub(super) fn new(store: Arc<dyn Store>, run: String) -> Result<Self, Error> {
        let mut thread = None;
        if store.blocks() {
            let (sender, jobs) = mpsc::channel::<Job>();
            let spawned = std::thread::Builder::new()
                .name("agentlib-store".into())
                .spawn(|| jobs.into_iter().for_each(|job| job()));
            spawned.map_err(|error| Error::System(format!("cannot start the store's thread: {error}")))?;
            thread = Some(sender);
        }
        Ok(Self { claim: Arc::new(Claim { store, run, epoch: OnceLock::new(), failure: OnceLock::new() }), thread })
    }

    /// Waits for `job`, and so for all before it.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Claim) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, replied) = oneshot::channel();
        self.post(|claim| drop(reply.send(job(claim))));
        replied.await.unwrap_or_else(|_| Err(StoreError::Io("it panicked".into()).into()))
    }

    /// Waits only for a synced commit. The failure of another shows at the next one.
    pub(super) async fn commit(&self, commit: Commit) -> Result<(), Error> {
        if commit.durability == Durability::Synced {
            return self.run(|claim| Ok(claim.commit(commit)?)).await;
        }
        self.post(|claim| drop(claim.commit(commit)));
        Ok(self.claim.check()?)
    }

    /// Lets go of the store's locks, until the next commit.
    pub(super) async fn release(&self) -> Result<(), Error> {
        self.run(|claim| {
            claim.release();
            Ok(())
        })
        .await
    }

    fn post(&self, job: impl FnOnce(&Claim) + Send + 'static) {
        let claim = self.claim.clone();
        match &self.thread {
            Some(thread) => drop(thread.send(Box::new(move || job(&claim)))),
            None => job(&claim),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.post(Claim::release);
    }
}

/// A commit of `records`, which are numbered from `first_seq`.
pub(super) fn encode(first_seq: u64, records: &[Record], draft: Option<&Draft>, durability: Durability) -> Commit {
    const INFALLIBLE: &str = "every map in a record has string keys";
    Commit {
        records: (first_seq..)
            .zip(records.iter().map(|record| serde_json::to_string(record).expect(INFALLIBLE)))
            .collect(),
        draft: draft.map(|draft| serde_json::to_string(draft).expect(INFALLIBLE)),
        durability,
        ..Commit::default()
    }
}
