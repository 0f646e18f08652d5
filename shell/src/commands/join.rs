//! `comm` and `join`, which walk two sorted files side by side.

use core::cmp::Ordering;
use core::num::NonZeroUsize;

use super::flags::{number, separator};
use super::{Args, Context};
use crate::memory::{self, Held};
use crate::prelude::*;
use crate::run::{Halt, Lines, Result};
use crate::text::{encode, excerpt};

pub(super) const COMM_FLAGS: &str = "1 2 3 z|zero-terminated output-delimiter= total check-order nocheck-order";
pub(super) const JOIN_FLAGS: &str =
    "1= 2= j= t= a= v= e= o= i|ignore-case z|zero-terminated header check-order nocheck-order";

struct Side {
    lines: Lines,
    /// Without its end. There is none at the end of the file.
    line: Option<Vec<u8>>,
    previous: Vec<u8>,
    is_unsorted: bool,
}

impl Side {
    async fn both(context: &Context<'_>, args: &Args) -> Result<[Self; 2]> {
        let [first, second] = &args.operands[..] else {
            return Err(Halt::lacking(1, "give two sorted files, and any list in one word"));
        };
        let open = |path| {
            let lines = Lines::new(context.text(path)?, context.world()).ending_in(args.line_end());
            Ok::<_, Halt>(Self { lines, line: Some(Vec::new()), previous: Vec::new(), is_unsorted: false })
        };
        let mut sides = [open(first)?, open(second)?];
        for side in &mut sides {
            side.advance(None::<fn(&[u8], &[u8]) -> Ordering>).await?;
        }
        Ok(sides)
    }

    /// With an `order`, it notes whether the file keeps to that.
    async fn advance(&mut self, order: Option<impl Fn(&[u8], &[u8]) -> Ordering>) -> Result<()> {
        let Some(line) = &mut self.line else { return Ok(()) };
        match self.lines.next().await? {
            Some(next) => {
                core::mem::swap(line, &mut self.previous);
                next.text.clone_into(line);
                self.is_unsorted |= order.is_some_and(|order| order(&self.previous, line).is_gt());
            }
            None => self.line = None,
        }
        Ok(())
    }
}

/// As with GNU's, disorder matters only once a line has had no partner.
fn checks_order(args: &Args) -> impl Fn(bool) -> bool {
    let given = args.last_of(&["check-order", "nocheck-order"]).map(|(flag, _)| flag == "check-order");
    move |has_unpaired| given.unwrap_or(has_unpaired)
}

fn report_order(sides: &[Side; 2]) -> Result<()> {
    let unsorted = sides.iter().position(|side| side.is_unsorted);
    unsorted.map_or(Ok(()), |side| Err(Halt::failed(format!("file {} is not in sorted order", side + 1))))
}

pub(super) async fn comm(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (mut sides, checks, end) = (Side::both(context, &args).await?, checks_order(&args), args.line_end());
    let (shown, gap) = (["1", "2", "3"].map(|flag| !args.has(flag)), args.value("output-delimiter").unwrap_or("\t"));
    let indents = [0, 1, 2].map(|column| gap.repeat(shown[..column].iter().filter(|shown| **shown).count()));
    let mut counts = [0u64; 3];
    loop {
        let (column, line) = match (&sides[0].line, &sides[1].line) {
            (None, None) => break,
            (Some(left), Some(right)) if left == right => (2, left),
            (Some(left), Some(right)) if left > right => (1, right),
            (Some(left), _) => (0, left),
            (None, Some(right)) => (1, right),
        };
        counts[column] += 1;
        if shown[column] {
            context.print_text(&indents[column]);
            context.print(line);
            context.out.push(end);
            context.drain().await?;
        }
        let order = checks(counts[0] + counts[1] > 0).then_some(<[u8]>::cmp);
        for side in (0..2).filter(|side| column == 2 || column == *side) {
            let was_last_in_order = sides[side].line.as_ref().is_none_or(|line| sides[side].previous <= *line);
            sides[side].advance(order).await?;
            sides[side].is_unsorted |= order.is_some() && sides[side].line.is_none() && !was_last_in_order;
        }
    }
    if args.has("total") {
        context.print_text(&format!("{}{gap}{}{gap}{}{gap}total{}", counts[0], counts[1], counts[2], char::from(end)));
    }
    report_order(&sides)
}

