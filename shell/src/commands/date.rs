use jiff::tz::TimeZone;

use super::{Args, Context};
use crate::calendar;
use crate::run::{Halt, Result};
use crate::text::decode;

pub(super) async fn date(context: &mut Context<'_>, args: Args) -> Result<()> {
    let format = match (&args.operands[..], args.last_of(&["I", "rfc-3339"]), args.has("R")) {
        ([], None, false) => "%a %b %e %H:%M:%S %Z %Y",
        ([], None, true) => "%a, %d %b %Y %H:%M:%S %z",
        ([], Some((_, "" | "d" | "date")), false) => "%F",
        ([], Some(("I", "h" | "hours")), false) => "%FT%H%:z",
        ([], Some(("I", "m" | "min" | "minutes")), false) => "%FT%H:%M%:z",
        ([], Some(("I", "s" | "sec" | "seconds")), false) => "%FT%T%:z",
        ([], Some(("I", "ns")), false) => "%FT%T,%N%:z",
        ([], Some((_, "s" | "sec" | "seconds")), false) => "%F %T%:z",
        ([], Some((_, "ns")), false) => "%F %T.%N%:z",
        ([format], None, false) if format.starts_with('+') => &format[1..],
        _ => return Err(Halt::lacking(1, "give one format, such as '+%F %T' or -Iseconds")),
    };
    let zone = if args.has("u") { TimeZone::UTC } else { context.shell.zone()? };
    let show = |time| calendar::format(format, &time).map_err(|problem| Halt::lacking(1, problem));
    let time = match args.last_of(&["d", "r", "f"]) {
        None => context.shell.now().to_zoned_datetime(zone),
        Some(("d", text)) => context.shell.read_date(text, zone)?,
        Some(("r", path)) => context.shell.modified(path)?.to_zoned_datetime(zone),
        Some((_, path)) => {
            let Some(mut lines) = context.open_lines(path).await? else { return Ok(()) };
            while let Some(line) = lines.next().await? {
                context.meter().step()?;
                if let Some(time) = context.attempt(context.shell.read_date(&decode(&line), zone.clone())).await? {
                    context.print_line(&show(time)?);
                    context.drain().await?;
                }
            }
            return Ok(());
        }
    };
    context.print_line(&show(time)?);
    Ok(())
}
