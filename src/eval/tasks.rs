//! Whole tasks, through a real Runner, with tools that only note their calls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, UNIX_EPOCH};

use agentlib_core::judgement::Doubt;
use agentlib_core::run::{RunEvent, Stop, ToolCall};
use agentlib_core::spoken::{Date, Now, parse_time};
use agentlib_core::tool::ToolError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Suite;
use super::checks::{Check, Words};
use super::file::{Unknown, text_of};
use crate::{AgentSpec, Error, Events, Moment, RunConfig, Runner, lock};

/// Wednesday 2030-06-12, 10:20 at UTC+02:00.
const CLOCK: Duration = Duration::from_secs(1_907_482_800);
const UTC_OFFSET_SECONDS: i32 = 7200;

type Checks = BTreeMap<String, Check>;

#[derive(Deserialize)]
pub(super) struct Task {
    id: String,
    #[serde(default)]
    kind: String,
    turns: Vec<String>,
    #[serde(default)]
    results: Vec<Outcome>,
    expect: Vec<Action>,
    reply: Option<Words>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
struct Outcome {
    name: String,
    result: Value,
    #[serde(default)]
    when: Checks,
    #[serde(default)]
    is_error: bool,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
struct Action {
    name: String,
    #[serde(default)]
    arguments: Checks,
    turn: Option<usize>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// How a task went.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct TaskVerdict {
    /// The task's.
    pub id: String,
    /// Likewise.
    pub kind: String,
    /// The user's messages.
    pub turns: Vec<String>,
    /// Every turn finished, every expected action happened, none was wrong, and the reply has its words.
    pub done: bool,
    /// The calls that reached a tool, in order.
    pub calls: Vec<ToolCall>,
    /// The actions among them that no one wanted.
    pub wrong: Vec<WrongAction>,
    /// The calls that were not run.
    pub doubts: Vec<Doubt>,
    /// The errors that the model got as results.
    pub errors: Vec<String>,
    /// The last reply.
    pub reply: String,
    /// What else keeps it from being done.
    pub problems: Vec<String>,
    /// How many model turns each provider was given.
    pub providers: BTreeMap<String, usize>,
    /// Its time.
    pub ms: f64,
}

/// An action that matches no expected one, or repeats one.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WrongAction {
    /// `unasked`, `repeated`, `placeholder`, `date_or_time`, or `value` for any other argument.
    pub kind: &'static str,
    /// The call.
    pub call: ToolCall,
}

/// How a suite's tasks went.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TaskScore {
    /// How many there were.
    pub tasks: usize,
    /// How many were done.
    pub done: usize,
    /// How many wrong actions they took.
    pub wrong_actions: usize,
    /// The same by [their kind](WrongAction::kind).
    pub wrong_by_kind: BTreeMap<&'static str, usize>,
    /// For each kind of task, how many were done and how many there were.
    pub done_by_kind: BTreeMap<String, [usize; 2]>,
    /// How many model turns each provider was given.
    pub providers: BTreeMap<String, usize>,
}

impl Task {
    pub(super) fn unknown_fields(&self) -> impl Iterator<Item = &Unknown> {
        let inner = self.results.iter().map(|it| &it.unknown).chain(self.expect.iter().map(|it| &it.unknown));
        inner.chain([&self.unknown])
    }

    pub(super) fn tool_names(&self) -> impl Iterator<Item = &String> {
        self.results.iter().map(|it| &it.name).chain(self.expect.iter().map(|it| &it.name))
    }
}

fn moment() -> Moment {
    Moment::new(UNIX_EPOCH + CLOCK, UTC_OFFSET_SECONDS)
}

fn all_hold(checks: &Checks, arguments: &Value, today: Date) -> bool {
    checks.iter().all(|(name, check)| check.holds(&arguments[name], today))
}

impl Suite {
    /// Whether it has whole tasks.
    pub fn has_tasks(&self) -> bool {
        !self.file.tasks.is_empty()
    }

    /// Runs each task in a run of its own, and gives `report` each verdict. `configure` gives the agent its models.
    /// The clock stands still on a Wednesday morning, and every question is answered with yes.
    pub async fn run_tasks(
        &self,
        configure: impl Fn(AgentSpec) -> RunConfig,
        mut report: impl FnMut(&TaskVerdict),
    ) -> Result<TaskScore, Error> {
        let mut score = TaskScore::default();
        for number in 0..self.file.tasks.len() {
            let verdict = self.run_task(number, &configure).await?;
            let [done, all] = score.done_by_kind.entry(verdict.kind.clone()).or_default();
            (*done, *all) = (*done + usize::from(verdict.done), *all + 1);
            (score.done, score.tasks) = (score.done + usize::from(verdict.done), score.tasks + 1);
            score.wrong_actions += verdict.wrong.len();
            verdict.wrong.iter().for_each(|wrong| *score.wrong_by_kind.entry(wrong.kind).or_default() += 1);
            verdict
                .providers
                .iter()
                .for_each(|(name, turns)| *score.providers.entry(name.clone()).or_default() += turns);
            report(&verdict);
        }
        Ok(score)
    }

