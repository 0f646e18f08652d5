use memchr::{memchr_iter, memrchr_iter};

use super::flags::size;
use super::{Args, Context};
use crate::memory::Held;
use crate::prelude::*;
use crate::run::{CHUNK_BYTES, Halt, Input, Result};

pub(super) const FLAGS: &str = "# n|lines= c|bytes= q|quiet|silent v|verbose z|zero-terminated";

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
    let count = usize::try_from(size(amount.strip_prefix('-').unwrap_or(amount))?).unwrap_or(usize::MAX);
    let end = (!in_bytes).then_some(args.line_end());
    if !first_part && args.flags.is_empty() && args.operands.first().is_some_and(|word| word.starts_with('+')) {
        return Err(Halt::lacking(1, "+N is not supported; use -n +N"));
    }
    let headed = args.last_of(&["q", "v"]).map_or(args.operands.len() > 1, |(flag, _)| flag == "v");
    let mut gap = "";
    for path in args.inputs() {
        let Some(input) = context.open(path).await? else { continue };
        if headed {
            context.print_line(&format!("{gap}==> {} <==", if path == "-" { "standard input" } else { path }));
            gap = "\n";
        }
        match (from_start, first_part) {
            (true, true) => pass(context, &input, count, end, true).await?,
            (true, false) => {
                pass(context, &input, count.saturating_sub(1), end, false).await?;
                context.copy(&input).await?;
            }
            (false, _) => cut_from_end(context, &input, count, end, first_part).await?,
        }
    }
    Ok(())
}

/// Takes `count` lines that have this `end`, or else bytes, and leaves the rest of the input.
async fn pass(context: &mut Context<'_>, input: &Input, mut count: usize, end: Option<u8>, prints: bool) -> Result<()> {
    while count > 0
        && let Some(mut bytes) = input.read(context.world()).await?
    {
        let found = end.map_or(bytes.len(), |end| memchr_iter(end, &bytes).count());
        if found >= count {
            let length = end.map_or(count, |end| memchr_iter(end, &bytes).nth(count - 1).map_or(0, |end| end + 1));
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
    end: Option<u8>,
    first_part: bool,
) -> Result<()> {
    let (mut kept, mut due) = (Held::<Vec<u8>>::default(), CHUNK_BYTES);
    loop {
        let bytes = input.read(context.world()).await?;
        kept.extend(bytes.as_deref().unwrap_or_default())?;
        if bytes.is_some() && kept.len() < due {
            continue;
        }
        let cut = match end.filter(|_| count > 0) {
            Some(end) => {
                memrchr_iter(end, kept.strip_suffix(&[end]).unwrap_or(&kept)).nth(count - 1).map_or(0, |end| end + 1)
            }
            None => kept.len().saturating_sub(count),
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
