//! A state that loads can be worked on: the run comes to rest, and what it stores loads again.
//!
//! An input's lines are the moves of an app, an exported state, and the journal's later records.

#![no_main]

use std::collections::VecDeque;
use std::sync::Arc;

use agentlib_core::provider::{ModelEvent, ModelProvider, ModelRequest, ModelStream};
use agentlib_core::run::{
    Answer, CallId, Checkpoint, Cursor, Effect, Execution, FailureKind, Follower, Input, Limits, Machine, Need,
    Outcome, Plan, Record, Role, RunState, RunStatus, Stop, ToolCall, ToolResult, Usage, Verdict,
};
use agentlib_core::tool::{Schema, ToolSpec};
use agentlib_core::vfs::{Edit, Files, MemoryMount, Mount, Node, Root, Stat, VfsError};
use serde_json::json;

const LIMITS: Limits = Limits { max_turns: 8, token_budget: None, max_repeats: 2 };
/// Those of the fixtures. The first three are idempotent.
const TOOLS: [&str; 9] = ["sh", "read", "helper", "send", "keep", "lose", "job", "pay", "post"];
const MAX_MOVES: usize = 200;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    agentlib_fuzz::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (moves, mut lines) = agentlib_fuzz::lines(input);
    let json = lines.next().unwrap_or_default();
    RunState::from_json(json).ok();
    // As a store loads a journal, whose first record is not checked by itself.
    let Ok(first) = serde_json::from_str::<RunState>(json) else { return };
    let (mut state, mut follower) = (first.clone(), Follower::new(Cursor::default(), &first));
    for record in lines.filter_map(|line| serde_json::from_str(line).ok()) {
        follower.record(state.sequence().saturating_add(1), &record);
        state.apply(record);
    }
    let Ok(loaded) = RunState::from_json(&state.to_json()) else { return };
    assert_eq!(loaded, state);
    assert_eq!(through_json(&Record::Base(state.clone().into())), Record::Base(loaded.into()));
    state.ancestry(&first);
    state.history_names().iter().for_each(|name| assert!(state.history_file(name).is_some(), "{name}"));

    let mut app = App::new(Machine::new(state, &tools(), LIMITS, 1));
    let moves = &mut moves.iter().copied().take(MAX_MOVES);
    while let Some(choice) = moves.next() {
        if choice < 192 { app.answer(choice, moves) } else { app.request(choice) }
    }
    app.rest();
    app.give(Input::Cancel);
    assert!(matches!(app.machine.status(), RunStatus::Idle | RunStatus::HandedOver));
    app.reload();
});

/// Stands for the Runner, the model and the tools. A choice of 0 always leads towards the end.
struct App {
    machine: Machine,
    /// What the records add up to.
    journal: RunState,
    records: Vec<Record>,
    pending: VecDeque<Effect>,
    mount: Arc<Folder>,
    /// Writes could be neither finished nor taken back, which ends a Runner with an error.
    has_stopped: bool,
}

impl App {
    fn new(machine: Machine) -> Self {
        let journal = machine.state().clone();
        let mut app = Self {
            machine,
            journal,
            records: Vec::new(),
            pending: VecDeque::new(),
            mount: Arc::default(),
            has_stopped: false,
        };
        app.give(Input::Continue);
        app
    }

    fn give(&mut self, input: Input) {
        let Ok(output) = self.machine.handle(input) else { return };
        if output.stop_model {
            self.pending.retain(|effect| !matches!(effect, Effect::CallModel | Effect::ReviewTurn(..)));
        }
        for record in output.batch.into_iter().flat_map(|batch| batch.records) {
            self.journal.apply(through_json(&record));
            self.records.push(record);
        }
        let mut written = None;
        for effect in output.effects {
            match effect {
                Effect::Abandon(id) => self.pending.retain(|effect| call_of(effect) != Some(&id)),
                Effect::WriteThrough(edits) => written = Some(self.root().write_through(&edits, false)),
                Effect::Deliver { .. } | Effect::Notify(_) | Effect::Paused => {}
                effect => self.pending.push_back(effect),
            }
        }
        match written {
            Some(Ok(failed)) => self.give(Input::Written(failed)),
            Some(Err(_)) => self.has_stopped = true,
            None => {}
        }
    }

