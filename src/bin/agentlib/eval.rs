//! `agentlib eval`.

use std::io::{self, Write};

use agentlib::eval::{Score, Suite, Verdict};
use agentlib::json;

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
    // No route stands between a suite and its models.
    if (global.offline || matches!(flags.models.route, Some(Policy::LocalOnly)))
        && let Some(remote) = listed.providers.iter().find(|model| !model.capabilities().on_device)
    {
        let advice = "leave it out, or leave out --offline and --route local-only";
        return Err(Failure::usage(format!("{} is not on the device; {advice}", remote.name())));
    }
    suite = flags.generation.max_tokens.into_iter().fold(suite.sampling(sampling), Suite::max_tokens);

    for model in &listed.providers {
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

fn show(verdict: &Verdict, output: &mut Output) -> io::Result<()> {
    let mut line = json!(verdict);
    line["type"] = "case".into();
    let outcome = match (&verdict.problem, &verdict.call) {
        (Some(problem), _) => problem.clone(),
        (None, Some(call)) => format!("{} {}", call.name, call.arguments),
        (None, None) => format!("no call: {:.80}", verdict.text.lines().next().unwrap_or_default()),
    };
    output.item(line, format!("{} {} -> {outcome}", if verdict.right { "right" } else { "WRONG" }, verdict.prompt))
}
