//! Long work on a blocking thread, which reports progress and stops when its future is dropped.

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::error::AtPath;
use crate::{ModelsError, limits};

/// Each folder that a pull has written to has one.
pub(crate) const LOCK_FILE: &str = ".lock";

/// How far a pull has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// Bytes of this stage that are done.
    pub done: u64,
    /// Bytes of this stage in all.
    pub total: u64,
    /// The model's name, if [`Models::choose`](crate::Models::choose) has picked it.
    pub chosen: Option<&'static str>,
    /// Why it stands still, if it does. Another report follows when it goes on.
    pub waiting: Option<Wait>,
    /// How long it will stand still, if that is known.
    pub resumes_in: Option<Duration>,
}

/// What a pull waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wait {
    /// The hub has asked for a pause.
    RateLimit,
    /// A request has failed, and is about to be sent again.
    Retry,
    /// The network is metered.
    UnmeteredNetwork,
    /// Another pull is writing to the same folder.
    OtherPull,
}

/// A stage of a pull.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Fetching files.
    Download,
    /// Converting them to GGUF.
    Convert,
    /// Making the packed form.
    Pack,
}

pub(crate) type Reporter = Arc<dyn Fn(Progress) + Send + Sync>;

pub(crate) struct Job {
    runtime: Handle,
    /// Its sender lives in the caller's future.
    alive: watch::Receiver<()>,
    reporter: Option<Reporter>,
    latest: Cell<Progress>,
}

impl Job {
    pub(crate) async fn run<T: Send + 'static>(
        reporter: Option<Reporter>,
        work: impl FnOnce(&Job) -> Result<T, ModelsError> + Send + 'static,
    ) -> Result<T, ModelsError> {
        let (_alive, alive) = watch::channel(());
        let start =
            Progress { stage: Stage::Download, done: 0, total: 0, chosen: None, waiting: None, resumes_in: None };
        let job = Job { runtime: Handle::current(), alive, reporter, latest: start.into() };
        tokio::task::spawn_blocking(move || work(&job)).await.unwrap_or(Err(ModelsError::Cancelled))
    }

    /// Reports progress, and fails if the job has been cancelled.
    pub(crate) fn report(&self, stage: Stage, done: u64, total: u64) -> Result<(), ModelsError> {
        self.latest.set(Progress { stage, done, total, ..self.latest.get() });
        self.tell(None, None)
    }

    fn tell(&self, waiting: Option<Wait>, resumes_in: Option<Duration>) -> Result<(), ModelsError> {
        self.alive.has_changed().map_err(|_| ModelsError::Cancelled)?;
        if let Some(reporter) = &self.reporter {
            reporter(Progress { waiting, resumes_in, ..self.latest.get() });
        }
        Ok(())
    }

    /// Waits for `future`, or until the job is cancelled.
    pub(crate) fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, ModelsError> {
        let mut alive = self.alive.clone();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = alive.changed() => Err(ModelsError::Cancelled),
                output = future => Ok(output),
            }
        })
    }

    /// The same, for a wait that the user is told the `reason` of, and its `length` if that is known.
    pub(crate) fn stand_still<T>(
        &self,
        reason: Wait,
        length: Option<Duration>,
        future: impl Future<Output = T>,
    ) -> Result<T, ModelsError> {
        self.tell(Some(reason), length)?;
        let output = self.wait(future)?;
        self.tell(None, None).map(|()| output)
    }

    #[cfg(feature = "download")]
    pub(crate) fn pause(&self, reason: Wait, length: Duration) -> Result<(), ModelsError> {
        let _runtime = self.runtime.enter();
        self.stand_still(reason, Some(length), tokio::time::sleep(length))
    }

    /// Creates `folder`, and waits until no other pull is writing to it.
    pub(crate) fn lock(&self, folder: &Path) -> Result<File, ModelsError> {
        fs::create_dir_all(folder).at(folder)?;
        let path = folder.join(LOCK_FILE);
        let file = File::create(&path).at(&path)?;
        let is_locked = || match fs4::FileExt::try_lock(&file) {
            Ok(()) => Ok(true),
            Err(fs4::TryLockError::WouldBlock) => Ok(false),
            Err(fs4::TryLockError::Error(error)) => Err(error).at(&path),
        };
        if !is_locked()? {
            self.stand_still(Wait::OtherPull, None, async {
                while !is_locked()? {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                Ok::<_, ModelsError>(())
            })??;
        }
        Ok(file)
    }
}

pub(crate) fn check_space(folder: &Path, needed: u64) -> Result<(), ModelsError> {
    let free = fs4::available_space(folder).at(folder)?;
    if needed > free { Err(ModelsError::NoSpace { path: folder.into(), needed, free }) } else { Ok(()) }
}

/// Writing past the process's limit on a file's length is a signal.
pub(crate) fn check_length(path: &Path, bytes: u64) -> Result<(), ModelsError> {
    let too_long = || io::Error::new(io::ErrorKind::FileTooLarge, "it would be longer than the process may write");
    limits::file_size().filter(|most| bytes > *most).map_or(Ok(()), |_| Err(too_long())).at(path)
}

/// Gives the finished file `part` its real name, so that a file of that name is always whole.
pub(crate) fn land(file: &File, part: &Path, path: &Path) -> Result<(), ModelsError> {
    file.sync_all().at(part)?;
    fs::rename(part, path).at(path)
}
