//! The ways in which `diff` shows changes.

use core::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::edits::Change;
use crate::commands::flags::number;
use crate::commands::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::{decode, excerpt};

const TAB: usize = 8;

pub(super) enum Style {
    Normal,
    /// With so many lines around each change.
    Unified(usize),
    Context(usize),
    /// The width of a side, and where the right one starts.
    Sides(usize, usize),
    /// As `--new-line-format` and its like say.
    Merged,
}

impl Style {
    pub(super) fn of(args: &Args) -> Result<Self> {
        let given = ["U", "unified", "C", "context"].into_iter().find_map(|flag| args.value(flag));
        let lines = given.filter(|count| !count.is_empty()).map_or(Ok(3), number::<u32>)? as usize;
        Ok(match args.last_of(&["u", "U", "unified", "c", "C", "context", "y"]) {
            _ if args.flags.iter().any(|(flag, _)| flag.ends_with("-format")) => Self::Merged,
            None => Self::Normal,
            Some(("u" | "U" | "unified", _)) => Self::Unified(lines),
            Some(("y", _)) => {
                let width = usize::from(args.number::<u16>("W")?.unwrap_or(130));
                let right = (width + TAB + 3) / (2 * TAB) * TAB;
                let half = right.saturating_sub(3).min(width.saturating_sub(right));
                Self::Sides(half, if half > 0 { right } else { width })
            }
            Some(_) => Self::Context(lines),
        })
    }

    pub(super) fn context(&self) -> usize {
        if let Self::Unified(lines) | Self::Context(lines) = self { *lines } else { 0 }
    }

    /// Whether files that are the same have an output too.
    pub(super) fn shows_all(&self) -> bool {
        matches!(self, Self::Sides(..) | Self::Merged)
    }

    /// What the files' names follow, if they are shown.
    pub(super) fn marks(&self) -> &[&str] {
        match self {
            Self::Unified(_) => &["---", "+++"],
            Self::Context(_) => &["***", "---"],
            _ => &[],
        }
    }
}

pub(super) struct Comparison<'a> {
    /// With their newlines.
    pub(super) lines: [Vec<&'a [u8]>; 2],
    /// Each with whether it counts, which one of blank lines may not.
    pub(super) changes: Vec<(Change, bool)>,
}

impl Comparison<'_> {
    pub(super) async fn print(&self, style: &Style, args: &Args, context: &mut Context<'_>) -> Result<()> {
        if style.shows_all() {
            return self.print_all(style, args, context).await;
        }
        let margin = style.context();
        let is_near = |(earlier, _): &(Change, bool), (later, counts): &(Change, bool)| {
            later[0].start - earlier[0].end < if *counts { margin.saturating_mul(2) | 1 } else { margin }
        };
        for hunk in self.changes.chunk_by(is_near).filter(|hunk| hunk.iter().any(|(_, counts)| *counts)) {
            let (first, last) = (&hunk[0].0, &hunk[hunk.len() - 1].0);
            let [old, new] = [0, 1].map(|side| {
                first[side].start.saturating_sub(margin)
                    ..last[side].end.saturating_add(margin).min(self.lines[side].len())
            });
            match style {
                Style::Unified(_) => {
                    context.print_line(&format!("@@ -{} +{} @@", counted(&old), counted(&new)));
                    let mut at = old.start;
                    for ([removed, added], _) in hunk {
                        self.print_lines(" ", 0, at..removed.start, context).await?;
                        self.print_lines("-", 0, removed.clone(), context).await?;
                        self.print_lines("+", 1, added.clone(), context).await?;
                        at = removed.end;
                    }
                    self.print_lines(" ", 0, at..old.end, context).await?;
                }
                Style::Context(_) => {
                    let headings =
                        [format!("***************\n*** {} ****", span(&old)), format!("--- {} ----", span(&new))];
                    for (side, shown) in [old, new].into_iter().enumerate() {
                        context.print_line(&headings[side]);
                        if hunk.iter().all(|(change, _)| change[side].is_empty()) {
                            continue;
                        }
                        let mut at = shown.start;
                        for (change, _) in hunk {
                            let mark = if change[1 - side].is_empty() { ["- ", "+ "][side] } else { "! " };
                            self.print_lines("  ", side, at..change[side].start, context).await?;
                            self.print_lines(mark, side, change[side].clone(), context).await?;
                            at = change[side].end;
                        }
                        self.print_lines("  ", side, at..shown.end, context).await?;
                    }
                }
                _ => {
                    let letter = ["c", "a", "d"][usize::from(old.is_empty()) + 2 * usize::from(new.is_empty())];
                    context.print_line(&format!("{}{letter}{}", span(&old), span(&new)));
                    self.print_lines("< ", 0, old, context).await?;
                    context.print_text(if letter == "c" { "---\n" } else { "" });
                    self.print_lines("> ", 1, new, context).await?;
                }
            }
        }
        Ok(())
    }

    async fn print_lines(&self, mark: &str, side: usize, lines: Range<usize>, context: &mut Context<'_>) -> Result<()> {
        for line in &self.lines[side][lines] {
            context.print(mark.as_bytes());
            context.print(line);
            if !line.ends_with(b"\n") {
                context.print(b"\n\\ No newline at end of file\n");
            }
            context.drain().await?;
        }
        Ok(())
    }

    /// For the styles that go through both files from start to end.
    async fn print_all(&self, style: &Style, args: &Args, context: &mut Context<'_>) -> Result<()> {
        let (ends, mut at) = (self.lines.each_ref().map(|lines| lines.len()..lines.len()), [0, 0]);
        for change in self.changes.iter().filter(|(_, counts)| *counts).map(|(change, _)| change).chain([&ends]) {
            let same = [0, 1].map(|side| at[side]..change[side].start);
            at = [change[0].end, change[1].end];
            for (group, differs) in [(&same, false), (change, true)] {
                let [old, new] = [0, 1].map(|side| &self.lines[side][group[side].clone()]);
                match *style {
                    _ if old.is_empty() && new.is_empty() => {}
                    Style::Sides(..) if !differs && args.has("suppress-common-lines") => {}
                    Style::Sides(half, right) => {
                        for row in 0..old.len().max(new.len()) {
                            print_row([old.get(row).copied(), new.get(row).copied()], differs, half, right, context);
                            context.drain().await?;
                        }
                    }
                    _ => print_group([old, new], differs, args, context).await?,
                }
            }
        }
        Ok(())
    }
}

