use std::path::PathBuf;

use agentlib::EngineKind;
use agentlib::models::Quant;
use clap::error::ErrorKind;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Status};
use crate::output::Output;

/// Runs a tool-using agent on a local model, or in the cloud.
#[derive(Parser)]
#[command(name = "agentlib", version)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
pub(crate) struct Global {
    /// Write one JSON value a line, as it happens
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Where runs and their caches live [default: the user's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Treat the device as offline, and download nothing
    #[arg(long, global = true)]
    pub(crate) offline: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run one request, or a chat if there is no prompt
    Run {
        /// The request; `-` reads it from standard input
        prompt: Option<String>,
        /// Name the run [default: a random id]
        #[arg(long, value_name = "ID")]
        run_id: Option<String>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Finish what a run was doing, and then send it a prompt if there is one
    Resume {
        id: String,
        /// A further request; `-` reads it from standard input
        prompt: Option<String>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// List, show, move, revert and delete runs
    #[command(subcommand)]
    Runs(RunsCommand),
    /// List, fetch, inspect and remove models
    #[command(subcommand)]
    Models(ModelsCommand),
    /// Make and open signed pushes
    #[command(subcommand)]
    Push(PushCommand),
    /// Show the CPU, the memory and the engines, calibrate the models, and say what the route would pick
    Doctor(DoctorFlags),
}

#[derive(Args)]
pub(crate) struct DoctorFlags {
    #[command(flatten)]
    pub(crate) models: RouteFlags,
    /// Measure again, even if there are readings
    #[arg(long)]
    pub(crate) recalibrate: bool,
}

/// The models, and what chooses among them.
#[derive(Args, Default)]
pub(crate) struct RouteFlags {
    /// A catalogue name, a GGUF file, a safetensors folder, hf:OWNER/REPO[/FILE], anthropic:MODEL,
    /// openai:MODEL, openai-chat:MODEL or gemini:MODEL. Repeat it in order of preference [default: smollm2-135m]
    #[arg(long, value_name = "SPEC")]
    pub(crate) model: Vec<String>,
    /// How to choose among the models [default: prefer the first one's side]
    #[arg(long, value_name = "POLICY")]
    pub(crate) route: Option<Policy>,
    /// The longest turn that prefer-local keeps on the device [default: 10000]
    #[arg(long, value_name = "MS")]
    pub(crate) latency_budget: Option<u64>,
    /// Treat the device as unplugged, with this charge
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u8).range(..=100))]
    pub(crate) battery: Option<u8>,
    /// f16, q8_0 or q4_0, for a model that comes in several [default: q8_0]
    #[arg(long)]
    pub(crate) quant: Option<Quant>,
    /// auto, candle or llama [default: auto]
    #[arg(long)]
    pub(crate) engine: Option<EngineKind>,
    /// Tokens of a local model's context [default: 4096]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..))]
    pub(crate) context: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Policy {
    LocalOnly,
    PreferLocal,
    PreferCloud,
    Fastest,
}

#[derive(Args, Default)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    pub(crate) models: RouteFlags,
    /// Send this PNG, JPEG, GIF or WebP file with the first message. It can be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) image: Vec<PathBuf>,
    /// A TOML file with `name`, `instructions` and `tools` [default: the notes agent]
    #[arg(long, value_name = "FILE")]
    pub(crate) agent: Option<PathBuf>,
    /// Mount this folder at /workspace
    #[arg(long, value_name = "DIR")]
    pub(crate) workspace: Option<PathBuf>,
    /// Threads that compute [default: by calibration, or one a big core up to 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) threads: Option<u16>,
    /// The most tokens in one turn [default: 1024 if a model is local]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(crate) max_tokens: Option<u32>,
    /// 0 always picks the likeliest token [default: 0]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    pub(crate) temperature: Option<f32>,
    /// Make sampling repeatable
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// Let a model that can think do so first
    #[arg(long)]
    pub(crate) think: bool,
    /// Approve every question
    #[arg(long)]
    pub(crate) yes: bool,
    /// Take the run from another process that has it open
    #[arg(long)]
    pub(crate) take_over: bool,
    /// Label the run as one whose data must stay on this device
    #[arg(long)]
    pub(crate) local_only: bool,
    /// Append a line about each tool call to this file
    #[arg(long, value_name = "FILE")]
    pub(crate) audit: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum RunsCommand {
    /// List the runs, the latest first
    List,
    /// Show a run's transcript
    Show {
        id: String,
        /// Skip this many messages
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
        /// Show at most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Write a run as JSON
    Export {
        id: String,
        /// Give the run up first, so that it goes on only where it is imported
        #[arg(long)]
        hand_over: bool,
    },
    /// Add an exported run, without running it; `-` reads standard input
    Import { file: PathBuf },
    /// List a run's snapshots
    Snapshots { id: String },
    /// Take a snapshot
    Snapshot { id: String, label: Option<String> },
    /// Go back to a snapshot
    Revert {
        id: String,
        snapshot: u64,
        /// The folder that the run wrote to [default: the one that it last used]
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
    /// Erase a run with its snapshots, its own files and its cache
    Delete { id: String },
}

#[derive(Subcommand)]
pub(crate) enum ModelsCommand {
    /// List the catalogue and what is on this device
    List,
    /// Fetch and convert a model, and print its path
    Pull(ModelChoice),
    /// Print the path of a model on this device
    Path(ModelChoice),
    /// Check and describe a model on this device
    Info(ModelChoice),
    /// Delete what was fetched or converted for a model
    Remove { spec: String },
}

#[derive(Args)]
pub(crate) struct ModelChoice {
    /// A catalogue name, a GGUF file, a safetensors folder or hf:OWNER/REPO[/FILE]
    pub(crate) spec: String,
    /// f16, q8_0 or q4_0 [default: q8_0]
    #[arg(long)]
    pub(crate) quant: Option<Quant>,
}

#[derive(Subcommand)]
pub(crate) enum PushCommand {
    /// Write a new secret key to a file, and print its public key
    Keygen {
        #[arg(default_value = "agentlib-push.key")]
        file: PathBuf,
    },
    /// Sign a push, and print the notification
    Make(MakePush),
    /// Check a notification and apply it; `-` reads standard input
    Open(Box<OpenPush>),
}

#[derive(Args)]
pub(crate) struct MakePush {
    /// The secret key's file
    #[arg(long, value_name = "FILE")]
    pub(crate) key: PathBuf,
    /// The run that a message or a result is for
    #[arg(long, value_name = "ID", required_unless_present = "checkpoint")]
    pub(crate) run_id: Option<String>,
    /// Send this message, and start the run if need be
    #[arg(long, value_name = "TEXT", group = "content", required_unless_present_any = ["result", "checkpoint"])]
    pub(crate) message: Option<String>,
    /// Supply a deferred call's result
    #[arg(long, num_args = 2, value_names = ["CALL", "OUTPUT"], group = "content")]
    pub(crate) result: Vec<String>,
    /// Send the run that `runs export` wrote to this file
    #[arg(long, value_name = "FILE", group = "content")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// How long it is good for
    #[arg(long, value_name = "SECONDS", default_value_t = 86_400)]
    pub(crate) expires_in: u64,
    /// Print an FCM message, and not an APNs one
    #[arg(long)]
    pub(crate) fcm: bool,
    #[command(flatten)]
    pub(crate) channel: Channel,
}

#[derive(Args)]
pub(crate) struct OpenPush {
    pub(crate) file: PathBuf,
    /// The public key to trust
    #[arg(long, value_name = "KEY")]
    pub(crate) key: agentlib::push::PublicKey,
    /// Only check and describe it
    #[arg(long)]
    pub(crate) check: bool,
    /// Suspend the run after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub(crate) deadline: u32,
    #[command(flatten)]
    pub(crate) channel: Channel,
    #[command(flatten)]
    pub(crate) flags: RunFlags,
}

/// What both ends of a push must agree on.
#[derive(Args)]
pub(crate) struct Channel {
    /// The user or device that it is for
    #[arg(long, value_name = "NAME", default_value = "agentlib")]
    pub(crate) audience: String,
    /// The folder for content that does not fit in a push
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub(crate) attachments: PathBuf,
}

/// Shows help in full, and a mistake as one line.
pub(crate) fn report(error: &clap::Error) -> Status {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.print().ok();
        return if error.use_stderr() { Status::Usage } else { Status::Finished };
    }
    let text = error.to_string();
    let lines =
        text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let message = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    Output::new(false).failure(&Failure::usage(message.trim_start_matches("error: ")))
}
