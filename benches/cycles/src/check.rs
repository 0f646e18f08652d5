//! Times the guests on a real core, with models that fit its caches, and sets that beside what the model says.

use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::cores::Core;
use crate::files::ModelFile;
use crate::guests::{Engine, Guests};
use crate::model::{Case, Study};
use crate::phases::Phase;
use crate::tools::output_of;

const PHASES: [Phase; 4] = [Phase::Prefill, Phase::Decode, Phase::Batch4, Phase::Attention];
const PAIRS: usize = 5;
/// A process takes the least of so many times, of which the first fill the caches.
const REPEATS: usize = 12;
/// A measured ratio within this factor of the modelled one confirms it.
const AGREEMENT: f64 = 1.25;
const ON_PHONE: &str = "/data/local/tmp/agentlib/cycles";

/// This machine, or the phone with this serial number.
struct Device<'a>(Option<&'a str>);

pub(crate) fn run(phone: Option<&str>, workers: usize) -> Result {
    let device = Device(phone);
    let processors = device.run(&["cat".into(), "/proc/cpuinfo".into()])?;
    // The biggest core has the last number.
    let (number, core) = Core::like_last_of(&processors).ok_or("the model has no core like this device's")?;
    let (files, engines, mut guests) = (ModelFile::small_ones()?, [Engine::Ours, Engine::Llama], Guests::default());
    let study = Study { files: &files, cores: &[core], engines: &engines, phases: &PHASES, is_cached: true };
    let costs = study.run(&mut guests, workers)?;
    let [ours, llama] = engines.map(|engine| device.put(&guests.get(engine, core)?));
    let programs = [ours?, llama?];

    println!("llama.cpp's time over ours, on core {number} alone, which is modelled as {}.\n", core.name);
    println!("| File | Phase | Modelled | Measured | The model is |\n|{}", " --- |".repeat(5));
    for file in &files {
        let model = device.put(file.gguf.path())?;
        for phase in PHASES {
            let time = |program: &String| {
                let kernels = format!("AGENTLIB_KERNELS={}", core.emulated.kernels);
                let start = ["env", &kernels, "taskset", &format!("{:x}", 1_u128 << number), program, &model, "1"];
                device.nanoseconds(&start, phase)
            };
            let ratios = (0..PAIRS).map(|_| Ok(time(&programs[1])? / time(&programs[0])?));
            let mut ratios = ratios.collect::<Result<Vec<_>>>()?;
            ratios.sort_by(f64::total_cmp);
            let cycles = |engine| costs[&Case { file: &file.name, core: core.name, engine, phase }].cycles;
            let (modelled, measured) = (cycles(Engine::Llama) / cycles(Engine::Ours), ratios[PAIRS / 2]);
            let verdict = match measured / modelled {
                share if share > AGREEMENT => "refuted: too modest",
                share if share < AGREEMENT.recip() => "refuted: too hopeful",
                _ => "confirmed",
            };
            println!("| {} | {} | {modelled:.2} | {measured:.2} | {verdict} |", file.name, phase.name());
        }
    }
    Ok(())
}

impl Device<'_> {
    fn nanoseconds(&self, start: &[&str], phase: Phase) -> Result<f64> {
        let term = |(span, sign): &(&str, f64)| {
            let steps = std::iter::repeat_n(span.split(' '), REPEATS).flatten();
            let printed = self.run(&start.iter().copied().chain(steps).map(String::from).collect::<Vec<_>>())?;
            let least = printed.lines().filter_map(|line| line.trim().parse::<u64>().ok()).min();
            Ok(sign * least.ok_or("a guest printed no time")? as f64)
        };
        phase.terms().iter().map(term).sum()
    }

    fn run(&self, words: &[String]) -> Result<String> {
        let Some(serial) = self.0 else { return output_of(Command::new(&words[0]).args(&words[1..])) };
        // adb hands the phone's shell one line. These words are all our own, and need no quotes.
        output_of(Command::new("adb").args(["-s", serial, "shell", &words.join(" ")]))
    }

    /// Where the file then is.
    fn put(&self, file: &Path) -> Result<String> {
        let Some(serial) = self.0 else { return Ok(file.display().to_string()) };
        let there = format!("{ON_PHONE}/{}", file.file_name().unwrap_or_default().display());
        self.run(&["mkdir".into(), "-p".into(), ON_PHONE.into()])?;
        output_of(Command::new("adb").args(["-s", serial, "push"]).arg(file).arg(&there))?;
        self.run(&["chmod".into(), "+x".into(), there.clone()]).map(|_| there)
    }
}
