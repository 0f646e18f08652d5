use std::sync::Arc;
use std::time::Duration;

use agentlib_core::provider::ModelProvider;
use agentlib_core::route::ModelRoute;
use agentlib_core::tool::{Example, Schema, ToolSpec};

use crate::providers::Providers;
use crate::{AgentSpec, RunConfig};

/// The one argument of a sub-agent's tool.
pub(crate) const TASK: &str = "task";

/// An agent as a tool of another, for [`AgentSpec::subagent`].
///
/// The tool has the agent's name and one argument, `task`. Each call starts a conversation that
/// knows only that task, and returns its answer. The calls that it makes belong to the parent's
/// run: they pass its hooks, see its files and are in its journal. What is not set here is as for
/// the parent.
#[derive(Clone)]
pub struct Subagent {
    pub(crate) agent: AgentSpec,
    pub(crate) spec: ToolSpec,
    pub(crate) providers: Option<Providers>,
    route: Option<ModelRoute>,
    max_turns: Option<u32>,
    max_tokens: Option<u32>,
    token_budget: Option<u64>,
}

impl Subagent {
    /// The parent's model reads the `description`.
    pub fn new(agent: AgentSpec, description: impl Into<String>) -> Self {
        let task = Schema::string().with("description", "All that it needs to know, as it sees nothing else");
        let mut spec = ToolSpec::new(&agent.name, description, Schema::object([(TASK, task)]));
        // After a kill it goes on from its records, and its turns are limited.
        (spec.idempotent, spec.timeout) = (true, Some(Duration::MAX));
        spec.unchecked.push(TASK.into());
        Self { agent, spec, providers: None, route: None, max_turns: None, max_tokens: None, token_budget: None }
    }

    /// Lists a provider of its own, in order of preference. With any, it uses none of its parent's.
    #[must_use]
    pub fn provider(mut self, provider: impl ModelProvider + 'static) -> Self {
        match &mut self.providers {
            Some(providers) => providers.add(Arc::new(provider)),
            None => self.providers = Some(Providers::new(Arc::new(provider))),
        }
        self
    }

    /// How its providers are chosen.
    #[must_use]
    pub fn route(self, route: ModelRoute) -> Self {
        Self { route: Some(route), ..self }
    }

    /// The most model turns for one task.
    #[must_use]
    pub fn max_turns(self, turns: u32) -> Self {
        Self { max_turns: Some(turns), ..self }
    }

    /// The most tokens in one of its turns.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// No further turn starts once its own turns for a task have cost this many tokens. They count
    /// for the run's budget too.
    #[must_use]
    pub fn token_budget(self, tokens: u64) -> Self {
        Self { token_budget: Some(tokens), ..self }
    }

    /// How long its turns for one task may take together. Time does not count while its calls run
    /// or wait for the user, or while the run is suspended. By default there is no limit.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = Some(timeout);
        self
    }

    /// Asks the user about each whole task. They are asked about its high-impact calls in any case.
    #[must_use]
    pub fn high_impact(mut self, high_impact: bool) -> Self {
        self.spec.high_impact = high_impact;
        self
    }

    /// Makes the run local-only before this agent starts.
    #[must_use]
    pub fn local_only(mut self, local_only: bool) -> Self {
        self.spec.local_only = local_only;
        self
    }

    /// Adds to [`ToolSpec::examples`].
    #[must_use]
    pub fn example(mut self, example: Example) -> Self {
        self.spec.examples.push(example);
        self
    }

    pub(crate) fn config(&self, parent: &RunConfig) -> RunConfig {
        let mut config = RunConfig { agent: self.agent.clone(), ..parent.clone() };
        if let Some(own) = &self.providers {
            config.providers = own.clone();
            config.providers.low_battery_percent = parent.providers.low_battery_percent;
        }
        // A route that keeps the parent on the device keeps this agent there too.
        config.providers.route = self.route.clone().or_else(|| parent.providers.route.clone());
        config.max_tokens = self.max_tokens.or(parent.max_tokens);
        config.limits.max_turns = self.max_turns.unwrap_or(parent.limits.max_turns);
        config.limits.token_budget = self.token_budget;
        config
    }
}
