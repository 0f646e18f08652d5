//! `seq`, which counts in decimal so that no step is rounded, and `yes`.

use super::{Args, Context};
use crate::memory::Texts;
use crate::prelude::*;
use crate::run::{CHUNK_BYTES, Halt, Result};
use crate::text::{decode, encode, excerpt};

const MAX_DIGITS: usize = 18;

pub(super) async fn seq(context: &mut Context<'_>, args: Args) -> Result<()> {
    args.at_most(3)?;
    let texts: [&str; 3] = match args.required()? {
        [first, step, last] => [first, step, last],
        [first, last] => [first, "1", last],
        operands => ["1", "1", &operands[0]],
    };
    let parts = texts.map(|text| text.split_once('.').unwrap_or((text, "")));
    let decimals = parts[0].1.len().max(parts[1].1.len());
    let scale = decimals.max(parts[2].1.len());
    let [first, step, last] = core::array::from_fn(|index| {
        let (whole, fraction) = parts[index];
        let short =
            whole.len() <= MAX_DIGITS + 1 && scale <= MAX_DIGITS && texts[index].contains(|c: char| c.is_ascii_digit());
        let value = short.then(|| format!("{whole}{fraction:0<scale$}").parse::<i128>().ok()).flatten();
        value.ok_or_else(|| {
            let message =
                format!("invalid number {:?}; write it in at most {MAX_DIGITS} plain digits", excerpt(texts[index]));
            let is_number = texts[index].parse::<f64>().is_ok() || texts[index].starts_with("0x");
            if is_number { Halt::lacking(1, message) } else { Halt::failed(message) }
        })
    });
    let (mut value, step, last) = (first?, step?, last?);
    if step == 0 {
        return Err(Halt::failed("the step cannot be 0"));
    }
    let (unit, hidden) = (10u128.pow(scale as u32), 10u128.pow((scale - decimals) as u32));
    let whole_width = if args.has("w") { parts[0].0.len().max(parts[2].0.len()) } else { 0 };
    let (separator, mut gap) = (args.value("s").unwrap_or("\n"), None);
    while if step > 0 { value <= last } else { value >= last } {
        let (sign, size) = (if value < 0 { "-" } else { "" }, value.unsigned_abs());
        context.print_text(gap.replace(separator).unwrap_or_default());
        let start = context.out.len();
        context.print_text(&format!("{sign}{:01$}", size / unit, whole_width.saturating_sub(sign.len())));
        if decimals > 0 {
            context.print_text(&format!(".{:0decimals$}", size % unit / hidden));
        }
        if let Some(format) = args.value("f") {
            let words =
                Texts::of(["printf", "--", &format.replace('\\', r"\\"), &decode(&context.out.split_off(start))])?;
            context.flush().await?;
            context.status = super::run(context.shell, words, context.io).await?;
        }
        context.drain().await?;
        value += step;
    }
    context.out.extend(gap.map(|_| b'\n'));
    Ok(())
}

pub(super) async fn yes(context: &mut Context<'_>, args: Args) -> Result<()> {
    let line = if args.operands.is_empty() { "y\n".into() } else { args.operands.join(" ") + "\n" };
    let block = encode(&line).repeat(CHUNK_BYTES.div_ceil(line.len()));
    loop {
        context.write(block.clone()).await?;
    }
}
