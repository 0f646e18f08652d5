//! Scores whether a model can drive a set of tools. No real tool runs.

mod checks;
mod file;
mod tasks;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use agentlib_core::decode::Sampling;
use agentlib_core::judgement::{Doubt, Doubts};
use agentlib_core::provider::{ModelError, ModelEvent, ModelProvider, ModelRequest};
use agentlib_core::run::{Stop, ToolCall};
use agentlib_core::vfs::text::without_mark;
pub use file::Case;
use file::File;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
pub use tasks::{TaskScore, TaskVerdict, WrongAction};

use crate::toolbox::Toolbox;
use crate::{AgentSpec, Error};

const DEFAULT_MAX_TOKENS: u32 = 512;

/// Tools, and requests with the calls that serve them, or whole tasks.
pub struct Suite {
    file: Arc<File>,
    agent: AgentSpec,
    toolbox: Toolbox,
    sampling: Sampling,
    max_tokens: u32,
}

/// How a model did on one case.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The case's prompt.
    pub prompt: String,
    /// The model's first call that was not doubted.
    pub call: Option<ToolCall>,
    /// What it said.
    pub text: String,
    /// The calls that were.
    pub doubts: Vec<Doubt>,
    /// Why the turn is not valid, if it is not.
    pub problem: Option<String>,
    /// Whether it is valid, and what the case expects.
    pub right: bool,
    /// The time until the call, or else until the end of the turn.
    pub ms: f64,
}

/// How a model did on a suite.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// How many cases there were.
    pub cases: usize,
    /// In how many the model answered in words, or called a tool as its schema demands.
    pub valid: usize,
    /// In how many it did what was expected.
    pub right: usize,
    /// The median of their times.
    pub median_ms: f64,
}

impl Score {
    /// The share that it got right, for [`ModelRoute::measured`](crate::ModelRoute::measured).
    pub fn accuracy(&self) -> f32 {
        self.right as f32 / self.cases.max(1) as f32
    }
}

