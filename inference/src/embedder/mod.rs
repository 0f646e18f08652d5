//! Texts to vectors, by an encoder on our own pass.

mod compact;
mod model;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agentlib_core::provider::ModelError;
use agentlib_models::ModelsError;
pub use compact::Probe;
use model::Model;
use tokio::sync::oneshot;
use worker::{Command, Job, Settings, Worker};

/// A model that turns texts into vectors, so that texts of like meaning can be found.
///
/// It computes on threads of its own. It loads at its first call, and frees its memory after a minute without one.
/// Tasks can share one through an `Arc`, and a short call does not wait for a long one to end.
pub struct Embedder {
    model: Model,
    settings: Settings,
    worker: Mutex<Option<Worker>>,
}

/// What an [`Embedder`] makes of one text.
#[derive(Debug, Clone, PartialEq)]
pub struct Embedding {
    vector: Vec<f32>,
    is_cut: bool,
}

impl Embedder {
    /// Maps and checks a GGUF file of the BERT architecture.
    ///
    /// It stays the same model for life. If the file is later changed or replaced, calls go on once it has
    /// the same [`identity`](Self::identity) again, and fail until then.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ModelsError> {
        Ok(Self { model: Model::open(path.as_ref())?, settings: Settings::default(), worker: Mutex::default() })
    }

    /// How many threads compute, from 1 to 256. The default is one for each big core, up to four.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { settings: Settings { threads: Some(threads), ..self.settings }, worker: Mutex::default(), ..self }
    }

    /// The most memory that it may hold beside its mapped file. The default is the free memory on Linux,
    /// Android and iOS. The limits that the system sets on the process hold in any case.
    #[must_use]
    pub fn memory_budget(self, bytes: u64) -> Self {
        Self { settings: Settings { memory_budget: Some(bytes), ..self.settings }, worker: Mutex::default(), ..self }
    }

    /// The length of its vectors.
    pub fn dimensions(&self) -> usize {
        self.model.dimensions
    }

    /// The most tokens of a text that it reads, as [`count_tokens`](Self::count_tokens) counts them.
    pub fn max_tokens(&self) -> usize {
        self.model.max_tokens
    }

    /// Store this beside the vectors, and embed the texts again when it differs. It is the same for every copy
    /// of a file, and differs for another model, quantization or pooling.
    pub fn identity(&self) -> &str {
        &self.model.identity
    }

    /// One embedding for each text, in order. Many texts in one call are faster than one at a time, and give the
    /// same vectors. Dropping the future stops the work.
    pub fn embed<Texts: IntoIterator<Item: AsRef<str>>>(
        &self,
        texts: Texts,
    ) -> impl Future<Output = Result<Vec<Embedding>, ModelError>> + Send + use<'_, Texts> {
        let texts: Vec<_> = texts.into_iter().map(|text| text.as_ref().to_owned()).collect();
        self.ask(|reply| Job::Embed {
            done: Vec::with_capacity(texts.len()),
            texts,
            is_urgent: true,
            reply: Arc::new(reply),
        })
    }

    /// How many tokens the whole of `text` has, with those that open and close it.
    pub async fn count_tokens(&self, text: &str) -> Result<usize, ModelError> {
        Ok(self.ask(|reply| Job::Tokenize { text: text.into(), most: usize::MAX, reply }).await?.len())
    }

    /// Frees its memory, once the calls that are under way have ended. The next call loads it again.
    pub async fn unload(&self) {
        let (done, unloaded) = oneshot::channel();
        if let Some(worker) = &*self.worker() {
            // A worker that is gone holds nothing.
            worker.send(Command::Unload(done)).ok();
        } else {
            return;
        }
        unloaded.await.unwrap_or(());
    }

    /// The tokens that it reads of `text`.
    #[doc(hidden)]
    pub async fn tokens(&self, text: &str) -> Result<Vec<u32>, ModelError> {
        self.ask(|reply| Job::Tokenize { text: text.into(), most: self.max_tokens(), reply }).await
    }

    /// For a thread that may wait. Work that is not urgent gives way to all other, and to any model that is answering.
    #[doc(hidden)]
    pub fn embed_here(&self, texts: Vec<String>, is_urgent: bool) -> Result<Vec<Embedding>, ModelError> {
        self.ask_here(|reply| Job::Embed { done: Vec::new(), texts, is_urgent, reply: Arc::new(reply) })
    }

    /// For a thread that may wait.
    #[doc(hidden)]
    pub fn count_tokens_here(&self, text: &str) -> Result<usize, ModelError> {
        Ok(self.ask_here(|reply| Job::Tokenize { text: text.into(), most: usize::MAX, reply })?.len())
    }

    fn ask_here<T>(&self, job: impl FnOnce(worker::Reply<T>) -> Job) -> Result<T, ModelError> {
        self.send(job)?.blocking_recv().unwrap_or_else(|_| Err(Worker::lost()))
    }

    async fn ask<T>(&self, job: impl FnOnce(worker::Reply<T>) -> Job) -> Result<T, ModelError> {
        self.send(job)?.await.unwrap_or_else(|_| Err(Worker::lost()))
    }

    fn send<T>(
        &self,
        job: impl FnOnce(worker::Reply<T>) -> Job,
    ) -> Result<oneshot::Receiver<Result<T, ModelError>>, ModelError> {
        let (reply, answer) = oneshot::channel();
        match &mut *self.worker() {
            Some(worker) => worker,
            none => none.insert(Worker::spawn(self.model.clone(), self.settings)?),
        }
        .send(Command::Work(job(reply)))?;
        Ok(answer)
    }

    fn worker(&self) -> MutexGuard<'_, Option<Worker>> {
        self.worker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Embedder").field("path", &self.model.gguf.path()).finish_non_exhaustive()
    }
}

impl Embedding {
    /// It is of unit length.
    pub fn vector(&self) -> &[f32] {
        &self.vector
    }

    /// The same, without a copy.
    pub fn into_vector(self) -> Vec<f32> {
        self.vector
    }

    /// Whether the text was longer than [`Embedder::max_tokens`], so that the vector stands only for its start.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The cosine of the angle to another of the same embedder: 1 for the same text, and near 0 for an unrelated one.
    pub fn similarity(&self, other: &Self) -> f32 {
        self.vector.iter().zip(&other.vector).map(|(own, other)| own * other).sum()
    }
}
