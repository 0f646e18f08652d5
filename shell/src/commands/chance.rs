//! `mktemp` and `shuf`. Their chance stems from the clock, so a replay has the same.

use super::flags::number;
use super::{Args, Context};
use crate::memory::{Held, Lease};
use crate::prelude::*;
use crate::run::{Halt, Io, Result, join};
use crate::text::{encode, excerpt};

const LETTERS: &[u8; 62] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

pub(super) async fn mktemp(context: &mut Context<'_>, args: Args) -> Result<()> {
    args.at_most(1)?;
    let (shell, template) = (&*context.shell, args.operands.first().map_or("tmp.XXXXXXXXXX", String::as_str));
    let end = template.rfind('X').map_or(0, |last| last + 1);
    let (stem, suffix) = (template[..end].trim_end_matches('X'), args.value("suffix").unwrap_or(&template[end..]));
    if end < stem.len() + 3 || suffix.contains('/') || (args.has("suffix") && end < template.len()) {
        return Err(Halt::failed(format!("invalid template {:?}; end it in at least three X's", excerpt(template))));
    }
    let folder = match args.last_of(&["p", "tmpdir"]) {
        None if !args.operands.is_empty() && !args.has("t") => "",
        Some((_, folder)) if !folder.is_empty() => folder,
        _ => shell.variables.get("TMPDIR").filter(|folder| !folder.is_empty()).unwrap_or("/tmp"),
    };
    let path = loop {
        let letters: String =
            (stem.len()..end).map(|_| char::from(LETTERS[(shell.world.random() % 62) as usize])).collect();
        let path = join(folder, &format!("{stem}{letters}{suffix}"));
        if shell.item(&path)?.is_none() {
            break path;
        }
    };
    match (args.has("u"), args.has("d")) {
        (true, _) => {}
        (_, true) => shell.check_parent(&path).and_then(|()| shell.create_folder(&path))?,
        (_, false) => drop(shell.create(&path, false)?),
    }
    context.print_line(&path);
    Ok(())
}

pub(super) async fn shuf(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (mut text, end) = (Held::<Vec<u8>>::default(), args.line_end());
    let range = args.value("i").map(|range| range.split_once('-').unwrap_or((range, "")));
    let range = range.map(|(first, last)| Ok::<_, Halt>((number::<u64>(first)?, number::<u64>(last)?))).transpose()?;
    if range.is_none() && !args.has("e") {
        args.at_most(1)?;
        text = context.input(args.inputs().next().unwrap_or_default())?.read_all(context.world()).await?;
    }
    let mut lease = Lease::of(memchr::memchr_iter(end, &text).count() * size_of::<String>())?;
    let lines: Vec<_> = match args.has("e") {
        true => args.operands.iter().map(|word| encode(word)).collect(),
        false => text
            .split_inclusive(|byte| *byte == end)
            .map(|line| line.strip_suffix(&[end]).unwrap_or(line).into())
            .collect(),
    };
    let count = range.map_or(lines.len() as u64, |(first, last)| last.saturating_add(1).saturating_sub(first));
    let (repeats, most) = (args.has("r") && count > 0, args.number("n")?.unwrap_or(u64::MAX));
    let output = args.value("o").map(|path| context.shell.open_output(path, false, context.io)).transpose()?;
    let io = Io { output: output.unwrap_or_else(|| context.io.output.clone()), ..context.io.clone() };
    let mut context = Context::new(context.shell, &io, context.name);
    // Fisher and Yates's shuffle, which notes only the places that have changed, as a range can be huge.
    let mut moved = alloc::collections::BTreeMap::new();
    for turn in 0..if repeats { most } else { most.min(count) } {
        context.meter().work(64)?;
        let mut pick = context.world().random() % if repeats { count } else { count - turn };
        if !repeats {
            lease.grow(32)?;
            let first = moved.get(&turn).copied().unwrap_or(turn);
            pick = moved.insert(turn + pick, first).unwrap_or(turn + pick);
        }
        match range {
            Some((first, _)) => context.print_text(&(first + pick).to_string()),
            None => context.print(&lines[pick as usize]),
        }
        context.out.push(end);
        context.drain().await?;
    }
    context.flush().await
}
