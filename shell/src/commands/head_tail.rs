use memchr::{memchr_iter, memrchr_iter};

use super::flags::number;
use super::{Args, Context};
use crate::memory::Held;
use crate::prelude::*;
use crate::run::{CHUNK_BYTES, Input, Result};

pub(super) const FLAGS: &str = "# n|lines= c|bytes= q|quiet|silent v|verbose";

pub(super) async fn head(context: &mut Context<'_>, args: Args) -> Result<()> {
    excerpt(context, &args, true).await
}

pub(super) async fn tail(context: &mut Context<'_>, args: Args) -> Result<()> {
    excerpt(context, &args, false).await
}

/// Each input is cut in two, at a place that is counted from its start or from its end.
async fn excerpt(context: &mut Context<'_>, args: &Args, first_part: bool) -> Result<()> {
    let (flag, amount) = args.last_of(&["n", "c", "#"]).unwrap_or(("n", "10"));
    let (in_bytes, from_start) =
        (flag == "c", if first_part { !amount.starts_with('-') } else { amount.starts_with('+') });
    let unit = amount.trim_start_matches(|c: char| !c.is_alphabetic());
    let shift = ["", "K", "M", "G"].iter().position(|known| known.eq_ignore_ascii_case(unit)).map(|power| 10 * power);
    let digits = shift.map_or(amount, |_| amount[..amount.len() - unit.len()].trim_start_matches('-'));
    let count = usize::try_from(number::<u64>(digits)?.saturating_mul(1 << shift.unwrap_or(0))).unwrap_or(usize::MAX);
    let headed = args.last_of(&["q", "v"]).map_or(args.operands.len() > 1, |(flag, _)| flag == "v");
    let mut gap = "";
    for path in args.inputs() {
        let Some(input) = context.open(path).await? else { continue };
        if headed {
            context.print_line(&format!("{gap}==> {} <==", if path == "-" { "standard input" } else { path }));
            gap = "\n";
        }
        match (from_start, first_part) {
            (true, true) => pass(context, &input, count, in_bytes, true).await?,
            (true, false) => {
                pass(context, &input, count.saturating_sub(1), in_bytes, false).await?;
                context.copy(&input).await?;
            }
            (false, _) => cut_from_end(context, &input, count, in_bytes, first_part).await?,
        }
    }
    Ok(())
}

/// Takes `count` lines or bytes, and leaves the rest of the input.
async fn pass(context: &mut Context<'_>, input: &Input, mut count: usize, in_bytes: bool, prints: bool) -> Result<()> {
    while count > 0
        && let Some(mut bytes) = input.read(context.world()).await?
    {
        let found = if in_bytes { bytes.len() } else { memchr_iter(b'\n', &bytes).count() };
        if found >= count {
            let length =
                if in_bytes { count } else { memchr_iter(b'\n', &bytes).nth(count - 1).map_or(0, |end| end + 1) };
            input.unread(&bytes.split_off(length));
        }
        count = count.saturating_sub(found);
        if prints {
            context.write(bytes).await?;
        }
    }
    Ok(())
}

async fn cut_from_end(
    context: &mut Context<'_>,
    input: &Input,
    count: usize,
    in_bytes: bool,
    first_part: bool,
) -> Result<()> {
    let (mut kept, mut due) = (Held::<Vec<u8>>::default(), CHUNK_BYTES);
    loop {
        let bytes = input.read(context.world()).await?;
        kept.extend(bytes.as_deref().unwrap_or_default())?;
        if bytes.is_some() && kept.len() < due {
            continue;
        }
        let mut ends = memrchr_iter(b'\n', kept.strip_suffix(b"\n").unwrap_or(&kept));
        let cut = if in_bytes || count == 0 {
            kept.len().saturating_sub(count)
        } else {
            ends.nth(count - 1).map_or(0, |end| end + 1)
        };
        let last = kept.value.split_off(cut);
        let earlier = core::mem::replace(&mut kept.value, last);
        kept.lease.shrink(cut);
        due = CHUNK_BYTES.max(2 * kept.len());
        match (first_part, bytes.is_some()) {
            (true, true) => context.write(earlier).await?,
            (false, true) => {}
            (_, false) => return context.write(if first_part { earlier } else { kept.value }).await,
        }
    }
}
