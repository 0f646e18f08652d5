//! Each kind of job at its usual size and at ten times that. `docs/limits.md` has the figures.

mod cost;
mod files;
mod runs;
mod texts;

use std::path::PathBuf;

use agentlib::BoxError;
use clap::Args;
use cost::Cost;
pub use cost::CountingAllocator;
use serde_json::{Map, Value, json};

use crate::args::Rounds;
use crate::support::{median, median_ratio};

/// Each job's name, which says what is counted, and its usual size.
const JOBS: &[(&str, usize)] = &[
    ("message_bytes", 200_000),
    ("answer_words", 5_000),
    ("requests", 100),
    ("reopened_requests", 100),
    ("moved_requests", 100),
    ("calls_in_a_turn", 12),
    ("child_calls", 900),
    ("child_calls_at_once", 100),
    ("tools", 100),
    ("hooks", 20),
    ("output_bytes", 200_000),
    ("snapshots", 1_000),
    ("files_of_one_call", 900),
    ("calls_that_write", 200),
    ("appending_calls", 200),
    ("mounted_files", 200),
    ("local_only_files", 200),
    ("skills", 25),
    ("argument_bytes", 200_000),
    ("cloud_events", 5_000),
    ("tokenized_bytes", 50_000),
    ("sh_script_lines", 1_000),
    ("sh_piped_lines", 50_000),
    ("sh_sorted_lines", 10_000),
    ("sh_jq_items", 5_000),
    ("sh_array_items", 2_000),
];

#[derive(Args)]
pub(crate) struct Options {
    /// The jobs to run [default: all]
    jobs: Vec<String>,
    /// A GGUF file, for its tokenizer
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    #[command(flatten)]
    rounds: Rounds,
}

pub(crate) async fn measure(options: &Options) -> Result<Value, BoxError> {
    if let Some(unknown) = options.jobs.iter().find(|wanted| JOBS.iter().all(|(name, _)| name != wanted)) {
        let names: Vec<_> = JOBS.iter().map(|(name, _)| *name).collect();
        return Err(format!("there is no job {unknown:?}; use one of {}", names.join(", ")).into());
    }
    let mut figures = Map::new();
    for &(name, size) in
        JOBS.iter().filter(|(name, _)| options.jobs.is_empty() || options.jobs.contains(&(*name).into()))
    {
        let job = async |size| run(name, size, options).await.map_err(|error| format!("{name} of {size}: {error}"));
        // What a process does only once must not count.
        job(size).await?;
        let mut costs = [Vec::new(), Vec::new()];
        for side in options.rounds.order(2) {
            options.rounds.cool_down.wait();
            costs[side].push(job([size, 10 * size][side]).await?);
        }
        let [usual, tenfold] = &costs;
        let ratio = |of: fn(&Cost) -> f64| median_ratio(tenfold.iter().map(of), usual.iter().map(of));
        let row = json!({
            "size": size,
            "cpu_ms": median(usual.iter().map(|cost| cost.cpu_ms)),
            "cpu_ratio": ratio(|cost| cost.cpu_ms),
            "peak_mib": median(usual.iter().map(|cost| cost.peak_mib)),
            "peak_ratio": ratio(|cost| cost.peak_mib),
        });
        figures.insert(name.into(), row);
    }
    Ok(figures.into())
}

async fn run(name: &str, size: usize, options: &Options) -> Result<Cost, BoxError> {
    match name {
        "message_bytes" => runs::message(size).await,
        "answer_words" => runs::answer(size).await,
        "requests" => runs::requests(size).await,
        "reopened_requests" => runs::reopening(size).await,
        "moved_requests" => runs::moving(size).await,
        "calls_in_a_turn" => runs::calls(size).await,
        "child_calls" => runs::child_calls(size, 1).await,
        "child_calls_at_once" => runs::child_calls(size, size).await,
        "tools" => runs::tools(size).await,
        "hooks" => runs::hooks(size).await,
        "output_bytes" => runs::output(size).await,
        "snapshots" => runs::snapshots(size).await,
        "files_of_one_call" => files::of_one_call(size).await,
        "calls_that_write" => files::of_many_calls(size, size).await,
        "appending_calls" => files::of_many_calls(size, 1).await,
        "mounted_files" => files::mounted(size, false).await,
        "local_only_files" => files::mounted(size, true).await,
        "skills" => files::skills(size).await,
        "argument_bytes" => texts::arguments(size).await,
        "cloud_events" => texts::cloud_events(size).await,
        "tokenized_bytes" => texts::tokens(size, &options.model).await,
        "sh_script_lines" => texts::script(size, "n=$((n + 1))\n".repeat(size) + "echo $n").await,
        "sh_piped_lines" => texts::script(size, "seq $N | sed s/1/a,/ | cut -d, -f1 | grep . | wc -l").await,
        "sh_sorted_lines" => texts::script(size, "seq $N | sort -r | uniq -c | wc -l").await,
        "sh_jq_items" => {
            texts::script(size, r#"seq $N | jq -s 'map({"k\(.)": [.]}) | add | [.[]] | add | length'"#).await
        }
        _ => texts::script(
            size,
            "while ((${#a[@]} < N)); do a+=(x); done; set -- ${a[@]}; while (($#)); do shift; ((++n)); done; echo $n",
        )
        .await,
    }
}

/// A job that went wrong has measured nothing.
fn check<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Result<(), BoxError> {
    if found == expected { Ok(()) } else { Err(format!("it gave {:.200}", format!("{found:?}")).into()) }
}