impl Suite {
    /// Reads the format of `agentlib eval`.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let file: File = serde_json::from_str(without_mark(text)).map_err(|error| Error::Config(error.to_string()))?;
        if file.tools.is_empty() || file.cases.is_empty() && file.tasks.is_empty() {
            return Err(Error::Config("a suite needs at least one tool, and one case or task".into()));
        }
        let mut agent = AgentSpec::new("eval", &file.instructions);
        agent = file.tools.iter().map(|listed| listed.tool(|_, _| Ok("done".into()))).fold(agent, AgentSpec::tool);
        agent.always_calls = file.always_call_a_tool;
        let toolbox = Toolbox::new(&agent)?;
        for (number, case) in (1usize..).zip(&file.cases) {
            let mut names =
                case.earlier.iter().map(|step| &step.name).chain(case.expect.iter().map(|expect| &expect.name));
            if let Some(name) = names.find(|name| toolbox.get(name).is_none()) {
                return Err(Error::Config(format!("case {number} names {name:?}, which is not among the tools")));
            }
        }
        for (number, task) in (1usize..).zip(&file.tasks) {
            if let Some(name) = task.tool_names().find(|name| toolbox.get(name).is_none()) {
                return Err(Error::Config(format!("task {number} names {name:?}, which is not among the tools")));
            }
        }
        Ok(Self { file: file.into(), agent, toolbox, sampling: Sampling::default(), max_tokens: DEFAULT_MAX_TOKENS })
    }

    /// How the model picks tokens. The default is greedy.
    #[must_use]
    pub fn sampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// The most tokens in a turn. The default is 512.
    #[must_use]
    pub fn max_tokens(self, max_tokens: u32) -> Self {
        Self { max_tokens, ..self }
    }

    /// The fields that the format does not have. They are ignored, and may be misspellings.
    pub fn unknown_fields(&self) -> BTreeSet<&str> {
        self.file.unknown_fields().collect()
    }

    /// Its cases.
    pub fn cases(&self) -> &[Case] {
        &self.file.cases
    }

    /// An agent with its instructions, and with tools that do nothing.
    pub fn agent(&self) -> AgentSpec {
        self.agent.clone()
    }

    /// What a provider is asked for `case`.
    pub fn request(&self, case: &Case) -> ModelRequest {
        let mut request = ModelRequest::default();
        request.instructions.clone_from(&self.file.instructions);
        request.tools = self.toolbox.offered(false).clone();
        request.messages = Arc::new(case.messages());
        request.must_call = self.file.always_call_a_tool && case.earlier.is_empty();
        (request.sampling, request.max_tokens) = (self.sampling.clone(), Some(self.max_tokens));
        request
    }

    /// Asks `model` each case in turn, and gives `report` each verdict. A case that is too long or
    /// is refused counts as not valid. Any other failure of the model ends the evaluation.
    pub async fn run(&self, model: &dyn ModelProvider, mut report: impl FnMut(&Verdict)) -> Result<Score, ModelError> {
        let first = self.file.cases.first();
        let mut start = self.request(first.ok_or_else(|| ModelError::Unsupported("the suite has no cases".into()))?);
        start.messages = Arc::default();
        model.prewarm(start).await?;
        let (mut valid, mut right, mut times) = (0, 0, Vec::new());
        for case in &self.file.cases {
            let verdict = self.judge(case, model).await?;
            valid += usize::from(verdict.problem.is_none());
            right += usize::from(verdict.right);
            times.push(verdict.ms);
            report(&verdict);
        }
        times.sort_by(f64::total_cmp);
        let median_ms = times[times.len() / 2].midpoint(times[(times.len() - 1) / 2]);
        Ok(Score { cases: times.len(), valid, right, median_ms })
    }

    /// A model whose calls are checked goes the way that it would in a run, where it is the only one.
    async fn judge(&self, case: &Case, model: &dyn ModelProvider) -> Result<Verdict, ModelError> {
        let (start, checked) = (Instant::now(), model.capabilities().needs_checks);
        let (mut doubts, mut all_doubts) = (Doubts::default(), Vec::new());
        let Turn { text, calls, problem } = loop {
            let (mut request, judged) = (self.request(case), self.request(case));
            if let Some(text) = doubts.advise(&mut request, model.name(), checked) {
                break Turn { text, ..Turn::default() };
            }
            let turn = Turn::of(model, request, case.earlier.len() + 1, checked).await?;
            if !checked || turn.calls.is_empty() {
                break turn;
            }
            let (calls, doubted) =
                self.agent.judge(judged.tools, Vec::new()).review(model.name(), &judged.messages, &turn.calls);
            doubts.note(&doubted, true);
            all_doubts.extend(doubted);
            if !calls.is_empty() {
                break Turn { calls, ..turn };
            }
        };
        let call = calls.into_iter().next();
        let problem = problem
            .or_else(|| call.as_ref().and_then(|it| self.toolbox.check_call(&it.name, &it.arguments, true).err()));
        let (right, ms) = (problem.is_none() && case.is_met_by(call.as_ref()), start.elapsed().as_secs_f64() * 1e3);
        Ok(Verdict { prompt: case.prompt().into(), call, text, doubts: all_doubts, problem, right, ms })
    }
}

#[derive(Default)]
struct Turn {
    text: String,
    calls: Vec<ToolCall>,
    problem: Option<String>,
}

impl Turn {
    /// The turn of this `number`, up to its first call unless it is wanted `whole`.
    async fn of(
        model: &dyn ModelProvider,
        request: ModelRequest,
        number: usize,
        whole: bool,
    ) -> Result<Self, ModelError> {
        let (mut turn, mut events) = (Self::default(), model.stream(request));
        let problem = loop {
            match events.next().await {
                Some(Ok(ModelEvent::Text(more))) => turn.text += &more,
                Some(Ok(ModelEvent::Reset)) => turn = Self::default(),
                Some(Ok(ModelEvent::Call { name, arguments })) => {
                    turn.calls.push(ToolCall::new(format!("{number}.{}", turn.calls.len()), name, arguments));
                    if !whole {
                        break None;
                    }
                }
                Some(Ok(ModelEvent::Confidence(sure))) => {
                    turn.calls.last_mut().into_iter().for_each(|it| it.confidence = Some(sure))
                }
                Some(Ok(ModelEvent::Done(Stop::MaxTokens))) if turn.text.is_empty() && turn.calls.is_empty() => {
                    break Some("it ran out of tokens before it had answered or finished a call".into());
                }
                Some(Ok(ModelEvent::Done(_))) => break None,
                Some(Ok(_)) => {}
                Some(Err(ModelError::ContextOverflow(problem) | ModelError::Refused(problem))) => break Some(problem),
                Some(Err(error)) => return Err(error),
                None => return Err(ModelError::Failed("the model stopped in the middle of its turn".into())),
            }
        };
        Ok(Self { problem, ..turn })
    }
}
