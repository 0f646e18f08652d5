//! Finds the command of a name, and runs it.

mod arguments;
mod base64;
mod builtins;
mod cat;
mod context;
mod copy;
mod cut;
mod date;
mod environment;
mod find;
mod flags;
mod grep;
mod head_tail;
mod ls;
mod names;
mod order;
mod printf;
mod read;
mod sed;
mod seq;
mod sort;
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

use crate::memory::Texts;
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
        "eval" | "sh" | "bash" | "source" | "." => {
            "write the commands out, and use a `while read` loop in place of `xargs sh -c`"
        }
        "exec" => "run the command as it is, and redirect a group with { …; } > file",
        "trap" | "wait" | "coproc" | "time" | "select" => "write the commands one after another",
        "alias" => "define a function",
        "declare" | "typeset" | "readonly" => "write name=value, or name=(a b) for an array",
        "let" => "write name=$((…))",
        "mapfile" | "readarray" => "use a `while read -r line` loop",
        "shopt" => "use find for recursive or hidden matches",
        _ => return None,
    };
    Some(format!("`{name}` is not supported; {instead}"))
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
        "bc" | "expr" | "dc" => "use $((…)), or jq -n for fractions",
        "python" | "python3" | "node" | "perl" => "use jq, sed or a loop",
        "rg" => "use grep -r",
        "mktemp" => "use any name under /tmp",
        _ => "`help` lists the commands",
    };
    refusal(name).unwrap_or_else(|| format!("command not found; {instead}"))
}
