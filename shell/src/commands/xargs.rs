use core::num::NonZeroUsize;

use super::{Args, Context, NOT_FOUND, launch};
use crate::memory::{self, Texts};
use crate::prelude::*;
use crate::run::{BROKEN_PIPE, Halt, Input, Io, Result};
use crate::text::{Escapes, decode, encode, unescape};

/// The words of one command, as with GNU's.
const BATCH_BYTES: usize = 128 << 10;
const SOME_FAILED: u8 = 123;

pub(super) async fn xargs(context: &mut Context<'_>, args: Args) -> Result<()> {
    let command = if args.operands.is_empty() { &["echo".into()][..] } else { &args.operands };
    let marker = args.last_of(&["I", "i"]).map(|(flag, text)| if flag == "i" && text.is_empty() { "{}" } else { text });
    let most = |flag| Ok::<_, Halt>(args.number::<NonZeroUsize>(flag)?.map_or(usize::MAX, usize::from));
    let (most_items, most_lines) = (most("n")?, most("L")?);
    if marker.is_some_and(|marker| marker.is_empty() || (args.has("n") && most_items > 1) || args.has("L"))
        || (args.has("n") && args.has("L"))
    {
        return Err(Halt::lacking(1, "give only one of -n N, -L N and -I TEXT"));
    }
    let delimiter = match args.last_of(&["0", "d"]) {
        None => None,
        Some(("0", _)) => Some(0),
        Some((_, text)) => {
            let mut bytes = Vec::new();
            unescape(&encode(text), Escapes::Format, &mut bytes);
            Some(<[u8; 1]>::try_from(bytes).map_err(|_| Halt::failed("the delimiter must be one ASCII character"))?[0])
        }
    };
    let input = context.text(args.value("a").unwrap_or("-"))?;

    let mut runner = Runner {
        command,
        marker,
        traces: args.has("t"),
        batch: Texts::default(),
        ran: args.has("r") || marker.is_some(),
    };
    let (mut lines, mut bytes) = (0, 0);
    while let Some(line) = input.read_through(delimiter.unwrap_or(b'\n'), context.world()).await? {
        let line = line.strip_suffix(&[delimiter.unwrap_or(b'\n')]).unwrap_or(&line);
        let items = if delimiter.is_some() { Texts::of([decode(line)])? } else { split(line, marker.is_some())? };
        lines += usize::from(!items.is_empty());
        for item in items.value {
            bytes += item.len() + 1;
            runner.batch.push(item)?;
            if marker.is_some() || runner.batch.len() == most_items || bytes >= BATCH_BYTES {
                bytes = runner.run(context).await.map(|()| 0)?;
            }
        }
        if lines == most_lines {
            (lines, bytes) = runner.run(context).await.map(|()| (0, 0))?;
        }
    }
    if runner.ran && runner.batch.is_empty() { Ok(()) } else { runner.run(context).await }
}

struct Runner<'a> {
    command: &'a [String],
    marker: Option<&'a str>,
    traces: bool,
    batch: Texts,
    ran: bool,
}

impl Runner<'_> {
    async fn run(&mut self, context: &mut Context<'_>) -> Result<()> {
        let batch = core::mem::take(&mut self.batch);
        let item = self.marker.map(|marker| (marker, &*batch[0]));
        let more = if item.is_some() { &[][..] } else { &batch };
        if self.traces {
            let mut line = self.command.iter().chain(more).map(String::as_str).collect::<Vec<_>>().join(" ") + "\n";
            if let Some((marker, item)) = item {
                memory::fits(line.matches(marker).count().saturating_mul(item.len()))?;
                line = line.replace(marker, item);
            }
            context.io.error.write(encode(&line).into(), context.world()).await?;
        }
        self.ran = true;
        let io = Io { input: Input::empty(), piped: false, ..context.io.clone() };
        match launch(context.shell, self.command, item, more, &io).await? {
            0 => {}
            NOT_FOUND => return Err(Halt::Failed(NOT_FOUND, "stopped".into())),
            BROKEN_PIPE => return Err(Halt::Failed(125, "stopped, as no one reads the output".into())),
            _ => context.status = SOME_FAILED,
        }
        Ok(())
    }
}

/// The items of a line, of which there is one at most if it is taken `whole`.
fn split(line: &[u8], whole: bool) -> Result<Texts> {
    let (mut items, mut item, mut quote) = (Texts::default(), None::<Vec<u8>>, None);
    let mut bytes = line.trim_ascii_start().iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            _ if Some(byte) == quote => quote = None,
            (b'\'' | b'"', None) => (quote, item) = (Some(byte), item.or(Some(Vec::new()))),
            (b'\\', None) => item.get_or_insert_default().extend(bytes.next()),
            (b' ' | b'\t', None) if !whole => item.take().map_or(Ok(()), |item| items.push(decode(&item)))?,
            _ => item.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err(Halt::failed(r"unmatched quote in the input; use xargs -d '\n' to take each line as it is"));
    }
    item.map_or(Ok(()), |item| items.push(decode(&item)))?;
    Ok(items)
}
