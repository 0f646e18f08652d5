//! A call's way to the files of its agent's sources, which are fetched as they are asked for.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib_core::vfs::{Attributes, Fetch, Look, Reading, Recorder, RemoteFiles, VfsError};
use tokio::time::Instant;

use crate::lock;
use crate::runner::Shared;

/// A script's own limits leave out its waits, so these bound a walk over a large or a slow server.
const MAX_READS: u32 = 1000;
const MAX_WAIT: Duration = Duration::from_secs(2 * 60);

/// What one call has spent on remote files.
#[derive(Default)]
pub(super) struct Spent {
    reads: u32,
    wait: Duration,
}

/// Nothing, unless `path` is among the remote files.
pub(super) fn fetch(
    shared: &Arc<Shared>,
    recorder: &Arc<Recorder>,
    spent: &Arc<Mutex<Spent>>,
    look: Look,
    path: &str,
) -> Option<Fetch> {
    let (point, files) = shared.tools.remote_files(path)?;
    if path == point && look != Look::List {
        return None;
    }
    let (shared, recorder, spent, start) = (shared.clone(), recorder.clone(), spent.clone(), point.len());
    let (files, path) = (files.clone(), path.to_owned());
    Some(Box::pin(async move {
        if let Some(reading) = recorder.replayed(look, &path) {
            return Ok(reading);
        }
        let failed = |cause: String| VfsError::Io(format!("{path}: {cause}"));
        admit(&shared, &mut lock(&spent), look).map_err(|cause| failed(cause.into()))?;
        let began = Instant::now();
        let reading = ask(&*files, look, &path, start).await;
        lock(&spent).wait += began.elapsed();
        reading.inspect(|reading| recorder.note(reading.clone())).map_err(failed)
    }))
}

fn admit(shared: &Shared, spent: &mut Spent, look: Look) -> Result<(), &'static str> {
    spent.reads += u32::from(look == Look::Node);
    if shared.stays_on_device() {
        Err("the run is local-only, so nothing is asked of a server")
    } else if shared.is_offline() {
        Err("it is on a server, and the device is offline")
    } else if spent.reads > MAX_READS || spent.wait >= MAX_WAIT {
        Err("one call reads at most 1,000 files from servers, and waits 2 minutes for them")
    } else {
        Ok(())
    }
}

/// The part of `path` from `start` on is within `files`.
async fn ask(files: &dyn RemoteFiles, look: Look, path: &str, start: usize) -> Result<Reading, String> {
    let within = if start == path.len() { "/" } else { &path[start..] };
    Ok(match look {
        Look::Stat => Reading::Stat(path.into(), files.stat(within).await?),
        Look::Node => Reading::Node(path.into(), files.read(within).await?),
        Look::List => Reading::List(path.into(), files.list(within).await?),
        Look::Attributes => Reading::Attributes(path.into(), Attributes::default()),
    })
}
