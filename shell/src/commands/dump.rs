//! `od` and `xxd`, which show bytes.

use super::flags::size;
use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Input, Result};

pub(super) async fn od(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut kinds = args.flags.iter().filter(|(flag, _)| ["c", "b", "t"].contains(flag));
    let show: fn(u8) -> String =
        match (kinds.next().map(|(flag, kind)| (*flag, &**kind)), kinds.next(), args.operands.len()) {
            (Some(("c", _) | ("t", "c")), None, ..2) => character,
            (Some(("b", _) | ("t", "o1")), None, ..2) => |byte| format!(" {byte:03o}"),
            (Some(("t", "x1")), None, ..2) => |byte| format!(" {byte:02x}"),
            (Some(("t", "u1")), None, ..2) => |byte| format!("{byte:4}"),
            _ => return Err(Halt::lacking(1, "give one file, and one of -c, -b, -tx1 and -tu1")),
        };
    let place = |offset: u64| match args.value("A") {
        Some("n") => String::new(),
        Some("d") => format!("{offset:07}"),
        Some("x") => format!("{offset:06x}"),
        _ => format!("{offset:07o}"),
    };
    let mut rows = Rows::new(context, &args, 16, args.value("N"))?;
    let (mut offset, mut previous, mut starred) = (0, Vec::new(), false);
    while let Some(row) = rows.next(context).await? {
        let repeats = row == previous && !args.has("v");
        if !repeats {
            context.print_line(&row.iter().fold(place(offset), |line, byte| line + &show(*byte)));
        } else if !starred {
            context.print_line("*");
        }
        (offset, starred, previous) = (offset + row.len() as u64, repeats, row);
        context.drain().await?;
    }
    if args.value("A") != Some("n") {
        context.print_line(&place(offset));
    }
    Ok(())
}

fn character(byte: u8) -> String {
    match b"\0\x07\x08\t\n\x0b\x0c\r".iter().position(|control| *control == byte) {
        Some(index) => format!("  \\{}", &"0abtnvfr"[index..=index]),
        None if (b' '..=b'~').contains(&byte) => format!("   {}", char::from(byte)),
        None => format!(" {byte:03o}"),
    }
}

pub(super) async fn xxd(context: &mut Context<'_>, args: Args) -> Result<()> {
    if args.operands.len() > 1 || (args.has("r") && !args.has("p")) {
        return Err(Halt::lacking(1, "an output file, and -r without -p, are not supported; use > and -r -p"));
    }
    let width = args
        .number::<core::num::NonZeroU16>("c")?
        .map_or(if args.has("p") { 30 } else { 16 }, |width| width.get().into());
    let (mut rows, mut offset, mut high) = (Rows::new(context, &args, width, args.value("l"))?, 0, None);
    while let Some(row) = rows.next(context).await? {
        if args.has("r") {
            for digit in row.iter().filter_map(|byte| char::from(*byte).to_digit(16)) {
                match high.take() {
                    Some(high) => context.out.push((high * 16 + digit) as u8),
                    None => high = Some(digit),
                }
            }
        } else if args.has("p") {
            context.print_line(&hex::encode(&row));
        } else {
            let groups = row.chunks(2).map(hex::encode).collect::<Vec<_>>().join(" ");
            let padding = " ".repeat(2 * width + width.div_ceil(2) + 1 - groups.len());
            let text: String =
                row.iter().map(|byte| if (b' '..=b'~').contains(byte) { char::from(*byte) } else { '.' }).collect();
            context.print_line(&format!("{offset:08x}: {groups}{padding}{text}"));
        }
        offset += row.len();
        context.drain().await?;
    }
    Ok(())
}

/// An input in pieces of one length, up to a limit.
struct Rows {
    input: Input,
    width: usize,
    left: u64,
}

impl Rows {
    fn new(context: &Context<'_>, args: &Args, width: usize, most: Option<&str>) -> Result<Self> {
        Ok(Self {
            input: context.input(args.inputs().next().unwrap_or_default())?,
            width,
            left: most.map_or(Ok(u64::MAX), size)?,
        })
    }

    async fn next(&mut self, context: &Context<'_>) -> Result<Option<Vec<u8>>> {
        context.meter().work(64 * self.width)?;
        let row = self.input.read_up_to(self.left.min(self.width as u64) as usize, context.world()).await?;
        self.left -= row.as_ref().map_or(0, Vec::len) as u64;
        Ok(row)
    }
}
