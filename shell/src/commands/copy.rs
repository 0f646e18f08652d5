//! The commands that make, copy, move and remove files.

use agentlib_core::vfs::Stat;

use super::names::last_name;
use super::{Args, Context};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Result, Shell, Walk, join};

pub(super) async fn mkdir(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, args.required()?, |context, path| {
        if !args.has("p") {
            context.shell.check_parent(path)?;
            context.shell.stat(path)?.map_or(Ok(()), |_| Err(Halt::failed(format!("{path}: File exists"))))?;
        }
        context.shell.create_folder(path)
    })
    .await
}

pub(super) async fn rmdir(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, args.required()?, |context, path| match context.shell.existing(path)? {
        Stat::Folder => context.shell.remove(path),
        Stat::File(_) => Err(Halt::failed(format!("{path}: Not a directory"))),
    })
    .await
}

pub(super) async fn touch(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, args.required()?, |context, path| match context.shell.stat(path)? {
        None if !args.has("c") => context.shell.create(path, true).map(drop),
        _ => Ok(()),
    })
    .await
}

pub(super) async fn rm(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, if args.has("f") { &args.operands } else { args.required()? }, |context, path| {
        let shell = &*context.shell;
        if args.has("f") && shell.probe(path)?.is_none() {
            return Ok(());
        }
        let folder = shell.existing(path)? == Stat::Folder;
        match () {
            () if [".", "..", "/"].contains(&last_name(path)) => {
                Err(Halt::failed(format!("refusing to remove {path}")))
            }
            () if args.has("r") => remove_all(shell, path),
            () if folder && !args.has("d") => Err(Halt::failed(format!("{path}: Is a directory; use rm -r"))),
            () => shell.remove(path),
        }?;
        if args.has("v") {
            context.print_line(&format!("removed {}'{path}'", if folder { "directory " } else { "" }));
        }
        Ok(())
    })
    .await
}

pub(super) async fn cp(context: &mut Context<'_>, args: Args) -> Result<()> {
    transfer(context, &args, false).await
}

pub(super) async fn mv(context: &mut Context<'_>, args: Args) -> Result<()> {
    transfer(context, &args, true).await
}

async fn for_each(
    context: &mut Context<'_>,
    paths: &[String],
    action: impl Fn(&mut Context<'_>, &str) -> Result<()>,
) -> Result<()> {
    for path in paths {
        let outcome = action(context, path);
        context.attempt(outcome).await?;
    }
    Ok(())
}

fn remove_all(shell: &Shell, top: &str) -> Result<()> {
    let (mut walk, mut paths) = (Walk::new(top), Texts::default());
    while let Some((path, ..)) = walk.next(shell)? {
        paths.push(path)?;
    }
    paths.iter().rev().try_for_each(|path| shell.remove(path))
}

async fn transfer(context: &mut Context<'_>, args: &Args, moves: bool) -> Result<()> {
    let (sources, target) = match (args.value("t"), args.required()?) {
        (Some(target), sources) => (sources, target),
        (None, [sources @ .., target]) if !sources.is_empty() => (sources, target.as_str()),
        _ => return Err(Halt::failed("the target is missing")),
    };
    let into_folder = context.shell.stat(target)? == Some(Stat::Folder);
    if !into_folder && (sources.len() > 1 || args.has("t")) {
        return Err(Halt::failed(format!("{target}: Not a directory")));
    }
    for source in sources {
        let target = if into_folder { join(target, last_name(source)) } else { target.into() };
        let outcome = transfer_one(context, source, &target, args, moves).await;
        context.attempt(outcome).await?;
    }
    Ok(())
}

async fn transfer_one(context: &mut Context<'_>, source: &str, target: &str, args: &Args, moves: bool) -> Result<()> {
    let shell = context.shell.clone();
    let (from, to) = (join(&shell.absolute(source)?, ""), join(&shell.absolute(target)?, ""));
    let keeps = args.last_of(&["n", "f"]).is_some_and(|(flag, _)| flag == "n" || !moves && args.has("n"));
    let problem = match (shell.existing(source)?, shell.stat(target)?) {
        (Stat::Folder, _) if !moves && !args.has("r") => "is a directory; use cp -r",
        (_, Some(_)) if moves && keeps => return Ok(()),
        _ if from == to => "is the target itself",
        (Stat::Folder, _) if to.starts_with(&from) => "cannot go into itself",
        (Stat::Folder, Some(Stat::Folder)) if moves && !shell.names_in(target)?.is_empty() => {
            "would replace a folder that is not empty"
        }
        _ if moves && [".", "..", "/"].contains(&last_name(source)) => "cannot be moved",
        _ => "",
    };
    if !problem.is_empty() {
        return Err(Halt::failed(format!("{source} {problem}")));
    }
    shell.check_parent(target)?;
    let mut walk = Walk::new(source);
    while let Some((path, stat, depth)) = walk.next(&shell)? {
        let copy = if depth == 0 { target.into() } else { join(target, path[source.len()..].trim_start_matches('/')) };
        match stat {
            Stat::Folder => shell.create_folder(&copy)?,
            Stat::File(_) if keeps && shell.stat(&copy)?.is_some() => continue,
            Stat::File(_) => {
                let bytes = shell.open(&path, &context.io.input)?.read_all(&shell.world).await?;
                shell.write_file(&copy, bytes.value)?;
            }
        }
        if args.has("v") && (depth == 0 || !moves) {
            context.print_line(&format!("{}'{path}' -> '{copy}'", if moves { "renamed " } else { "" }));
        }
    }
    if moves { remove_all(&shell, source) } else { Ok(()) }
}
