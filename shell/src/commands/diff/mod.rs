//! `diff`, of files and of folders.

mod edits;
mod formats;

use alloc::borrow::Cow;
use alloc::collections::BTreeSet;

use agentlib_core::vfs::Stat;
use edits::Change;
use foldhash::fast::FixedState;
use formats::{Comparison, Style};
use indexmap::IndexSet;
use jiff::Timestamp;
use memchr::{memchr, memchr_iter};

use super::names::last_name;
use super::{Args, Context};
use crate::calendar;
use crate::memory::{Held, Lease};
use crate::meter::Meter;
use crate::pattern::Pattern;
use crate::prelude::*;
use crate::run::{Halt, Result, join};

pub(super) const FLAGS: &str = "u U= unified? c C= context? normal y|side-by-side W|width= suppress-common-lines \
    q|brief s|report-identical-files r|recursive N|new-file x|exclude= i|ignore-case w|ignore-all-space \
    b|ignore-space-change Z|ignore-trailing-space B|ignore-blank-lines strip-trailing-cr a|text d|minimal L|label= color? \
    old-line-format= new-line-format= unchanged-line-format= \
    old-group-format= new-group-format= changed-group-format= unchanged-group-format=";
/// What is kept for each line while two files are compared.
const LINE_BYTES: usize = 64;

pub(super) async fn diff(context: &mut Context<'_>, args: Args) -> Result<()> {
    let [old, new] = &args.operands[..] else { return Err(Halt::usage("give two files or folders")) };
    if args.value("color") == Some("always") {
        return Err(Halt::lacking(2, "--color=always is not supported; leave it out"));
    }
    let style = Style::of(&args).map_err(Halt::into_trouble)?;
    let excluded = args.values("x").map(Pattern::new).collect::<Result<Vec<_>, _>>()?;
    let (mut waiting, mut worst) = (vec![([old.clone(), new.clone()], true, Lease::default())], 0);
    while let Some((mut paths, is_top, _)) = waiting.pop() {
        let compared = async {
            let stat = |path: &str| if path == "-" { Ok(Some(Stat::File(0))) } else { context.shell.stat(path) };
            let mut stats = [stat(&paths[0])?, stat(&paths[1])?];
            let folders = stats.map(|stat| stat == Some(Stat::Folder));
            if is_top && folders[0] != folders[1] && !stats.contains(&None) {
                let side = usize::from(folders[1]);
                paths[side] = join(&paths[side], last_name(&paths[1 - side]));
                stats[side] = stat(&paths[side])?;
            }
            let ([old, new], absent) = (&paths, stats.iter().position(Option::is_none));
            if let Some(side) = absent.filter(|_| !args.has("N") || stats == [None; 2]) {
                if is_top || stats == [None; 2] {
                    context.shell.existing(&paths[side])?;
                }
                let (folder, name) = paths[1 - side].rsplit_once('/').unwrap_or_default();
                let typed = &args.operands[1 - side];
                let folder = if typed.strip_suffix('/') == Some(folder) { typed } else { folder };
                context.print_line(&format!("Only in {folder}: {name}"));
                return Ok(1);
            }
            match stats.map(|stat| stat.or(stats[0]).or(stats[1]) == Some(Stat::Folder)) {
                [false, false] => return files(context, &args, &style, [old, new], absent, is_top).await,
                [true, true] if !is_top && !args.has("r") => {
                    context.print_line(&format!("Common subdirectories: {old} and {new}"))
                }
                // A walk goes through no link, so that it ends.
                [true, true] if !is_top && (context.shell.is_link(old)? || context.shell.is_link(new)?) => {
                    return Err(Halt::lacking(
                        2,
                        format!("{old} or {new} is a link to a folder; leave it out with -x"),
                    ));
                }
                [true, true] => {
                    let mut names = BTreeSet::new();
                    for side in (0..2).filter(|side| absent != Some(*side)) {
                        names.extend(context.shell.names_in(&paths[side])?.value);
                    }
                    'names: for name in names.iter().rev() {
                        for pattern in &excluded {
                            if pattern.matches(name, context.meter())? {
                                continue 'names;
                            }
                        }
                        let lease = Lease::of(old.len() + new.len() + 2 * name.len() + LINE_BYTES)?;
                        waiting.push(([join(old, name), join(new, name)], false, lease));
                    }
                }
                folders => {
                    let [one, other] = folders.map(|is_folder| if is_folder { "directory" } else { "regular file" });
                    context.print_line(&format!("File {old} is a {one} while file {new} is a {other}"));
                    return Ok(1);
                }
            }
            Ok(0)
        };
        let outcome = compared.await.map_err(Halt::into_trouble);
        worst = worst.max(context.attempt(outcome).await?.unwrap_or(2));
        context.drain().await?;
    }
    context.status = worst;
    Ok(())
}

