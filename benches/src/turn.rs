//! From a request to its parsed call. Both sides have the same prompt, grammar and warm prefix.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentlib::eval::Suite;
use agentlib::store::Store;
use agentlib::{BoxError, EngineKind, Message, ModelProvider, RunConfig, RunEvent, Runner, SqliteStore, ToolCall};
use agentlib_core::decode::{Piece, TurnParser};
use agentlib_inference::Shortcuts;
use agentlib_inference::grammar::Grammars;
use agentlib_inference::prompt::Prompter;
use agentlib_models::gguf::Gguf;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::args::{Rounds, Shortcut, Target, TurnOptions};
use crate::baseline::Baseline;
use crate::cases;
use crate::conditions::Conditions;
use crate::support::{BASELINE, CONTEXT, median, median_ratio, milliseconds, peak_mib, with_embedder, word_for};

const MAX_TOKENS: usize = 256;
/// Computes the prefix and compiles the grammar, untimed.
const WARM_UP: &str = "Are you ready to help me?";

/// One process's way through the cases.
#[derive(Serialize, Deserialize)]
struct Side {
    ms: Vec<f64>,
    right: Vec<bool>,
    passes: usize,
    peak_mib: Option<f64>,
    joules: Option<f64>,
}

pub(crate) fn measure(target: &Target, options: &TurnOptions, rounds: &Rounds) -> Result<Value, BoxError> {
    let suite = cases::read(options.cases.as_deref())?;
    let cases = suite.cases();
    let mut words: Vec<OsString> = vec!["turn-side".into()];
    words.extend(options.cases.iter().flat_map(|path| ["--cases".into(), path.into()]));
    words.extend(options.embedder.iter().flat_map(|path| ["--embedder".into(), path.into()]));
    words.extend(options.without.iter().map(|shortcut| format!("--without={}", word_for(*shortcut)).into()));
    let engines = [&target.engine, BASELINE];
    let sides: Vec<Vec<Side>> = rounds.alternate(2, |side| target.with_engine(engines[side]).in_new_process(&words))?;

    let count = cases.len() as f64;
    let means = |side: usize| sides[side].iter().map(|round| round.ms.iter().sum::<f64>() / count);
    let right = |side: usize| sides[side].iter().map(|round| round.right.iter().filter(|right| **right).count()).min();
    // A battery counts in coarse steps, so all rounds go into one figure.
    let joules = |side: usize| {
        let all: Option<f64> = sides[side].iter().map(|round| round.joules).sum();
        all.filter(|all| *all > 0.0).map(|all| all / count / f64::from(rounds.pairs))
    };
    let requests = cases.iter().enumerate().map(|(index, case)| {
        let [ours, baseline] = [0, 1].map(|side| median(sides[side].iter().map(|round| round.ms[index])));
        json!({"ours_ms": ours, "baseline_ms": baseline, "right": sides[0][0].right[index], "prompt": case.prompt()})
    });
    Ok(json!({
        "requests": requests.collect::<Vec<_>>(),
        "ours_ms": median(means(0)),
        "baseline_ms": median(means(1)),
        "speedup": median_ratio(means(1), means(0)),
        "ours_joules": joules(0),
        "baseline_joules": joules(1),
        "ours_right": right(0),
        "baseline_right": right(1),
        "cases": cases.len(),
        "ours_passes": sides[0][0].passes as f64 / count,
        "baseline_passes": sides[1][0].passes as f64 / count,
        "peak_mib": sides[0][0].peak_mib,
    }))
}

pub(crate) async fn one_side(target: &Target, options: &TurnOptions) -> Result<Value, BoxError> {
    let cases = cases::read(options.cases.as_deref())?;
    if target.engine == BASELINE { baseline(target, &cases).await } else { ours(target, &cases, options).await }
}

