//! What outlives a process: the disk, the outside world and the plan of faults.

use std::sync::{Arc, Mutex, MutexGuard};

use agentlib::MemoryStore;
use agentlib::store::{Commit, Durability, Journal, Mail, RunInfo, Store, StoreError};
use agentlib::vfs::{Files, MemoryMount, Mount, Node, Stat, VfsError};
use tokio::sync::Notify;

pub(super) const RUN: &str = "run";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    Kill,
    /// A kill that also loses any number of the commits since the last synced one.
    PowerCut,
    /// The write reports an error, having happened or not. The process lives on.
    FailedWrite,
}

/// How the disk treats a commit that holds an intent. The last two break the promise on purpose.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Intents {
    Synced,
    Unsynced,
    /// It reaches the disk only along with the next commit.
    Dropped,
}

#[derive(Clone)]
pub(super) struct World(Arc<Inner>);

struct Inner {
    state: Mutex<State>,
    died: Notify,
    workspace: MemoryMount,
}

pub(super) struct State {
    pub(super) random: fastrand::Rng,
    /// How many processes have ended.
    pub(super) restarts: u32,
    /// Each effect on the outside world: its label, its idempotency key and the restarts before it.
    pub(super) effects: Vec<(String, String, u32)>,
    /// The state that the app has stored for itself.
    pub(super) saved: Option<String>,
    /// A write to the mount has failed, which a call then reports.
    pub(super) mount_failed: bool,
    /// How many summaries the model has been asked for.
    pub(super) summaries: usize,
    steps: usize,
    plan: Option<(usize, Fault)>,
    struck: bool,
    dead: bool,
    intents: Intents,
    commits: Vec<Commit>,
    /// How many of the commits survive a kill, and how many a power cut.
    written: usize,
    synced: usize,
}

impl World {
    pub(super) fn new(seed: u64, plan: Option<(usize, Fault)>, intents: Intents) -> Self {
        let state = State {
            random: fastrand::Rng::with_seed(seed),
            restarts: 0,
            effects: Vec::new(),
            saved: None,
            mount_failed: false,
            summaries: 0,
            steps: 0,
            plan,
            struck: false,
            dead: false,
            intents,
            commits: Vec::new(),
            written: 0,
            synced: 0,
        };
        Self(Arc::new(Inner { state: Mutex::new(state), died: Notify::new(), workspace: MemoryMount::default() }))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }

    pub(super) fn workspace(&self) -> &MemoryMount {
        &self.0.workspace
    }

    pub(super) fn steps(&self) -> usize {
        self.state().steps
    }

    pub(super) fn has_struck(&self) -> bool {
        self.state().struck
    }

    pub(super) fn is_dead(&self) -> bool {
        self.state().dead
    }

    pub(super) async fn death(&self) {
        while !self.is_dead() {
            self.0.died.notified().await;
        }
    }

    /// Takes a step, and says whether the process gets past it.
    pub(super) fn step(&self, is_write: bool) -> bool {
        let state = &mut *self.state();
        if state.dead {
            return false;
        }
        state.steps += 1;
        let Some((_, fault)) =
            state.plan.filter(|(step, fault)| step + 1 == state.steps && (is_write || *fault != Fault::FailedWrite))
        else {
            return true;
        };
        state.struck = true;
        // Half the time another fault follows soon, in the middle of the recovery.
        let next = state.random.choice([Fault::Kill, Fault::PowerCut, Fault::FailedWrite]).unwrap();
        state.random = fastrand::Rng::with_seed(state.random.u64(..) ^ state.steps as u64);
        state.plan = state.random.bool().then(|| (state.steps + state.random.usize(..12), next));
        if fault != Fault::FailedWrite {
            state.kill(fault);
            self.0.died.notify_one();
        }
        false
    }

    /// Ends the process, and gives the next one its store.
    pub(super) fn restart(&self, durable: bool) -> SimulatedStore {
        let mut state = self.state();
        let survivors = if durable { state.written } else { 0 };
        state.commits.truncate(survivors);
        (state.dead, state.written, state.synced) = (false, survivors, state.synced.min(survivors));
        let journal = MemoryStore::default();
        let epoch = journal.claim(RUN, false).unwrap();
        state.commits.iter().for_each(|commit| journal.commit(RUN, epoch, commit.clone()).unwrap());
        journal.release(RUN, epoch);
        SimulatedStore { world: self.clone(), journal, durable }
    }

    /// Does `write` between two steps.
    pub(super) fn write<T>(&self, write: impl FnOnce() -> T) -> Option<T> {
        self.step(true).then(write).filter(|_| self.step(true))
    }
}

impl State {
    pub(super) fn kill(&mut self, fault: Fault) {
        self.dead = true;
        if fault == Fault::PowerCut {
            self.written = self.random.usize(self.synced..=self.written);
        }
    }
}

#[derive(Clone)]
pub(super) struct SimulatedStore {
    world: World,
    journal: MemoryStore,
    durable: bool,
}

impl Store for SimulatedStore {
    fn commit(&self, run: &str, epoch: u64, commit: Commit) -> Result<(), StoreError> {
        let written = self.world.write(|| {
            self.journal.commit(run, epoch, commit.clone())?;
            let mut state = self.world.state();
            let is_intent = commit.records.iter().any(|(_, record)| record.starts_with(r#"{"started""#));
            let treatment = if is_intent { state.intents } else { Intents::Synced };
            state.commits.push(commit.clone());
            if treatment != Intents::Dropped {
                state.written = state.commits.len();
            }
            if treatment == Intents::Synced && commit.durability == Durability::Synced {
                state.synced = state.commits.len();
            }
            Ok(())
        });
        written.unwrap_or(Err(StoreError::Io("simulated".into())))
    }

    fn is_durable(&self) -> bool {
        self.durable
    }

    fn blocks(&self) -> bool {
        false
    }

    fn claim(&self, run: &str, take_over: bool) -> Result<u64, StoreError> {
        self.journal.claim(run, take_over)
    }

    fn release(&self, run: &str, epoch: u64) {
        self.journal.release(run, epoch);
    }

    fn read(&self, run: &str, from: u64) -> Result<Journal, StoreError> {
        self.journal.read(run, from)
    }

    fn runs(&self) -> Result<Vec<RunInfo>, StoreError> {
        self.journal.runs()
    }

    fn delete(&self, run: &str) -> Result<(), StoreError> {
        self.journal.delete(run)
    }

    fn deliver(&self, run: &str, mail: Mail) -> Result<bool, StoreError> {
        self.journal.deliver(run, mail)
    }

    fn inbox(&self, run: &str) -> Result<Vec<Mail>, StoreError> {
        self.journal.inbox(run)
    }

    fn memory(&self, agent: &str) -> Result<Arc<dyn Mount>, StoreError> {
        self.journal.memory(agent)
    }
}

impl Files for World {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        self.workspace().stat(path)
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        self.workspace().read(path)
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        self.workspace().list(path)
    }
}

impl Mount for World {
    fn replace(&self, path: &str, expected: Option<&Node>, node: Option<&Node>) -> Result<(), VfsError> {
        self.write(|| self.workspace().replace(path, expected, node)).unwrap_or_else(|| {
            let mut state = self.state();
            state.mount_failed |= !state.dead;
            Err(VfsError::Io("simulated".into()))
        })
    }

    fn is_local_only(&self, path: &str) -> Result<bool, VfsError> {
        Ok(path == "/secret")
    }

    fn label_local_only(&self, path: &str) -> Result<(), VfsError> {
        self.workspace().label_local_only(path)
    }
}
