use core::cmp::Reverse;

use agentlib_core::vfs::Stat;

use super::{Args, Context};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{Halt, Result, join};

/// What disks usually give as a folder's size.
const FOLDER_BYTES: u64 = 4096;

pub(super) async fn ls(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut named = Vec::new();
    for path in args.operands.iter().map(String::as_str).chain(args.operands.is_empty().then_some(".")) {
        named.extend(
            context.attempt(context.shell.existing(path).map_err(Halt::into_trouble)).await?.map(|stat| (path, stat)),
        );
    }
    arrange(&mut named, &args);
    let (folders, files): (Vec<_>, Vec<_>) =
        named.into_iter().partition(|(_, stat)| *stat == Stat::Folder && !args.has("d"));
    print(context, &files, &args).await?;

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
            if hidden == Some("a") { vec![(".", Stat::Folder), ("..", Stat::Folder)] } else { Vec::new() };
        let needs_kinds = args.last_of(&["l", "R", "F", "p", "S"]).is_some();
        for name in names.iter().filter(|name| hidden.is_some() || !name.starts_with('.')) {
            let stat = if needs_kinds { context.shell.probe(&join(&folder, name))? } else { None };
            entries.push((name, stat.unwrap_or(Stat::File(0))));
        }
        arrange(&mut entries, &args);
        print(context, &entries, &args).await?;
        let below = entries.iter().rev().filter(|(name, stat)| *stat == Stat::Folder && ![".", ".."].contains(name));
        below.filter(|_| args.has("R")).try_for_each(|(name, _)| waiting.push(join(&folder, name)))?;
    }
    Ok(())
}

fn arrange(entries: &mut [(&str, Stat)], args: &Args) {
    let by_size = args.has("S");
    entries.sort_by_key(|(name, stat)| (Reverse(if by_size { size(*stat) } else { 0 }), *name));
    if args.has("r") {
        entries.reverse();
    }
}

async fn print(context: &mut Context<'_>, entries: &[(&str, Stat)], args: &Args) -> Result<()> {
    for &(name, stat) in entries {
        if args.has("l") {
            let size = if args.has("h") { rounded(size(stat)) } else { size(stat).to_string() };
            context.print_text(&format!("{} {size:>8} ", if stat == Stat::Folder { 'd' } else { '-' }));
        }
        context.print_text(name);
        context.print_line(if stat == Stat::Folder && args.last_of(&["F", "p"]).is_some() { "/" } else { "" });
        context.drain().await?;
    }
    Ok(())
}

pub(super) fn size(stat: Stat) -> u64 {
    if let Stat::File(size) = stat { size } else { FOLDER_BYTES }
}

fn rounded(size: u64) -> String {
    let Some((power, unit)) = (1..).zip("KMGT".chars()).filter(|(power, _)| size >> (10 * power) > 0).last() else {
        return size.to_string();
    };
    match size.saturating_mul(10).div_ceil(1 << (10 * power)) {
        tenths @ ..100 => format!("{}.{}{unit}", tenths / 10, tenths % 10),
        tenths => format!("{}{unit}", tenths.div_ceil(10)),
    }
}
