//! Models that are opened once for the whole process. A second isolate must not load a second copy.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use crate::fault::Fault;
use crate::lock;

pub(crate) type Open<Key, T> = Mutex<Vec<(Key, Weak<T>)>>;
/// Tells a file from one that has replaced it.
pub(crate) type Modified = Option<SystemTime>;

pub(crate) fn shared<Key: PartialEq, T>(
    all: &Open<Key, T>,
    key: Key,
    open: impl FnOnce() -> Result<T, Fault>,
) -> Result<Arc<T>, Fault> {
    let mut all = lock(all);
    all.retain(|(_, model)| model.strong_count() > 0);
    if let Some(model) = all.iter().filter(|(known, _)| *known == key).find_map(|(_, model)| model.upgrade()) {
        return Ok(model);
    }
    let model = Arc::new(open()?);
    all.push((key, Arc::downgrade(&model)));
    Ok(model)
}

pub(crate) fn modified(path: &Path) -> Modified {
    path.metadata().and_then(|file| file.modified()).ok()
}

#[cfg(feature = "tuned")]
pub(crate) fn embedder(path: &Path) -> Result<Arc<agentlib::Embedder>, Fault> {
    static EMBEDDERS: Open<(std::path::PathBuf, Modified), agentlib::Embedder> = Mutex::new(Vec::new());
    shared(&EMBEDDERS, (path.to_owned(), modified(path)), || Ok(agentlib::Embedder::open(path)?))
}
