use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Result};

pub(super) async fn base64(context: &mut Context<'_>, args: Args) -> Result<()> {
    args.at_most(1)?;
    let (decodes, width) = (args.has("d"), args.number::<usize>("w")?.unwrap_or(76));
    let input = context.input(args.inputs().next().unwrap_or_default())?;
    let (mut waiting, mut column) = (Vec::new(), 0);
    loop {
        let bytes = input.read(context.world()).await?;
        waiting.extend_from_slice(bytes.as_deref().unwrap_or_default());
        if decodes {
            waiting.retain(|byte| !matches!(byte, b'\r' | b'\n'));
        }
        let left_over = if bytes.is_some() { waiting.len() % if decodes { 4 } else { 3 } } else { 0 };
        let rest = waiting.split_off(waiting.len() - left_over);
        let ready = core::mem::replace(&mut waiting, rest);
        if decodes {
            // Texts can follow each other, each with its padding.
            for group in ready.chunks(4) {
                let padded: Vec<_> = group.iter().copied().chain(*b"===").take(4).collect();
                let decoded = BASE64_STANDARD.decode(padded).inspect(|bytes| context.print(bytes));
                decoded.ok().filter(|_| group.len() == 4).ok_or_else(|| Halt::failed("invalid input"))?;
            }
        } else {
            let digits = BASE64_STANDARD.encode(ready);
            let mut rest = digits.as_bytes();
            while !rest.is_empty() {
                let piece;
                (piece, rest) =
                    rest.split_at(if width == 0 { rest.len() } else { rest.len().min(width - column % width) });
                column += piece.len();
                context.out.extend_from_slice(piece);
                context.out.extend((width > 0 && column % width == 0).then_some(b'\n'));
            }
        }
        if bytes.is_none() {
            context.out.extend((width > 0 && column % width > 0).then_some(b'\n'));
            return Ok(());
        }
        context.drain().await?;
    }
}
