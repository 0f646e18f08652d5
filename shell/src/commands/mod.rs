//! Finds the command of a name, and runs it.

mod arguments;
mod base64;
mod bc;
mod builtins;
mod cat;
mod chance;
mod checksum;
mod cmp;
mod context;
mod copy;
mod cut;
mod date;
mod declare;
mod diff;
mod dump;
mod environment;
mod expr;
mod find;
mod flags;
mod fmt;
mod grep;
mod head_tail;
mod join;
mod layout;
mod ls;
mod names;
mod numfmt;
mod order;
mod printf;
mod read;
mod sed;
mod seq;
mod sort;
mod split;
mod stat;
mod table;
mod test;
mod tools;
mod tr;
mod uniq;
mod wc;
mod xargs;

use agentlib_core::tool::ToolSpec;
pub(crate) use context::Context;
pub(crate) use flags::Args;
use futures_util::future::LocalBoxFuture;
use table::{BUILTINS, Builtin};

use crate::memory::{self, Texts};
use crate::prelude::*;
use crate::run::{BROKEN_PIPE, Halt, Io, Result, Shell};
use crate::text::excerpt;
use crate::{Stop, TOOL_NAME};

const NOT_FOUND: u8 = 127;

/// The names in `/bin`.
pub fn command_names(tools: &[ToolSpec]) -> impl Iterator<Item = &str> {
    let tools = tools.iter().map(|tool| tool.name.as_str()).filter(|name| *name != TOOL_NAME);
    tools.chain(BUILTINS.iter().map(|builtin| builtin.name))
}

/// How to use the command of this name.
pub fn help(name: &str, tools: &[ToolSpec]) -> Option<String> {
    Some(match find(name, tools)? {
        Found::Builtin(builtin) => format!("Usage: {} {}\n", builtin.name, builtin.usage),
        Found::Tool(tool) => arguments::help(tool),
    })
}

/// Why a script that names this command is refused, if it is.
pub(crate) fn refusal(name: &str) -> Option<String> {
    let instead = match name.strip_prefix("/bin/").unwrap_or(name) {
        "eval" | "sh" | "bash" | "source" | "." => "write the commands out, or read settings with a `while read` loop",
        "exec" => "run the command as it is, and redirect a group with { …; } > file",
        "trap" => "write trap 'commands' EXIT at the top of the script",
        "wait" | "coproc" | "time" | "select" => "write the commands one after another",
        "alias" => "define a function",
        _ => return None,
    };
    Some(format!("`{name}` is not supported; {instead}"))
}

pub(crate) fn is_shell(name: &str) -> bool {
    ["sh", "bash", "/bin/sh", "/bin/bash"].contains(&name)
}

enum Found<'a> {
    Builtin(&'static Builtin),
    Tool(&'a ToolSpec),
}

/// A tool that has a command's name is reached as `/bin/NAME`.
fn find<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<Found<'a>> {
    let in_bin = name.strip_prefix("/bin/").or(name.strip_prefix("/usr/bin/"));
    let name = in_bin.unwrap_or(name);
    let builtin = || BUILTINS.iter().find(|builtin| builtin.name == name).map(Found::Builtin);
    let tool = || tools.iter().find(|tool| tool.name == name && name != TOOL_NAME).map(Found::Tool);
    if in_bin.is_some() { tool().or_else(builtin) } else { builtin().or_else(tool) }
}

/// Runs the command that is the first of `words`. Its failure is told, and becomes its status.
pub(crate) fn run<'a>(shell: &'a mut Shell, mut words: Texts, io: &'a Io) -> LocalBoxFuture<'a, Result<u8>> {
    Box::pin(async move {
        shell.meter().step()?;
        let (name, world) = (words.value.remove(0), shell.world.clone());
        let mut context = Context::new(shell, io, &name);
        let (outcome, ends_shell) = match find(&name, world.meter.host.tools()) {
            Some(Found::Builtin(builtin)) => (run_builtin(builtin, &mut context, words).await, builtin.in_shell),
            // So that a loop makes no further calls whose results no one reads.
            Some(Found::Tool(tool)) => (Box::pin(tools::call(tool, &mut context, &words)).await, true),
            None => (Err(Halt::lacking(NOT_FOUND, not_found(&name))), false),
        };
        let flushed = if matches!(outcome, Err(Halt::Stop(_))) { Ok(()) } else { context.flush().await };
        let status = context.status;
        match outcome.and(flushed) {
            Ok(()) => Ok(status),
            Err(Halt::Failed(status, message)) => {
                Ok(shell.complain(io, &excerpt(&name), &message).await.map(|()| status)?)
            }
            Err(Halt::Stop(Stop::Lacking(status, message))) => {
                Err(Halt::lacking(status, format!("{}: {message}", excerpt(&name))))
            }
            Err(Halt::BrokenPipe) if !ends_shell => Ok(BROKEN_PIPE),
            Err(halt) => Err(halt),
        }
    })
}

/// Runs a command as a process would be, so that it cannot change the shell.
async fn run_apart(mut shell: Shell, words: Texts, io: &Io) -> Result<u8> {
    let outcome = run(&mut shell, words, io).await;
    Ok(shell.exit_status(outcome, io).await?)
}

/// Runs `command` for `xargs` or `find`, with the `item` in the place of its marker.
async fn launch(shell: &Shell, command: &[String], item: Option<(&str, &str)>, more: &[String], io: &Io) -> Result<u8> {
    let is_script = is_shell(&command[0]) && command.get(1).is_some_and(|flag| flag == "-c");
    // The name stays, so that data never picks the command, and so does a script.
    let (kept, rest) = command.split_at(if is_script { command.len().min(3) } else { 1 });
    let mut words = Texts::of(kept)?;
    for word in rest {
        let Some((marker, item)) = item else {
            words.push(word.clone())?;
            continue;
        };
        memory::fits(word.matches(marker).count().saturating_mul(item.len()))?;
        words.push(word.replace(marker, item))?;
    }
    more.iter().try_for_each(|word| words.push(word.clone()))?;
    match is_script {
        true if kept.len() < 3 => Err(Halt::lacking(2, "an item as a script is not supported; write the commands out")),
        true => shell.run_written(&words[2..], item, io).await,
        false => run_apart(shell.clone(), words, io).await,
    }
}

async fn run_builtin(builtin: &Builtin, context: &mut Context<'_>, words: Texts) -> Result<()> {
    let usage = || format!("Usage: {} {}", builtin.name, builtin.usage);
    match Args::parse(builtin.flags, words) {
        Ok(args) if args.has("help") => {
            context.print_line(&usage());
            Ok(())
        }
        Ok(args) => (builtin.run)(context, args).await,
        Err(problem) => Err(Halt::lacking(2, format!("{problem}. {}", usage()))),
    }
}

fn not_found(name: &str) -> String {
    let instead = match name {
        "mawk" | "nawk" => "use awk",
        "dc" => "use bc",
        "python" | "python3" | "node" | "perl" => "use awk, jq, sed or a loop",
        "rg" => "use grep -rE",
        "let" => "write ((…))",
        "tree" => "use find, or ls -R",
        _ => "`help` lists the commands",
    };
    refusal(name).unwrap_or_else(|| format!("command not found; {instead}"))
}
