//! For testing an agent without a model.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::provider::{
    Capabilities, Estimate, ModelError, ModelEvent, ModelProvider, ModelRequest, ModelStream,
};
use agentlib_core::run::{Role, Stop, Usage};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::lock;

type Script = dyn Fn(&ModelRequest) -> ScriptedTurn + Send + Sync;

/// A provider that says what a test tells it to. Clones share the log of requests.
///
/// ```
/// use agentlib::testing::{ScriptedProvider, ScriptedTurn};
/// use agentlib::{AgentSpec, RunConfig, Runner, Schema, json, tool};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), agentlib::Error> {
/// let dice = tool("dice.roll", "Roll a die.", Schema::object([]), |_, _| async { Ok(4) });
/// let agent = AgentSpec::new("games", "").tool(dice.idempotent(true));
/// let model = ScriptedProvider::new([ScriptedTurn::call("dice.roll", json!({})), ScriptedTurn::text("A four.")]);
/// let runner = Runner::start(RunConfig::new(agent, model.clone())).await?;
///
/// assert_eq!(runner.ask("Roll for me").await?, "A four.");
/// assert_eq!(model.requests()[1].messages[2].results().next().unwrap().output, "4");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct ScriptedProvider {
    name: String,
    script: Arc<Script>,
    estimate: Estimate,
    capabilities: Capabilities,
    pace: Duration,
    requests: Option<Arc<Mutex<Vec<ModelRequest>>>>,
}

impl ScriptedProvider {
    /// Plays `turns` in order. It finds its place by counting the model's messages in the
    /// transcript, so the same script serves a run that has been resumed.
    pub fn new(turns: impl IntoIterator<Item = ScriptedTurn>) -> Self {
        let turns: Vec<_> = turns.into_iter().collect();
        Self::from_fn(move |request| {
            let played = request.messages.iter().filter(|message| message.role() == Role::Assistant).count();
            turns.get(played).cloned().unwrap_or_else(|| ScriptedTurn::error("the script has no more turns"))
        })
    }

    /// Asks `script` for each turn.
    pub fn from_fn(script: impl Fn(&ModelRequest) -> ScriptedTurn + Send + Sync + 'static) -> Self {
        let mut capabilities = Capabilities::default();
        (capabilities.on_device, capabilities.images, capabilities.continues_drafts) = (true, true, true);
        Self {
            name: "scripted".into(),
            estimate: Estimate::default(),
            script: Arc::new(script),
            capabilities,
            pace: Duration::ZERO,
            requests: Some(Arc::default()),
        }
    }

    /// Its name, which is `scripted` by default.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// What it tells the route of each turn.
    #[must_use]
    pub fn with_estimate(self, estimate: Estimate) -> Self {
        Self { estimate, ..self }
    }

    /// What it declares. By default it can do everything.
    #[must_use]
    pub fn with_capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }

    /// Waits this long before each word.
    #[must_use]
    pub fn pace(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Keeps no log of requests, which in a long run would hold a transcript for each turn.
    #[must_use]
    pub fn unlogged(self) -> Self {
        Self { requests: None, ..self }
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.requests.as_ref().map(|requests| lock(requests).clone()).unwrap_or_default()
    }
}

impl ModelProvider for ScriptedProvider {
    fn name(&self) -> &str {
        &self.name
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn estimate<'a>(&'a self, _request: &'a ModelRequest) -> BoxFuture<'a, Estimate> {
        Box::pin(async { self.estimate.clone() })
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let turn = (self.script)(&request);
        let rest = turn.text.strip_prefix(request.draft.as_ref().map_or("", |draft| &draft.text));
        let words = rest.unwrap_or(&turn.text).split_inclusive(' ').map(|word| ModelEvent::Text(word.into()));
        let calls = turn.calls.into_iter().map(|(name, arguments)| ModelEvent::Call { name, arguments });
        let events = rest
            .is_none()
            .then_some(ModelEvent::Reset)
            .into_iter()
            .chain(words)
            .chain(calls)
            .chain([ModelEvent::Usage(turn.usage)]);
        let end = turn.error.map_or(Ok(ModelEvent::Done(Stop::EndTurn)), Err);
        let events: Vec<_> = events.map(Ok).chain([end]).collect();
        if let Some(requests) = &self.requests {
            lock(requests).push(request);
        }
        let pace = self.pace;
        let paced = move |event| async move {
            if !pace.is_zero() && matches!(event, Ok(ModelEvent::Text(_))) {
                tokio::time::sleep(pace).await;
            }
            event
        };
        stream::iter(events).then(paced).boxed()
    }
}

/// One turn of a [`ScriptedProvider`].
#[derive(Debug, Clone, Default)]
pub struct ScriptedTurn {
    text: String,
    calls: Vec<(String, Value)>,
    usage: Usage,
    error: Option<ModelError>,
}

impl ScriptedTurn {
    /// Says `text`, a word at a time.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Calls a tool.
    pub fn call(name: impl Into<String>, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// Fails.
    pub fn error(message: impl Into<String>) -> Self {
        Self::default().and_error(message)
    }

    /// Also calls a tool.
    #[must_use]
    pub fn and_call(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.calls.push((name.into(), arguments));
        self
    }

    /// Fails after its text.
    #[must_use]
    pub fn and_error(self, message: impl Into<String>) -> Self {
        self.and_fail_with(ModelError::Failed(message.into()))
    }

    /// Fails after its text, with an error of any kind.
    #[must_use]
    pub fn and_fail_with(self, error: ModelError) -> Self {
        Self { error: Some(error), ..self }
    }

    /// Reports these token counts.
    #[must_use]
    pub fn usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }
}
