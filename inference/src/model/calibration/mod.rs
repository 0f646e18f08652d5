//! Which engine and how many threads are fastest for one model on this device.

mod readings;
mod trial;

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use agentlib_core::decode::{EngineError, EngineSettings, Interrupt, Model};
use agentlib_core::digest::digest;
use agentlib_models::gguf::Gguf;
use agentlib_models::limits::Demand;
pub use readings::Reading;
use readings::Readings;
use trial::Trial;

use crate::device::{self, Cores};
use crate::engines::footprint::Footprint;
use crate::engines::{EngineKind, PackedPlaces, onnx_bytes};
use crate::turn::{BATCHES, Timings};

/// A model's readings, and the folder that keeps them, if there is one.
pub(crate) struct Calibration {
    pub(crate) gguf: Arc<Gguf>,
    /// Packed weights are kept in the same folder.
    pub(crate) places: PackedPlaces,
    /// Read at first use.
    readings: Mutex<Option<Readings>>,
}

impl Calibration {
    pub(crate) fn new(gguf: Arc<Gguf>, places: PackedPlaces) -> Self {
        Self { gguf, places, readings: Mutex::default() }
    }

    /// Kept in the same folder.
    pub(crate) fn of_another(&self, gguf: Arc<Gguf>) -> Self {
        Self::new(gguf, self.places.clone())
    }

    pub(crate) fn get(&self) -> Readings {
        self.loaded().clone().unwrap_or_default()
    }

    pub(crate) fn forget(&self) {
        self.change(|readings| readings.0.clear());
    }

    /// Whether there is more to measure of `engines`, and a place to keep it.
    pub(crate) fn is_due(&self, engines: &[EngineKind]) -> bool {
        self.places.folder.is_some() && self.get().next(engines, &Cores::get().thread_counts()).is_some()
    }

    /// Those of the engines that can be tried in `memory` bytes, and within the process's limits with `spare` left.
    pub(crate) fn affordable(&self, engine: EngineKind, memory: u64, spare: Demand) -> Vec<EngineKind> {
        // Calibration has a thread of its own, and so has each trial.
        let threads = Cores::get().thread_counts().into_iter().fold(1, usize::max) + 1;
        let fits = |engine: &EngineKind| {
            let footprint = Footprint::of(&self.gguf, *engine, trial::CONTEXT, false);
            footprint.held <= memory && (footprint.demand(threads) + spare).check().is_ok()
        };
        engine.candidates(&self.gguf).into_iter().filter(fits).collect()
    }

    /// Measures what is missing. Each reading is kept at once, so a stop loses only the current one.
    pub(crate) fn measure(&self, engines: &[EngineKind], stop: &Arc<Interrupt>) {
        let must_end = || stop() || !self.gguf.is_current();
        for engine in engines {
            let next = || self.get().next(&[*engine], &Cores::get().thread_counts());
            let Some((_, threads)) = (!must_end()).then(next).flatten() else { continue };
            if engine.is_accelerator() {
                // A driver may end the process. The file then says that it failed, and it is not tried again.
                self.write(&Readings([self.get().0, vec![Reading::failed(*engine, threads)]].concat()));
            }
            let spare = Footprint::of(&self.gguf, *engine, trial::CONTEXT, false).demand(Cores::get().count);
            let model = engine.load_unless(&self.gguf, &self.places.leaving(spare, &self.gguf), stop);
            while let Some((engine, threads)) = next() {
                let mut reading = Reading::failed(engine, threads);
                if model.as_ref().is_ok_and(|model| self.try_out(&**model, &mut reading, stop).is_err()) {
                    reading = Reading::failed(engine, threads);
                }
                if must_end() {
                    self.change(|_| {});
                    return;
                }
                self.change(|readings| readings.0.push(reading));
            }
        }
    }

    /// On a new thread, because the engines' own threads keep the cores of the one that started them.
    fn try_out(&self, model: &dyn Model, reading: &mut Reading, stop: &Arc<Interrupt>) -> Result<(), EngineError> {
        let run = || {
            Cores::get().confine(reading.threads);
            let mut engine = model.open(&EngineSettings::new(trial::CONTEXT, reading.threads))?;
            reading.gpu_layers = model.gpu_layers();
            let start = Instant::now();
            Trial { engine: &mut *engine, clock: Arc::new(move || start.elapsed()), stop: stop.clone() }
                .measure(reading, &self.get())
        };
        let outcome =
            std::thread::scope(|scope| std::thread::Builder::new().spawn_scoped(scope, run).ok()?.join().ok());
        outcome.unwrap_or(Err(EngineError::Interrupted))
    }

    /// Updates the readings of a plan's settings, if they have any, from real turns.
    pub(crate) fn learn(
        &self,
        engine: EngineKind,
        [threads, step_threads]: [usize; 2],
        timings: &mut Timings,
        batch_costs: [f32; BATCHES.len()],
    ) {
        if timings.is_empty() || self.get().of(engine, threads).is_none() {
            return;
        }
        self.change(|readings| {
            for reading in readings.0.iter_mut().filter(|each| each.engine == engine) {
                if reading.threads == step_threads {
                    timings.drain_steps_into(&mut reading.decode_tps);
                }
                if reading.threads == threads {
                    timings.drain_prefill_into(reading.prefill_tps.as_mut());
                    reading.batch_costs = reading.batch_costs.and(Some(batch_costs));
                }
            }
        });
    }

    fn change(&self, change: impl FnOnce(&mut Readings)) {
        let mut readings = self.loaded();
        let readings = readings.get_or_insert_default();
        change(readings);
        self.write(readings);
    }

    /// A file that cannot be written, or read, only costs another calibration.
    fn write(&self, readings: &Readings) {
        let Some((folder, path)) = self.places.folder.as_ref().zip(self.path()) else { return };
        let part = path.with_extension("part");
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&part)?;
            file.write_all(&serde_json::to_vec(readings)?)?;
            fs::rename(&part, path)
        };
        write().ok();
    }

    fn loaded(&self) -> MutexGuard<'_, Option<Readings>> {
        let read = || {
            let mut readings: Readings = serde_json::from_slice(&fs::read(self.path()?).ok()?).ok()?;
            let counts = Cores::get().thread_counts();
            readings.0.retain(|reading| counts.contains(&reading.threads));
            Some(readings)
        };
        let mut readings = self.readings.lock().unwrap_or_else(PoisonError::into_inner);
        readings.get_or_insert_with(|| read().unwrap_or_default());
        readings
    }

    /// Another model, device or version of agentlib has another file.
    fn path(&self) -> Option<PathBuf> {
        let (folder, version) = (self.places.folder.as_ref()?, env!("CARGO_PKG_VERSION"));
        let (model, export) = (self.gguf.fingerprint(), onnx_bytes(&self.gguf));
        let key = format!("{model} {export} {version} {:?} {:?}", Cores::get(), device::cpu_features());
        Some(folder.join(digest(key) + ".json"))
    }
}