    fn request(&mut self, choice: u8) {
        let (state, index) = (self.machine.state(), usize::from(choice / 8 % 8));
        let waiting = state.inflight_calls().into_iter().chain(state.unsettled_calls().cloned()).nth(index);
        let (question, snapshot) = (state.questions().pop(), state.snapshots().nth(index).map(|snapshot| snapshot.id));
        match (choice % 8, waiting, question, snapshot) {
            (0, ..) => self.give(Input::User("Go on, 1234567890 1234567890".into())),
            (1, Some(call), ..) => self.give(Input::Supply(ToolResult::ok(call.id, "late"))),
            (2, _, Some(question), _) => self.give(Input::Answer {
                id: question.call.id,
                answer: [Answer::No, Answer::Always].get(index).copied().unwrap_or(Answer::Yes),
            }),
            (3, .., Some(snapshot)) => {
                if let Ok(Ok((edits, _))) = self.machine.history(snapshot).map(|history| history.undo(&self.root())) {
                    self.give(Input::Revert { snapshot, edits });
                }
            }
            (4, ..) => self.give(Input::Snapshot("mine".into())),
            (5, ..) => self.compact(choice),
            (6, ..) => {
                let Some(state) = self.reload() else { return };
                *self = Self { mount: self.mount.clone(), ..Self::new(Machine::new(state, &tools(), LIMITS, 2)) };
            }
            _ => match index {
                0 => self.give(Input::HandOver),
                1 => self.give(Input::LocalOnly),
                2 => self.give(Input::Reroute),
                3 => [Input::Hold, Input::Continue].into_iter().for_each(|input| self.give(input)),
                _ => self.give(Input::Cancel),
            },
        }
    }

    fn answer(&mut self, choice: u8, moves: &mut dyn Iterator<Item = u8>) {
        let (kind, name) = (choice % 8, TOOLS[usize::from(choice / 8) % TOOLS.len()]);
        match if choice < 96 { self.pending.pop_front() } else { self.pending.pop_back() } {
            Some(Effect::CallModel) if kind == 7 => {
                let obstacles = json!([{"provider": "scripted", "reason": "offline"}]);
                self.give(Input::Stranded(serde_json::from_value(obstacles).unwrap()));
            }
            Some(Effect::CallModel) if kind == 6 => self.give(Input::ModelFailed(FailureKind::Other, "no".into())),
            Some(Effect::CallModel) => {
                self.assert_results_follow_calls();
                self.give(Input::Routed { provider: "scripted".into(), reason: String::new(), continues: kind < 3 });
                let calls = (0..kind % 4).map(|n| ModelEvent::Call { name: name.into(), arguments: json!({"n": n}) });
                let events = [ModelEvent::Text("So.".into())].into_iter().chain(calls);
                events.chain([ModelEvent::Done(Stop::EndTurn)]).for_each(|event| self.give(Input::Model(event)));
            }
            Some(Effect::ReviewTurn(..)) => self.give(Input::TurnAccepted),
            Some(Effect::Review(ToolCall { id, arguments, .. })) => {
                let allow =
                    Verdict::Allow { arguments, questions: (kind == 6).then(|| "Sure?".into()).into_iter().collect() };
                self.give(Input::Reviewed { id, verdict: if kind == 7 { Verdict::Deny("no".into()) } else { allow } });
            }
            Some(Effect::Settle { call, .. }) => {
                self.give(Input::Resolved { result: ToolResult::error(call.id, "unknown"), known: kind > 3 });
            }
            Some(Effect::Execute(execution)) => self.execute(execution, kind, name, moves),
            _ => {}
        }
    }

    fn execute(&mut self, execution: Execution, kind: u8, name: &str, moves: &mut dyn Iterator<Item = u8>) {
        let (id, call) = (execution.call.id.clone(), execution.call.clone());
        let edits = execution.checkpoint.as_ref().map_or_else(Vec::new, |checkpoint| checkpoint.edits.clone());
        self.pending.push_back(Effect::Execute(execution));
        let returned = |outcome| Input::Returned { id: id.clone(), outcome };
        let input = match kind {
            0 => returned(Outcome::Done(ToolResult::ok(id.clone(), "9".repeat(80)), edits)),
            1 => returned(Outcome::Done(ToolResult::ok(id.clone(), "done"), edit(name))),
            2 => returned(Outcome::Deferred(edits, 0)),
            3 => returned(Outcome::NotSent("offline".into())),
            4 => returned(Outcome::Cut("timed out".into())),
            5 => Input::Checkpoint { id, checkpoint: Checkpoint { value: json!(1), edits: edit(name), children: 0 } },
            6 => {
                let child = ToolCall::new(id.child(name.len() as u32 % 2), name, json!({}));
                Input::Child { call: child, readings: Vec::new() }
            }
            _ => {
                self.machine.subagent_edits(&id);
                let mut inner = Self::new(self.machine.for_subagent(&call, LIMITS));
                inner.give(Input::User("Do it".into()));
                let moves: Vec<u8> = moves.take(name.len()).collect();
                moves.into_iter().for_each(|choice| inner.answer(choice, &mut [].into_iter()));
                self.give(Input::SubagentTools { id: id.clone(), tools: tools().into() });
                Input::Subagent { id, records: inner.records }
            }
        };
        self.give(input);
    }