pub(super) async fn join(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (mut sides, checks) = (Side::both(context, &args).await?, checks_order(&args));
    let layout = Layout::new(&args, &sides)?;
    let unpaired = ["1", "2"].map(|file| args.values("a").chain(args.values("v")).any(|value| value == file));
    let (shows_pairs, mut has_unpaired, layout) = (!args.has("v"), false, &layout);
    let order = |side: usize| move |earlier: &[u8], later: &[u8]| layout.compare([(side, earlier), (side, later)]);
    if args.has("header") && sides.iter().any(|side| side.line.is_some()) {
        layout.print(sides.each_ref().map(|side| side.line.as_deref()), &mut context.out)?;
        for (index, side) in sides.iter_mut().enumerate() {
            side.advance(false.then_some(order(index))).await?;
        }
    }
    let mut groups = [Held::<Vec<Vec<u8>>>::default(), Held::default()];
    loop {
        let behind = match (&sides[0].line, &sides[1].line) {
            (None, None) => return report_order(&sides),
            (Some(left), Some(right)) => layout.compare([(0, left), (1, right)]),
            (left, right) => left.is_none().cmp(&right.is_none()),
        };
        if behind.is_ne() {
            let side = usize::from(behind.is_gt());
            if unpaired[side] {
                layout.print(
                    [0, 1].map(|index| sides[index].line.as_deref().filter(|_| index == side)),
                    &mut context.out,
                )?;
                context.drain().await?;
            }
            let both_go_on = sides.iter().all(|side| side.line.is_some());
            sides[side].advance(checks(has_unpaired).then_some(order(side))).await?;
            has_unpaired |= both_go_on;
            continue;
        }
        for (index, (side, group)) in sides.iter_mut().zip(&mut groups).enumerate() {
            group.value.clear();
            group.lease.shrink(usize::MAX);
            while let Some(line) = &side.line
                && group.first().is_none_or(|first| order(index)(first, line).is_eq())
            {
                group.lease.grow(line.len() + 2 * size_of::<Vec<u8>>())?;
                group.value.push(line.clone());
                side.advance(checks(has_unpaired).then_some(order(index))).await?;
            }
        }
        for left in groups[0].iter().filter(|_| shows_pairs) {
            for right in groups[1].iter() {
                context.meter().work(left.len() + right.len())?;
                layout.print([Some(left), Some(right)], &mut context.out)?;
                context.drain().await?;
            }
        }
    }
}

struct Layout {
    /// Counted from 0, as all the fields are.
    keys: [usize; 2],
    separator: Option<u8>,
    any_case: bool,
    /// The file and the field of each column, or none for the key.
    columns: Option<Vec<Option<(usize, usize)>>>,
    filler: Vec<u8>,
    end: u8,
}

impl Layout {
    fn new(args: &Args, sides: &[Side; 2]) -> Result<Self> {
        let field = |text: &str| number::<NonZeroUsize>(text).map(|field| field.get() - 1);
        let key = |file| field(args.last_of(&[file, "j"]).map_or("1", |(_, value)| value));
        let mut layout = Self {
            keys: [key("1")?, key("2")?],
            separator: args
                .value("t")
                .map(|text| if text.is_empty() { Ok(b'\n') } else { separator(text) })
                .transpose()?,
            any_case: args.has("i"),
            columns: None,
            filler: encode(args.value("e").unwrap_or_default()).into(),
            end: args.line_end(),
        };
        let column = |text: &str| match text.split_once('.') {
            None if text == "0" => Ok(None),
            Some((file @ ("1" | "2"), text)) => Ok(Some((usize::from(file == "2"), field(text)?))),
            _ => Err(Halt::failed(format!("invalid field {:?}; write -o 0,1.2,2.3", excerpt(text)))),
        };
        layout.columns = match args.value("o") {
            None => None,
            Some("auto") => {
                let counts =
                    sides.each_ref().map(|side| side.line.as_ref().map_or(0, |line| layout.fields(line).count()));
                memory::fits((counts[0] + counts[1]) * size_of::<Option<(usize, usize)>>())?;
                let all = (0..2).flat_map(|side| (0..counts[side]).map(move |field| (side, field)));
                Some(
                    [None]
                        .into_iter()
                        .chain(all.filter(|(side, field)| layout.keys[*side] != *field).map(Some))
                        .collect(),
                )
            }
            Some(_) => {
                Some(args.values("o").flat_map(|list| list.split([',', ' '])).map(column).collect::<Result<_>>()?)
            }
        };
        Ok(layout)
    }

    fn fields<'a>(&self, line: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let (separator, count) = (self.separator, line.len());
        let parts = line.split(move |byte| separator.map_or(b" \t".contains(byte), |separator| separator == *byte));
        // Blanks count as one, and at the end of a line they start an empty field.
        let (mut seen, mut any) = (0, false);
        parts.filter(move |field| {
            (seen, any) = (seen + field.len() + 1, any || !field.is_empty());
            !line.is_empty() && (separator.is_some() || !field.is_empty() || (any && seen > count))
        })
    }

    fn key<'a>(&self, side: usize, line: &'a [u8]) -> &'a [u8] {
        self.fields(line).nth(self.keys[side]).unwrap_or_default()
    }

    fn compare(&self, lines: [(usize, &[u8]); 2]) -> Ordering {
        let [left, right] = lines.map(|(side, line)| self.key(side, line));
        match self.any_case {
            true => left.iter().map(u8::to_ascii_uppercase).cmp(right.iter().map(u8::to_ascii_uppercase)),
            false => left.cmp(right),
        }
    }

    fn print(&self, lines: [Option<&[u8]>; 2], out: &mut Vec<u8>) -> Result<()> {
        let key = (0..2).find_map(|side| Some(self.key(side, lines[side]?))).unwrap_or_default();
        let fields = lines.map(|line| Vec::from_iter(self.fields(line.unwrap_or_default())));
        let mut add = |field: &[u8]| {
            out.extend_from_slice(if field.is_empty() { &self.filler } else { field });
            out.push(self.separator.unwrap_or(b' '));
            memory::fits(out.len())
        };
        match &self.columns {
            Some(columns) => columns.iter().try_for_each(|column| {
                add(column.map_or(key, |(side, field)| fields[side].get(field).copied().unwrap_or_default()))
            })?,
            None => {
                add(key)?;
                for (fields, key) in fields.iter().zip(self.keys) {
                    fields
                        .iter()
                        .enumerate()
                        .filter(|(index, _)| *index != key)
                        .try_for_each(|(_, field)| add(field))?;
                }
            }
        }
        out.pop();
        out.push(self.end);
        Ok(())
    }
}
