//! The commands that make, copy, move and remove files.

use agentlib_core::vfs::{Attributes, Entry, Node, Stat};

use super::names::{folder_of, last_name};
use super::{Args, Context};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Item, Result, Shell, Walk, join};

pub(super) async fn mkdir(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, args.required()?, |context, path| {
        if !args.has("p") {
            context.shell.check_parent(path)?;
            context.shell.item(path)?.map_or(Ok(()), |_| Err(Halt::failed(format!("{path}: File exists"))))?;
        }
        let ends = path.trim_end_matches('/').match_indices('/').map(|(end, _)| end).chain([path.len()]);
        for folder in ends.map(|end| &path[..end]).filter(|folder| args.has("v") && !folder.is_empty()) {
            if context.shell.probe(folder)?.is_none() {
                context.print_line(&format!("mkdir: created directory '{folder}'"));
            }
        }
        context.shell.create_folder(path)
    })
    .await
}

pub(super) async fn rmdir(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, args.required()?, |context, mut path| {
        loop {
            match removable(context.shell, path)? {
                Item::FOLDER => context.shell.remove(path)?,
                _ => return Err(Halt::failed(format!("{path}: Not a directory"))),
            }
            path = folder_of(path);
            if !args.has("p") || path == "." {
                return Ok(());
            }
        }
    })
    .await
}

pub(super) async fn touch(context: &mut Context<'_>, args: Args) -> Result<()> {
    let shell = context.shell.clone();
    let given = match args.last_of(&["d", "r"]) {
        Some(("d", text)) => Some(shell.read_date(text, shell.zone()?)?.timestamp()),
        Some((_, path)) => Some(shell.modified(path)?),
        None => None,
    };
    for path in args.required()? {
        let touched = async {
            let time = match (shell.stat(path)?, given) {
                (None, _) if args.has("c") => return Ok(()),
                (None, None) => return shell.create(path, true).map(drop),
                (None, Some(time)) => shell.create(path, true).map(|_| time)?,
                (Some(Stat::Folder), Some(_)) => return Err(Halt::lacking(1, "a folder's time cannot be set")),
                (Some(_), Some(time)) => time,
                // Where no time is kept, there is nothing to change.
                (Some(stat), None) if stat == Stat::Folder || shell.attributes(path)?.modified_ns.is_none() => {
                    return Ok(());
                }
                (Some(_), None) => shell.now(),
            };
            let time =
                u64::try_from(time.as_nanosecond()).map_err(|_| Halt::lacking(1, "a file's time is from 1970 on"))?;
            let content = shell.open(path, &context.io.input)?.read_all(&shell.world).await?;
            let entry = Entry::Node(Node::File(content.value.into()), Attributes::new(None, Some(time)));
            shell.place(&shell.resolve(path, true)?, entry)
        };
        let outcome = touched.await;
        context.attempt(outcome).await?;
    }
    Ok(())
}

