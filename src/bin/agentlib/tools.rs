//! From flags to an agent, and to what its tools can reach.

use std::fs::File;
use std::path::Path;

use agentlib::vfs::FolderMount;
use agentlib::{AgentSpec, Credential, Hook, McpServer, RunConfig, Sh, Skills};

use crate::args::ToolFlags;
use crate::failure::Failure;
use crate::{agent_file, notes};

/// The agent, which gets `sh` if one is given, and its servers, which are to be closed.
pub(crate) fn agent(flags: &ToolFlags, sh: Option<Sh>) -> Result<(AgentSpec, Vec<McpServer>), Failure> {
    let agent = match &flags.agent {
        Some(path) => agent_file::read(path, sh)?,
        None => sh.into_iter().fold(notes::agent(), AgentSpec::tool),
    };
    let (mut names, mut servers) = (Vec::new(), Vec::new());
    for flag in &flags.mcp {
        let (name, url) = flag.split_once('=').ok_or_else(|| Failure::usage("--mcp takes NAME=URL"))?;
        if names.contains(&name) {
            return Err(Failure::usage(format!("two MCP servers are named {name}")));
        }
        let token = std::env::var(format!("AGENTLIB_MCP_TOKEN_{}", name.to_uppercase().replace('-', "_")));
        servers.push(
            token
                .map(Credential::bearer)
                .into_iter()
                .fold(McpServer::new(name, url).map_err(Failure::usage)?, McpServer::credential),
        );
        names.push(name);
    }
    Ok((servers.iter().cloned().fold(agent, AgentSpec::tool_source), servers))
}

pub(crate) fn configure(config: RunConfig, flags: &ToolFlags) -> Result<RunConfig, Failure> {
    let mut config = config.hook(Hook::consent());
    if let Some(path) = &flags.audit {
        config =
            config.hook(Hook::audit(File::options().append(true).create(true).open(path).map_err(Failure::at(path))?));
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
