//! The interpreter.

mod arithmetic;
mod array;
mod assign;
mod compound;
mod condition;
mod descriptors;
mod expand;
mod fields;
mod files;
mod glob;
mod inner;
mod input;
mod lines;
mod output;
mod parameter;
mod pipe;
mod quirks;
mod redirect;
mod simple;
mod times;
mod variables;

use alloc::collections::BTreeMap;
use core::cell::{Cell, OnceCell, RefCell};
use core::pin::pin;
use core::task::{Context, Poll, Waker};

pub(crate) use array::{Array, Key};
use descriptors::{Descriptor, Task};
pub(crate) use files::{Item, Walk, join};
use inner::Parsed;
pub(crate) use input::Input;
pub(crate) use lines::Lines;
pub(crate) use output::Output;
pub(crate) use pipe::{CHUNK_BYTES, take_turns};
use quirks::Form;
pub(crate) use quirks::{Quirk, refuse_utf16};
pub(crate) use variables::Variable;
use variables::Variables;

use crate::memory::Texts;
use crate::meter::Meter;
use crate::prelude::*;
use crate::regex::{self, Problem, Regex, Regexes};
use crate::syntax::{self, Command, List};
use crate::{Host, Limits, Stop, Stream, SyntaxError, text};

/// A script that has been parsed.
pub struct Script(List, Rc<str>);

impl Script {
    /// Parses all of `text`. Like [`run`](Self::run), it needs a stack of [`STACK_BYTES`](crate::STACK_BYTES).
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        syntax::parse(text).map(|list| Self(list, text.replace('\r', "").into()))
    }

    /// Runs it to its end, and gives its status.
    pub fn run(&self, host: Rc<dyn Host>, limits: Limits) -> Result<u8, Stop> {
        let world = Rc::new(World {
            meter: Meter::new(host, limits),
            regexes: Regexes::default(),
            source: self.1.clone(),
            printed: Cell::new(0),
            calls: Cell::new(0),
            told: Cell::new(0),
            written: RefCell::default(),
            changed: RefCell::default(),
            inner_scripts: RefCell::default(),
            tasks: RefCell::default(),
            first_time_ms: OnceCell::new(),
            draws: Cell::new(0),
        });
        let io = Io {
            input: Input::host(),
            output: Output::Host(Stream::Output),
            error: Output::Host(Stream::Error),
            piped: false,
        };
        let mut shell = Shell::new(world.clone())?;
        let mut running = pin!(shell.run_to_exit(&self.0, &io));
        // A stage waits only for another stage, so each round makes progress.
        let context = &mut Context::from_waker(Waker::noop());
        let outcome = loop {
            if let Poll::Ready(outcome) = running.as_mut().poll(context) {
                break outcome;
            }
            if let Err(stop) = world.meter.step().and_then(|()| world.run_tasks(context)) {
                break Err(stop);
            }
        };
        // They hold the world that holds them.
        drop(world.tasks.take());
        outcome
    }
}

/// What all of a script's subshells share.
pub(crate) struct World {
    pub(crate) meter: Meter,
    pub(crate) regexes: Regexes,
    /// The script's own text, without carriage returns.
    source: Rc<str>,
    printed: Cell<usize>,
    pub(crate) calls: Cell<u32>,
    /// A bit for each [`Quirk`].
    told: Cell<u16>,
    /// The files that have been opened for writing, of which the Vfs allows 10,000.
    written: RefCell<BTreeMap<Rc<str>, Form>>,
    /// How many changes to files there have been, and the number of the last for each path.
    changed: RefCell<(u64, BTreeMap<Rc<str>, u64>)>,
    /// The texts that `sh -c` may run.
    inner_scripts: RefCell<BTreeMap<Rc<str>, Option<Parsed>>>,
    tasks: RefCell<Vec<Task>>,
    first_time_ms: OnceCell<i64>,
    draws: Cell<u64>,
}

impl World {
    /// Whether `text` stands in the script as it is, and so is no data.
    pub(crate) fn is_written(&self, text: &str) -> bool {
        self.source.contains(text.replace('\r', "").trim_end())
    }

    /// It fails with status 2 if a pattern is invalid.
    pub(crate) fn regex(&self, patterns: &[&str], options: regex::Options) -> Result<Rc<Regex>> {
        self.regexes.get(patterns, options, &self.meter)?.map_err(|problem| Halt::of_pattern(2, problem))
    }
}

