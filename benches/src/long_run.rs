//! A conversation with tools that outgrows its context many times over.

use std::time::Instant;

use agentlib::*;

use crate::args::Target;
use crate::support::{median, memory_mib, milliseconds, peak_mib};

const CITIES: [&str; 7] = ["Oslo", "Lima", "Cairo", "Hanoi", "Quito", "Perth", "Turin"];
const THINGS: [&str; 5] = ["milk", "stamps", "a lamp", "rice", "batteries"];
const ANSWER_TOKENS: u32 = 48;

/// What one message cost.
struct Turn {
    ms: f64,
    usage: Usage,
    compactions: usize,
    resident_mib: Option<f64>,
}

pub(crate) async fn measure(target: &Target, turns: u32, context: u32) -> Result<Value, BoxError> {
    let (folder, model) = (tempfile::tempdir()?, target.open()?.context(context));
    let config = RunConfig::new(agent(), model).store(SqliteStore::open(folder.path())?).max_tokens(ANSWER_TOKENS);
    let mut figures = json!({"turns": turns, "context": context});
    // With time to prewarm, as while a user types, and without.
    for (name, pauses) in [("at_once", false), ("prewarmed", true)] {
        let runner = Runner::start(config.clone()).await?;
        let mut all = Vec::new();
        for index in 0..turns as usize {
            if pauses || index == 0 {
                runner.prewarm().await?;
            }
            all.push(turn(&runner, index).await?);
        }
        runner.close().await?;
        // The context is still filling in the first fifth.
        let fifths: Vec<_> = all.chunks(all.len().div_ceil(5)).collect();
        figures[name] = fifths.iter().enumerate().map(|(index, turns)| row(index + 1, turns)).collect();
    }
    figures["peak_mib"] = json!(peak_mib());
    Ok(figures)
}

fn row(fifth: usize, turns: &[Turn]) -> Value {
    let mean = |of: fn(&Turn) -> f64| turns.iter().map(of).sum::<f64>() / turns.len() as f64;
    json!({
        "fifth": fifth,
        "median_ms": median(turns.iter().map(|turn| turn.ms)),
        "mean_ms": mean(|turn| turn.ms),
        "worst_ms": turns.iter().map(|turn| turn.ms).fold(0.0, f64::max),
        "uncached_tokens": mean(|turn| (turn.usage.input_tokens - turn.usage.cached_tokens) as f64),
        "waited_for_compaction": turns.iter().map(|turn| turn.compactions).sum::<usize>(),
        "resident_mib": turns.last().and_then(|turn| turn.resident_mib),
    })
}

async fn turn(runner: &Runner, index: usize) -> Result<Turn, BoxError> {
    let text = match index % 2 {
        0 => format!("What is the weather in {}?", CITIES[index / 2 % CITIES.len()]),
        _ => format!("Note that I need {}", THINGS[index / 2 % THINGS.len()]),
    };
    let (start, mut compactions) = (Instant::now(), 0);
    let mut events = runner.send(text).await?;
    loop {
        match events.next().await.ok_or(Error::Closed)? {
            RunEvent::Compacted { .. } => compactions += 1,
            RunEvent::Finished { usage, .. } => {
                let ms = milliseconds(start.elapsed());
                return Ok(Turn { ms, usage, compactions, resident_mib: memory_mib("status", "VmRSS") });
            }
            RunEvent::Failed { error, .. } => return Err(format!("turn {index} failed: {error}").into()),
            _ => {}
        }
    }
}

fn agent() -> AgentSpec {
    let schema = |field| Schema::object([(field, Schema::string())]);
    let weather = tool("weather.get", "Get the weather in a city.", schema("city"), |arguments, _| async move {
        Ok(format!(
            "It is sunny in {}, with a light wind from the west and no rain before the weekend.",
            arguments["city"]
        ))
    });
    let note = tool("notes.add", "Save a note.", schema("text"), |arguments, context| async move {
        context.vfs().append("notes", format!("{}\n", arguments["text"])).await?;
        Ok("Saved.")
    });
    let rain =
        Example::new("Is it raining in Paris?", json!({"city": "Paris"})).outcome("It is dry.", "No, it is dry.");
    let eggs = Example::new("Note that I need eggs", json!({"text": "I need eggs"})).outcome("Saved.", "I noted it.");
    let tools = [weather.example(rain), note.example(eggs)].map(|tool| tool.idempotent(true));
    tools.into_iter().fold(AgentSpec::new("bench", "You are a helpful assistant."), AgentSpec::tool)
}
