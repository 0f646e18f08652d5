//! llama.cpp, through llama-cpp-2.

mod checkpoints;
mod context;
mod cpu;
mod file;
mod log;
mod saved;
mod vocabulary;

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use agentlib_core::decode::{Engine, EngineError, EngineSettings, Interrupt, Model, Vocabulary};
use agentlib_models::gguf::Gguf;
use context::Context;
pub use cpu::check_cpu;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use vocabulary::LlamaVocabulary;

use super::memory::Memory;

/// llama.cpp is set up once for a process. If the app has done so itself, that serves as well.
static BACKEND: LazyLock<LlamaBackend> = LazyLock::new(|| {
    log::capture();
    LlamaBackend::init().unwrap_or(LlamaBackend {})
});

/// Loading models and creating contexts are not thread-safe.
static SETUP: Mutex<()> = Mutex::new(());

pub(super) struct Llama {
    model: Arc<LlamaModel>,
    vocabulary: Arc<LlamaVocabulary>,
    memory: Memory,
}

pub(super) fn load(gguf: &Gguf, interrupt: Arc<Interrupt>) -> Result<Llama, EngineError> {
    check_cpu()?;
    let _setup = SETUP.lock().unwrap_or_else(PoisonError::into_inner);
    let (path, architecture) = (gguf.path().display(), gguf.architecture());
    log::take_error();
    let params = LlamaModelParams::default().with_progress_callback(move |_| !interrupt());
    let model = LlamaModel::load_from_file(&BACKEND, gguf.path(), &params).map_err(|error| {
        let cause = log::take_error().unwrap_or_else(|| error.to_string());
        EngineError::Failed(format!(
            "{path}: llama.cpp cannot load this model of the architecture {architecture:?}: {cause}"
        ))
    })?;
    if !context::generates_text(&model) {
        return Err(EngineError::Failed(format!(
            "{path}: a model of the architecture {architecture:?} cannot hold a chat"
        )));
    }
    let model = Arc::new(model);
    Ok(Llama { vocabulary: Arc::new(LlamaVocabulary::new(model.clone())), model, memory: Memory::of(gguf) })
}

impl Model for Llama {
    fn vocabulary(&self) -> Arc<dyn Vocabulary> {
        self.vocabulary.clone()
    }

    fn open(&self, settings: &EngineSettings) -> Result<Box<dyn Engine + '_>, EngineError> {
        let _setup = SETUP.lock().unwrap_or_else(PoisonError::into_inner);
        let context = Context::new(&self.model, self.vocabulary.size(), self.memory.undo(settings.context), settings)?;
        Ok(Box::new(saved::Saved::new(context)))
    }
}
