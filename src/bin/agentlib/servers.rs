//! From flags and an agent file's marks to MCP servers.

use std::collections::BTreeMap;

use agentlib::{Credential, Example, InvalidMcpServer, McpServer, SqliteStore};

use crate::agent_file::ToolNotes;
use crate::args::Marks;
use crate::failure::Failure;
use crate::{browser, sign_in};

/// The servers of each `NAME=URL`. Marks and `high_impact` name a tool as `mcp.SERVER.TOOL`.
pub(crate) fn servers(
    flags: &[String],
    marks: &Marks,
    high_impact: &[String],
    notes: &BTreeMap<String, ToolNotes>,
    allow_http: bool,
    store: &SqliteStore,
) -> Result<Vec<McpServer>, Failure> {
    let (mut names, mut servers) = (Vec::new(), Vec::new());
    for flag in flags {
        let (name, url) = flag.split_once('=').ok_or_else(|| Failure::usage("--mcp takes NAME=URL"))?;
        if names.contains(&name) {
            return Err(Failure::usage(format!("two MCP servers are named {name}")));
        }
        let own = |tools: &[String]| -> Vec<String> {
            let own = tools.iter().filter_map(|tool| split(tool).filter(|(server, _)| *server == name));
            own.map(|(_, tool)| tool.into()).collect()
        };
        let mut server = checked(name, url, allow_http)?
            .harmless(own(&marks.harmless))
            .idempotent(own(&marks.idempotent))
            .repeatable(own(&marks.repeatable))
            .high_impact(own(high_impact))
            .trust_annotations(marks.trust_hints.iter().any(|trusted| trusted == name));
        for (tool, notes) in
            notes.iter().filter_map(|(tool, notes)| Some((split(tool).filter(|it| it.0 == name)?.1, notes)))
        {
            let examples = notes.examples.iter().map(|it| Example::new(&it.prompt, it.arguments.clone().into()));
            server =
                examples.fold(server.read_only(notes.read_only.then_some(tool)), |server, it| server.example(tool, it));
            server = notes.unchecked.iter().fold(server, |server, argument| server.unchecked(tool, argument));
        }
        servers.push(match variable("TOKEN", name) {
            Some(token) => server.credential(Credential::bearer(token)),
            None => server.oauth(sign_in::oauth(name, url, store, browser::is_attended())?),
        });
        names.push(name);
    }
    Ok(servers)
}

pub(crate) fn checked(name: &str, url: &str, allow_http: bool) -> Result<McpServer, Failure> {
    let server = McpServer::new(name, url).map_err(Failure::usage)?.allow_http(allow_http);
    server.check().map(|()| server).map_err(|error| {
        Failure::usage(format!(
            "{error}{}",
            if error == InvalidMcpServer::Cleartext { " with --allow-http" } else { "" }
        ))
    })
}

/// The environment's `AGENTLIB_MCP_SETTING_SERVER`.
pub(crate) fn variable(setting: &str, server: &str) -> Option<String> {
    std::env::var(format!("AGENTLIB_MCP_{setting}_{}", server.to_uppercase().replace('-', "_"))).ok()
}

/// The server and the tool of `mcp.SERVER.TOOL`.
pub(crate) fn split(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("mcp.")?.split_once('.').filter(|(server, tool)| !server.is_empty() && !tool.is_empty())
}

/// For clap, and for agent files.
pub(crate) fn tool_name(name: &str) -> Result<String, String> {
    split(name)
        .map(|_| name.into())
        .ok_or_else(|| format!("{name:?} is not an MCP tool's name, such as mcp.mail.search"))
}
