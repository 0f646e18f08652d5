use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Io, Result};
use crate::text::take_while;

pub(super) async fn uniq(context: &mut Context<'_>, args: Args) -> Result<()> {
    args.at_most(2)?;
    let [counts, only_repeated, all_repeated, only_unique, any_case] =
        ["c", "d", "D", "u", "i"].map(|flag| args.has(flag));
    if all_repeated && (counts || only_unique) {
        return Err(Halt::lacking(1, "-D goes with neither -c nor -u"));
    }
    let (fields, skipped, compared) =
        (args.number("f")?.unwrap_or(0), args.number("s")?.unwrap_or(0), args.number("w")?);
    let key = |line: &[u8]| {
        let mut rest = line;
        for _ in 0..line.len().min(fields) {
            take_while(&mut rest, |byte| b" \t".contains(byte));
            take_while(&mut rest, |byte| !b" \t".contains(byte));
        }
        let start = line.len() - rest.len().saturating_sub(skipped);
        start..start.saturating_add(compared.unwrap_or(usize::MAX)).min(line.len())
    };
    let Some(lines) = context.open_lines(args.inputs().next().unwrap_or_default()).await? else { return Ok(()) };
    let (mut lines, end) = (lines.ending_in(args.line_end()), args.line_end());
    let output = args.operands.get(1).map(|path| context.shell.open_output(path, false, context.io)).transpose()?;
    let io = Io { output: output.unwrap_or_else(|| context.io.output.clone()), ..context.io.clone() };
    let mut context = Context::new(context.shell, &io, context.name);

    let (mut held, mut count) = (Vec::new(), 0);
    loop {
        let line = lines.next().await?;
        let repeats = line.filter(|_| count > 0).is_some_and(|line| {
            let (earlier, later): (&[u8], &[u8]) = (&held[key(&held)], &line[key(&line)]);
            earlier == later || (any_case && earlier.eq_ignore_ascii_case(later))
        });
        let shown = match count {
            0 => false,
            _ if repeats => all_repeated,
            1 => !only_repeated && !all_repeated,
            _ => !only_unique,
        };
        if shown {
            if counts {
                context.print_text(&format!("{count:7} "));
            }
            context.print(&held);
            context.out.push(end);
            context.drain().await?;
        }
        let Some(line) = line else { return context.flush().await };
        count = if repeats { count + 1 } else { 1 };
        if !repeats || all_repeated {
            line.text.clone_into(&mut held);
        }
    }
}