/// What a subshell gets a copy of.
#[derive(Clone)]
pub(crate) struct Shell {
    pub(crate) world: Rc<World>,
    pub(crate) variables: Variables,
    pub(crate) functions: Rc<BTreeMap<String, Rc<Command>>>,
    /// `$1` and on.
    pub(crate) arguments: Rc<Texts>,
    /// How many of the first of those `shift` has dropped.
    pub(crate) shifted: usize,
    pub(crate) folder: Rc<str>,
    pub(crate) options: Options,
    /// `$?`.
    pub(crate) status: u8,
    /// The loops that `break` can leave.
    pub(crate) loops: u32,
    /// The last `read` failed on a line that had no newline.
    pub(crate) read_open_line: bool,
    at_exit: Option<Rc<List>>,
    descriptors: Vec<Descriptor>,
    stage_statuses: Vec<u8>,
    /// That of the last command substitution in this command.
    substituted: Option<u8>,
    /// The status is being tested, so `set -e` does not apply.
    tested: bool,
    depth: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) errexit: bool,
    pub(crate) nounset: bool,
    pub(crate) noglob: bool,
    pub(crate) pipefail: bool,
    pub(crate) xtrace: bool,
    pub(crate) nullglob: bool,
    pub(crate) dotglob: bool,
    pub(crate) globstar: bool,
    pub(crate) nocasematch: bool,
}

#[derive(Clone)]
pub(crate) struct Io {
    pub(crate) input: Input,
    pub(crate) output: Output,
    pub(crate) error: Output,
    /// The input was given to this very command, and not to a loop or a function around it.
    pub(crate) piped: bool,
}

pub(crate) type Result<T, E = Halt> = core::result::Result<T, E>;

/// What ends a command early, and how far that goes.
#[derive(Debug)]
pub(crate) enum Halt {
    /// The command fails with this status and message.
    Failed(u8, String),
    /// No one reads the command's output any more.
    BrokenPipe,
    Break(u32),
    Continue(u32),
    Return(u8),
    /// The subshell ends.
    Exit(u8),
    /// The subshell ends, with this message about an expansion.
    Abort(String),
    Stop(Stop),
}

/// The status of a process that SIGPIPE has ended.
pub(crate) const BROKEN_PIPE: u8 = 141;

impl Halt {
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::Failed(1, message.into())
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Failed(2, message.into())
    }

    pub(crate) fn lacking(status: u8, message: impl Into<String>) -> Self {
        Stop::Lacking(status, message.into()).into()
    }

    pub(crate) fn of_pattern(status: u8, problem: Problem) -> Self {
        match problem {
            Problem::Invalid(message) => Self::Failed(status, message),
            Problem::Lacking(message) => Self::lacking(status, message),
        }
    }

    /// For a command whose status 1 is an answer, and not a failure.
    pub(crate) fn into_trouble(self) -> Self {
        if let Self::Failed(_, message) = self { Self::usage(message) } else { self }
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl Shell {
    fn new(world: Rc<World>) -> Result<Self, Stop> {
        Ok(Self {
            world,
            variables: Variables::new()?,
            functions: Rc::default(),
            arguments: Rc::default(),
            shifted: 0,
            folder: agentlib_core::vfs::WORKSPACE.into(),
            options: Options::default(),
            status: 0,
            loops: 0,
            read_open_line: false,
            at_exit: None,
            descriptors: Vec::new(),
            stage_statuses: Vec::new(),
            substituted: None,
            tested: false,
            depth: 0,
        })
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.world.meter
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.world.meter.host
    }

    /// Writes a line about `who` to standard error, if that can be done.
    pub(crate) async fn complain(&self, io: &Io, who: &str, message: &str) -> Result<(), Stop> {
        match io.error.write(text::encode(&format!("{who}: {message}\n")).into(), &self.world).await {
            Err(Halt::Stop(stop)) => Err(stop),
            _ => Ok(()),
        }
    }

    /// Runs a command of `awk` as a new shell would, and gives its status.
    pub(crate) async fn run_inner(&self, script: &Script, arguments: Texts, io: &Io) -> Result<u8, Stop> {
        let (functions, arguments, options) = (Rc::default(), Rc::new(arguments), Options::default());
        let mut shell = Self { functions, arguments, options, shifted: 0, loops: 0, status: 0, ..self.clone() };
        shell.run_to_exit(&script.0, io).await
    }

    /// Runs a whole script, and then its trap.
    async fn run_to_exit(&mut self, list: &List, io: &Io) -> Result<u8, Stop> {
        self.at_exit = None;
        let outcome = self.list(list, io).await;
        self.status = self.exit_status(outcome, io).await?;
        let (Some(trap), status) = (self.at_exit.take(), self.status) else { return Ok(self.status) };
        let outcome = self.list(&trap, io).await;
        self.exit_status(outcome.map(|_| status), io).await
    }

    /// The status of a subshell that has ended in this way.
    pub(crate) async fn exit_status(&self, outcome: Result<u8>, io: &Io) -> Result<u8, Stop> {
        match outcome {
            Ok(status) | Err(Halt::Exit(status) | Halt::Return(status)) => Ok(status),
            Err(Halt::Break(_) | Halt::Continue(_)) => Ok(0),
            Err(Halt::BrokenPipe) => Ok(BROKEN_PIPE),
            Err(Halt::Failed(status, message)) => self.complain(io, "sh", &message).await.map(|()| status),
            Err(Halt::Abort(message)) => self.complain(io, "sh", &message).await.map(|()| 1),
            Err(Halt::Stop(stop)) => Err(stop),
        }
    }
}
