//! The app's tools and commands.

use agentlib_core::tool::{Exposure, ToolSpec};
use agentlib_core::vfs::text::without_mark;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::{Context, arguments};
use crate::Stop;
use crate::prelude::*;
use crate::run::{Halt, Result, take_turns};
use crate::text::encode;

/// A call's arguments go into the journal.
const MAX_ARGUMENT_BYTES: usize = 4 << 20;

pub(super) async fn call(tool: &ToolSpec, context: &mut Context<'_>, words: &[String]) -> Result<()> {
    let words = words.iter().map(|word| text_of(&encode(word))).collect::<Result<Vec<_>>>()?;
    let is_command = tool.exposure == Exposure::Command;
    // The input of a loop around it is not its own, unless it would otherwise have nothing.
    let reads = context.io.piped || (words.is_empty() && !is_command && arguments::required(tool).next().is_some());
    let input = if reads { text_of(&context.io.input.read_all(context.world()).await?)? } else { String::new() };
    if input.len() + words.iter().map(String::len).sum::<usize>() > MAX_ARGUMENT_BYTES {
        return Err(Halt::failed("its arguments and input are over 4 MiB; give it less at a time"));
    }
    let arguments = match is_command {
        true => json!({"args": words, "stdin": input}),
        false => {
            let Some(flags) = arguments::from_words(tool, &words)? else {
                return context.write(arguments::help(tool).into()).await;
            };
            let mut arguments = object_in(&input)?;
            arguments.extend(flags);
            arguments.into()
        }
    };

    let world = context.world().clone();
    let limit = world.meter.limits.calls;
    if world.calls.replace(world.calls.get().saturating_add(1)) >= limit {
        return Err(Stop::Limit(format!("it made more than {limit} calls of tools")).into());
    }
    let mut output = world.meter.host.call(&tool.name, arguments)?.map_err(Halt::failed)?;
    if !is_command {
        let is_json = serde_json::from_str::<IgnoredAny>(&output).is_ok();
        output = if is_json { output.trim().into() } else { Value::from(output).to_string() } + "\n";
    }
    context.write(output.into()).await?;
    // A reader that has had enough can then end a loop of calls.
    take_turns().await;
    Ok(())
}

fn text_of(bytes: &[u8]) -> Result<String> {
    str::from_utf8(bytes)
        .map(String::from)
        .map_err(|_| Halt::failed("it takes only UTF-8 text; save the file as UTF-8"))
}

fn object_in(input: &str) -> Result<Map<String, Value>> {
    let mut values = serde_json::Deserializer::from_str(without_mark(input)).into_iter();
    match (values.next(), values.next()) {
        (None, _) => Ok(Map::new()),
        (Some(Ok(object)), None) => Ok(object),
        (Some(Ok(_)), Some(Ok(_))) => Err(Halt::usage(
            "it takes one JSON object; for several, use jq -c … | while read -r x; do NAME <<< \"$x\"; done",
        )),
        _ => Err(Halt::usage("its input must be one JSON object; pass other text with --FLAG \"$(…)\" or with xargs")),
    }
}