/// The first and the last line, or the line before if there is none.
fn span(lines: &Range<usize>) -> String {
    if lines.len() > 1 { format!("{},{}", lines.start + 1, lines.end) } else { lines.end.to_string() }
}

fn counted(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn print_row(lines: [Option<&[u8]>; 2], differs: bool, half: usize, right: usize, context: &mut Context<'_>) {
    let ended = lines.map(|line| line.is_some_and(|line| line.ends_with(b"\n")));
    let mark = match (lines, differs) {
        ([Some(_), Some(_)], false) => None,
        ([Some(_), Some(_)], true) if ended[0] == ended[1] => Some(b'|'),
        ([Some(_), Some(_)], true) => Some(if ended[0] { b'/' } else { b'\\' }),
        ([Some(_), None], _) => Some(if differs { b'<' } else { b'(' }),
        ([None, _], _) => Some(if differs { b'>' } else { b')' }),
    };
    let [(left, mut column), (other, _)] = lines.map(|line| clipped(line.unwrap_or_default(), half));
    context.print_text(&left);
    let mut advance = |to: usize, out: &mut Vec<u8>| {
        while column < to {
            let stop = (column / TAB + 1) * TAB;
            out.push(if stop <= to { b'\t' } else { b' ' });
            column = if stop <= to { stop } else { column + 1 };
        }
        column += 1;
    };
    if let Some(mark) = mark {
        advance((half + right).saturating_sub(1) / 2, &mut context.out);
        context.out.push(mark);
    }
    if lines[1].is_some_and(|line| line != b"\n") {
        advance(right, &mut context.out);
        context.print_text(&other);
    }
    context.out.extend(ended.contains(&true).then_some(b'\n'));
}

/// As much of `line` as fits in `most` columns, and its width.
fn clipped(line: &[u8], most: usize) -> (String, usize) {
    let (mut text, mut width) = (String::new(), 0);
    for c in decode(line).chars().take_while(|c| *c != '\n') {
        let next = if c == '\t' { (width / TAB + 1) * TAB } else { width + c.width().unwrap_or(0) };
        if next + usize::from(c == '\t') > most {
            break;
        }
        text.push(c);
        width = next;
    }
    (text, width)
}

async fn print_group([old, new]: [&[&[u8]]; 2], differs: bool, args: &Args, context: &mut Context<'_>) -> Result<()> {
    let given = |kind: &str| args.value(&format!("{kind}-group-format"));
    let [removed, added] =
        [("old", "%<"), ("new", "%>")].map(|(kind, usual)| given(kind).or(given("changed")).unwrap_or(usual));
    let format = match () {
        () if !differs => given("unchanged").unwrap_or("%=").into(),
        () if new.is_empty() => removed.into(),
        () if old.is_empty() => added.into(),
        () => given("changed").map_or_else(|| format!("{removed}{added}"), String::from),
    };
    for piece in pieces(&format, "<>=")? {
        let (lines, flag) = match piece {
            "%<" => (old, "old-line-format"),
            "%>" => (new, "new-line-format"),
            "%=" => (old, "unchanged-line-format"),
            _ => {
                context.print_text(piece);
                continue;
            }
        };
        let pieces = pieces(args.value(flag).unwrap_or("%L"), "Ll")?;
        for (line, piece) in lines.iter().flat_map(|line| pieces.iter().map(move |piece| (line, *piece))) {
            match piece {
                "%L" => context.print(line),
                "%l" => context.print(line.strip_suffix(b"\n").unwrap_or(line)),
                _ => context.print_text(piece),
            }
            context.meter().work(16)?;
            context.drain().await?;
        }
    }
    Ok(())
}

/// Text, and conversions such as `%L`.
fn pieces<'a>(mut format: &'a str, letters: &str) -> Result<Vec<&'a str>> {
    let mut pieces = Vec::new();
    while !format.is_empty() {
        let (piece, length) = match format.strip_prefix('%') {
            None => format.split('%').next().map(|text| (text, text.len())).unwrap_or_default(),
            Some(rest) if rest.starts_with('%') => ("%", 2),
            Some(rest) if rest.starts_with(|c| letters.contains(c)) => (&format[..2], 2),
            Some(_) => {
                return Err(Halt::lacking(2, format!("{} is not supported; use %L %l %< %> or %=", excerpt(format))));
            }
        };
        pieces.push(piece);
        format = &format[length..];
    }
    Ok(pieces)
}
