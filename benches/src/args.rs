use std::path::PathBuf;

use agentlib_models::architectures::{Table, tables};
use agentlib_models::packed::Layout;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

use crate::resume::Role;
use crate::{bfcl, embed};

/// The name of each measurement that only serves another.
pub(crate) const PART: &str = "part";

#[derive(Parser)]
#[command(name = "agentlib-bench", version, about)]
pub(crate) struct Cli {
    /// Print JSON, and not a table
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Print JSON with the device, the build, the model's hash, heat and charge, for `report`
    #[arg(long, global = true)]
    pub(crate) record: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Measure(Measurement),
    /// Sh beside bash and GNU's commands, over a small file and one of 50 MB
    Sh(Rounds),
    /// How CPU time and memory grow when each kind of job is ten times its usual size
    #[cfg(feature = "scaling")]
    Scaling(crate::scaling::Options),
    /// Merges results of `--record` into one table and chart
    Report {
        /// Files of results, or folders of them
        #[arg(required = true)]
        results: Vec<PathBuf>,
        /// Write the chart to this SVG file
        #[arg(long, value_name = "FILE")]
        chart: Option<PathBuf>,
    },
    /// Writes a model of random weights with the dimensions of a published one
    Shape {
        #[arg(long, default_value = "qwen3", value_parser = architecture())]
        arch: &'static Table,
        #[arg(long)]
        quant: ShapeQuant,
        /// The GGUF file to write
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum Measurement {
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
        #[command(flatten)]
        rounds: Rounds,
    },
    /// The time from a request to its parsed call, beside the baseline
    Turn {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        options: TurnOptions,
        #[command(flatten)]
        rounds: Rounds,
    },
    /// The time from the start of a process to the next token of a killed run, beside the baseline
    Resume {
        #[command(flatten)]
        target: Target,
        /// The tokens in the run's prompt
        #[arg(long, value_name = "TOKENS", default_value_t = 2048)]
        history: usize,
        #[command(flatten)]
        rounds: Rounds,
    },
    /// Decodes for minutes on end, and records the rate, the heat and the battery
    Sustained {
        #[command(flatten)]
        target: Target,
        /// For how long
        #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
        seconds: u32,
        #[command(flatten)]
        cool_down: CoolDown,
    },
    /// What speculation costs on free text, and what it gains on text that copies
    Speculation {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        rounds: Rounds,
    },
    /// The share of a decode step that goes to the Runner, the sampler and the mask
    Overhead(Target),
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
    /// The KL divergence from the model at F16 on a text, beside llama.cpp's on the same file
    Divergence {
        #[command(flatten)]
        target: Target,
        /// The same model at F16
        #[arg(long, value_name = "FILE")]
        reference: PathBuf,
        /// With keys and values of 8 bits, on our side
        #[arg(long)]
        small_cache: bool,
        /// A UTF-8 file
        #[arg(long, value_name = "FILE")]
        text: PathBuf,
    },
    /// The time to suspend, to commit and to open a long run
    Lifecycle(Target),
    /// The time for a short answer, alone and while another conversation gets a long one
    Sharing(Target),
    /// The time for a turn and the memory, early and late in a conversation that outgrows its context
    LongRun {
        #[command(flatten)]
        target: Target,
        /// How many messages the user sends
        #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(10..))]
        turns: u32,
        /// The model's context
        #[arg(long, value_name = "TOKENS", default_value_t = 2048)]
        context: u32,
    },
    /// The score on questions of the Berkeley Function Calling Leaderboard
    Bfcl {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        options: bfcl::Options,
    },
    /// An embedder on many short notes, beside the baseline at its best batch size
    Embed {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        notes: embed::Notes,
        #[command(flatten)]
        rounds: Rounds,
    },
    /// A query of a large index, beside one reading of its vectors
    #[cfg(feature = "senses")]
    Search {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        notes: crate::search::Notes,
    },
    /// From a picture to SmolVLM's first token, beside llama.cpp's mtmd
    #[cfg(feature = "senses")]
    Picture {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        picture: crate::picture::Picture,
        #[command(flatten)]
        rounds: Rounds,
    },
    /// The time to transcribe a recording
    #[cfg(feature = "senses")]
    Speech {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        recording: crate::speech::Recording,
    },
    #[command(hide = true)]
    #[cfg(feature = "senses")]
    SearchSide {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        notes: crate::search::Notes,
    },
    #[command(hide = true)]
    #[cfg(feature = "senses")]
    PictureSide {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        picture: crate::picture::Picture,
    },
    #[command(hide = true)]
    EmbedSide {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        notes: embed::Notes,
        #[command(flatten)]
        tuning: embed::Tuning,
    },
    #[command(hide = true)]
    Pack {
        #[command(flatten)]
        target: Target,
        /// For another CPU
        #[arg(long, value_parser = |name: &str| Layout::named(name).ok_or("there is no such layout"))]
        layout: Option<Layout>,
    },
    /// The prompts that `speed` uses, with their tokens
    #[command(hide = true)]
    Workload {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        depth: Depth,
    },
    #[command(hide = true)]
    TurnSide {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        options: TurnOptions,
    },
    #[command(hide = true)]
    ResumeSide {
        #[command(flatten)]
        target: Target,
        role: Role,
        folder: PathBuf,
    },
}

impl Measurement {
    pub(crate) fn name_and_target(&self) -> (&'static str, &Target) {
        match self {
            Self::Speed { target, .. } => ("speed", target),
            Self::Compare { target, .. } => ("compare", target),
            Self::Turn { target, .. } => ("turn", target),
            Self::Resume { target, .. } => ("resume", target),
            Self::Sustained { target, .. } => ("sustained", target),
            Self::Speculation { target, .. } => ("speculation", target),
            Self::Overhead(target) => ("overhead", target),
            Self::Ceiling(target) => ("ceiling", target),
            Self::Batch(target) => ("batch", target),
            Self::Perplexity { target, .. } => ("perplexity", target),
            Self::Divergence { target, .. } => ("divergence", target),
            Self::Lifecycle(target) => ("lifecycle", target),
            Self::Sharing(target) => ("sharing", target),
            Self::Bfcl { target, .. } => ("bfcl", target),
            Self::LongRun { target, .. } => ("long-run", target),
            Self::Embed { target, .. } => ("embed", target),
            #[cfg(feature = "senses")]
            Self::Search { target, .. } => ("search", target),
            #[cfg(feature = "senses")]
            Self::Picture { target, .. } => ("picture", target),
            #[cfg(feature = "senses")]
            Self::Speech { target, .. } => ("speech", target),
            #[cfg(feature = "senses")]
            Self::SearchSide { target, .. } | Self::PictureSide { target, .. } => (PART, target),
            Self::EmbedSide { target, .. }
            | Self::Pack { target, .. }
            | Self::Workload { target, .. }
            | Self::TurnSide { target, .. }
            | Self::ResumeSide { target, .. } => (PART, target),
        }
    }
}

#[derive(Args, Clone)]
pub(crate) struct Target {
    /// A GGUF file
    #[arg(long, value_name = "FILE")]
    pub(crate) model: PathBuf,
    /// auto, an engine, or baseline for the bare llama.cpp loop
    #[arg(long, default_value = "auto")]
    pub(crate) engine: String,
    /// Threads that compute
    #[arg(long, value_name = "N", default_value_t = agentlib_inference::device::Cores::get().usual_threads())]
    pub(crate) threads: usize,
}

#[derive(Args)]
pub(crate) struct Depth {
    /// Also measure decode with this many tokens in the cache
    #[arg(long, value_name = "TOKENS")]
    pub(crate) depth: Option<usize>,
}

#[derive(Args)]
pub(crate) struct Rounds {
    /// How many times to run each side
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub(crate) pairs: u32,
    #[command(flatten)]
    pub(crate) cool_down: CoolDown,
}

#[derive(Args)]
pub(crate) struct CoolDown {
    /// Rest this long before each run, so that a phone starts each one cool
    #[arg(long = "cool-down", value_name = "SECONDS", default_value_t = 0)]
    pub(crate) rest: u32,
}

#[derive(Args)]
pub(crate) struct TurnOptions {
    /// JSON with `tools` and `cases` [default: 32 requests to eight tools of a phone]
    #[arg(long, value_name = "FILE")]
    pub(crate) cases: Option<PathBuf>,
    /// Turn these off, to see what they add
    #[arg(long, value_delimiter = ',', value_name = "SHORTCUTS")]
    pub(crate) without: Vec<Shortcut>,
    /// The GGUF file of an embedder, by which the model chooses tools
    #[arg(long, value_name = "FILE")]
    pub(crate) embedder: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Shortcut {
    Forced,
    Chosen,
    Speculation,
    /// The checks of a call, and the steering
    Checks,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ShapeQuant {
    #[value(name = "q8_0")]
    Q8,
    #[value(name = "q4_0")]
    Q4,
    #[value(name = "q4_k_m")]
    Q4KM,
}

fn architecture() -> impl TypedValueParser<Value = &'static Table> {
    let names = PossibleValuesParser::new(tables::ALL.iter().map(|table| table.name));
    names.try_map(|name| Table::named(&name).ok_or("there is no such architecture"))
}
