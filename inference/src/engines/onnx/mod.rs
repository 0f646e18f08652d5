//! ONNX Runtime, which is the only way to Android's NNAPI.
//!
//! It runs a decoder that was exported with its KV cache. The tokenizer and the template are the GGUF's.

mod decoder;
mod past;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use agentlib_core::decode::{Engine, EngineError, EngineSettings, Model, Vocabulary};
use agentlib_models::gguf::{Gguf, Mapping};
use decoder::Decoder;
use ort::environment::Environment;
use ort::ep::NNAPI;
use ort::session::Session;

use super::{onnx_export, onnx_files};
use crate::tokenizer::Tokenizer;

type Failure = Box<dyn std::error::Error>;

pub(super) struct Onnx {
    path: PathBuf,
    files: [PathBuf; 3],
    vocabulary: Arc<dyn Vocabulary>,
    runtime: Environment,
}

pub(super) fn load(gguf: &Gguf) -> Result<Onnx, EngineError> {
    let path = onnx_export(gguf);
    let load = || -> Result<Onnx, Failure> {
        if !path.is_file() {
            return Err("there is no such file; export the model to ONNX under that name".into());
        }
        Ok(Onnx {
            path: path.clone(),
            files: onnx_files(gguf),
            vocabulary: Arc::new(Tokenizer::new(gguf)?),
            runtime: runtime()?,
        })
    };
    load().map_err(|cause| EngineError::Failed(format!("{}: the nnapi engine cannot start: {cause}", path.display())))
}

/// A process can have only one. Left to find the library by itself, `ort` panics if it is missing.
fn runtime() -> Result<Environment, Failure> {
    static RUNTIME: Mutex<Option<Environment>> = Mutex::new(None);
    let mut runtime = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(started) = &*runtime {
        return Ok(started.clone());
    }
    let named = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
    let library = named.unwrap_or_else(|| format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}").into());
    let builder = ort::init_from(library)
        .map_err(|error| format!("put ONNX Runtime in the app, or name it in ORT_DYLIB_PATH: {error}"))?;
    let started = builder.with_telemetry(false).build()?;
    // Its errors come back to us as well.
    started.set_log_level(ort::logging::LogLevel::Fatal);
    Ok(runtime.insert(started).clone())
}

impl Onnx {
    fn session(&self, threads: usize) -> ort::Result<Session> {
        // Where NNAPI is absent it is passed over, and the CPU provider takes whatever it leaves.
        // NNAPI's own CPU code is slower than that provider.
        Session::builder(&self.runtime)?
            .with_execution_providers([NNAPI::default().with_disable_cpu(true).build()])?
            .with_intra_threads(threads)?
            .with_log_level(ort::logging::LogLevel::Fatal)?
            // It plans for shapes that recur, and the cache's never does.
            .with_memory_pattern(false)?
            .commit_from_file(&self.path)
    }
}

impl Model for Onnx {
    fn vocabulary(&self) -> Arc<dyn Vocabulary> {
        self.vocabulary.clone()
    }

    fn open(&self, settings: &EngineSettings) -> Result<Box<dyn Engine + '_>, EngineError> {
        let open = || {
            let files = self.files.iter().filter(|path| path.is_file()).map(|path| Mapping::open(path));
            let files = files.collect::<Result<_, _>>()?;
            Decoder::new(self.session(settings.threads)?, files, self.vocabulary.size(), settings.context)
        };
        match open() {
            Ok(decoder) => Ok(Box::new(decoder)),
            Err(cause) => {
                Err(EngineError::Failed(format!("{}: not a decoder that can be run: {cause}", self.path.display())))
            }
        }
    }
}
