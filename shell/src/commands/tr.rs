//! `tr`, which like GNU's works on bytes.

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::{Escapes, character_class, control_character, encode, unescape_one};

const MAX_SET_BYTES: usize = 64 << 10;

pub(super) async fn tr(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (deletes, squeezes) = (args.has("d"), args.has("s"));
    let (mut first, second) = match (&args.operands[..], deletes, squeezes) {
        ([first], true, false) | ([first], false, true) => (parse_set(first)?, None),
        ([first, second], false, _) | ([first, second], true, true) => (parse_set(first)?, Some(parse_set(second)?)),
        _ => {
            return Err(Halt::failed("give two sets to translate, or one with -d or -s; it reads standard input only"));
        }
    };
    if args.has("c") {
        first = (0..=u8::MAX).filter(|byte| !first.contains(byte)).collect();
    }
    let mut table: [Option<u8>; 256] = core::array::from_fn(|byte| Some(byte as u8));
    for (index, byte) in first.iter().enumerate() {
        table[usize::from(*byte)] = match &second {
            _ if deletes => None,
            Some(second) if index < second.len() || !args.has("t") => Some(
                *second
                    .get(index)
                    .or(second.last())
                    .ok_or_else(|| Halt::failed("the second set is empty; use -d to delete"))?,
            ),
            _ => break,
        };
    }
    let squeezed: [bool; 256] =
        core::array::from_fn(|byte| squeezes && second.as_ref().unwrap_or(&first).contains(&(byte as u8)));
    let mut last = None;
    while let Some(mut bytes) = context.io.input.read(context.world()).await? {
        bytes.retain_mut(|byte| {
            let Some(changed) = table[usize::from(*byte)] else { return false };
            *byte = changed;
            last.replace(changed) != Some(changed) || !squeezed[usize::from(changed)]
        });
        context.write(bytes).await?;
    }
    Ok(())
}

fn parse_set(text: &str) -> Result<Vec<u8>> {
    let (text, mut set) = (encode(text), Vec::new());
    let mut rest = &text[..];
    while !rest.is_empty() {
        let bracketed = rest
            .strip_prefix(b"[")
            .and_then(|inner| Some(&inner[..inner.iter().take(16).position(|byte| *byte == b']')?]));
        match bracketed {
            _ if set.len() > MAX_SET_BYTES => return Err(Halt::lacking(1, "a set is at most 64 KiB long")),
            Some([b':', name @ .., b':']) => {
                let holds = str::from_utf8(name)
                    .ok()
                    .and_then(character_class)
                    .ok_or_else(|| Halt::failed("invalid character class"))?;
                set.extend((0..0x80).filter(|byte| holds(char::from(*byte))));
                rest = &rest[name.len() + 4..];
            }
            Some([b'=', _, b'='] | [_, b'*'] | [b'\\', _, b'*'] | [_, b'*', b'0'..=b'9', ..]) => {
                return Err(Halt::lacking(1, "[=x=] and [x*] are not supported; write the characters out"));
            }
            _ => {
                let first = take_byte(&mut rest);
                let last = rest.strip_prefix(b"-").filter(|after| !after.is_empty()).map_or(first, |after| {
                    rest = after;
                    take_byte(&mut rest)
                });
                if last < first {
                    return Err(Halt::failed("a range runs backwards; put a `-` that is a character last"));
                }
                set.extend(first..=last);
            }
        }
    }
    Ok(set)
}

fn take_byte(text: &mut &[u8]) -> u8 {
    let (byte, rest) = match **text {
        [b'\\', b'0'..=b'7', ..] => {
            let mut value = Vec::new();
            *text = &text[1..];
            unescape_one(text, Escapes::Format, &mut value);
            return value[0];
        }
        [b'\\', letter, ref rest @ ..] => (control_character(letter).unwrap_or(letter), rest),
        [byte, ref rest @ ..] => (byte, rest),
        [] => (0, *text),
    };
    *text = rest;
    byte
}
