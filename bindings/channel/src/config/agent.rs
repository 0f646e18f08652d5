//! An agent, with its tools and sub-agents.

use std::path::PathBuf;
use std::time::Duration;

use agentlib::{AgentSpec, Schema, Subagent};
use serde::Deserialize;

use super::Farewells;
use super::route::{self, Model, Route};
use crate::Maybe;
use crate::callbacks::{HostExample, HostTool};
use crate::commands::State;
use crate::fault::{Fault, Kind};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Agent {
    name: String,
    instructions: String,
    #[serde(default)]
    tools: Vec<HostTool>,
    sh: Option<Shell>,
    search: Option<Search>,
    #[serde(default)]
    mcp: Vec<Server>,
    pub(super) skills: Option<PathBuf>,
    #[serde(default)]
    subagents: Vec<Child>,
    #[serde(default)]
    always_call_a_tool: bool,
    #[serde(default)]
    one_call_at_a_time: bool,
    output_schema: Option<Schema>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "shell"), expect(dead_code))]
struct Shell {
    time_limit_ms: Option<u64>,
    #[serde(default)]
    high_impact: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "search"), expect(dead_code))]
struct Search {
    embedder: PathBuf,
    english: Option<PathBuf>,
    folder: Option<String>,
}

#[cfg(feature = "mcp")]
type Server = super::mcp::Server;
#[cfg(not(feature = "mcp"))]
type Server = serde::de::IgnoredAny;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Child {
    agent: Agent,
    description: String,
    #[serde(default)]
    models: Vec<Model>,
    route: Option<Route>,
    max_turns: Option<u32>,
    max_tokens: Option<u32>,
    token_budget: Option<u64>,
    timeout_ms: Option<u64>,
    #[serde(default)]
    high_impact: bool,
    #[serde(default)]
    local_only: bool,
    #[serde(default)]
    examples: Vec<HostExample>,
}

impl Agent {
    pub(super) fn build(self, state: &State, farewells: &mut Farewells) -> Result<AgentSpec, Fault> {
        let tools = self.tools.into_iter().map(|tool| tool.build(&state.host));
        let mut agent = tools.fold(AgentSpec::new(self.name, self.instructions), AgentSpec::tool);
        match self.sh {
            None => {}
            #[cfg(feature = "shell")]
            Some(Shell { time_limit_ms, high_impact }) => {
                let sh = agentlib::Sh::new().high_impact(high_impact);
                agent = agent.tool(sh.maybe(time_limit_ms.map(Duration::from_millis), agentlib::Sh::time_limit));
            }
            #[cfg(not(feature = "shell"))]
            Some(_) => return Err(Fault::lacks("shell")),
        }
        match self.search {
            None => {}
            #[cfg(feature = "search")]
            Some(Search { embedder, english, folder }) => {
                let english = english.as_deref().map(crate::shared::embedder).transpose()?;
                let search = agentlib::Search::new(crate::shared::embedder(&embedder)?);
                agent = agent
                    .tool(search.maybe(english, agentlib::Search::english).maybe(folder, agentlib::Search::folder));
            }
            #[cfg(not(feature = "search"))]
            Some(_) => return Err(Fault::lacks("search")),
        }
        #[cfg(feature = "mcp")]
        for server in self.mcp {
            let server = server.build(&state.host)?;
            agent = agent.tool_source(server.clone());
            farewells.push(Box::pin(async move { server.close().await }));
        }
        #[cfg(not(feature = "mcp"))]
        if !self.mcp.is_empty() {
            return Err(Fault::lacks("mcp"));
        }
        for child in self.subagents {
            agent = agent.subagent(child.build(state, farewells)?);
        }
        Ok(agent
            .maybe(self.output_schema, AgentSpec::output_schema)
            .when(self.always_call_a_tool, AgentSpec::always_call_a_tool)
            .when(self.one_call_at_a_time, AgentSpec::one_call_at_a_time))
    }
}

impl Child {
    fn build(self, state: &State, farewells: &mut Farewells) -> Result<Subagent, Fault> {
        if self.agent.skills.is_some() {
            return Err(Kind::Config.because("only the main agent can have skills"));
        }
        let child = Subagent::new(self.agent.build(state, farewells)?, self.description);
        let child = route::providers(self.models, state)?.into_iter().fold(child, Subagent::provider);
        Ok((self.examples.into_iter().map(HostExample::build).fold(child, Subagent::example))
            .maybe(self.route.map(|route| route.build(state)).transpose()?, Subagent::route)
            .maybe(self.max_turns, Subagent::max_turns)
            .maybe(self.max_tokens, Subagent::max_tokens)
            .maybe(self.token_budget, Subagent::token_budget)
            .maybe(self.timeout_ms.map(Duration::from_millis), Subagent::timeout)
            .high_impact(self.high_impact)
            .local_only(self.local_only))
    }
}
