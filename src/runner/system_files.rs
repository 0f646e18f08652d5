//! `/bin`, `/dev`, `/history`, and the places of sources' files.

use std::sync::{Arc, Mutex};

use agentlib_core::run::{HISTORY, Machine};
use agentlib_core::vfs::{Bytes, Files, MemoryMount, Mount, Node, ReadOnly, Stat, VfsError};

use super::sources::Tools;
use crate::{AgentSpec, lock};

pub(super) const POINTS: [&str; 3] = ["/bin", "/dev", HISTORY];

pub(super) fn mounts(
    tools: &Arc<Tools>,
    machine: &Arc<Mutex<Machine>>,
) -> impl Iterator<Item = (String, Arc<dyn Mount>)> {
    let folders = [SystemFolder::Bin(tools.clone()), SystemFolder::Dev, SystemFolder::History(machine.clone())];
    POINTS.into_iter().zip(folders).map(|(point, folder)| (point.into(), Arc::new(folder) as _))
}

/// These are empty, and only refuse writes. A call fetches what is in them by itself.
pub(super) fn of_sources(agent: &AgentSpec) -> impl Iterator<Item = (String, Arc<dyn Mount>)> {
    let points = agent.all_sources().filter_map(|source| source.files());
    points.map(|(point, _)| (point, Arc::new(ReadOnly(MemoryMount::default())) as _))
}

enum SystemFolder {
    /// A file for each command and tool, which describes it.
    Bin(Arc<Tools>),
    Dev,
    /// The results that compaction has moved out of the context.
    History(Arc<Mutex<Machine>>),
}

impl SystemFolder {
    fn names(&self) -> Vec<String> {
        let toolbox = match self {
            Self::Bin(tools) => tools.current(),
            Self::Dev => return vec!["null".into()],
            Self::History(machine) => return lock(machine).state().history_names(),
        };
        #[cfg(feature = "shell")]
        return agentlib_shell::command_names(&toolbox.specs).map(String::from).collect();
        #[cfg(not(feature = "shell"))]
        toolbox.specs.iter().map(|spec| spec.name.clone()).collect()
    }

    fn file(&self, name: &str) -> Option<Bytes> {
        let toolbox = match self {
            Self::Bin(tools) => tools.current(),
            Self::Dev => return (name == "null").then(Bytes::default),
            Self::History(machine) => return lock(machine).state().history_file(name).map(Bytes::from),
        };
        #[cfg(feature = "shell")]
        return agentlib_shell::help(name, &toolbox.specs).map(Bytes::from);
        #[cfg(not(feature = "shell"))]
        toolbox.get(name).map(|entry| entry.spec.description.as_str().into())
    }
}

impl Files for SystemFolder {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        Ok(self.read(path)?.as_ref().map(Node::stat))
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        Ok(if path == "/" { Some(Node::Folder) } else { self.file(path.trim_start_matches('/')).map(Node::File) })
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        Ok(if path == "/" { self.names() } else { Vec::new() })
    }
}

impl Mount for SystemFolder {
    fn replace(&self, path: &str, _: Option<&Node>, _: Option<&Node>) -> Result<(), VfsError> {
        Err(VfsError::ReadOnly(path.into()))
    }

    fn is_local_only(&self, _: &str) -> Result<bool, VfsError> {
        Ok(false)
    }

    fn label_local_only(&self, path: &str) -> Result<(), VfsError> {
        Err(VfsError::ReadOnly(path.into()))
    }

    fn is_read_only(&self) -> bool {
        true
    }
}
