//! From the start of a process to the next token of a run that was killed in mid-answer.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use agentlib::{AgentSpec, BoxError, Events, RunConfig, RunEvent, Runner, Sampling, SqliteStore};
use agentlib_models::packed::Packed;
use clap::ValueEnum;
use serde_json::{Value, json};

use crate::args::{Rounds, Target};
use crate::baseline::Baseline;
use crate::support::{complaint, median, median_ratio, milliseconds, peak_mib, word_for};
use crate::workload::{Prompt, Workload};

/// Half a block of the cache, which is what a kill loses on average.
const TOKENS_BEFORE_THE_KILL: usize = 16;
const PROMPT: &str = "prompt.json";
const SESSION: &str = "session";

/// What a process does before it reports and is killed.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Role {
    /// Starts the run.
    Victim,
    /// Reopens it.
    Heir,
    /// The baseline writes its session file.
    Saver,
    /// The baseline reads that file.
    Restorer,
    /// The baseline computes the prompt again.
    Prefiller,
}

pub(crate) fn measure(target: &Target, history: usize, rounds: &Rounds) -> Result<Value, BoxError> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    fs::write(folder.join(PROMPT), json!(Workload::from_new_process(target, Some(history))?.deep).to_string())?;
    time(target, Role::Victim, folder)?;
    time(target, Role::Saver, folder)?;
    // Writing back must not run beside the measurements.
    each_file(folder, &|file| file.sync_all())?;

    let roles = [Role::Heir, Role::Restorer, Role::Prefiller];
    let warm = rounds.alternate(3, |side| time(target, roles[side], folder))?;
    let cold = rounds.alternate(2, |side| {
        let packed = Some(Packed::beside(&target.model)).filter(|path| path.exists());
        [folder, &target.model]
            .into_iter()
            .chain(packed.as_deref())
            .try_for_each(|path| each_file(path, &drop_from_page_cache))?;
        time(target, roles[side], folder)
    })?;
    let times = |side: &[(f64, f64)]| side.iter().map(|(time, _)| *time).collect::<Vec<_>>();
    let against = |ours: &[(f64, f64)], baseline: &[(f64, f64)]| json!({"ours_ms": median(times(ours)), "baseline_ms": median(times(baseline)), "speedup": median_ratio(times(baseline), times(ours))});
    Ok(json!({
        "history": history,
        "prefill_again": against(&warm[0], &warm[2]),
        "session_file": against(&warm[0], &warm[1]),
        "session_file_cold": cfg!(target_os = "linux").then(|| against(&cold[0], &cold[1])),
        "peak_mib": warm[0][0].1,
    }))
}

/// The milliseconds until a new process reports its token, and its peak memory.
fn time(target: &Target, role: Role, folder: &Path) -> Result<(f64, f64), BoxError> {
    let mut command = target.command(&["resume-side".into(), word_for(role).into(), folder.into()])?;
    let (start, mut line) = (Instant::now(), String::new());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    BufReader::new(child.stdout.as_mut().ok_or("no pipe")?).read_line(&mut line)?;
    let time = milliseconds(start.elapsed());
    child.kill()?;
    let output = child.wait_with_output()?;
    Ok((time, line.trim().parse().map_err(|_| complaint(&output))?))
}

pub(crate) async fn play(target: &Target, role: Role, folder: &Path) -> Result<Value, BoxError> {
    let prompt = || Ok::<Prompt, BoxError>(serde_json::from_slice(&fs::read(folder.join(PROMPT))?)?);
    let config = || {
        let mut sampling = Sampling::default();
        sampling.min_tokens = u32::MAX;
        let config =
            RunConfig::new(AgentSpec::new("bench", ""), target.open()?).store(SqliteStore::open(folder.join("store"))?);
        Ok::<_, BoxError>(config.run_id("bench").sampling(sampling))
    };
    match role {
        Role::Victim => {
            let runner = Runner::start(config()?).await?;
            report_after(0, TOKENS_BEFORE_THE_KILL, runner.send(prompt()?.text).await?).await?;
        }
        Role::Heir => {
            let runner = Runner::reopen("bench", config()?).await?;
            let replayed = runner.serialize_state()?.draft_mut().text.len();
            report_after(replayed, 1, runner.events().await?).await?;
        }
        Role::Saver | Role::Restorer | Role::Prefiller => {
            let (model, tokens) = (Baseline::load(&target.model)?, prompt()?.tokens);
            let mut baseline = Baseline::new(&model, target.threads)?;
            if matches!(role, Role::Restorer) {
                baseline.restore(&folder.join(SESSION))?;
            }
            baseline.generate(&tokens, 1)?;
            if matches!(role, Role::Saver) {
                baseline.save(&folder.join(SESSION))?;
            }
            report();
        }
    }
    Ok(Value::Null)
}

/// Counts the deltas that go beyond the first `replayed` bytes, which are the draft's.
async fn report_after(mut replayed: usize, mut deltas: usize, mut events: Events) -> Result<(), BoxError> {
    while let Some(event) = events.next().await {
        match event {
            RunEvent::TextDelta { text, .. } if text.len() <= replayed => replayed -= text.len(),
            RunEvent::TextDelta { .. } if deltas > 0 => {
                (replayed, deltas) = (0, deltas - 1);
                if deltas == 0 {
                    report();
                }
            }
            RunEvent::TurnReset | RunEvent::Failed { .. } | RunEvent::Finished { .. } => {
                return Err(format!("the turn did not go as planned: {event:?}").into());
            }
            _ => {}
        }
    }
    Ok(())
}

fn report() {
    println!("{}", peak_mib().unwrap_or(f64::NAN));
}

fn each_file(path: &Path, work: &dyn Fn(&File) -> std::io::Result<()>) -> std::io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| each_file(&entry?.path(), work))
    } else {
        work(&File::open(path)?)
    }
}

fn drop_from_page_cache(file: &File) -> std::io::Result<()> {
    file.sync_all()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}
