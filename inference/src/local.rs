use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agentlib_core::BoxFuture;
use agentlib_core::decode::EngineSettings;
use agentlib_core::provider::{Capabilities, ModelError, ModelProvider, ModelRequest, ModelStream};
use agentlib_models::ModelsError;
use agentlib_models::gguf::Gguf;
use futures_util::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use crate::EngineKind;
use crate::worker::{Command, Settings, Worker};

const DEFAULT_CONTEXT: usize = 4096;
/// Phones have at most about this many fast cores, and slow ones hold the others back.
const DEFAULT_MAX_THREADS: usize = 4;
const DEFAULT_CACHE_LIMIT: u64 = 1 << 30;
/// How many tokens the engine may run ahead of the reader.
const TOKENS_AHEAD: usize = 16;

/// A GGUF model that runs on the device, on threads of its own.
///
/// It loads at its first turn. Runs can share one through an `Arc`, and then take turns.
pub struct LocalModel {
    name: String,
    settings: Settings,
    worker: OnceLock<Result<Worker, ModelError>>,
}

impl LocalModel {
    /// Maps and checks the file, which must not be changed in place while it is in use.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ModelsError> {
        let gguf = Gguf::open(path.as_ref())?;
        let trained = gguf.setting("context_length").unwrap_or(u64::MAX);
        let engine_settings = EngineSettings {
            context: trained.min(DEFAULT_CONTEXT as u64) as usize,
            threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(DEFAULT_MAX_THREADS),
        };
        let (engine, cache_limit) = (EngineKind::Auto, DEFAULT_CACHE_LIMIT);
        Ok(Self {
            name: path.as_ref().file_stem().unwrap_or_default().to_string_lossy().into(),
            settings: Settings { gguf: Arc::new(gguf), engine, engine_settings, thinking: false, cache_limit },
            worker: OnceLock::new(),
        })
    }

    /// The name in events. The default is the file's.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Which engine runs it.
    #[must_use]
    pub fn engine(self, engine: EngineKind) -> Self {
        self.with(|settings| settings.engine = engine)
    }

    /// How many threads compute, from 1 to 256. The default is one for each core, up to four.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        self.with(|settings| settings.engine_settings.threads = threads)
    }

    /// The most tokens in a prompt and its answer. The default is 4,096, and the most is what the
    /// model was trained on. Memory grows in proportion.
    #[must_use]
    pub fn context(self, tokens: usize) -> Self {
        self.with(|settings| settings.engine_settings.context = tokens)
    }

    /// Lets a model that can think do so before it answers. That is off by default, because it
    /// takes many seconds on a phone.
    #[must_use]
    pub fn thinking(self, thinking: bool) -> Self {
        self.with(|settings| settings.thinking = thinking)
    }

    /// The most disk space for the KV caches of all runs in a store. The default is 1 GiB. With 0
    /// nothing is saved, and each restart costs a prefill.
    #[must_use]
    pub fn cache_limit(self, bytes: u64) -> Self {
        self.with(|settings| settings.cache_limit = bytes)
    }

    /// Loads the model now, and not at its first turn.
    pub async fn load(&self) -> Result<(), ModelError> {
        let (done, loaded) = oneshot::channel();
        self.send(Command::Load(done))?;
        loaded.await.unwrap_or_else(|_| Err(Worker::lost()))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self.worker.take();
        self
    }

    fn send(&self, command: Command) -> Result<(), ModelError> {
        self.worker.get_or_init(|| Worker::spawn(self.settings.clone())).as_ref().map_err(Clone::clone)?.send(command)
    }

    /// Resolves once the worker, if there is one, has dealt with a command.
    fn after(&self, command: impl FnOnce(oneshot::Sender<()>) -> Command) -> BoxFuture<'static, ()> {
        let (done, finished) = oneshot::channel();
        if let Some(Ok(worker)) = self.worker.get() {
            // A worker that is gone is as quiet as can be.
            worker.send(command(done)).ok();
        }
        Box::pin(async { finished.await.unwrap_or(()) })
    }
}

impl ModelProvider for LocalModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        (capabilities.on_device, capabilities.continues_drafts) = (true, true);
        capabilities
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let (sender, mut receiver) = mpsc::channel(TOKENS_AHEAD);
        match self.send(Command::Turn(Box::new(request), sender)) {
            Ok(()) => stream::poll_fn(move |context| receiver.poll_recv(context)).flat_map(stream::iter).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    fn quiesce(&self, time_left: Duration) -> BoxFuture<'static, ()> {
        let deadline = std::time::Instant::now().checked_add(time_left);
        self.after(|done| Command::Quiesce(deadline, done))
    }

    fn unload(&self) -> BoxFuture<'static, ()> {
        self.after(Command::Unload)
    }
}
