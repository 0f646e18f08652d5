//! A model's score on questions of the Berkeley Function Calling Leaderboard, with three degrees of help.

mod questions;

use std::path::PathBuf;
use std::sync::Arc;

use agentlib::eval::Suite;
use agentlib::provider::{ModelEvent, ModelRequest};
use agentlib::{BoxError, LocalModel, Message, ModelProvider, ToolSpec};
use clap::{Args, ValueEnum, value_parser};
use futures_util::StreamExt;
use questions::Question;
use serde_json::{Value, json};

use crate::args::Target;
use crate::support::{with_embedder, word_for};

/// Each category, and whether its questions call for a tool.
const CATEGORIES: [(&str, bool); 3] = [("simple_python", true), ("multiple", true), ("irrelevance", false)];
const MAX_TOKENS: u32 = 128;

#[derive(Args)]
pub(crate) struct Options {
    /// The folder `bfcl_eval/data` of the `bfcl-eval` wheel
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// So many questions of each category, evenly spaced
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u16).range(1..))]
    each: u16,
    /// Start at this question, to get another sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    #[arg(long, value_delimiter = ',', default_value = "plain,grammar,full")]
    modes: Vec<Mode>,
    /// The GGUF file of an embedder, by which the model chooses tools
    #[arg(long, value_name = "FILE")]
    embedder: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// The tools are described, and the model writes what it likes
    Plain,
    /// A grammar makes it write a valid call
    Grammar,
    /// As an app gets it: the model need not call, and its calls are checked
    Full,
}

pub(crate) async fn measure(target: &Target, options: &Options) -> Result<Value, BoxError> {
    let mut rows = Vec::new();
    for &mode in &options.modes {
        let model = with_embedder(target.open()?, options.embedder.as_deref())?;
        let model = if mode == Mode::Full { model } else { model.steering(false) };
        // A model that must call gets no question right that wants no call.
        for (category, calls) in CATEGORIES.into_iter().filter(|(_, calls)| *calls || mode != Mode::Grammar) {
            let all = questions::read(&options.data, category, calls)?;
            let (each, mut asked, mut right) = (usize::from(options.each), 0, 0);
            for question in all.iter().skip(options.offset).step_by((all.len() / each).max(1)).take(each) {
                let call = first_call(&model, question, mode).await?;
                (asked, right) = (asked + 1, right + usize::from(question.accepts(call.as_ref())));
            }
            rows.push(json!({"mode": word_for(mode), "category": category, "questions": asked, "right": right}));
        }
    }
    Ok(json!({"scores": rows}))
}

async fn first_call(model: &LocalModel, question: &Question, mode: Mode) -> Result<Option<(String, Value)>, BoxError> {
    if mode == Mode::Full {
        let tool = |tool: &ToolSpec| json!({"name": tool.name, "description": tool.description, "schema": tool.schema});
        let tools: Vec<_> = question.tools.iter().map(tool).collect();
        let (suite, mut call) = (json!({"tools": tools, "cases": [{"prompt": question.prompt, "expect": null}]}), None);
        Suite::from_json(&suite.to_string())?
            .max_tokens(MAX_TOKENS)
            .run(model, |verdict| call = verdict.call.clone())
            .await?;
        return Ok(call.map(|call| (call.name, call.arguments)));
    }
    let mut request = ModelRequest::default();
    (request.messages, request.max_tokens) = (Arc::new(vec![Message::user(&question.prompt)]), Some(MAX_TOKENS));
    match mode {
        Mode::Plain => request.instructions = plain_instructions(&question.tools),
        _ => (request.tools, request.must_call) = (question.tools.clone().into(), true),
    }
    let (mut events, mut text) = (model.stream(request), String::new());
    while let Some(event) = events.next().await {
        match event? {
            ModelEvent::Call { name, arguments } => return Ok(Some((name, arguments))),
            ModelEvent::Text(more) => text += &more,
            _ => {}
        }
    }
    Ok(text.match_indices('{').filter(|_| mode == Mode::Plain).find_map(|(start, _)| {
        let call: Value = serde_json::Deserializer::from_str(&text[start..]).into_iter().next()?.ok()?;
        Some((call["name"].as_str()?.into(), call.get("arguments").or(call.get("parameters"))?.clone()))
    }))
}

fn plain_instructions(tools: &[ToolSpec]) -> String {
    let line = |tool: &ToolSpec| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    let lines: String = tools.iter().map(|tool| format!("{}\n", line(tool))).collect();
    format!(
        "You have these tools:\n{lines}To use one, reply only with {{\"name\": NAME, \"arguments\": ARGUMENTS}}. If none fits, say so."
    )
}
