//! The thread that owns the model and its engine.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use agentlib_core::decode::EngineSettings;
use agentlib_core::provider::{ModelError, ModelEvent, ModelRequest};
use agentlib_models::gguf::Gguf;
use tokio::sync::oneshot;

use crate::session::Session;
use crate::{EngineKind, engine_failed};

/// llama.cpp's tokenizer and the template engine both recurse. Untouched stack costs nothing.
const STACK_BYTES: usize = 16 << 20;
const MAX_THREADS: usize = 256;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) gguf: Arc<Gguf>,
    pub(crate) engine: EngineKind,
    pub(crate) engine_settings: EngineSettings,
    pub(crate) thinking: bool,
    pub(crate) cache_limit: u64,
}

/// Carries all of a token's events at once, so that each token wakes the reader once.
pub(crate) type EventSender = tokio::sync::mpsc::Sender<Vec<Result<ModelEvent, ModelError>>>;

pub(crate) enum Command {
    Load(oneshot::Sender<Result<(), ModelError>>),
    Turn(Box<ModelRequest>, EventSender),
    Quiesce(Option<Instant>, oneshot::Sender<()>),
    Unload(oneshot::Sender<()>),
}

/// The thread ends when this is dropped.
pub(crate) struct Worker(mpsc::Sender<Command>);

impl Worker {
    pub(crate) fn spawn(settings: Settings) -> Result<Self, ModelError> {
        let EngineSettings { context, threads } = settings.engine_settings;
        let trained = settings.gguf.setting("context_length").unwrap_or(u64::MAX);
        if !(2..=trained).contains(&(context as u64)) {
            return Err(ModelError::Unsupported(format!(
                "the context must be from 2 to {trained} tokens for this model"
            )));
        }
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(ModelError::Unsupported(format!("the number of threads must be from 1 to {MAX_THREADS}")));
        }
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
        if matches!(command, Command::Load(_) | Command::Turn(..)) {
            // After a panic its command is dropped, which its sender notices, and the next reloads.
            let unloaded = catch_unwind(AssertUnwindSafe(|| while_loaded(settings, command, commands)));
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
    let model = match settings.engine.load(&settings.gguf).map_err(engine_failed) {
        Ok(model) => model,
        Err(error) => return refuse(first, error),
    };
    let mut session = match Session::open(&*model, settings) {
        Ok(session) => session,
        Err(error) => return refuse(first, error),
    };
    std::iter::once(first).chain(commands).try_for_each(|command| serve(&mut session, command)).break_value().flatten()
}

fn serve(session: &mut Session<'_>, command: Command) -> ControlFlow<Option<oneshot::Sender<()>>> {
    match command {
        Command::Load(done) => drop(done.send(Ok(()))),
        Command::Turn(request, events) => {
            if let Err(error) = session.turn(*request, &events) {
                events.blocking_send(vec![Err(error)]).ok();
            }
            // A GPU can be taken away in the background, and only a new engine gets it back.
            if session.is_broken() {
                return ControlFlow::Break(None);
            }
        }
        Command::Quiesce(deadline, _done) => session.save(deadline),
        Command::Unload(done) => {
            session.save(None);
            return ControlFlow::Break(Some(done));
        }
    }
    ControlFlow::Continue(())
}

fn refuse(command: Command, error: ModelError) -> Option<oneshot::Sender<()>> {
    match command {
        Command::Load(done) => drop(done.send(Err(error))),
        Command::Turn(_, events) => drop(events.blocking_send(vec![Err(error)])),
        Command::Quiesce(..) | Command::Unload(_) => {}
    }
    None
}
