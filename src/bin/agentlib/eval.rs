//! `agentlib eval`.

use std::io::{self, Write};

use agentlib::eval::{Score, Suite, TaskScore, TaskVerdict, Verdict};
use agentlib::{AgentSpec, RunConfig, json};

use crate::args::{EvalFlags, Global, Policy};
use crate::failure::Failure;
use crate::output::Output;
use crate::{input, setup};

pub(crate) async fn run(global: &Global, flags: EvalFlags, output: &mut Output) -> Result<(), Failure> {
    let text = input::read_text(&flags.file)?;
    let path = flags.file.display();
    let mut suite = Suite::from_json(&text).map_err(|error| input::wrong(&flags.file, error))?;
    for field in suite.unknown_fields() {
        writeln!(io::stderr(), "warning: {path}: the field {field:?} is unknown, and is ignored").ok();
    }
    let (listed, sampling) = setup::models(global, &flags.models, &flags.generation).await?;
    // Single calls go to each model without a route.
    if (global.offline || matches!(flags.models.route, Some(Policy::LocalOnly)))
        && let Some(remote) = listed.providers.iter().find(|model| !model.capabilities().on_device)
    {
        let advice = "leave it out, or leave out --offline and --route local-only";
        return Err(Failure::usage(format!("{} is not on the device; {advice}", remote.name())));
    }
    suite = flags.generation.max_tokens.into_iter().fold(suite.sampling(sampling), Suite::max_tokens);

    if suite.has_tasks() && flags.models.route.is_some() {
        return run_tasks(&suite, "the route", |agent| listed.config(agent, global, &flags.models), output).await;
    }
    for model in &listed.providers {
        if suite.has_tasks() {
            run_tasks(&suite, model.name(), |agent| RunConfig::new(agent, model.clone()), output).await?;
        }
        if suite.cases().is_empty() {
            model.unload().await;
            continue;
        }
        let mut written = Ok(());
        let report = |verdict: &Verdict| {
            if written.is_ok() {
                written = show(verdict, output);
            }
        };
        let score @ Score { cases, valid, right, median_ms, .. } = suite.run(&**model, report).await?;
        written?;
        let (name, percent) = (model.name(), score.accuracy() * 100.0);
        output.item(
            json!({"type": "score", "model": name, "cases": cases, "valid": valid, "right": right, "median_ms": median_ms}),
            format!("{name}: {right} of {cases} right ({percent:.0}%), {valid} valid, median {median_ms:.0} ms"),
        )?;
        model.unload().await;
    }
    Ok(())
}

async fn run_tasks(
    suite: &Suite,
    name: &str,
    configure: impl Fn(AgentSpec) -> RunConfig,
    output: &mut Output,
) -> Result<(), Failure> {
    let mut written = Ok(());
    let report = |verdict: &TaskVerdict| {
        if written.is_ok() {
            written = show_task(verdict, output);
        }
    };
    let score = suite.run_tasks(configure, report).await?;
    written?;
    let TaskScore { tasks, done, wrong_actions, wrong_by_kind, done_by_kind, providers, .. } = &score;
    let mut lines: Vec<_> =
        done_by_kind.iter().map(|(kind, [done, all])| format!("  {kind}: {done} of {all} done")).collect();
    lines.extend(wrong_by_kind.iter().map(|(kind, count)| format!("  wrong actions, {kind}: {count}")));
    lines.extend(
        providers.iter().filter(|_| providers.len() > 1).map(|(name, turns)| format!("  turns of {name}: {turns}")),
    );
    lines.push(format!("{name}: {done} of {tasks} tasks done, {wrong_actions} wrong actions"));
    let mut line = json!(score);
    (line["type"], line["model"]) = ("score".into(), name.into());
    Ok(output.item(line, lines.join("\n"))?)
}

/// A failure is shown with all that happened.
fn show_task(verdict: &TaskVerdict, output: &mut Output) -> io::Result<()> {
    let TaskVerdict { id, turns, done, calls, wrong, doubts, errors, reply, problems, .. } = verdict;
    let mut lines = vec![format!("{} {id}: {}", if *done { "done  " } else { "FAILED" }, turns.join(" / "))];
    if !done {
        lines.extend(calls.iter().map(|call| match wrong.iter().find(|wrong| wrong.call.id == call.id) {
            Some(wrong) => format!("WRONG ({}) {} {}", wrong.kind, call.name, call.arguments),
            None => format!("called {} {}", call.name, call.arguments),
        }));
        lines
            .extend(doubts.iter().map(|doubt| format!("doubted {} {}: {}", doubt.name, doubt.arguments, doubt.reason)));
        lines.extend(errors.iter().map(|error| format!("was told {:.200}", error.replace('\n', " "))));
        lines.push(format!("replied {:.200}", reply.replace('\n', " ")));
        lines.extend(problems.iter().cloned());
    }
    let mut line = json!(verdict);
    line["type"] = "task".into();
    output.item(line, lines.join("\n         "))
}

fn show(verdict: &Verdict, output: &mut Output) -> io::Result<()> {
    let mut line = json!(verdict);
    line["type"] = "case".into();
    let outcome = match (&verdict.problem, &verdict.call) {
        (Some(problem), _) => problem.clone(),
        (None, Some(call)) => format!("{} {}", call.name, call.arguments),
        (None, None) => format!("no call: {:.80}", verdict.text.lines().next().unwrap_or_default()),
    };
    let doubts =
        verdict.doubts.iter().map(|doubt| format!(" (doubted {} {}: {})", doubt.name, doubt.arguments, doubt.reason));
    let outcome = outcome + &doubts.collect::<String>();
    output.item(line, format!("{} {} -> {outcome}", if verdict.right { "right" } else { "WRONG" }, verdict.prompt))
}