pub(super) async fn rm(context: &mut Context<'_>, args: Args) -> Result<()> {
    for_each(context, if args.has("f") { &args.operands } else { args.required()? }, |context, path| {
        let shell = &*context.shell;
        if args.has("f") && shell.probe(path)?.is_none() && !shell.is_link(path)? {
            return Ok(());
        }
        let folder = removable(shell, path)? == Item::FOLDER;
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

/// What is at `path`. With a slash at its end a link would stand for its target, which was not named.
fn removable(shell: &Shell, path: &str) -> Result<Item> {
    match shell.existing_item(path)? {
        Item::Plain(_) if shell.is_link(path)? => Err(Halt::failed(format!("{path}: is a link; leave out the slash"))),
        item => Ok(item),
    }
}

fn remove_all(shell: &Shell, top: &str) -> Result<()> {
    let (mut walk, mut paths) = (Walk::new(top, false), Texts::default());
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
    let into_folder = !args.has("T") && context.shell.probe(target)? == Some(Stat::Folder);
    if !into_folder && (sources.len() > 1 || args.has("t") || args.has("parents")) {
        return Err(Halt::failed(format!("{target}: Not a directory")));
    }
    for source in sources {
        let name = if args.has("parents") { source.trim_start_matches('/') } else { last_name(source) };
        let target = if into_folder { join(target, name) } else { target.into() };
        if args.has("parents") && context.shell.probe(source)?.is_some() {
            context.shell.create_folder(folder_of(&target))?;
        }
        let outcome = transfer_one(context, source, &target, args, moves).await;
        context.attempt(outcome).await?;
    }
    Ok(())
}

async fn transfer_one(context: &mut Context<'_>, source: &str, target: &str, args: &Args, moves: bool) -> Result<()> {
    let shell = context.shell.clone();
    // Only `cp` without -r takes a link that it is given for what that leads to.
    let follows = !moves && !args.has("r");
    let item = match follows {
        true => Item::Plain(shell.existing(source)?),
        false if moves => removable(&shell, source)?,
        false => shell.existing_item(source)?,
    };
    let from = join(&shell.resolve(source, item != Item::Link)?, "");
    let to = join(&shell.resolve(target, !moves && item != Item::Link)?, "");
    let leads_to_target = item == Item::Link && shell.resolve(source, true).is_ok_and(|real| join(&real, "") == to);
    let keeps = args.last_of(&["n", "f"]).is_some_and(|(flag, _)| flag == "n" || !moves && args.has("n"));
    let problem = match (item, shell.item(target)?) {
        (Item::FOLDER, _) if follows => "is a directory; use cp -r",
        (_, Some(_)) if moves && keeps => return Ok(()),
        _ if from == to || leads_to_target => "is the target itself",
        (Item::FOLDER, _) if to.starts_with(&from) => "cannot go into itself",
        (Item::FOLDER, Some(Item::FOLDER)) if moves && !shell.names_in(target)?.is_empty() => {
            "would replace a folder that is not empty"
        }
        _ if moves && [".", "..", "/"].contains(&last_name(source)) => "cannot be moved",
        _ => "",
    };
    if !problem.is_empty() {
        return Err(Halt::failed(format!("{source} {problem}")));
    }
    shell.check_parent(target)?;
    // The source may be named through a link that the target replaces.
    let source_itself = from.trim_end_matches('/');
    let mut walk = Walk::new(source, follows);
    while let Some((path, item, depth)) = walk.next(&shell)? {
        let copy = if depth == 0 { target.into() } else { join(target, path[source.len()..].trim_start_matches('/')) };
        if keeps && item != Item::FOLDER && shell.item(&copy)?.is_some() {
            continue;
        }
        let is_file = |path| Ok::<_, Halt>(matches!(shell.probe(path)?, Some(Stat::File(_))));
        if args.has("u") && is_file(&path)? && is_file(&copy)? && shell.modified(&path)? <= shell.modified(&copy)? {
            continue;
        }
        match shell.link(&path)?.filter(|_| item == Item::Link) {
            Some(leads_to) => match shell.place(&copy, Entry::Link(leads_to)) {
                // Where there can be no link, a copy has the content.
                Err(Halt::Failed(..)) if !moves && matches!(shell.probe(&path)?, Some(Stat::File(_))) => {
                    copy_node(context, &path, &copy, false, false).await?
                }
                placed => placed?,
            },
            None => {
                copy_node(
                    context,
                    &path,
                    &copy,
                    item == Item::FOLDER,
                    moves || (args.has("p") && !shell.is_link(&copy)?),
                )
                .await?
            }
        }
        if args.has("v") && (depth == 0 || !moves) {
            context.print_line(&format!("{}'{path}' -> '{copy}'", if moves { "renamed " } else { "" }));
        }
    }
    if moves { remove_all(&shell, source_itself) } else { Ok(()) }
}

/// A move, or `cp -p`, `keeps` the mode and the time. Another copy goes through a link, and has its source's mode if it is new.
async fn copy_node(context: &mut Context<'_>, path: &str, copy: &str, is_folder: bool, keeps: bool) -> Result<()> {
    let shell = context.shell.clone();
    let node = match is_folder {
        true => Node::Folder,
        false => Node::File(shell.open(path, &context.io.input)?.read_all(&shell.world).await?.value.into()),
    };
    match (node, shell.attributes(path)?) {
        (node, attributes) if keeps && !is_folder => shell.place(copy, Entry::Node(node, attributes)),
        (node, attributes) if keeps || shell.item(copy)?.is_none() => {
            shell.place(copy, Entry::Node(node, Attributes::new(attributes.mode, None)))
        }
        (Node::File(bytes), _) => shell.write_file(copy, bytes),
        (Node::Folder, _) => shell.create_folder(copy),
    }
}
