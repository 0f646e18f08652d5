//! The thread that owns the model and its engine.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, mpsc};
use std::time::Instant;

use agentlib_core::decode::{Interrupt, Model};
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use tokio::sync::oneshot;

use crate::device::Cores;
use crate::engine_failed;
use crate::idle::IdleWork;
use crate::plan::{Plan, Settings};
use crate::session::Session;

/// llama.cpp's tokenizer and the template engine both recurse. Untouched stack costs nothing.
const STACK_BYTES: usize = 16 << 20;

/// Carries all of a pass's events at once, so that each pass wakes the reader once.
pub(crate) type EventSender = tokio::sync::mpsc::Sender<Vec<Result<ModelEvent, ModelError>>>;
type Reply = oneshot::Sender<Result<(), ModelError>>;

pub(crate) enum Command {
    Load(Reply),
    Prewarm(Box<ModelRequest>, Box<Interrupt>, Reply),
    Turn(Box<ModelRequest>, EventSender),
    Quiesce(Option<Instant>, oneshot::Sender<()>),
    Unload(oneshot::Sender<()>),
}

/// The thread ends when this is dropped.
pub(crate) struct Worker(mpsc::Sender<Command>);

impl Worker {
    pub(crate) fn spawn(settings: Settings) -> Result<Self, ModelError> {
        let (sender, commands) = mpsc::channel();
        let thread = std::thread::Builder::new().name("agentlib-engine".into()).stack_size(STACK_BYTES);
        let spawned = thread.spawn(move || while_unloaded(&settings, &commands));
        spawned
            .map(|_| Self(sender))
            .map_err(|error| ModelError::Failed(format!("cannot start the engine's thread: {error}")))
    }

    pub(crate) fn send(&self, command: Command) -> Result<(), ModelError> {
        self.0.send(command).map_err(|_| Self::lost())
    }

    pub(crate) fn lost() -> ModelError {
        ModelError::Failed("the engine stopped unexpectedly".into())
    }
}

// Whoever sent a command may have stopped waiting, so a reply that cannot be sent is no error.

fn while_unloaded(settings: &Settings, commands: &mpsc::Receiver<Command>) {
    for command in commands {
        if !matches!(command, Command::Quiesce(..) | Command::Unload(_)) {
            // After a panic its command is dropped, which its sender notices, and the next reloads.
            let unloaded = catch_unwind(AssertUnwindSafe(|| while_loaded(settings, command, commands)));
            *settings.loaded.lock().unwrap_or_else(PoisonError::into_inner) = None;
            // Only now is the memory free, so only now may `Unload` be answered.
            drop(unloaded);
        }
    }
}

/// Returns the `Unload` command's reply, if that is what ended it.
fn while_loaded(
    settings: &Settings,
    first: Command,
    commands: &mpsc::Receiver<Command>,
) -> Option<oneshot::Sender<()>> {
    let (plan, model) = match load(settings) {
        Ok(loaded) => loaded,
        Err(error) => return refuse(first, error),
    };
    Cores::get().confine(plan.threads);
    let mut session = match Session::open(&*model, plan, settings) {
        Ok(session) => session,
        Err(error) => return refuse(first, error),
    };
    *settings.loaded.lock().unwrap_or_else(PoisonError::into_inner) = Some(plan);
    let mut idle = IdleWork::default();
    let ended = std::iter::once(first).chain(commands).try_for_each(|command| {
        let answers = matches!(&command, Command::Turn(_, events) if !events.is_closed());
        serve(&mut session, &mut idle, command)?;
        if answers {
            idle.start(settings, &plan);
        }
        ControlFlow::Continue(())
    });
    ended.break_value().flatten()
}

/// The first plan whose engine takes the model.
fn load(settings: &Settings) -> Result<(Plan, Box<dyn Model>), ModelError> {
    let mut failure = Worker::lost();
    for plan in settings.plans()? {
        match plan.engine.load(&settings.gguf) {
            Ok(model) => return Ok((plan, model)),
            Err(error) => failure = engine_failed(error),
        }
    }
    Err(failure)
}

fn serve(session: &mut Session<'_>, idle: &mut IdleWork, command: Command) -> ControlFlow<Option<oneshot::Sender<()>>> {
    idle.stop();
    match command {
        Command::Load(done) => drop(done.send(Ok(()))),
        Command::Prewarm(request, interrupt, done) => drop(done.send(session.prewarm(*request, &*interrupt))),
        Command::Turn(request, events) => {
            if let Err(error) = session.turn(*request, &events) {
                events.blocking_send(vec![Err(error)]).ok();
            }
        }
        Command::Quiesce(deadline, _done) => {
            session.save(deadline);
            idle.finish();
        }
        Command::Unload(done) => {
            session.save(None);
            return ControlFlow::Break(Some(done));
        }
    }
    // A GPU can be taken away in the background, and only a new engine gets it back.
    if session.is_broken() { ControlFlow::Break(None) } else { ControlFlow::Continue(()) }
}

fn refuse(command: Command, error: ModelError) -> Option<oneshot::Sender<()>> {
    match command {
        Command::Load(done) | Command::Prewarm(_, _, done) => drop(done.send(Err(error))),
        Command::Turn(_, events) => drop(events.blocking_send(vec![Err(error)])),
        Command::Quiesce(..) | Command::Unload(_) => {}
    }
    None
}
