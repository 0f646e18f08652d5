use core::cmp::Reverse;

use agentlib_core::vfs::Stat;

use super::stat::{Subject, on_disk};
use super::{Args, Context};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Item, Result, join};

/// What disks usually give as a folder's size.
const FOLDER_BYTES: u64 = 4096;

pub(super) async fn ls(context: &mut Context<'_>, args: Args) -> Result<()> {
    if args.value("color").is_some_and(|when| !["auto", "never"].contains(&when)) {
        return Err(Halt::lacking(2, "colour is not supported; leave it out"));
    }
    let mut named = Vec::new();
    for path in args.operands.iter().map(String::as_str).chain(args.operands.is_empty().then_some(".")) {
        let item = match context.shell.probe(path)?.filter(|_| args.last_of(&["l", "d", "F"]).is_none()) {
            Some(stat) => Ok(Item::Plain(stat)),
            None => context.shell.existing_item(path).map_err(Halt::into_trouble),
        };
        named.extend(context.attempt(item).await?.map(|item| (path, item)));
    }
    arrange(&mut named, "", &args, context)?;
    let (folders, files): (Vec<_>, Vec<_>) =
        named.into_iter().partition(|(_, item)| *item == Item::FOLDER && !args.has("d"));
    print(context, &files, "", &args).await?;

    let (mut waiting, mut printed) = (Texts::of(folders.iter().rev().map(|(path, _)| *path))?, !files.is_empty());
    let hidden = args.last_of(&["a", "A"]).map(|(flag, _)| flag);
    while let Some(folder) = waiting.value.pop() {
        if args.operands.len() > 1 || args.has("R") {
            context.print_line(&format!("{}{folder}:", if core::mem::replace(&mut printed, true) { "\n" } else { "" }));
        }
        let Some(names) = context.attempt(context.shell.names_in(&folder).map_err(Halt::into_trouble)).await? else {
            continue;
        };
        let mut entries =
            if hidden == Some("a") { vec![(".", Item::FOLDER), ("..", Item::FOLDER)] } else { Vec::new() };
        let needs_kinds = args.last_of(&["l", "R", "F", "p", "S", "group-directories-first"]).is_some();
        for name in names.iter().filter(|name| hidden.is_some() || !name.starts_with('.')) {
            let path = join(&folder, name);
            let item = match needs_kinds {
                true if context.shell.is_link(&path)? => Some(Item::Link),
                true => context.shell.probe(&path)?.map(Item::Plain),
                false => None,
            };
            entries.push((name, item.unwrap_or(Item::Plain(Stat::File(0)))));
        }
        arrange(&mut entries, &folder, &args, context)?;
        if args.has("l") {
            let total = entries.iter().map(|(_, item)| on_disk(*item)).sum::<u64>();
            context.print_line(&format!(
                "total {}",
                if args.has("h") { rounded(total) } else { (total >> 10).to_string() }
            ));
        }
        print(context, &entries, &folder, &args).await?;
        let below = entries.iter().rev().filter(|(name, item)| *item == Item::FOLDER && ![".", ".."].contains(name));
        below.filter(|_| args.has("R")).try_for_each(|(name, _)| waiting.push(join(&folder, name)))?;
    }
    Ok(())
}

fn arrange(entries: &mut Vec<(&str, Item)>, folder: &str, args: &Args, context: &Context<'_>) -> Result<()> {
    let order = args.last_of(&["S", "t", "v", "X"]).map_or("", |(flag, _)| flag);
    let rank = |&(name, item): &(&str, Item)| match order {
        "S" => Ok(i128::from(size(item))),
        "t" if entries.len() > 1 && name != ".." && context.shell.probe(&join(folder, name))?.is_some() => {
            context.shell.modified(&join(folder, name)).map(|time| time.as_nanosecond())
        }
        _ => Ok(0),
    };
    let mut ranked = entries.iter().map(|entry| Ok((Reverse(rank(entry)?), *entry))).collect::<Result<Vec<_>>>()?;
    ranked.sort_by_key(|(rank, (name, _))| (*rank, *name));
    *entries = ranked.into_iter().map(|(_, entry)| entry).collect();
    if order == "v" {
        let by_version =
            |left: &(&str, _), right: &(&str, _)| super::order::version(left.0.as_bytes(), right.0.as_bytes());
        context.meter().sort(entries, |(name, _)| name.len(), by_version)?;
    }
    if order == "X" {
        entries.sort_by_key(|(name, _)| name.rfind('.').map(|dot| &name[dot..]));
    }
    if args.has("r") {
        entries.reverse();
    }
    if args.has("group-directories-first") {
        entries.sort_by_key(|(_, item)| *item != Item::FOLDER);
    }
    Ok(())
}

async fn print(context: &mut Context<'_>, entries: &[(&str, Item)], folder: &str, args: &Args) -> Result<()> {
    let shown = |size: u64| if args.has("h") { rounded(size) } else { size.to_string() };
    let long = args
        .has("l")
        .then(|| Ok::<_, Halt>(context.shell.now().to_zoned_datetime(context.shell.zone()?)))
        .transpose()?;
    let width = entries.iter().filter(|_| long.is_some()).map(|(_, item)| shown(size(*item)).len()).max().unwrap_or(0);
    for &(name, item) in entries {
        let mut target = None;
        if let Some(now) = &long {
            let subject = Subject { shell: context.shell, path: &join(folder, name), item };
            let (permissions, size, time) = (subject.permissions()?, shown(subject.size()?), subject.listed_time(now)?);
            target = if item == Item::Link { context.shell.link(subject.path)? } else { None };
            context.print_text(&format!("{permissions} 1 user user {size:>width$} {time} "));
        }
        context.print_text(name);
        context.print_line(&match (item, target) {
            (_, Some(target)) => format!(" -> {target}"),
            (Item::FOLDER, _) if args.last_of(&["F", "p"]).is_some() => "/".into(),
            (Item::Link, _) if args.has("F") => "@".into(),
            _ => String::new(),
        });
        context.drain().await?;
    }
    Ok(())
}

pub(super) fn kind(item: Item) -> char {
    match item {
        Item::FOLDER => 'd',
        Item::Link => 'l',
        Item::Plain(_) => '-',
    }
}

pub(super) fn size(item: Item) -> u64 {
    match item {
        Item::Plain(Stat::File(size)) => size,
        Item::Plain(Stat::Folder) => FOLDER_BYTES,
        Item::Link => 0,
    }
}

pub(super) fn rounded(size: u64) -> String {
    let Some((power, unit)) = (1..).zip("KMGT".chars()).filter(|(power, _)| size >> (10 * power) > 0).last() else {
        return size.to_string();
    };
    match size.saturating_mul(10).div_ceil(1 << (10 * power)) {
        tenths @ ..100 => format!("{}.{}{unit}", tenths / 10, tenths % 10),
        tenths => format!("{}{unit}", tenths.div_ceil(10)),
    }
}