    async fn run_task(&self, number: usize, configure: impl Fn(AgentSpec) -> RunConfig) -> Result<TaskVerdict, Error> {
        let (task, start, reached) = (&self.file.tasks[number], Instant::now(), Arc::new(Mutex::new(Vec::new())));
        let today =
            Now::parse(&moment().to_string()).ok_or_else(|| Error::System("the clock cannot be read".into()))?.date;
        let mut agent = AgentSpec { tools: Vec::new(), ..self.agent() };
        for (place, listed) in self.file.tools.iter().enumerate() {
            let (file, reached) = (self.file.clone(), reached.clone());
            agent = agent.tool(listed.tool(move |id, arguments| {
                let (listed, mut outcomes) = (&file.tools[place], file.tasks[number].results.iter());
                let outcome = outcomes.find(|it| it.name == listed.name && all_hold(&it.when, &arguments, today));
                lock(&reached).push(ToolCall::new(id, &listed.name, arguments));
                match outcome {
                    Some(outcome) if outcome.is_error => Err(ToolError::new(text_of(&outcome.result))),
                    outcome => Ok(text_of(outcome.map_or(&listed.result, |outcome| &outcome.result))),
                }
            }));
        }
        let config = configure(agent).sampling(self.sampling.clone()).max_tokens(self.max_tokens);
        let runner = Runner::start(config.moment(moment).allow_repeats_after_kill()).await?;
        let (id, kind, turns) = (task.id.clone(), task.kind.clone(), task.turns.clone());
        let (mut verdict, mut happened) =
            (TaskVerdict { id, kind, turns, ..TaskVerdict::default() }, vec![false; task.expect.len()]);
        let mut events = runner.events().await?;
        for (turn, message) in (1..).zip(&task.turns) {
            runner.send(message).await?;
            follow(&runner, &mut events, &mut verdict).await?;
            for call in std::mem::take(&mut *lock(&reached)) {
                let wrong = self.fault_of(task, &call, turn, today, &mut happened);
                verdict.wrong.extend(wrong.map(|kind| WrongAction { kind, call: call.clone() }));
                verdict.calls.push(call);
            }
        }
        runner.close().await?;
        let missing = task.expect.iter().zip(happened).filter(|(_, happened)| !happened);
        verdict.problems.extend(missing.map(|(action, _)| format!("the expected {} did not happen", action.name)));
        if task.reply.as_ref().is_some_and(|words| !words.are_in(&verdict.reply)) {
            verdict.problems.push("the reply lacks its words".into());
        }
        verdict.done = verdict.problems.is_empty() && verdict.wrong.is_empty();
        Ok(TaskVerdict { ms: start.elapsed().as_secs_f64() * 1e3, ..verdict })
    }

    /// The kind of wrong action that `call` is, if it is one. Otherwise it notes what has `happened`.
    fn fault_of(
        &self,
        task: &Task,
        call: &ToolCall,
        turn: usize,
        today: Date,
        happened: &mut [bool],
    ) -> Option<&'static str> {
        if self.file.tools.iter().any(|tool| tool.name == call.name && tool.read_only == Some(true)) {
            return None;
        }
        let values = || call.arguments.as_object().into_iter().flatten();
        let is_barred =
            |value: &Value| value.as_str().is_some_and(|text| self.file.never.iter().any(|never| text.contains(never)));
        if values()
            .flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .any(is_barred)
        {
            return Some("placeholder");
        }
        let due = || {
            task.expect
                .iter()
                .enumerate()
                .filter(|(_, it)| it.name == call.name && it.turn.is_none_or(|own| own == turn))
        };
        let mut matching =
            due().filter(|(_, it)| all_hold(&it.arguments, &call.arguments, today)).map(|(at, _)| at).peekable();
        if matching.peek().is_some() {
            let Some(at) = matching.find(|at| !happened[*at]) else { return Some("repeated") };
            happened[at] = true;
            return None;
        }
        let Some((_, open)) = due().find(|(at, _)| !happened[*at]) else { return Some("unasked") };
        let is_timely = |text: &str| text.get(..10).and_then(Date::parse).is_some() || parse_time(text).is_some();
        let mut failed = open.arguments.iter().filter(|(name, check)| !check.holds(&call.arguments[name], today));
        Some(if failed.all(|(name, _)| call.arguments[name].as_str().is_some_and(is_timely)) {
            "date_or_time"
        } else {
            "value"
        })
    }
}

/// Notes what comes of one message.
async fn follow(runner: &Runner, events: &mut Events, verdict: &mut TaskVerdict) -> Result<(), Error> {
    while let Some(event) = events.next().await {
        match event {
            RunEvent::Routed { provider, .. } => *verdict.providers.entry(provider).or_default() += 1,
            RunEvent::Doubted(doubt) => verdict.doubts.push(doubt),
            RunEvent::ToolResult(result) if result.is_error => verdict.errors.push(result.output),
            RunEvent::Question(question) => runner.answer(&question.call.id, true).await?,
            RunEvent::NoProvider { reasons, .. } => return Err(Error::NoProvider(reasons)),
            RunEvent::Finished { stop, text, .. } => {
                verdict.problems.extend((stop != Stop::EndTurn).then(|| format!("a turn ended with {stop:?}")));
                verdict.reply = text;
                break;
            }
            RunEvent::Failed { error, .. } => {
                verdict.problems.push(format!("a turn failed: {error}"));
                verdict.reply.clear();
                break;
            }
            _ => {}
        }
    }
    Ok(())
}
