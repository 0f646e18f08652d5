//! `cut` and `paste`, which take columns apart and put them together.

use core::ops::Range;

use memchr::{memchr, memchr_iter};

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Lines, Result};
use crate::text::{control_character, encode, excerpt};

pub(super) async fn cut(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut lists = args.flags.iter().filter(|(flag, _)| ["f", "c", "b"].contains(flag));
    let (Some((kind, list)), None) = (lists.next(), lists.next()) else {
        return Err(Halt::failed("give one list, of fields with -f or of characters with -c"));
    };
    let ranges = parse_ranges(list, args.has("complement"))?;
    let delimiter = match (*kind, args.value("d").map(encode).as_deref()) {
        ("f", None) => Some(b'\t'),
        ("f", Some([] | [_])) => Some(args.value("d").and_then(|text| encode(text).first().copied()).unwrap_or(0)),
        ("f", _) => {
            return Err(Halt::failed(r"the delimiter must be one ASCII character; write a tab as $'\t', or use sed"));
        }
        (_, None) if !args.has("s") => None,
        _ => return Err(Halt::failed("-d and -s go only with -f")),
    };
    let glue: Vec<u8> =
        args.value("output-delimiter").map_or(delimiter.into_iter().collect(), |glue| encode(glue).into());
    let (only_delimited, line_end) = (args.has("s"), args.line_end());
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await?.map(|lines| lines.ending_in(line_end)) else { continue };
        while let Some(line) = lines.next().await? {
            let start = context.out.len();
            let add = |piece: &[u8], out: &mut Vec<u8>| {
                out.extend_from_slice(piece);
                out.extend_from_slice(&glue);
                if glue.len() > 1 { crate::memory::fits(out.len()) } else { Ok(()) }
            };
            match delimiter {
                Some(delimiter) if memchr(delimiter, &line).is_none() && only_delimited => continue,
                Some(delimiter) if memchr(delimiter, &line).is_none() => add(&line, &mut context.out)?,
                Some(delimiter) => {
                    let (mut from, mut ranges) = (0, &ranges[..]);
                    for (index, end) in memchr_iter(delimiter, &line).chain([line.len()]).enumerate() {
                        let [range, later @ ..] = ranges else { break };
                        if index >= range.start {
                            add(&line[from..end], &mut context.out)?;
                        }
                        (from, ranges) = (end + 1, if index + 1 == range.end { later } else { ranges });
                    }
                }
                None => {
                    for range in ranges.iter().take_while(|range| range.start < line.len()) {
                        add(&line[range.start..range.end.min(line.len())], &mut context.out)?;
                    }
                }
            }
            context.out.truncate(context.out.len().saturating_sub(glue.len()).max(start));
            context.out.push(line_end);
            context.drain().await?;
        }
    }
    Ok(())
}

/// In order, counted from 0, and with no overlap.
fn parse_ranges(list: &str, complement: bool) -> Result<Vec<Range<usize>>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
        let (first, last): (usize, usize) = (bound(first, 1)?, bound(last, usize::MAX)?);
        (first > 0 && first <= last && !["", "-"].contains(&item)).then(|| first - 1..last)
    };
    let ranges: Option<Vec<_>> = list.split([',', ' ']).map(range).collect();
    let mut ranges = ranges.ok_or_else(|| {
        Halt::failed(format!("invalid list {:?}; write 1,3 or 2-4 or 3-, counting from 1", excerpt(list)))
    })?;
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    if !complement {
        return Ok(ranges);
    }
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([usize::MAX]);
    Ok(starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect())
}

pub(super) async fn paste(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (mut chars, mut delimiters) = (args.value("d").unwrap_or("\t").chars(), Vec::new());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        let control = escaped.and_then(|letter| control_character(letter.try_into().ok()?)).map(char::from);
        delimiters.push(control.or(escaped).or(Some(c)).filter(|_| escaped != Some('0')));
    }
    let delimiter =
        |index: usize| String::from_iter(delimiters.get(index % delimiters.len().max(1)).copied().flatten());
    let end = args.line_end();
    if args.has("s") {
        for path in args.inputs() {
            let Some(mut lines) = context.open_lines(path).await?.map(|lines| lines.ending_in(end)) else { continue };
            let mut count = 0;
            while let Some(line) = lines.next().await? {
                if count > 0 {
                    context.print_text(&delimiter(count - 1));
                }
                count += 1;
                context.print(&line);
                context.drain().await?;
            }
            context.out.push(end);
        }
        return Ok(());
    }
    // Each `-` takes the next line of the one standard input.
    let (mut columns, mut standard) =
        (Vec::new(), Lines::new(context.io.input.clone(), context.world()).ending_in(end));
    for path in args.inputs() {
        let input = context.text(path)?;
        columns.push((path != "-").then(|| Lines::new(input, context.world()).ending_in(end)));
    }
    loop {
        let (start, mut any) = (context.out.len(), false);
        for (index, column) in columns.iter_mut().enumerate() {
            if index > 0 {
                context.print_text(&delimiter(index - 1));
            }
            if let Some(line) = column.as_mut().unwrap_or(&mut standard).next().await? {
                context.print(&line);
                crate::memory::fits(context.out.len())?;
                any = true;
            }
        }
        if !any {
            context.out.truncate(start);
            return Ok(());
        }
        context.meter().work(columns.len() << 4)?;
        context.out.push(end);
        context.drain().await?;
    }
}
