//! The thread that owns the model and its engine.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, mpsc};
use std::time::Instant;

use agentlib_core::decode::Interrupt;
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use tokio::sync::oneshot;

use crate::device::Cores;
use crate::engine_failed;
use crate::idle::IdleWork;
use crate::plan::{Plan, Settings};
use crate::session::Session;

/// llama.cpp's tokenizer, the template engine and llguidance all recurse. Untouched stack costs nothing.
const STACK_BYTES: usize = 64 << 20;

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

impl Command {
    /// Whether the app is in the background, if this says.
    fn in_background(&self) -> Option<bool> {
        match self {
            Self::Prewarm(request, ..) | Self::Turn(request, _) => Some(request.in_background),
            _ => None,
        }
    }
}

/// Why a model left memory.
enum Unloaded {
    Failed,
    Asked(#[expect(dead_code, reason = "dropping it is the answer")] oneshot::Sender<()>),
    /// This command needs another engine.
    Replaced(Command),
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
    let mut waiting = None;
    while let Some(command) = waiting.take().or_else(|| commands.recv().ok()) {
        if !matches!(command, Command::Quiesce(..) | Command::Unload(_)) {
            // After a panic its command is dropped, which its sender notices, and the next reloads.
            let unloaded = catch_unwind(AssertUnwindSafe(|| while_loaded(settings, command, commands)));
            *settings.loaded.lock().unwrap_or_else(PoisonError::into_inner) = None;
            // Only now is the memory free, so only now may `Unload` be answered.
            if let Ok(Some(Unloaded::Replaced(command))) = unloaded {
                waiting = Some(command);
            }
        }
    }
}

/// Serves by the first plan whose engine takes the model.
fn while_loaded(settings: &Settings, first: Command, commands: &mpsc::Receiver<Command>) -> Option<Unloaded> {
    let (plans, mut failure) = match settings.plans(first.in_background() == Some(true)) {
        Ok(plans) => (plans, Worker::lost()),
        Err(error) => return refuse(first, error),
    };
    for plan in plans {
        let model = plan.engine.load(&settings.gguf).map_err(engine_failed);
        let Ok(model) = model.map_err(|error| failure = error) else { continue };
        Cores::get().confine(plan.threads);
        match Session::open(&*model, plan, settings) {
            Ok(session) => return serve_all(session, settings, plan, first, commands),
            // It may have had room for a trial, and none for the whole context.
            Err(error) if plan.engine.is_accelerator() => failure = error,
            Err(error) => return refuse(first, error),
        }
    }
    refuse(first, failure)
}

fn serve_all(
    mut session: Session<'_>,
    settings: &Settings,
    plan: Plan,
    first: Command,
    commands: &mpsc::Receiver<Command>,
) -> Option<Unloaded> {
    let loaded_in_background = first.in_background() == Some(true);
    *settings.loaded.lock().unwrap_or_else(PoisonError::into_inner) = Some(plan);
    let accelerator_is_best = || settings.plans(false).is_ok_and(|plans| settings.needs_foreground(plans[0].engine));
    let mut idle = IdleWork::default();
    let ended = std::iter::once(first).chain(commands).try_for_each(|command| {
        let in_background = command.in_background();
        if in_background == Some(true) && settings.needs_foreground(plan.engine)
            || in_background == Some(false) && loaded_in_background && accelerator_is_best()
        {
            return ControlFlow::Break(Unloaded::Replaced(command));
        }
        let answers = matches!(&command, Command::Turn(_, events) if !events.is_closed());
        serve(&mut session, &mut idle, command)?;
        if answers {
            idle.start(settings, &plan, in_background == Some(true));
        }
        ControlFlow::Continue(())
    });
    ended.break_value()
}

fn serve(session: &mut Session<'_>, idle: &mut IdleWork, command: Command) -> ControlFlow<Unloaded> {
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
            return ControlFlow::Break(Unloaded::Asked(done));
        }
    }
    // A GPU can be taken away in the background, and only a new engine gets it back.
    if session.is_broken() { ControlFlow::Break(Unloaded::Failed) } else { ControlFlow::Continue(()) }
}

fn refuse(command: Command, error: ModelError) -> Option<Unloaded> {
    match command {
        Command::Load(done) | Command::Prewarm(_, _, done) => drop(done.send(Err(error))),
        Command::Turn(_, events) => drop(events.blocking_send(vec![Err(error)])),
        Command::Quiesce(..) | Command::Unload(_) => {}
    }
    None
}
