//! `compare` inside an app, which cannot start a process.

use std::ops::ControlFlow;
use std::path::PathBuf;

use agentlib::{BoxError, EngineKind, ModelProvider};
use agentlib_inference::device::Cores;
use agentlib_inference::engines::{kernels, llama_devices};
use agentlib_models::gguf::Gguf;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::args::{CoolDown, Rounds, Target};
use crate::compare::summary;
use crate::contender::with_contender;
use crate::speed::race;
use crate::support::BASELINE;
use crate::workload::Workload;

const MAX_PAIRS: u32 = 100;
const MAX_REST_SECONDS: u32 = 600;
const MAX_THREADS: usize = 256;
/// llama.cpp's tokenizer and the template engine both recurse.
const STACK_BYTES: usize = 16 << 20;

/// The speed of prefill and decode on each engine, beside the baseline's. The fields are those of the
/// bridge's `bench.compare`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Benchmark {
    path: PathBuf,
    folder: PathBuf,
    engines: Option<Vec<EngineKind>>,
    threads: Option<usize>,
    pairs: Option<u32>,
    #[serde(default)]
    rest_seconds: u32,
}

impl Benchmark {
    /// Blocks for minutes. Before each run, `progress` hears how many are done and how many there are.
    pub fn run(&self, mut progress: impl FnMut(usize, usize) -> ControlFlow<()>) -> Result<Value, BoxError> {
        let (pairs, threads) = (self.pairs.unwrap_or(5), self.threads.unwrap_or(Cores::get().usual_threads()));
        if !(1..=MAX_PAIRS).contains(&pairs)
            || !(1..=MAX_THREADS).contains(&threads)
            || self.rest_seconds > MAX_REST_SECONDS
        {
            let counts = format!("1 to {MAX_PAIRS} pairs and 1 to {MAX_THREADS} threads");
            return Err(format!("a benchmark has {counts}, and rests for at most {MAX_REST_SECONDS} s").into());
        }
        let rounds = Rounds { pairs, cool_down: CoolDown { rest: self.rest_seconds } };
        let target = Target { model: self.path.clone(), engine: BASELINE.into(), threads };
        let workload = on_new_thread(|| Workload::for_model(&self.path, None))?;
        // Where the model's folder cannot be written, it runs unpacked, as it then would in the app.
        target.pack(None).ok();
        let gguf = Gguf::open(&self.path)?;
        let (mut names, mut failed) = (vec![BASELINE.to_owned()], Map::new());
        for engine in self.engines.clone().unwrap_or_else(|| EngineKind::Auto.candidates(&gguf)) {
            let model = target.with_engine(&engine.to_string()).open()?;
            let tried = block_on(async {
                model.load().await?;
                model.unload().await;
                Ok(())
            });
            match tried {
                Ok(()) => names.push(engine.to_string()),
                Err(error) => drop(failed.insert(engine.to_string(), error.to_string().into())),
            }
        }

        let (sides, mut done): (Vec<_>, _) = (names.iter().map(String::as_str).collect(), 0..);
        let readings = rounds.alternate(sides.len(), |side| {
            if progress(done.next().unwrap_or(0), sides.len() * pairs as usize).is_break() {
                return Err("the benchmark was stopped".into());
            }
            on_new_thread(|| self.one_side(&target.with_engine(sides[side]), &workload))
        })?;
        let mut figures = summary(&target, &rounds, &sides, &readings);
        figures.insert("failed".into(), failed.into());
        figures.insert("hardware".into(), json!({"kernels": kernels()?, "llama": llama_devices()?}));
        Ok(figures.into())
    }

    fn one_side(&self, target: &Target, workload: &Workload) -> Result<Map<String, Value>, BoxError> {
        let figures =
            with_contender(target, &self.folder, async |contender, load| race(contender, load, workload).await);
        let mut figures: Map<String, Value> = serde_json::from_value(block_on(figures)?)?;
        // The sides and the app share one process.
        figures.retain(|name, _| !name.ends_with("_mib"));
        Ok(figures)
    }
}

fn block_on<T>(work: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// The baseline confines its thread to some cores, and leaves OpenMP's threads behind it.
fn on_new_thread<T: Send>(work: impl FnOnce() -> Result<T, BoxError> + Send) -> Result<T, BoxError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        thread.join().map_err(|_| "a measurement panicked")?
    })
}
