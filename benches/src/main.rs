//! Measures agentlib beside a bare llama.cpp loop. `docs/performance.md` has the method.

mod baseline;
mod compare;
mod lifecycle;
mod speed;
mod support;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use agentlib::BoxError;
use clap::{Args, Parser, Subcommand};
use support::Report;

#[derive(Parser)]
#[command(name = "agentlib-bench", version, about)]
struct Cli {
    /// Print JSON, and not a table
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Prefill of 512 tokens and decode of 128 through the Runner, load time and memory
    Speed(Target),
    /// `speed` beside the baseline, in alternating processes
    Compare {
        #[command(flatten)]
        target: Target,
        /// How many times to run each side
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        pairs: u32,
    },
    /// The time to suspend, to commit and to open a long run
    Lifecycle(Target),
    /// The prompts that `speed` uses, with their tokens
    #[command(hide = true)]
    Workload(Target),
}

#[derive(Args, Clone)]
struct Target {
    /// A GGUF file
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// auto, llama, or baseline for the bare llama.cpp loop
    #[arg(long, default_value = "auto")]
    engine: String,
    /// Threads that compute
    #[arg(long, value_name = "N", default_value_t = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)))]
    threads: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    match measure(command).await {
        Ok(report) if json => println!("{}", report.to_json()),
        Ok(report) => print!("{report}"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

async fn measure(command: Command) -> Result<Report, BoxError> {
    match command {
        Command::Speed(target) => Report::of(speed::measure(&target).await?),
        Command::Compare { target, pairs } => compare::measure(&target, pairs),
        Command::Lifecycle(target) => Report::of(lifecycle::measure(&target).await?),
        Command::Workload(target) => Report::of(workload::Workload::for_model(&target.model)?),
    }
}