/// `answer` gives the time, the call and the passes of the engine.
async fn each_case(
    cases: &Suite,
    mut answer: impl AsyncFnMut(&str) -> Result<(Duration, Option<ToolCall>, usize), BoxError>,
) -> Result<Value, BoxError> {
    answer(WARM_UP).await?;
    let mut side = Side { ms: Vec::new(), right: Vec::new(), passes: 0, peak_mib: None, joules: None };
    let before = Conditions::now();
    for case in cases.cases() {
        let (time, call, passes) = answer(case.prompt()).await?;
        side.ms.push(milliseconds(time));
        side.right.push(case.is_met_by(call.as_ref()));
        side.passes += passes;
    }
    Ok(json!(Side { peak_mib: peak_mib(), joules: before.joules_until(&Conditions::now()), ..side }))
}

/// A new run for each request, with its journal and its cache file.
async fn ours(target: &Target, cases: &Suite, options: &TurnOptions) -> Result<Value, BoxError> {
    let [forced, chosen, speculation, checks] =
        [Shortcut::Forced, Shortcut::Chosen, Shortcut::Speculation, Shortcut::Checks]
            .map(|each| !options.without.contains(&each));
    let model = with_embedder(target.open()?, options.embedder.as_deref())?.shortcuts(Shortcuts {
        forced,
        chosen,
        speculation,
    });
    let (model, folder) = (Arc::new(if checks { model } else { model.steering(false) }), tempfile::tempdir()?);
    let store = SqliteStore::open(folder.path())?;
    let config =
        RunConfig::new(cases.agent(), model.clone()).store(store.clone()).max_turns(1).max_tokens(MAX_TOKENS as u32);
    let config = config.check_calls(model.name(), checks);
    each_case(cases, async |prompt| {
        let (runner, mut called) = (Runner::start(config.clone()).await?, None);
        let start = Instant::now();
        let mut events = runner.send(prompt).await?;
        while let Some(event) = events.next().await {
            match event {
                RunEvent::ToolCalled(call) => {
                    called = Some((start.elapsed(), call));
                }
                RunEvent::Failed { error, .. } => return Err(error.into()),
                _ => {}
            }
        }
        let (time, call) = called.map_or((start.elapsed(), None), |(time, call)| (time, Some(call)));
        let id = runner.id().to_owned();
        runner.close().await?;
        store.delete(&id)?;
        Ok((time, call, model.take_tally().passes))
    })
    .await
}

async fn baseline(target: &Target, cases: &Suite) -> Result<Value, BoxError> {
    let model = Baseline::load(&target.model)?;
    let (mut baseline, gguf) = (Baseline::new(&model, target.threads)?, Arc::new(Gguf::open(&target.model)?));
    let vocabulary = EngineKind::Auto.load(&gguf)?.vocabulary();
    let prompter = Prompter::new(gguf.string("tokenizer.chat_template"), vocabulary.clone(), false)?;
    let (mut grammars, mut request) =
        (Grammars::new(vocabulary.clone(), prompter.dialect()), cases.request(&cases.cases()[0]));
    each_case(cases, async |prompt| {
        let start = Instant::now();
        request.messages = Arc::new(vec![Message::user(prompt)]);
        let constraint = grammars.turn(&request)?.ok_or("there is no grammar")?;
        let tokens = baseline.constrained(&prompter.prompt(&request, CONTEXT)?.tokens, constraint, MAX_TOKENS)?;
        let (mut bytes, mut pieces) = (Vec::new(), Vec::new());
        tokens.iter().for_each(|token| vocabulary.piece(*token, &mut bytes));
        TurnParser::new(true, false).push(&String::from_utf8_lossy(&bytes), &mut pieces);
        let call = pieces.into_iter().find_map(|piece| {
            if let Piece::Call(name, arguments) = piece { Some(ToolCall::new("1.0", name, arguments)) } else { None }
        });
        Ok((start.elapsed(), call, tokens.len()))
    })
    .await
}
