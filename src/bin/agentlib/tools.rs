//! From flags to an agent, and to what its tools can reach.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use agentlib::vfs::FolderMount;
use agentlib::{AgentSpec, Hook, McpServer, RunConfig, Sh, Skills, SqliteStore};

use crate::agent_file::{self, Described};
use crate::args::{Global, Marks, ToolFlags};
use crate::failure::Failure;
use crate::{notes, servers};

/// The agent, which gets `sh` if one is given, and its servers, which are to be closed.
pub(crate) fn agent(
    global: &Global,
    flags: &ToolFlags,
    sh: Option<Sh>,
    store: &SqliteStore,
) -> Result<(AgentSpec, Vec<McpServer>), Failure> {
    let has_sh = sh.is_some();
    let Described { agent, mut marks, high_impact, notes } = match &flags.agent {
        Some(path) => agent_file::read(path, sh, flags.agent_name.as_deref())?,
        None => {
            let agent = with_search(sh.into_iter().fold(notes::agent(), AgentSpec::tool), has_sh, false);
            Described { agent, marks: Marks::default(), high_impact: Vec::new(), notes: Default::default() }
        }
    };
    let Marks { harmless, idempotent, repeatable, trust_hints } = flags.marks.clone();
    marks.harmless.extend(harmless);
    marks.idempotent.extend(idempotent);
    marks.repeatable.extend(repeatable);
    marks.trust_hints.extend(trust_hints);
    let servers = servers::servers(&flags.mcp, &marks, &high_impact, &notes, global.allow_http, store)?;
    Ok((servers.iter().cloned().fold(agent, AgentSpec::tool_source), servers))
}

/// A script has `search` as a command, and the model has it if it `is_listed`.
#[cfg_attr(not(feature = "search"), expect(unused_variables))]
pub(crate) fn with_search(agent: AgentSpec, has_sh: bool, is_listed: bool) -> AgentSpec {
    #[cfg(feature = "search")]
    if let Some(search) = (has_sh || is_listed).then(crate::models::installed_search).flatten() {
        return agent.tool(search.scripts_only(!is_listed));
    }
    agent
}

pub(crate) fn configure(mut config: RunConfig, flags: &ToolFlags) -> Result<RunConfig, Failure> {
    if let Some(path) = &flags.audit {
        config = config.hook(Hook::audit(open_log(path).map_err(Failure::at(path))?));
    }
    if flags.take_over {
        config = config.take_over();
    }
    if flags.local_only {
        config = config.local_only();
    }
    if let Some(folder) = &flags.skills {
        config = config.skills(Skills::from_folder(folder)?);
    }
    with_workspace(config, flags.workspace.as_deref())
}

pub(crate) fn with_workspace(config: RunConfig, folder: Option<&Path>) -> Result<RunConfig, Failure> {
    Ok(match folder {
        Some(folder) => config.mount("/workspace", FolderMount::open(folder)?),
        None => config,
    })
}

/// It holds the calls' arguments, so it is its owner's alone.
fn open_log(path: &Path) -> io::Result<File> {
    let log = File::options().append(true).create(true).mode(0o600).open(path)?;
    if log.metadata()?.is_file() {
        // That fails for a log which is another user's, and theirs to guard.
        log.set_permissions(Permissions::from_mode(0o600)).ok();
    }
    Ok(log)
}