/// The file on the `absent` side counts as empty.
async fn files(
    context: &mut Context<'_>,
    args: &Args,
    style: &Style,
    paths: [&String; 2],
    absent: Option<usize>,
    is_top: bool,
) -> Result<u8> {
    let mut texts = [Held::<Vec<u8>>::default(), Held::default()];
    for side in (0..2).filter(|side| absent != Some(*side)) {
        texts[side] = context.input(paths[side])?.read_all(context.world()).await?;
        if args.has("strip-trailing-cr") {
            let ends: Vec<_> = memchr::memmem::find_iter(&texts[side], b"\r\n").collect();
            let (mut at, mut ends) = (0.., ends.into_iter().peekable());
            texts[side].value.retain(|_| ends.next_if_eq(&at.next().unwrap_or(0)).is_none());
        }
    }
    let [old, new] = [0, 1].map(|side| args.values("L").nth(side).unwrap_or(paths[side]));
    let is_binary = !args.has("a") && texts.iter().any(|text| memchr(0, text).is_some());
    let is_exact = args.last_of(&["i", "w", "b", "Z", "B"]).is_none();
    let mut differs = texts[0].value != texts[1].value;
    if !is_binary && if args.has("q") { differs && !is_exact } else { differs || style.shows_all() } {
        let _lease = Lease::of(texts.iter().map(|text| memchr_iter(b'\n', text).count() * LINE_BYTES).sum())?;
        let lines = texts.each_ref().map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
        let (blank, loose) = (args.has("B"), args.last_of(&["w", "b", "Z"]).is_some());
        let is_blank = |line: &&[u8]| *line == b"\n" || (loose && line.trim_ascii().is_empty());
        let changes = compare(&lines, args, style.context(), context.meter())?.into_iter().map(|change| {
            let counts = !blank || (0..2).any(|side| !lines[side][change[side].clone()].iter().all(is_blank));
            (change, counts)
        });
        let changes: Vec<_> = changes.collect();
        differs = changes.iter().any(|(_, counts)| *counts);
        if !args.has("q") && (differs || style.shows_all()) {
            if !is_top {
                let quoted = |word: &String| {
                    if word.contains(['*', '?', '[', ' ', '=']) { format!("'{word}' ") } else { format!("{word} ") }
                };
                context.print_line(&format!("diff {}{old} {new}", args.typed.iter().map(quoted).collect::<String>()));
            }
            for (side, mark) in style.marks().iter().enumerate() {
                let time = match args.values("L").nth(side) {
                    Some(_) => String::new(),
                    None => heading_time(context, paths[side], absent == Some(side))?,
                };
                context.print_line(&format!("{mark} {}{time}", [old, new][side]));
            }
            Comparison { lines, changes }.print(style, args, context).await?;
        }
    }
    match differs {
        true if args.has("q") => context.print_line(&format!("Files {old} and {new} differ")),
        true if is_binary => context.print_line(&format!("Binary files {old} and {new} differ")),
        false if args.has("s") => context.print_line(&format!("Files {old} and {new} are identical")),
        _ => {}
    }
    Ok(differs.into())
}

fn heading_time(context: &Context<'_>, path: &str, is_absent: bool) -> Result<String> {
    let time = match path {
        _ if is_absent => Some(Timestamp::UNIX_EPOCH),
        "-" => None,
        _ => context.shell.known_time(path)?,
    };
    let time = time.unwrap_or_else(|| context.shell.now()).to_zoned_datetime(context.shell.zone()?);
    calendar::format("\t%F %T.%N %z", &time).map_err(Halt::failed)
}

/// What both files start and end with is left out of the search, but for `margin` lines.
fn compare([old, new]: &[Vec<&[u8]>; 2], args: &Args, margin: usize, meter: &Meter) -> Result<Vec<Change>> {
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count().saturating_sub(margin);
    let same_ends = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new);
    let end = same_ends.count().saturating_sub(margin);
    let (any_case, spaces) = (args.has("i"), ["w", "b", "Z"].into_iter().find(|flag| args.has(flag)));
    let (mut kinds, mut numbered) = (IndexSet::<_, FixedState>::default(), [Vec::new(), Vec::new()]);
    let mut lease = Lease::default();
    for (lines, numbers) in [old, new].into_iter().zip(&mut numbered) {
        for line in &lines[start..lines.len() - end] {
            meter.work(line.len() + 16)?;
            let line = simplified(line, spaces, any_case);
            lease.grow(if let Cow::Owned(copy) = &line { copy.len() } else { 0 })?;
            numbers.push(kinds.insert_full(line).0 as u32);
        }
    }
    let changes = edits::changes([&numbered[0], &numbered[1]], kinds.len(), meter)?;
    Ok(changes.into_iter().map(|change| change.map(|lines| lines.start + start..lines.end + start)).collect())
}

fn simplified<'a>(line: &'a [u8], spaces: Option<&str>, any_case: bool) -> Cow<'a, [u8]> {
    let mut line = Cow::from(if spaces.is_some() { line.trim_ascii_end() } else { line });
    match spaces {
        Some("w") => line.to_mut().retain(|byte| !byte.is_ascii_whitespace()),
        Some("b") => {
            line.to_mut().iter_mut().filter(|byte| byte.is_ascii_whitespace()).for_each(|byte| *byte = b' ');
            line.to_mut().dedup_by(|later, earlier| [*later, *earlier] == [b' '; 2]);
        }
        _ => {}
    }
    if any_case {
        line.to_mut().make_ascii_lowercase();
    }
    line
}
