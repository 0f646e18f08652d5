//! Sh beside bash and GNU's commands, on the same files.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use agentlib::testing::{ScriptedProvider, ScriptedTurn};
use agentlib::vfs::FolderMount;
use agentlib::{AgentSpec, BoxError, BoxFuture, Role, RunConfig, Runner, Sh, Tool, ToolContext, ToolError, ToolSpec};
use serde_json::{Value, json};

use crate::args::Rounds;
use crate::support::{complaint, median, median_ratio, milliseconds, peak_mib};

const SMALL_BYTES: usize = 4_000;
const MEDIUM_BYTES: usize = 20_000_000;
const LARGE_BYTES: usize = 50_000_000;
/// A round of a short script is the median of so many runs.
const SHORT_RUNS: usize = 41;
/// bash runs these with mawk, the fastest of the common awks, if that is there.
const AWK_PROGRAMS: [(&str, &str); 7] = [
    ("awk_sum", "'{ sum += $4 } END { print sum / NR }' medium.log"),
    ("awk_filter", "-F, '$2 == \"ERROR\" && /items.*7 ms/ { print $1, $3 }' medium.log | wc"),
    ("awk_group", "-F, '{ n[$3]++ } END { for (user in n) print user, n[user] }' medium.log | sort | tail -1"),
    ("awk_rewrite", "-F, -v OFS=, '{ $2 = tolower($2); sub(/user/, \"#\", $3); print }' medium.log | wc -c"),
    (
        "awk_report",
        "-F, '{ split($5, w, \" \"); printf \"%-8s %6.2f\\n\", substr($3, 5), w[4] / 7 }' medium.log | wc -c",
    ),
    ("awk_loop", "'BEGIN { for (i = 0; i < 3e6; i++) if (i % 3) sum += i / 2; printf \"%.1f\", sum }'"),
    ("awk_calls", "'function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } BEGIN { print f(28) }'"),
];

pub(crate) async fn measure(rounds: &Rounds) -> Result<Value, BoxError> {
    let folder = tempfile::tempdir()?;
    write_log(&folder.path().join("small.log"), SMALL_BYTES)?;
    write_log(&folder.path().join("large.log"), LARGE_BYTES)?;
    let bench = Bench::new(folder.path()).await?;
    let mut figures = json!({
        "small": bench.compare("grep ERROR small.log | cut -d, -f3 | wc -c", SHORT_RUNS, rounds).await?,
        "small_sort": bench.compare("cut -d, -f3 small.log | sort | uniq -c", SHORT_RUNS, rounds).await?,
        "small_regex": bench.compare("grep -E '(ERROR|WARN),user[0-9]+' small.log | cut -d, -f3 | wc -c", SHORT_RUNS, rounds).await?,
    });
    let before = peak_mib();
    figures["large"] = bench.compare("grep ERROR large.log | cut -d, -f3 | wc", 1, rounds).await?;
    figures["large_every_line"] = bench.compare("grep user large.log | cut -d, -f3,5 | wc", 1, rounds).await?;
    figures["large_regex"] =
        bench.compare("grep -E '(ERROR|WARN),user[0-9]*7,' large.log | cut -d, -f3 | wc", 1, rounds).await?;
    figures["large_peak_growth_mib"] = json!(peak_mib().zip(before).map(|(after, before)| after - before));
    write_log(&folder.path().join("medium.log"), MEDIUM_BYTES)?;
    for (name, arguments) in AWK_PROGRAMS {
        let script = format!("command -v mawk > /dev/null && awk() {{ mawk \"$@\"; }}; awk {arguments}");
        figures[name] = bench.compare(&script, 1, rounds).await?;
    }
    Ok(figures)
}

struct Bench<'a> {
    folder: &'a Path,
    runner: Runner,
    last_call_ms: Arc<Mutex<f64>>,
}

impl<'a> Bench<'a> {
    async fn new(folder: &'a Path) -> Result<Self, BoxError> {
        let model = ScriptedProvider::from_fn(|request| match request.messages.last() {
            Some(message) if message.role() == Role::User => {
                ScriptedTurn::call("sh", json!({"script": message.text()}))
            }
            last => ScriptedTurn::text(
                last.iter().flat_map(|message| message.results()).map(|result| &*result.output).collect::<String>(),
            ),
        });
        let last_call_ms = Arc::default();
        let agent = AgentSpec::new("bench", "").tool(Timed(Sh::new(), Arc::clone(&last_call_ms)));
        let config = RunConfig::new(agent, model.unlogged()).mount("/workspace", FolderMount::open(folder)?);
        Ok(Self { folder, runner: Runner::start(config).await?, last_call_ms })
    }

    async fn compare(&self, script: &str, runs: usize, rounds: &Rounds) -> Result<Value, BoxError> {
        let (mut times, mut outputs) = ([Vec::new(), Vec::new()], [String::new(), String::new()]);
        for side in rounds.order(2) {
            let mut round = Vec::new();
            for _ in 0..runs {
                let time;
                (time, outputs[side]) = if side == 0 { self.ours(script).await? } else { self.bash(script)? };
                round.push(time);
            }
            times[side].push(median(round));
        }
        if outputs[0] != outputs[1] {
            return Err(format!("`{script}` gave {:?}, and in bash {:?}", outputs[0], outputs[1]).into());
        }
        let [ours, bash] = times;
        Ok(
            json!({"ours_ms": median(ours.clone()), "bash_ms": median(bash.clone()), "speedup": median_ratio(bash, ours)}),
        )
    }

    async fn ours(&self, script: &str) -> Result<(f64, String), BoxError> {
        let output = self.runner.ask(script).await?;
        Ok((*self.last_call_ms.lock().unwrap_or_else(PoisonError::into_inner), output))
    }

    /// In the C locale, where GNU's commands are fastest.
    fn bash(&self, script: &str) -> Result<(f64, String), BoxError> {
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.folder).env("LC_ALL", "C");
        let start = Instant::now();
        let output = command.output().map_err(|error| format!("bash: {error}"))?;
        let time = milliseconds(start.elapsed());
        if output.status.success() { Ok((time, String::from_utf8(output.stdout)?)) } else { Err(complaint(&output)) }
    }
}

/// Notes the time from a call's start to its result.
struct Timed(Sh, Arc<Mutex<f64>>);

impl Tool for Timed {
    fn spec(&self) -> ToolSpec {
        self.0.spec()
    }

    fn execute(&self, arguments: Value, context: ToolContext) -> BoxFuture<'static, Result<String, ToolError>> {
        let (start, time) = (Instant::now(), self.1.clone());
        let running = self.0.execute(arguments, context);
        Box::pin(async move {
            let outcome = running.await;
            *time.lock().unwrap_or_else(PoisonError::into_inner) = milliseconds(start.elapsed());
            outcome
        })
    }
}

/// Lines of about 75 bytes, of which a fifth are errors.
fn write_log(path: &Path, bytes: usize) -> Result<(), BoxError> {
    let (mut file, mut random, mut written) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1), 0);
    while written < bytes {
        let level = ["INFO", "INFO", "DEBUG", "WARN", "ERROR"][random.usize(..5)];
        let (time, user, item, took) = (1_700_000_000 + written, random.u32(..500), random.u32(..), random.u32(..900));
        let line = format!("{time},{level},user{user},/api/items/{item},the request took {took} ms\n");
        file.write_all(line.as_bytes())?;
        written += line.len();
    }
    Ok(file.into_inner()?.sync_all()?)
}
