//! Measures agentlib beside a bare llama.cpp loop. `docs/performance.md` has the method.

mod baseline;
mod compare;
mod engine;
mod lifecycle;
mod speed;
mod support;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use agentlib::BoxError;
use agentlib_models::gguf::TensorType;
use agentlib_models::synthetic::{Mix, Synthetic};
use clap::{Args, Parser, Subcommand, ValueEnum};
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
    Speed {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        depth: Depth,
    },
    /// `speed` beside the baseline, in alternating processes, and the ceiling. Takes a list of engines
    Compare {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        depth: Depth,
        /// How many times to run each side
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        pairs: u32,
    },
    /// What the hardware allows for this model
    Ceiling(Target),
    /// The cost of batches of 1 to 32 tokens
    Batch(Target),
    /// The model's perplexity on a text
    Perplexity {
        #[command(flatten)]
        target: Target,
        /// A UTF-8 file
        #[arg(long, value_name = "FILE")]
        text: PathBuf,
    },
    /// Writes a model of random weights with Qwen3-0.6B's dimensions
    Shape {
        #[arg(long)]
        quant: ShapeQuant,
        /// The GGUF file to write
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
    },
    /// The time to suspend, to commit and to open a long run
    Lifecycle(Target),
    /// The prompts that `speed` uses, with their tokens
    #[command(hide = true)]
    Workload {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        depth: Depth,
    },
}

#[derive(Args)]
struct Depth {
    /// Also measure decode with this many tokens in the cache
    #[arg(long, value_name = "TOKENS")]
    depth: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ShapeQuant {
    #[value(name = "q8_0")]
    Q8,
    #[value(name = "q4_0")]
    Q4,
    #[value(name = "q4_k_m")]
    Q4KM,
}

#[derive(Args, Clone)]
struct Target {
    /// A GGUF file
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// auto, candle, llama, or baseline for the bare llama.cpp loop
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
        Command::Speed { target, depth } => Report::of(speed::measure(&target, depth.depth).await?),
        Command::Compare { target, depth, pairs } => compare::measure(&target, depth.depth, pairs),
        Command::Ceiling(target) => Report::of(compare::ceiling(&target)?),
        Command::Batch(target) => Report::of(engine::batches(&target)?),
        Command::Perplexity { target, text } => Report::of(engine::perplexity(&target, &text)?),
        Command::Shape { quant, output } => {
            let mix = match quant {
                ShapeQuant::Q8 => Mix::All(TensorType::Q8_0),
                ShapeQuant::Q4 => Mix::Q4_0,
                ShapeQuant::Q4KM => Mix::Q4KM,
            };
            let part = output.with_extension("part");
            Synthetic::qwen3_600m().write(mix, &part)?;
            std::fs::rename(part, &output)?;
            Report::of(serde_json::json!({"written": output}))
        }
        Command::Lifecycle(target) => Report::of(lifecycle::measure(&target).await?),
        Command::Workload { target, depth } => Report::of(workload::Workload::for_model(&target.model, depth.depth)?),
    }
}
