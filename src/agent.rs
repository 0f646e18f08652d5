use std::fmt;
use std::sync::Arc;

use agentlib_core::judgement::Judge;
use agentlib_core::tool::{Schema, Tool, ToolSource, ToolSpec};

use crate::Subagent;

/// An agent: its name, its instructions and its tools.
#[derive(Clone)]
pub struct AgentSpec {
    pub(crate) name: String,
    pub(crate) instructions: String,
    pub(crate) output_schema: Option<Schema>,
    pub(crate) always_calls: bool,
    pub(crate) one_call: bool,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) sources: Vec<Arc<dyn ToolSource>>,
    pub(crate) subagents: Vec<Arc<Subagent>>,
}

impl AgentSpec {
    /// An agent without tools. Runs of agents with the same `name` share `/memory`.
    pub fn new(name: impl Into<String>, instructions: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            instructions: instructions.into(),
            output_schema: None,
            always_calls: false,
            one_call: false,
            tools: Vec::new(),
            sources: Vec::new(),
            subagents: Vec::new(),
        }
    }

    /// Adds a tool.
    #[must_use]
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Adds the tools of `source`, such as an MCP server, as they are at each turn.
    #[must_use]
    pub fn tool_source(mut self, source: impl ToolSource + 'static) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// Adds another agent as a tool. Sub-agents nest three deep at most.
    #[must_use]
    pub fn subagent(mut self, subagent: Subagent) -> Self {
        self.subagents.push(Arc::new(subagent));
        self
    }

    /// Makes the first turn after each user message a call, for an agent that only takes commands.
    #[must_use]
    pub fn always_call_a_tool(self) -> Self {
        Self { always_calls: true, ..self }
    }

    /// Forbids parallel calls, so that the model sees each result before its next call.
    #[must_use]
    pub fn one_call_at_a_time(self) -> Self {
        Self { one_call: true, ..self }
    }

    /// The checks of a model that is offered these `tools`, and is reminded of these `facts`.
    pub(crate) fn judge(&self, tools: Arc<[ToolSpec]>, facts: Vec<String>) -> Judge {
        let (instructions, offset_at) = (self.instructions.clone(), crate::moment::offset_at);
        Judge { tools, instructions, facts, only_takes_commands: self.always_calls, offset_at }
    }

    /// Makes each answer JSON of this shape. An answer that is not fails the request.
    #[must_use]
    pub fn output_schema(self, schema: Schema) -> Self {
        Self { output_schema: Some(schema), ..self }
    }

    /// Its sub-agents, and theirs.
    pub(crate) fn descendants(&self) -> Vec<&Subagent> {
        self.subagents.iter().flat_map(|child| [&**child].into_iter().chain(child.agent.descendants())).collect()
    }

    /// Its tool sources, and those of its descendants.
    pub(crate) fn all_sources(&self) -> impl Iterator<Item = &Arc<dyn ToolSource>> {
        self.sources.iter().chain(self.descendants().into_iter().flat_map(|below| &below.agent.sources))
    }
}

impl fmt::Debug for AgentSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.tools.iter().map(|tool| tool.spec().name).collect();
        formatter.debug_struct("AgentSpec").field("name", &self.name).field("tools", &tools).finish_non_exhaustive()
    }
}
