//! Models the cycles that our forward pass and llama.cpp's take on Arm cores, without such a core.
//!
//! ```text
//! guests, phases  two static programs, and the steps that both take
//! files, cut      the models, cut down to a layer or two
//! trace           what really runs under qemu
//! listing, price  its instructions, and what `llvm-mca` says they cost
//! model, cost     all of that for each engine, file, core and phase
//! gate, check     the same on small models, against stored counts and against a real core
//! ```

mod check;
mod cores;
mod cost;
mod cut;
mod files;
mod gate;
mod guests;
mod listing;
mod model;
mod phases;
mod price;
mod report;
mod tools;
mod trace;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::cores::{ARM, Core};
use crate::files::{DEFAULTS, ModelFile};
use crate::guests::{Engine, Guests};
use crate::model::Study;
use crate::phases::Phase;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Models the cycles of our forward pass and of llama.cpp's on Arm cores.
#[derive(Parser)]
#[command(name = "./x bench arm", bin_name = "./x bench arm", args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    comparison: Comparison,
    /// How many guests run at once [default: one for each core of this machine]
    #[arg(long, global = true)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Fails if our cycles on four small models are not those that are stored
    Gate {
        /// Stores them instead
        #[arg(long)]
        update: bool,
    },
    /// Sets the modelled ratios beside those measured on this machine, with the data in its caches
    Check {
        /// Measures on the Android phone with this serial number instead
        #[arg(long, value_name = "SERIAL")]
        phone: Option<String>,
    },
}

#[derive(Args)]
struct Comparison {
    /// GGUF files; `granite` is Granite 4.0 350M at Q8_0, and `q4_0` and `q4_k_m` are the 0.6B shape
    #[arg(default_values = DEFAULTS)]
    files: Vec<String>,
    /// Only these of neoverse-n1, neoverse-n2 and neoverse-v2, or n1, n2 and v2
    #[arg(long, value_delimiter = ',', value_parser = Core::named)]
    core: Vec<&'static Core>,
    /// Only these phases
    #[arg(long, value_delimiter = ',')]
    phase: Vec<Phase>,
    /// Leaves llama.cpp out
    #[arg(long)]
    ours: bool,
    /// Traces each file as it is, and not cut down to a layer or two
    #[arg(long)]
    whole: bool,
    /// Also prints the cycles by function, and the hottest blocks
    #[arg(long, conflicts_with = "json")]
    profile: bool,
    /// Lists the instructions of so many of those blocks
    #[arg(long, value_name = "BLOCKS", default_value_t = 0, requires = "profile")]
    list: usize,
    /// A line for each file, core and phase, and then one of the mean ratios
    #[arg(long)]
    json: bool,
}

impl Comparison {
    fn run(&self, workers: usize) -> Result {
        let files = open_all(&self.files, self.whole)?;
        let cores: Vec<_> = ARM.iter().filter(|core| self.core.is_empty() || self.core.contains(core)).collect();
        let phases: Vec<_> =
            Phase::ALL.into_iter().filter(|phase| self.phase.is_empty() || self.phase.contains(phase)).collect();
        let engines: &[_] = if self.ours { &[Engine::Ours] } else { &[Engine::Ours, Engine::Llama] };
        let study = Study { files: &files, cores: &cores, engines, phases: &phases, is_cached: true };
        let costs = study.run(&mut Guests::default(), workers)?;
        if self.profile {
            costs.iter().for_each(|(case, cost)| report::print_profile(case, cost, self.list));
        }
        if self.json {
            report::print_json(&study, &costs)
        } else {
            report::print_table(&study, &costs)
        }
        Ok(())
    }
}

fn open_all(names: &[String], is_whole: bool) -> Result<Vec<ModelFile>> {
    let files = names.iter().map(|name| ModelFile::named(name, is_whole)).collect::<Result<Vec<_>>>()?;
    if files.iter().map(|file| &file.name).collect::<BTreeSet<_>>().len() < files.len() {
        return Err("two files have the same name, and results go by name".into());
    }
    Ok(files)
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let workers = cli.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let outcome = match cli.command {
        Some(Command::Gate { update }) => gate::run(update, workers),
        Some(Command::Check { phone }) => check::run(phone.as_deref(), workers),
        None => cli.comparison.run(workers),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
