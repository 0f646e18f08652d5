//! The TOML file of `--agent`.

use std::path::Path;

use agentlib::{AgentSpec, Sh, Tool};
use serde::Deserialize;

use crate::failure::Failure;
use crate::{input, notes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AgentFile {
    name: Option<String>,
    #[serde(default)]
    instructions: String,
    #[serde(default)]
    tools: Vec<String>,
    /// Those of the tools that need the user's consent.
    #[serde(default)]
    high_impact: Vec<String>,
}

/// The agent has `sh` if that is given, whether or not the file lists it.
pub(crate) fn read(path: &Path, sh: Option<Sh>) -> Result<AgentSpec, Failure> {
    let wrong = |problem: String| input::wrong(path, problem);
    let text = input::read_text(path)?;
    let file: AgentFile = toml::from_str(&text).map_err(|error| {
        let line =
            error.span().and_then(|span| text.get(..span.start)).map_or(1, |before| before.matches('\n').count() + 1);
        wrong(format!("line {line}: {}", error.message()))
    })?;
    if let Some(stray) = file.high_impact.iter().find(|name| !file.tools.contains(name)) {
        return Err(wrong(format!("{stray:?} is in `high_impact` but not in `tools`")));
    }
    let name = file.name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
    let listed = file.tools.iter().any(|name| name == "sh");
    let sh = sh.or(listed.then(|| Sh::new().high_impact(file.high_impact.iter().any(|name| name == "sh"))));
    let agent = sh.into_iter().fold(AgentSpec::new(name, file.instructions), AgentSpec::tool);
    file.tools.iter().filter(|name| *name != "sh").try_fold(agent, |agent, name| {
        let known = notes::tools().map(|tool| tool.spec().name).join(", ");
        let tool = notes::tools().into_iter().find(|tool| tool.spec().name == *name);
        let tool =
            tool.ok_or_else(|| wrong(format!("there is no built-in tool {name:?}; there are {known} and sh")))?;
        Ok(agent.tool(tool.high_impact(file.high_impact.contains(name))))
    })
}
