//! Traces and prices each engine, file, core and phase, unless the result is in the cache.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use crate::Result;
use crate::cores::Core;
use crate::cost::Cost;
use crate::files::ModelFile;
use crate::guests::{Engine, Guests};
use crate::listing::Listing;
use crate::phases::{Phase, spans_of};
use crate::price::{Counts, choose_windows, price};
use crate::tools::{cache_folder, hash, llvm, output_of};
use crate::trace::{Trace, Tracer};

/// All of this program that a result depends on, apart from its core and its steps.
const METHOD: [&str; 7] = [
    include_str!("cost.rs"),
    include_str!("cut.rs"),
    include_str!("listing.rs"),
    include_str!("model.rs"),
    include_str!("price.rs"),
    include_str!("trace.rs"),
    include_str!("tracer.c"),
];

/// qemu shows each byte of x86's `rep movsb` as an instruction, and `llvm-mca` would price each as a whole copy.
const WITHOUT_STRING_INSTRUCTIONS: &str =
    "glibc.cpu.x86_rep_movsb_threshold=0x7fffffff:glibc.cpu.x86_rep_stosb_threshold=0x7fffffff";

/// Each combination of these is priced.
pub(crate) struct Study<'a> {
    pub(crate) files: &'a [ModelFile],
    pub(crate) cores: &'a [&'static Core],
    pub(crate) engines: &'a [Engine],
    pub(crate) phases: &'a [Phase],
    /// Whether results are looked for in the cache, and kept there.
    pub(crate) is_cached: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Case<'a> {
    pub(crate) file: &'a str,
    pub(crate) core: &'static str,
    pub(crate) engine: Engine,
    pub(crate) phase: Phase,
}

pub(crate) type Costs<'a> = BTreeMap<Case<'a>, Cost>;

/// The cases that one run of a guest on each part of a file serves.
struct Job<'a> {
    file: &'a ModelFile,
    guest: PathBuf,
    /// Each with the path of its result in the cache.
    cases: Vec<(Case<'a>, &'static Core, PathBuf)>,
}

impl<'a> Study<'a> {
    /// On up to `workers` threads.
    pub(crate) fn run(&self, guests: &mut Guests, workers: usize) -> Result<Costs<'a>> {
        let (mut costs, mut jobs) = self.plan(guests)?;
        let (tracer, mut listings) = (Tracer::build()?, HashMap::new());
        for job in &jobs {
            if !listings.contains_key(&job.guest) {
                listings.insert(job.guest.clone(), Listing::of(&job.guest)?);
            }
        }
        // The long ones are taken first, from the end.
        jobs.sort_by_key(|job| !job.cases[0].0.phase.counts_bytes());
        let jobs = Mutex::new(jobs);
        let waiting = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || -> Result<Costs> {
            let mut costs = Costs::new();
            while let Some(job) = { waiting().pop() } {
                let done = job.run(&tracer, &listings[&job.guest], self.is_cached);
                costs.extend(done.inspect_err(|_| waiting().clear())?);
            }
            Ok(costs)
        };
        std::thread::scope(|scope| {
            for worker in (0..workers).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
                costs.extend(worker.join().map_err(|_| "a worker panicked")??);
            }
            Ok(costs)
        })
    }

    /// What the cache has, and jobs for the rest.
    fn plan(&self, guests: &mut Guests) -> Result<(Costs<'a>, Vec<Job<'a>>)> {
        let (mut costs, mut jobs, folder) = (Costs::new(), BTreeMap::new(), cache_folder()?.join("results"));
        std::fs::create_dir_all(&folder)?;
        let version = output_of(llvm("llvm-mca")?.arg("--version"))?;
        for (&engine, &core) in self.engines.iter().flat_map(|engine| self.cores.iter().map(move |core| (engine, core)))
        {
            let guest = guests.get(engine, core)?;
            let common = hash((METHOD, &version, std::fs::read(&guest)?, engine, format!("{core:?}")));
            for (file, &phase) in self.files.iter().flat_map(|file| self.phases.iter().map(move |phase| (file, phase)))
            {
                let key = hash((common, file.gguf.fingerprint(), file.is_whole, format!("{:?}", phase.terms())));
                let (case, kept) = (
                    Case { file: &file.name, core: core.name, engine, phase },
                    folder.join(format!("{key:016x}.json")),
                );
                if let Some(cost) =
                    self.is_cached.then(|| serde_json::from_slice(&std::fs::read(&kept).ok()?).ok()).flatten()
                {
                    costs.insert(case, cost);
                    continue;
                }
                let shared = (case.file, engine, guest.clone(), core.emulated.cpu, phase.counts_bytes());
                let job = jobs.entry(shared).or_insert_with(|| Job { file, guest: guest.clone(), cases: Vec::new() });
                job.cases.push((case, core, kept));
            }
        }
        Ok((costs, jobs.into_values().collect()))
    }
}

