//! An agent's `/memory`, as it travels in an export.

use agentlib_core::run::RunState;
use agentlib_core::vfs::{Mount, Node, Tree, VfsError, normalize};

/// Adds `memory` to `state`. Local-only files go only with a run that carries the label itself.
pub(crate) fn with_memory(mut state: RunState, memory: &dyn Mount) -> Result<RunState, VfsError> {
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for name in memory.list(&format!("{folder}/"))? {
            let path = normalize(&format!("{folder}/{name}"))?;
            let node = memory.read(&path)?;
            if node == Some(Node::Folder) {
                folders.push(path.clone());
            }
            if state.is_local_only() || !memory.is_local_only(&path)? {
                state.memory_mut().put(&path, node);
            }
        }
    }
    Ok(state)
}

/// Adds the files that `memory` lacks. What this device has is never replaced.
pub(super) fn import_memory(files: &Tree, memory: &dyn Mount, local_only: bool) -> Result<(), VfsError> {
    for (path, node) in files.iter() {
        let path = normalize(path)?;
        let parent = &path[..path.rfind('/').unwrap_or(0).max(1)];
        if memory.stat(&path)?.is_none() && memory.read(parent)? == Some(Node::Folder) {
            if local_only && *node != Node::Folder {
                memory.label_local_only(&path)?;
            }
            memory.replace(&path, None, Some(node))?;
        }
    }
    Ok(())
}
