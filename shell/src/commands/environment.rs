//! The commands that deal in variables. A script's environment holds nothing of the host's.

use super::{Args, Context, run_apart};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::{excerpt, is_name};

pub(super) async fn unset(context: &mut Context<'_>, args: Args) -> Result<()> {
    let shell = &mut *context.shell;
    for word in &args.operands {
        if args.has("f")
            || (!args.has("v") && shell.variables.find(word).is_none() && shell.functions.contains_key(word))
        {
            Rc::make_mut(&mut shell.functions).remove(word);
            continue;
        }
        let (name, key) = shell.reference(word.strip_suffix("[@]").unwrap_or(word))?;
        shell.variables.check_writable(name).map_err(|_| Halt::failed(format!("{name}: readonly variable")))?;
        match key {
            Some(key) => shell.variables.variable(name)?.array.remove(&key)?,
            None => shell.variables.unset(name)?,
        }
    }
    Ok(())
}

pub(super) async fn printenv(context: &mut Context<'_>, args: Args) -> Result<()> {
    let variables = context.shell.variables.clone();
    let exported = variables.exported();
    for name in &args.operands {
        match exported.get(&**name) {
            Some(value) => context.print_line(value),
            None => context.status = 1,
        }
        context.drain().await?;
    }
    if args.operands.is_empty() { env(context, args).await } else { Ok(()) }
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
        context.print_text(&format!("{name}={value}{}", if args.has("0") { '\0' } else { '\n' }));
        context.drain().await?;
    }
    Ok(())
}

pub(super) fn variable_name(name: &str) -> Result<&str> {
    if is_name(name) { Ok(name) } else { Err(Halt::failed(format!("{:?} is not a variable's name", excerpt(name)))) }
}
