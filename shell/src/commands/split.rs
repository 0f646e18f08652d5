//! `split` and `truncate`, which cut files to a size.

use memchr::memchr_iter;

use super::flags::size;
use super::{Args, Context};
use crate::memory;
use crate::prelude::*;
use crate::run::{Halt, Output, Result};

pub(super) const FLAGS: &str = "# l|lines= b|bytes= a|suffix-length= d numeric-suffixes? additional-suffix=";

pub(super) async fn split(context: &mut Context<'_>, args: Args) -> Result<()> {
    args.at_most(2)?;
    let (flag, amount) = args.last_of(&["l", "b", "#"]).unwrap_or(("l", "1000"));
    let each =
        usize::try_from(size(amount)?).ok().filter(|each| *each > 0).ok_or_else(|| Halt::failed("invalid size"))?;
    let input = context.input(args.inputs().next().unwrap_or_default())?;
    let first = args.value("numeric-suffixes").filter(|first| !first.is_empty()).map(size).transpose()?;
    let (mut number, mut room, mut output) = (first.unwrap_or(0), 0, Output::Null);
    while let Some(mut bytes) = input.read(context.world()).await? {
        if room == 0 {
            output = context.shell.create(&name(&args, number, first.is_some())?, false)?;
            (number, room) = (number.saturating_add(1), each);
        }
        let (length, used) = match flag {
            "b" => (bytes.len().min(room), bytes.len().min(room)),
            _ => match memchr_iter(b'\n', &bytes).nth(room - 1) {
                Some(end) => (end + 1, room),
                None => (bytes.len(), memchr_iter(b'\n', &bytes).count()),
            },
        };
        input.unread(&bytes.split_off(length));
        room -= used;
        output.write(bytes, context.world()).await?;
    }
    Ok(())
}

fn name(args: &Args, mut number: u64, is_fixed: bool) -> Result<String> {
    let (zero, base) = if args.has("d") || args.has("numeric-suffixes") { (b'0', 10) } else { (b'a', 26) };
    let given = args.number::<u8>("a")?;
    let (mut name, mut length) =
        (args.operands.get(1).map_or("x", String::as_str).to_string(), given.unwrap_or(2).into());
    // Names that would start with the last letter grow longer, and so still sort in order.
    while given.is_none() && !is_fixed && number >= (base - 1) * u64::pow(base, length - 1) {
        number -= (base - 1) * base.pow(length - 1);
        name.push(char::from(zero + base as u8 - 1));
        length += 1;
    }
    if base.checked_pow(length).is_some_and(|count| number >= count) {
        return Err(Halt::failed("output file suffixes exhausted"));
    }
    let digit = |place| base.checked_pow(place).map_or(0, |unit| number / unit % base) as u8;
    name.extend((0..length).rev().map(|place| char::from(zero + digit(place))));
    Ok(name + args.value("additional-suffix").unwrap_or_default())
}

pub(super) async fn truncate(context: &mut Context<'_>, args: Args) -> Result<()> {
    let wanted = args.value("s").ok_or_else(|| Halt::failed("give a size with -s"))?;
    let amount = usize::try_from(size(wanted.trim_start_matches(['+', '-']))?).unwrap_or(usize::MAX);
    for path in args.required()? {
        let resized = async {
            let mut bytes = match context.shell.stat(path)? {
                None if args.has("c") => return Ok(()),
                Some(_) if wanted != "0" => context.input(path)?.read_all(context.world()).await?.value,
                _ => context.shell.check_parent(path).map(|()| Vec::new())?,
            };
            let length = match wanted.as_bytes() {
                [b'+', ..] => bytes.len().saturating_add(amount),
                [b'-', ..] => bytes.len().saturating_sub(amount),
                _ => amount,
            };
            memory::fits(length)?;
            bytes.resize(length, 0);
            context.shell.write_file(path, bytes.into())
        };
        let outcome = resized.await;
        context.attempt(outcome).await?;
    }
    Ok(())
}
