//! The commands that pass all of their input on: `cat`, `nl`, `rev`, `tac` and `tee`.

use super::{Args, Context};
use crate::prelude::*;
use crate::run::{Halt, Lines, Result};
use crate::text::decode;

pub(super) async fn cat(context: &mut Context<'_>, args: Args) -> Result<()> {
    let any = |names: &[&str]| args.last_of(names).is_some();
    let (ends, tabs, controls) = (any(&["E", "A", "e"]), any(&["T", "A", "t"]), any(&["v", "A", "e", "t"]));
    let (numbers, skips_blank, squeezes) = (any(&["n", "b"]), args.has("b"), args.has("s"));
    let (mut number, mut at_start, mut after_blank) = (0, true, false);
    for path in args.inputs() {
        let Some(input) = context.open(path).await? else { continue };
        if args.flags.is_empty() {
            context.copy(&input).await?;
            continue;
        }
        let mut lines = Lines::new(input, context.world());
        while let Some(line) = lines.next().await? {
            let blank = at_start && line.is_empty();
            if core::mem::replace(&mut after_blank, blank) && blank && squeezes {
                continue;
            }
            if core::mem::replace(&mut at_start, line.has_newline) && numbers && !(blank && skips_blank) {
                number += 1;
                context.print_text(&format!("{number:6}\t"));
            }
            for (index, &byte) in line.iter().enumerate() {
                let before_end = ends && byte == b'\r' && line.has_newline && index + 1 == line.len();
                match if byte == b'\t' { tabs } else { controls || before_end } {
                    true => show(byte, &mut context.out),
                    false => context.out.push(byte),
                }
            }
            context.print(if !line.has_newline {
                b""
            } else if ends {
                b"$\n"
            } else {
                b"\n"
            });
            context.drain().await?;
        }
    }
    Ok(())
}

fn show(byte: u8, out: &mut Vec<u8>) {
    out.extend(if byte.is_ascii() { "" } else { "M-" }.bytes());
    match byte & 0x7f {
        control if control.is_ascii_control() => out.extend([b'^', control ^ 0x40]),
        other => out.push(other),
    }
}

pub(super) async fn nl(context: &mut Context<'_>, args: Args) -> Result<()> {
    let (style, format) = (args.value("b").unwrap_or("t"), args.value("n").unwrap_or("rn"));
    if !["a", "t", "n"].contains(&style) || !["ln", "rn", "rz"].contains(&format) {
        return Err(Halt::lacking(2, "-b takes a, t or n, and -n takes ln, rn or rz"));
    }
    let (width, separator) = (usize::from(args.number::<u16>("w")?.unwrap_or(6)), args.value("s").unwrap_or("\t"));
    let (mut number, step) = (args.number::<i64>("v")?.unwrap_or(1), args.number("i")?.unwrap_or(1));
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await? else { continue };
        while let Some(line) = lines.next().await? {
            if style == "a" || (style == "t" && !line.is_empty()) {
                context.print_text(&match format {
                    "ln" => format!("{number:<width$}{separator}"),
                    "rz" => format!("{number:0width$}{separator}"),
                    _ => format!("{number:width$}{separator}"),
                });
                number = number.wrapping_add(step);
            } else {
                context.print_text(&" ".repeat(width + separator.len()));
            }
            context.print(&line);
            context.print(b"\n");
            context.drain().await?;
        }
    }
    Ok(())
}

pub(super) async fn rev(context: &mut Context<'_>, args: Args) -> Result<()> {
    for path in args.inputs() {
        let Some(mut lines) = context.open_lines(path).await? else { continue };
        while let Some(line) = lines.next().await? {
            context.print_text(&decode(&line).chars().rev().collect::<String>());
            context.out.extend(line.has_newline.then_some(b'\n'));
            context.drain().await?;
        }
    }
    Ok(())
}

pub(super) async fn tac(context: &mut Context<'_>, args: Args) -> Result<()> {
    for path in args.inputs() {
        let Some(input) = context.open(path).await? else { continue };
        let text = input.read_all(context.world()).await?;
        for line in text.split_inclusive(|byte| *byte == b'\n').rev() {
            context.print(line);
            context.drain().await?;
        }
    }
    Ok(())
}

pub(super) async fn tee(context: &mut Context<'_>, args: Args) -> Result<()> {
    let mut outputs = vec![context.io.output.clone()];
    for path in &args.operands {
        outputs.extend(context.attempt(context.shell.open_output(path, args.has("a"), context.io)).await?);
    }
    while let Some(bytes) = context.io.input.read(context.world()).await? {
        for output in &outputs {
            output.write(bytes.clone(), context.world()).await?;
        }
    }
    Ok(())
}
