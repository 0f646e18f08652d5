//! The commands that deal in variables. A script's environment holds nothing of the host's.

use super::{Args, Context, run_apart};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::{excerpt, is_name};

pub(super) async fn export(context: &mut Context<'_>, args: Args) -> Result<()> {
    if args.operands.is_empty() {
        let variables = context.shell.variables.clone();
        for (name, value) in variables.exported() {
            let value = "\\\"$`".chars().fold(value.into(), |value: String, c| value.replace(c, &format!("\\{c}")));
            context.print_line(&format!("declare -x {name}=\"{value}\""));
            context.drain().await?;
        }
    }
    for word in &args.operands {
        let (name, value) = definition(word)?;
        value.map(|(value, append)| context.shell.variables.change_first(name, value, append)).transpose()?;
        context.shell.variables.export(name, !args.has("n"))?;
    }
    Ok(())
}

pub(super) async fn local(context: &mut Context<'_>, args: Args) -> Result<()> {
    let variables = &mut context.shell.variables;
    if !variables.in_function() {
        return Err(Halt::failed("can only be used in a function"));
    }
    for word in &args.operands {
        let (name, value) = definition(word)?;
        variables.declare(name, true)?;
        value.map(|(value, append)| variables.change_first(name, value, append)).transpose()?;
    }
    Ok(())
}

pub(super) async fn unset(context: &mut Context<'_>, args: Args) -> Result<()> {
    for name in &args.operands {
        if args.has("f") || (!args.has("v") && context.shell.variables.items(name).is_none()) {
            Rc::make_mut(&mut context.shell.functions).remove(name);
        }
        if !args.has("f") {
            context.shell.variables.unset(variable_name(name)?)?;
        }
    }
    Ok(())
}

pub(super) async fn env(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut shell = context.shell.clone();
    let cleared = context.shell.variables.exported().into_keys().filter(|_| args.has("i"));
    cleared.chain(args.values("u")).try_for_each(|name| shell.variables.unset(name))?;
    let mut words = &args.operands[..];
    while let Some((name, value)) = words.first().and_then(|word| word.split_once('=')) {
        shell.variables.set(name, value)?;
        shell.variables.export(name, true)?;
        words = &words[1..];
    }
    if !words.is_empty() {
        context.status = run_apart(shell, Texts::of(words)?, context.io).await?;
        return Ok(());
    }
    for (name, value) in shell.variables.exported() {
        context.print_line(&format!("{name}={value}"));
        context.drain().await?;
    }
    Ok(())
}

pub(super) fn variable_name(name: &str) -> Result<&str> {
    if is_name(name) { Ok(name) } else { Err(Halt::failed(format!("{:?} is not a variable's name", excerpt(name)))) }
}

/// The name in `NAME[+]=VALUE` or `NAME`, and the value with whether it is appended.
fn definition(word: &str) -> Result<(&str, Option<(&str, bool)>)> {
    let Some((name, value)) = word.split_once('=') else { return Ok((variable_name(word)?, None)) };
    Ok((variable_name(name.strip_suffix('+').unwrap_or(name))?, Some((value, name.ends_with('+')))))
}
