//! Measures agentlib beside a bare llama.cpp loop. `docs/performance.md` has the method.

mod args;
mod baseline;
mod bfcl;
mod cases;
mod compare;
mod conditions;
mod contender;
mod divergence;
mod embed;
mod engine;
mod in_app;
mod lifecycle;
mod long_run;
#[cfg(feature = "senses")]
mod picture;
mod report;
mod resume;
#[cfg(feature = "scaling")]
mod scaling;
#[cfg(feature = "senses")]
mod search;
mod sharing;
mod shell;
#[cfg(feature = "senses")]
mod speech;
mod speed;
mod steps;
mod support;
mod sustained;
mod turn;
mod workload;

use std::process::ExitCode;

use agentlib::BoxError;
use agentlib_models::gguf::TensorType;
use agentlib_models::synthetic::{Mix, Synthetic};
use args::{Cli, Command, Measurement, PART, ShapeQuant, Target};
use clap::Parser;
use conditions::Conditions;
pub use in_app::Benchmark;
#[cfg(feature = "scaling")]
pub use scaling::CountingAllocator;
use serde_json::{Value, json};
use support::Table;

/// The program `agentlib-bench`.
#[tokio::main(flavor = "current_thread")]
pub async fn command_line() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(output) => print!("{output}"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

async fn run(Cli { json, record, command }: Cli) -> Result<String, BoxError> {
    let figures = match command {
        Command::Report { results, chart } => return report::merge(&results, chart.as_deref(), json),
        Command::Shape { arch, quant, output } => {
            let mix = match quant {
                ShapeQuant::Q8 => Mix::All(TensorType::Q8_0),
                ShapeQuant::Q4 => Mix::Q4_0,
                ShapeQuant::Q4KM => Mix::Q4KM,
            };
            let part = output.with_extension("part");
            Synthetic::published(arch).write(mix, &part)?;
            std::fs::rename(part, &output)?;
            json!({"written": output})
        }
        Command::Sh(rounds) => shell::measure(&rounds).await?,
        #[cfg(feature = "scaling")]
        Command::Scaling(options) => scaling::measure(&options).await?,
        Command::Measure(measurement) if record => {
            let (name, target) = measurement.name_and_target();
            let before = Conditions::now();
            conditions::record(name, target, &before, measure(&measurement).await?)?
        }
        Command::Measure(measurement) => measure(&measurement).await?,
    };
    Ok(if json || record { format!("{figures}\n") } else { Table(&figures).to_string() })
}

async fn measure(measurement: &Measurement) -> Result<Value, BoxError> {
    let (name, target) = measurement.name_and_target();
    if name != PART && target.engine.split(',').any(|engine| ["auto", "candle"].contains(&engine))
        // In a process of its own, so that it is in no figure of memory.
        && let Err(error) = target.in_new_process::<Value>(&["pack".into()])
    {
        eprintln!("note: measuring without packed weights: {error}");
    }
    match measurement {
        Measurement::Pack { target, layout } => target.pack(*layout).map(|()| Value::Null),
        Measurement::Speed { target, depth } => speed::measure(target, depth.depth).await,
        Measurement::Compare { target, depth, rounds } => compare::measure(target, depth.depth, rounds),
        Measurement::Turn { target, options, rounds } => turn::measure(target, options, rounds),
        Measurement::Resume { target, history, rounds } => resume::measure(target, *history, rounds),
        Measurement::Sustained { target, seconds, cool_down } => sustained::measure(target, *seconds, cool_down).await,
        Measurement::Speculation { target, rounds } => steps::speculation(target, rounds).await,
        Measurement::Overhead(target) => steps::overhead(target).await,
        Measurement::Ceiling(target) => compare::ceiling(target),
        Measurement::Batch(target) => engine::batches(target),
        Measurement::Perplexity { target, text } => engine::perplexity(target, text),
        Measurement::Divergence { target, reference, small_cache, text } => {
            divergence::measure(target, reference, text, *small_cache)
        }
        Measurement::Lifecycle(target) => lifecycle::measure(target).await,
        Measurement::Sharing(target) => sharing::measure(target).await,
        Measurement::LongRun { target, turns, context } => long_run::measure(target, *turns, *context).await,
        Measurement::Bfcl { target, options } => bfcl::measure(target, options).await,
        Measurement::Embed { target, notes, rounds } => embed::measure(target, notes, rounds).await,
        Measurement::EmbedSide { target, notes, tuning } => embed::one_side(target, notes, *tuning).await,
        #[cfg(feature = "senses")]
        Measurement::Search { target, notes } => search::measure(target, notes).await,
        #[cfg(feature = "senses")]
        Measurement::SearchSide { target, notes } => search::query(target, notes).await,
        #[cfg(feature = "senses")]
        Measurement::Picture { target, picture, rounds } => picture::measure(target, picture, rounds),
        #[cfg(feature = "senses")]
        Measurement::PictureSide { target, picture } => picture::one_side(target, picture).await,
        #[cfg(feature = "senses")]
        Measurement::Speech { target, recording } => speech::measure(target, recording).await,
        Measurement::Workload { target, depth } => {
            Ok(json!(workload::Workload::for_model(&target.model, depth.depth)?))
        }
        Measurement::TurnSide { target, options } => turn::one_side(target, options).await,
        Measurement::ResumeSide { target, role, folder } => resume::play(target, *role, folder).await,
    }
}
