//! What a call has seen of the world, so that it sees the same when it is run again.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};
use spin::Mutex;

use super::{Attributes, Files, Node, Piece, Stat, VfsError};

/// Whatever is past these is read afresh in a replay, which stops if that changes its calls.
const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_TOTAL_BYTES: usize = 2 << 20;
const MAX_CLOCK_READINGS: usize = 10_000;

/// Lies between a call and its files, and notes the first answer to each question.
pub struct Recorder {
    base: Arc<dyn Files>,
    log: Mutex<Log>,
}

/// One thing that a call saw. Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// Milliseconds since the Unix epoch.
    Clock(i64),
    /// What was at a path.
    Stat(String, Option<Stat>),
    /// The content at a path.
    Node(String, Option<Node>),
    /// The names in a folder.
    List(String, Vec<String>),
    /// The mode and the time of what was at a path, if it had either.
    Attributes(String, Attributes),
}

#[derive(Default)]
struct Log {
    replayed: BTreeMap<Key, Reading>,
    replayed_clock: VecDeque<i64>,
    noted: BTreeSet<Key>,
    noted_bytes: usize,
    noted_clock: usize,
    uncommitted: Vec<Reading>,
}

type Key = (Look, String);

/// What is asked about a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is answered by the `Reading` of its name")]
pub enum Look {
    Stat,
    Node,
    List,
    Attributes,
}

impl Recorder {
    /// Answers from the `earlier` readings until [`go_live`](Self::go_live).
    pub fn new(base: Arc<dyn Files>, earlier: Vec<Reading>) -> Self {
        let mut log = Log::default();
        for reading in earlier {
            log.note(reading.clone());
            match (reading.key(), reading) {
                (_, Reading::Clock(time)) => log.replayed_clock.push_back(time),
                (key, reading) => log.replayed.extend(key.zip(Some(reading))),
            }
        }
        log.uncommitted.clear();
        Self { base, log: Mutex::new(log) }
    }

    /// The replay has come as far as the earlier run did.
    pub fn go_live(&self) {
        let mut log = self.log.lock();
        log.replayed.clear();
        log.replayed_clock.clear();
    }

    /// The time that the call is to see, when it really is `now`.
    pub fn clock(&self, now: i64) -> i64 {
        let mut log = self.log.lock();
        log.replayed_clock.pop_front().unwrap_or_else(|| {
            log.note(Reading::Clock(now));
            now
        })
    }

    /// A replay will start from a checkpoint, and so not ask for the times before it.
    pub fn forget_clock(&self) {
        self.log.lock().uncommitted.retain(|reading| !reading.is_clock());
    }

    /// The readings since the last time that this was called.
    pub fn take(&self) -> Vec<Reading> {
        core::mem::take(&mut self.log.lock().uncommitted)
    }

    /// Keeps a reading that did not come through the base.
    pub fn note(&self, reading: Reading) {
        self.log.lock().note(reading);
    }

    /// What the earlier run saw, if the replay is still on.
    pub fn replayed(&self, look: Look, path: &str) -> Option<Reading> {
        self.log.lock().replayed.get(&(look, path.into())).cloned()
    }
}

impl Log {
    fn note(&mut self, reading: Reading) {
        let size = reading.size();
        let wanted = match reading.key() {
            None => self.noted_clock < MAX_CLOCK_READINGS,
            Some(key) => size <= MAX_FILE_BYTES && self.noted_bytes + size <= MAX_TOTAL_BYTES && self.noted.insert(key),
        };
        if wanted {
            self.noted_clock += usize::from(reading.is_clock());
            self.noted_bytes += size;
            self.uncommitted.push(reading);
        }
    }
}

impl Reading {
    pub(crate) fn is_clock(&self) -> bool {
        matches!(self, Self::Clock(_))
    }

    fn key(&self) -> Option<Key> {
        match self {
            Self::Clock(_) => None,
            Self::Stat(path, _) => Some((Look::Stat, path.clone())),
            Self::Node(path, _) => Some((Look::Node, path.clone())),
            Self::List(path, _) => Some((Look::List, path.clone())),
            Self::Attributes(path, _) => Some((Look::Attributes, path.clone())),
        }
    }

    fn size(&self) -> usize {
        const FRAMING: usize = 24;
        match self {
            Self::Clock(_) => 0,
            Self::Stat(path, _) => FRAMING + path.len(),
            Self::Attributes(path, _) => 3 * FRAMING + path.len(),
            Self::Node(path, Some(Node::File(bytes))) => FRAMING + path.len() + bytes.len(),
            Self::Node(path, _) => FRAMING + path.len(),
            Self::List(path, names) => FRAMING + path.len() + names.iter().map(|name| name.len() + 3).sum::<usize>(),
        }
    }
}

impl Files for Recorder {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        if let Some(Reading::Stat(_, stat)) = self.replayed(Look::Stat, path) {
            return Ok(stat);
        }
        self.base.stat(path).inspect(|stat| self.log.lock().note(Reading::Stat(path.into(), *stat)))
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        if let Some(Reading::Node(_, node)) = self.replayed(Look::Node, path) {
            return Ok(node);
        }
        self.base.read(path).inspect(|node| self.log.lock().note(Reading::Node(path.into(), node.clone())))
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        if let Some(Reading::List(_, names)) = self.replayed(Look::List, path) {
            return Ok(names);
        }
        self.base.list(path).inspect(|names| self.log.lock().note(Reading::List(path.into(), names.clone())))
    }

    fn read_piece(&self, path: &str, offset: u64, length: usize) -> Result<Option<Piece>, VfsError> {
        match self.replayed(Look::Node, path) {
            Some(_) => Ok(None),
            None => self.base.read_piece(path, offset, length),
        }
    }

    fn link(&self, path: &str) -> Result<Option<String>, VfsError> {
        self.base.link(path)
    }

    fn attributes(&self, path: &str) -> Result<Attributes, VfsError> {
        if let Some(Reading::Attributes(_, attributes)) = self.replayed(Look::Attributes, path) {
            return Ok(attributes);
        }
        let attributes = self.base.attributes(path)?;
        if !attributes.is_empty() {
            self.log.lock().note(Reading::Attributes(path.into(), attributes));
        }
        Ok(attributes)
    }
}
