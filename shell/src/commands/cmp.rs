use memchr::memchr_iter;

use super::flags::size;
use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Result};

pub(super) async fn cmp(context: &mut Context<'_>, args: Args) -> Result<()> {
    let outcome = compare(context, &args).await.map_err(Halt::into_trouble);
    context.status = match outcome {
        Err(Halt::Failed(status, _)) if args.has("s") => status,
        outcome => outcome?,
    };
    Ok(())
}

async fn compare(context: &mut Context<'_>, args: &Args) -> Result<u8> {
    if args.operands.len() > 2 {
        return Err(Halt::lacking(2, "bytes to skip are not supported; use tail -c +N"));
    }
    let paths = [&*args.required()?[0], args.operands.get(1).map_or("-", String::as_str)];
    let inputs = [context.input(paths[0])?, context.input(paths[1])?];
    let most = args.value("n").map_or(Ok(u64::MAX), size)?;
    let width =
        inputs.iter().filter_map(|input| input.file_size()).fold(most.min(i64::MAX as u64), u64::min).to_string().len();
    let (mut bytes, mut lines, mut at_line_start, mut status, lists) = (0, 0, true, 0, args.has("l"));
    while bytes < most && paths[0] != paths[1] {
        let pieces = [inputs[0].read(context.world()).await?, inputs[1].read(context.world()).await?];
        let [Some(left), Some(right)] = &pieces else {
            if pieces == [None, None] {
                break;
            }
            let place = match (bytes, at_line_start) {
                (0, _) => "which is empty".into(),
                _ if lists => format!("after byte {bytes}"),
                (_, true) => format!("after byte {bytes}, line {lines}"),
                (_, false) => format!("after byte {bytes}, in line {}", lines + 1),
            };
            if !args.has("s") {
                context.complain(1, &format!("EOF on {} {place}", paths[usize::from(pieces[0].is_some())])).await?;
            }
            return Ok(1);
        };
        let length = left.len().min(right.len()).min((most - bytes).try_into().unwrap_or(usize::MAX));
        inputs[0].unread(&left[length..]);
        inputs[1].unread(&right[length..]);
        let searched = if left[..length] == right[..length] { 0 } else { length };
        for at in (0..searched).filter(|at| left[*at] != right[*at]) {
            let byte = bytes + at as u64 + 1;
            if !lists {
                let line = lines + memchr_iter(b'\n', &left[..at]).count() + 1;
                let report = format!("{} {} differ: byte {byte}, line {line}\n", paths[0], paths[1]);
                context.print_text(if args.has("s") { "" } else { &report });
                return Ok(1);
            }
            context.print_line(&format!("{byte:width$} {:3o} {:3o}", left[at], right[at]));
            context.drain().await?;
            status = 1;
        }
        (bytes, at_line_start) = (bytes + length as u64, left[length - 1] == b'\n');
        lines += memchr_iter(b'\n', &left[..length]).count();
    }
    Ok(status)
}
