//! The commands that lay text out in columns: `column`, `fold` and `expand`.

use core::iter::repeat_n;
use core::num::NonZeroUsize;

use unicode_width::UnicodeWidthStr;

use super::flags::number;
use super::{Args, Context};
use crate::memory::{self, Held, Texts};
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::decode;

pub(super) async fn column(context: &mut Context<'_>, args: Args) -> Result<()> {
    if !args.has("t") {
        return Err(Halt::lacking(1, "filling a screen is not supported; use -t for a table"));
    }
    let (mut rows, mut widths) = (Held::<Vec<Texts>>::default(), Vec::<usize>::new());
    let mut add = |cells: Texts| {
        widths.resize(widths.len().max(cells.len()), 0);
        widths.iter_mut().zip(cells.iter()).for_each(|(width, cell)| *width = cell.width().max(*width));
        rows.lease.grow(2 * size_of::<Texts>()).map(|()| rows.value.push(cells))
    };
    let names: Vec<_> = args.value("N").iter().flat_map(|names| names.split(',')).collect();
    if !names.is_empty() {
        add(Texts::of(names.iter().copied())?)?;
    }
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await? else { continue };
        while let Some(line) = lines.next().await? {
            let line = decode(&line);
            context.meter().work(line.len().saturating_mul(args.value("s").map_or(1, str::len)))?;
            match args.value("s") {
                _ if line.trim().is_empty() => {}
                Some(separators) => add(Texts::of(line.split(|c| separators.contains(c)))?)?,
                None => add(Texts::of(line.split([' ', '\t']).filter(|cell| !cell.is_empty()))?)?,
            }
        }
    }
    let mut to_the_right = vec![false; widths.len()];
    for name in args.values("R").flat_map(|list| list.split(',')) {
        let named = names.iter().position(|known| *known == name);
        let index = named.map_or_else(|| name.parse::<usize>().ok()?.checked_sub(1), Some);
        let index =
            index.ok_or_else(|| Halt::lacking(1, "-R takes the names or numbers of columns, parted by commas"))?;
        to_the_right.get_mut(index).into_iter().for_each(|flag| *flag = true);
    }
    let gap = args.value("o").unwrap_or("  ");
    for row in rows.iter() {
        for (index, width) in widths.iter().enumerate() {
            let (cell, is_last) = (row.get(index).map_or("", String::as_str), index + 1 == widths.len());
            let padding = width - cell.width();
            context.out.extend(repeat_n(b' ', if to_the_right[index] { padding } else { 0 }));
            context.print_text(cell);
            context.out.extend(repeat_n(b' ', if to_the_right[index] || is_last { 0 } else { padding }));
            context.print_text(if is_last { "\n" } else { gap });
            context.meter().work(16)?;
            context.drain().await?;
        }
    }
    Ok(())
}

/// Like GNU's it counts bytes, but it never parts those of one character.
pub(super) async fn fold(context: &mut Context<'_>, args: Args) -> Result<()> {
    let width = number::<NonZeroUsize>(args.last_of(&["w", "#"]).map_or("80", |(_, width)| width))?.get();
    let (in_bytes, at_blanks) = (args.has("b"), args.has("s"));
    let advance = |column: usize, byte: &u8| match byte {
        _ if in_bytes => column + 1,
        b'\t' => column / 8 * 8 + 8,
        b'\r' => 0,
        8 => column.saturating_sub(1),
        _ => column + 1,
    };
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await? else { continue };
        while let Some(line) = lines.next().await? {
            let (mut rest, mut column) = (line.text, 0);
            while let Some(over) = rest.iter().position(|byte| {
                column = advance(column, byte);
                column > width
            }) {
                let starts = |at: &usize| in_bytes || rest.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
                let blank = rest[..over].iter().rposition(|byte| b" \t".contains(byte)).filter(|_| at_blanks);
                let cut = blank.map(|blank| blank + 1).or((1..=over).rev().find(starts)).or_else(|| (1..).find(starts));
                let Some((piece, after)) =
                    rest.split_at_checked(cut.unwrap_or(1)).filter(|(_, after)| !after.is_empty())
                else {
                    break;
                };
                context.print(piece);
                context.print(b"\n");
                context.meter().work(over)?;
                context.drain().await?;
                (rest, column) = (after, 0);
            }
            context.print(rest);
            context.out.extend(line.has_newline.then_some(b'\n'));
            context.drain().await?;
        }
    }
    Ok(())
}

pub(super) async fn expand(context: &mut Context<'_>, args: Args) -> Result<()> {
    let list = args.last_of(&["t", "#"]).map_or("8", |(_, list)| list).split([',', ' ']);
    let stops: Option<Vec<_>> = list.map(|stop| stop.parse().ok().filter(|stop: &usize| *stop > 0)).collect();
    let stops = stops.ok_or_else(|| Halt::lacking(1, "-t takes a width, or a list of columns"))?;
    let only_leading = args.has("i");
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await? else { continue };
        while let Some(line) = lines.next().await? {
            let (mut column, mut expands) = (0, true);
            for &byte in line.iter() {
                expands &= !only_leading || b" \t".contains(&byte);
                let (byte, count) = match stops[..] {
                    _ if byte != b'\t' || !expands => (byte, 1),
                    [width] => (b' ', width - column % width),
                    _ => (
                        b' ',
                        stops
                            .get(stops.partition_point(|stop| *stop <= column))
                            .map_or(1, |stop| stop.saturating_sub(column)),
                    ),
                };
                if count > 1 {
                    memory::fits(count.saturating_add(context.out.len()))?;
                }
                context.out.extend(repeat_n(byte, count));
                column += count;
            }
            context.out.extend(line.has_newline.then_some(b'\n'));
            context.drain().await?;
        }
    }
    Ok(())
}
