use std::collections::HashMap;
use std::sync::Arc;

use agentlib_core::tool::{Exposure, Schema, Tool, ToolSpec};
use serde_json::Value;

use crate::validation::Validator;
use crate::{AgentSpec, Error, Subagent};

/// Each takes one of the eight levels that calls can nest, and scripts need some too.
const MAX_SUBAGENT_DEPTH: usize = 3;
const MAX_NAME_BYTES: usize = 64;

/// From a schema and its owner's name.
type Compile = fn(&Schema, &str) -> Result<Validator, String>;

/// An agent's tools and schemas at one time, checked and compiled.
#[derive(Clone, Default)]
pub(crate) struct Toolbox {
    pub(crate) specs: Arc<[ToolSpec]>,
    /// What the model is shown, in a run that is not local-only and in one that is.
    offered: [Arc<[ToolSpec]>; 2],
    by_name: HashMap<String, Arc<Entry>>,
    output: Option<Arc<Validator>>,
}

pub(crate) struct Entry {
    pub(crate) body: Body,
    pub(crate) spec: ToolSpec,
    validator: Validator,
}

/// What a call runs.
#[derive(Clone)]
pub(crate) enum Body {
    Tool(Arc<dyn Tool>),
    Agent(Arc<Subagent>, Arc<Toolbox>),
}

impl Toolbox {
    /// The agent's own tools, without those of its sources.
    pub(crate) fn new(agent: &AgentSpec) -> Result<Self, Error> {
        Self::at_depth(agent, 0)
    }

    fn at_depth(agent: &AgentSpec, depth: usize) -> Result<Self, Error> {
        if depth > MAX_SUBAGENT_DEPTH {
            let name = &agent.name;
            return Err(Error::Config(format!(
                "sub-agents nest at most {MAX_SUBAGENT_DEPTH} deep, and {name} is deeper"
            )));
        }
        let mut entries: Vec<_> = agent.tools.iter().map(|tool| Entry::of_tool(tool, Validator::of_own)).collect();
        for subagent in &agent.subagents {
            let tools = Arc::new(Self::at_depth(&subagent.agent, depth + 1)?);
            entries.push(Entry::new(subagent.spec.clone(), Body::Agent(subagent.clone(), tools), Validator::of_own));
        }
        let output = agent.output_schema.as_ref().map(|schema| Validator::of_own(schema, "the output").map(Arc::new));
        let empty = Self { output: output.transpose().map_err(Error::Config)?, ..Self::default() };
        let (toolbox, problems) = empty.with_entries(entries);
        if let Some(problem) = problems.into_iter().next() {
            return Err(Error::Config(problem));
        }
        if agent.always_calls && toolbox.offered(false).is_empty() && agent.sources.is_empty() {
            return Err(Error::Config("an agent that always calls a tool needs one".into()));
        }
        Ok(toolbox)
    }

    /// This with those of `tools` that are sound, and what is wrong with the others.
    pub(crate) fn with(self, tools: &[Arc<dyn Tool>]) -> (Self, Vec<String>) {
        self.with_entries(tools.iter().map(|tool| Entry::of_tool(tool, Validator::of_foreign)))
    }

    fn with_entries(mut self, entries: impl IntoIterator<Item = Result<Entry, String>>) -> (Self, Vec<String>) {
        let (mut specs, mut problems) = (self.specs.to_vec(), Vec::new());
        for entry in entries {
            match entry {
                Ok(entry) if self.by_name.contains_key(&entry.spec.name) => {
                    problems.push(format!("two tools are named {}", entry.spec.name));
                }
                Ok(entry) => {
                    specs.push(entry.spec.clone());
                    self.by_name.insert(entry.spec.name.clone(), Arc::new(entry));
                }
                Err(problem) => problems.push(problem),
            }
        }
        let offered = [false, true].map(|local_only| {
            let shown = |spec: &&ToolSpec| spec.exposure == Exposure::Model && !(local_only && spec.remote);
            specs.iter().filter(shown).cloned().collect()
        });
        (Self { specs: specs.into(), offered, ..self }, problems)
    }

    pub(crate) fn offered(&self, local_only: bool) -> &Arc<[ToolSpec]> {
        &self.offered[usize::from(local_only)]
    }

    pub(crate) fn offers(&self, name: &str) -> bool {
        self.get(name).is_some_and(|entry| entry.spec.exposure == Exposure::Model)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.by_name.get(name)
    }

    /// The name of a tool that is not idempotent, here or in a sub-agent.
    pub(crate) fn first_risky(&self) -> Option<&str> {
        self.specs.iter().find_map(|spec| match &self.get(&spec.name)?.body {
            Body::Agent(_, tools) => tools.first_risky(),
            Body::Tool(_) => (!spec.idempotent).then_some(&*spec.name),
        })
    }

    /// The tool that can take this call, or else what to tell the model.
    pub(crate) fn check_call(&self, name: &str, arguments: &Value, by_model: bool) -> Result<&Entry, String> {
        let Some(entry) = self.get(name).filter(|entry| !by_model || entry.spec.exposure == Exposure::Model) else {
            let names: Vec<_> = self.offered(false).iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!("There is no tool named {name:?}. The tools are: {}.", names.join(", ")));
        };
        // What could not be parsed or kept comes as a string, which a schema without a type would let pass.
        if arguments.is_string() && entry.spec.schema.as_json().get("type").is_none_or(|kind| kind == "object") {
            return Err(format!("Invalid arguments for {name}: they are not a JSON object of at most 64 levels."));
        }
        entry
            .validator
            .complaints(arguments)
            .map_or(Ok(entry), |problem| Err(format!("Invalid arguments for {name}: {problem}.")))
    }

    pub(crate) fn check_answer(&self, text: &str) -> Result<(), String> {
        let Some(validator) = &self.output else { return Ok(()) };
        let problem = serde_json::from_str(text)
            .map_or_else(|error| Some(error.to_string()), |answer| validator.complaints(&answer));
        problem.map_or(Ok(()), |problem| Err(format!("the answer does not match the output schema: {problem}")))
    }
}

impl Entry {
    fn of_tool(tool: &Arc<dyn Tool>, compile: Compile) -> Result<Self, String> {
        Self::new(tool.spec(), Body::Tool(tool.clone()), compile)
    }

    fn new(spec: ToolSpec, body: Body, compile: Compile) -> Result<Self, String> {
        let name = &spec.name;
        if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            return Err(format!("the tool name {name:?} is not 1 to 64 letters, digits, dots, hyphens or underscores"));
        }
        let validator = compile(&spec.schema, name)?;
        if let Some(problem) = spec.examples.iter().find_map(|example| validator.complaints(&example.arguments)) {
            return Err(format!("an example of {name} does not match its schema: {problem}"));
        }
        Ok(Self { body, spec, validator })
    }
}