impl<'a> Job<'a> {
    fn run(&self, tracer: &Tracer, listing: &Listing, is_cached: bool) -> Result<Costs<'a>> {
        let (started, (first, core, _)) = (Instant::now(), &self.cases[0]);
        let spans = spans_of(&self.cases.iter().map(|(case, ..)| case.phase).collect::<Vec<_>>());
        let mut traced = Vec::new();
        for (part, weight) in self.file.parts()? {
            if first.engine == Engine::Ours {
                ModelFile::pack(part, core.emulated.layout)?;
            }
            let mut guest = guest_command(&self.guest, core, part);
            guest.args(spans.iter().flat_map(|span| span.split(' ')));
            let traces = tracer.run(core.emulated, &guest, first.phase.counts_bytes())?;
            if traces.len() != spans.len() {
                return Err("the tracer missed a span; this qemu may not report system calls to plugins".into());
            }
            traced.extend(spans.iter().zip(traces).map(|(span, trace)| (*span, trace, *weight)));
        }
        let tracing = started.elapsed().as_secs_f64();

        let mut costs = Costs::new();
        for (case, core, kept) in &self.cases {
            let terms = case.phase.terms().iter().flat_map(|(wanted, sign)| {
                let of_span = traced.iter().filter(move |(span, ..)| span == wanted);
                of_span.map(move |(_, trace, weight)| (trace, sign * weight))
            });
            let cost = cost_of(&terms.collect::<Vec<_>>(), listing, core)?;
            if is_cached {
                std::fs::write(kept, serde_json::to_vec(&cost)?)?;
            }
            costs.insert(*case, cost);
        }
        let (engine, pricing) = (first.engine.name(), started.elapsed().as_secs_f64() - tracing);
        eprintln!("{}, {engine}, {}: traced in {tracing:.0} s, priced in {pricing:.0} s", first.file, first.core);
        Ok(costs)
    }
}

/// On one thread. The steps are still to be added.
fn guest_command(guest: &Path, core: &Core, model: &Path) -> Command {
    let mut command = Command::new(guest);
    command.env("AGENTLIB_KERNELS", core.emulated.kernels).arg(model).arg("1");
    command.env("GLIBC_TUNABLES", WITHOUT_STRING_INSTRUCTIONS);
    command
}

/// That of the traces' weighted sum.
fn cost_of(terms: &[(&Trace, f64)], listing: &Listing, core: &Core) -> Result<Cost> {
    let mut counts = Counts::new();
    for (trace, weight) in terms {
        trace.counts.iter().for_each(|(block, runs)| *counts.entry(*block).or_default() += *runs as f64 * weight);
    }
    counts.retain(|_, runs| *runs != 0.0);
    let bytes = terms.iter().map(|(trace, weight)| trace.bytes as f64 * weight).sum::<f64>();
    // What is subtracted only cancels, and has nothing of its own to price.
    let added: Vec<_> = terms.iter().filter(|(_, weight)| *weight > 0.0).map(|(trace, _)| *trace).collect();
    let prices = price(&choose_windows(&counts, &added, listing), listing, core)?;
    Ok(Cost::new(&counts, &prices, listing, (bytes > 0.0).then_some(bytes)))
}