    fn compact(&mut self, choice: u8) {
        let need = [Need::Idle, Need::Turn, Need::Overflow][usize::from(choice) % 3];
        let context = 32 << (choice / 8 % 8);
        if (self.machine.state().is_idle() || matches!(self.pending.front(), Some(Effect::CallModel)))
            && let Some(plan) = Plan::new(&self.machine, &ModelRequest::default(), &Silent, context, need)
        {
            plan.question();
            self.give(plan.finish(None, None, Usage::default()));
        }
    }

    /// Answers all that is asked. A run that then says that it is working would wait for ever.
    fn rest(&mut self) {
        for _ in 0..10_000 {
            if self.pending.is_empty() {
                return assert!(self.has_stopped || self.machine.status() != RunStatus::Working);
            }
            self.answer(0, &mut [].into_iter());
        }
        panic!("the run never ends");
    }

    /// The state as a new process would find it, unless it has used up its sequence numbers.
    fn reload(&mut self) -> Option<RunState> {
        *self.journal.draft_mut() = self.machine.state().clone().draft_mut().clone();
        assert_eq!(&self.journal, self.machine.state());
        (self.journal.sequence() < 1 << 61).then(|| RunState::from_json(&self.journal.to_json()).unwrap())
    }

    /// Cloud providers refuse anything else, for the rest of the run.
    fn assert_results_follow_calls(&self) {
        let mut calls = Vec::new();
        for message in self.machine.view().messages().iter() {
            assert_eq!(message.results().map(|result| &result.id).collect::<Vec<_>>(), calls);
            assert_eq!(message.role() == Role::Tool, !calls.is_empty());
            calls = message.calls().map(|call| &call.id).collect();
        }
        assert!(calls.is_empty());
    }

    fn root(&self) -> Arc<Root> {
        let mounts = ["/workspace", "/memory"].map(|point| (point.into(), self.mount.clone() as Arc<dyn Mount>));
        Arc::new(Root::new(Arc::new(self.machine.state().own_files().clone()), mounts.into()))
    }
}

fn tools() -> Vec<ToolSpec> {
    let spec = |(index, name)| {
        let mut spec = ToolSpec::new(name, "", Schema::object([]));
        (spec.idempotent, spec.remote) = (index < 3, name == "post");
        spec
    };
    TOOLS.into_iter().enumerate().map(spec).collect()
}

/// Makes a file of this name, in a mount or else in the run's own tree.
fn edit(name: &str) -> Vec<Edit> {
    let (folder, mounted) = if name.len() == 4 { ("/workspace", true) } else { ("/tmp", false) };
    let edit = json!({
        "path": format!("{folder}/{name}"), "mounted": mounted, "before": "absent",
        "after": {"file": agentlib_core::digest::digest("x")}, "at": 0, "removed": {"text": ""}, "added": {"text": "x"},
    });
    vec![serde_json::from_value(edit).unwrap()]
}

fn call_of(effect: &Effect) -> Option<&CallId> {
    match effect {
        Effect::Review(call) | Effect::Settle { call, .. } | Effect::Execute(Execution { call, .. }) => Some(&call.id),
        _ => None,
    }
}

fn through_json(record: &Record) -> Record {
    serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap()
}

/// An app's mount, which may rely on never being given a path that leads out of it.
#[derive(Default)]
struct Folder(MemoryMount);

fn inside(path: &str) -> &str {
    assert!(!path.split('/').any(|name| name == ".."), "{path}");
    path
}

impl Files for Folder {
    fn stat(&self, path: &str) -> Result<Option<Stat>, VfsError> {
        self.0.stat(inside(path))
    }

    fn read(&self, path: &str) -> Result<Option<Node>, VfsError> {
        self.0.read(inside(path))
    }

    fn list(&self, path: &str) -> Result<Vec<String>, VfsError> {
        self.0.list(inside(path))
    }
}

impl Mount for Folder {
    fn replace(&self, path: &str, expected: Option<&Node>, node: Option<&Node>) -> Result<(), VfsError> {
        self.0.replace(inside(path), expected, node)
    }

    fn is_local_only(&self, path: &str) -> Result<bool, VfsError> {
        self.0.is_local_only(inside(path))
    }

    fn label_local_only(&self, path: &str) -> Result<(), VfsError> {
        self.0.label_local_only(inside(path))
    }
}

struct Silent;

impl ModelProvider for Silent {
    fn name(&self) -> &str {
        "scripted"
    }

    fn stream(&self, _: ModelRequest) -> ModelStream {
        unreachable!("a plan asks only for capabilities")
    }
}
