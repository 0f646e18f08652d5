use memchr::memchr_iter;
use unicode_width::UnicodeWidthChar;

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Input, Result};
use crate::text::decode;

const COUNTS: [&str; 5] = ["l", "w", "m", "c", "L"];
/// GNU's width for an input whose size is not known beforehand.
const STREAM_WIDTH: usize = 7;
/// The count of so many bytes fits in one, so a vector counts as many at once as it holds.
const RUN: usize = 192;

pub(super) async fn wc(context: &mut Context<'_>, args: Args) -> Result<()> {
    let wanted = COUNTS.map(|flag| args.has(flag) || (args.flags.is_empty() && !"mL".contains(flag)));
    let (mut rows, mut total, mut size, mut least) = (Vec::new(), [0; 5], 0, 1);
    for path in args.inputs() {
        let Some(input) = context.open(path).await? else { continue };
        let counts = count(context, &input, wanted).await?;
        total = core::array::from_fn(|index| match COUNTS[index] {
            "L" => counts[index].max(total[index]),
            _ => total[index] + counts[index],
        });
        match input.file_size() {
            Some(bytes) if path != agentlib_core::vfs::NULL => size += bytes,
            _ => least = STREAM_WIDTH,
        }
        rows.push((counts, (!args.operands.is_empty()).then_some(path)));
    }
    let several = args.operands.len() > 1;
    rows.extend(several.then_some((total, Some("total"))));
    let width = if several || wanted.iter().filter(|wanted| **wanted).count() > 1 {
        size.to_string().len().max(least)
    } else {
        1
    };
    for (counts, name) in rows {
        let columns =
            counts.iter().zip(wanted).filter(|(_, wanted)| *wanted).map(|(count, _)| format!("{count:width$}"));
        context.print_line(&columns.chain(name.map(String::from)).collect::<Vec<_>>().join(" "));
        context.drain().await?;
    }
    Ok(())
}

async fn count(context: &Context<'_>, input: &Input, [_, words, chars, _, widest]: [bool; 5]) -> Result<[usize; 5]> {
    let (mut counts, mut after_space) = ([0; 5], true);
    let is_space = |byte: &u8| *byte == b' ' || (b'\t'..=b'\r').contains(byte);
    while let Some(bytes) =
        if widest { input.read_lines(b'\n', context.world()).await? } else { input.read(context.world()).await? }
    {
        if widest {
            let advance =
                |column, c: char| if c == '\t' { column / 8 * 8 + 8 } else { column + c.width().unwrap_or(0) };
            counts[4] = decode(&bytes)
                .split(['\n', '\r'])
                .map(|line| line.chars().fold(0, advance))
                .fold(counts[4], usize::max);
        }
        counts[0] += memchr_iter(b'\n', &bytes).count();
        if words {
            for (earlier, run) in bytes.chunks(RUN).zip(bytes[1..].chunks(RUN)) {
                counts[1] += count_run(earlier.iter().zip(run).map(|(last, byte)| is_space(last) & !is_space(byte)));
            }
            counts[1] += usize::from(after_space && !is_space(&bytes[0]));
            after_space = bytes.last().is_some_and(is_space);
        }
        if chars {
            for run in bytes.chunks(RUN) {
                counts[2] += count_run(run.iter().map(|byte| byte & 0xc0 != 0x80));
            }
        }
        counts[3] += bytes.len();
    }
    Ok(counts)
}

fn count_run(are_counted: impl Iterator<Item = bool>) -> usize {
    are_counted.map(u8::from).sum::<u8>().into()
}
