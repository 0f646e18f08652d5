use std::collections::HashMap;
use std::sync::Arc;

use agentlib_core::tool::{Schema, Tool, ToolSpec};
use jsonschema::Validator;
use serde_json::Value;

use crate::Error;

const MAX_NAME_BYTES: usize = 64;
/// A model mends its call better from a few short complaints than from all of them.
const MAX_COMPLAINTS: usize = 3;

/// An agent: its name, its instructions and its tools.
#[derive(Clone)]
pub struct AgentSpec {
    pub(crate) name: String,
    pub(crate) instructions: String,
    pub(crate) output_schema: Option<Schema>,
    pub(crate) always_calls: bool,
    tools: Vec<Arc<dyn Tool>>,
}

impl AgentSpec {
    /// An agent without tools. Runs of agents with the same `name` share `/memory`.
    pub fn new(name: impl Into<String>, instructions: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            instructions: instructions.into(),
            output_schema: None,
            always_calls: false,
            tools: Vec::new(),
        }
    }

    /// Adds a tool.
    #[must_use]
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Makes the first turn after each user message a call, for an agent that only takes commands.
    #[must_use]
    pub fn always_call_a_tool(self) -> Self {
        Self { always_calls: true, ..self }
    }

    /// Makes each answer JSON of this shape. An answer that is not fails the request.
    #[must_use]
    pub fn output_schema(self, schema: Schema) -> Self {
        Self { output_schema: Some(schema), ..self }
    }
}

/// An agent's tools and schemas, checked and compiled.
pub(crate) struct Toolbox {
    pub(crate) specs: Arc<[ToolSpec]>,
    by_name: HashMap<String, Entry>,
    output: Option<Validator>,
}

pub(crate) struct Entry {
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) spec: ToolSpec,
    validator: Validator,
}

impl Toolbox {
    pub(crate) fn new(agent: &AgentSpec) -> Result<Self, Error> {
        let compile = |schema: &Schema, owner: &str| {
            jsonschema::validator_for(schema.as_json())
                .map_err(|error| Error::Config(format!("the schema of {owner} is invalid: {error}")))
        };
        let specs: Arc<[ToolSpec]> = agent.tools.iter().map(|tool| tool.spec()).collect();
        if agent.always_calls && specs.is_empty() {
            return Err(Error::Config("an agent that always calls a tool needs one".into()));
        }
        let mut by_name = HashMap::new();
        for (tool, spec) in agent.tools.iter().zip(&*specs) {
            let name = &spec.name;
            if !(1..=MAX_NAME_BYTES).contains(&name.len())
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            {
                return Err(Error::Config(format!(
                    "the tool name {name:?} is not 1 to 64 letters, digits, dots, hyphens or underscores"
                )));
            }
            let entry = Entry { tool: tool.clone(), spec: spec.clone(), validator: compile(&spec.schema, name)? };
            if let Some(problem) =
                spec.examples.iter().find_map(|example| complaints(&entry.validator, &example.arguments))
            {
                return Err(Error::Config(format!("an example of {name} does not match its schema: {problem}")));
            }
            if by_name.insert(name.clone(), entry).is_some() {
                return Err(Error::Config(format!("two tools are named {name}")));
            }
        }
        Ok(Self {
            specs,
            by_name,
            output: agent.output_schema.as_ref().map(|schema| compile(schema, "the output")).transpose()?,
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Entry> {
        self.by_name.get(name)
    }

    /// The tool that can take this call, or else what to tell the model.
    pub(crate) fn check_call(&self, name: &str, arguments: &Value) -> Result<&Entry, String> {
        let Some(entry) = self.get(name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!("There is no tool named {name:?}. The tools are: {}.", names.join(", ")));
        };
        // What could not be parsed comes as a string, which a schema without a type would let pass.
        if arguments.is_string() && entry.spec.schema.as_json()["type"].is_null() {
            return Err(format!("Invalid arguments for {name}: they are not a JSON object."));
        }
        complaints(&entry.validator, arguments)
            .map_or(Ok(entry), |problem| Err(format!("Invalid arguments for {name}: {problem}.")))
    }

    pub(crate) fn check_answer(&self, text: &str) -> Result<(), String> {
        let Some(validator) = &self.output else { return Ok(()) };
        let problem = serde_json::from_str(text)
            .map_or_else(|error| Some(error.to_string()), |answer| complaints(validator, &answer));
        problem.map_or(Ok(()), |problem| Err(format!("the answer does not match the output schema: {problem}")))
    }
}

fn complaints(validator: &Validator, value: &Value) -> Option<String> {
    let complaint = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => error.masked().to_string(),
        path => format!("{path}: {}", error.masked()),
    };
    let complaints: Vec<_> = validator.iter_errors(value).take(MAX_COMPLAINTS).map(complaint).collect();
    (!complaints.is_empty()).then(|| complaints.join("; "))
}
