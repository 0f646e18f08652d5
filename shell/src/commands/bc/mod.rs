//! `bc`, with GNU's additions to the language.

mod compile;
mod cursor;
mod machine;
mod number;

use agentlib_core::vfs::text::BYTE_ORDER_MARK;
use compile::{Compiler, Step};
use machine::Machine;

use super::{Args, Context};
use crate::memory::{Held, Lease};
use crate::prelude::*;
use crate::run::{Halt, Lines, Result};

const LIBRARY: &str = include_str!("library.bc");
/// About what a name costs, with its variable and its array.
const NAME_BYTES: usize = 512;

pub(super) async fn bc(context: &mut Context<'_>, args: Args) -> Result<()> {
    let line_length = context.shell.variables.get("BC_LINE_LENGTH").and_then(|length| length.parse().ok());
    let mut machine = Machine::new(if args.has("l") { 20 } else { 0 }, line_length.unwrap_or(70));
    let (mut lacks_library, mut names) = (args.has("l"), Lease::default());
    for path in args.operands.iter().map(String::as_str).chain(["-"]) {
        let mut lines = Lines::new(context.input(path)?, context.world());
        let (mut text, mut due) = (Held::<Vec<u8>>::default(), 0);
        while !machine.halted {
            let block = lines.peek().await?;
            let length = block.len();
            text.extend(block.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(block))?;
            lines.skip(length);
            // What is left over is read again, so a long definition waits until the text has doubled.
            if length > 0 && text.len() < due {
                continue;
            }
            if !text.ends_with(b"\n") {
                text.extend(b"\n")?;
            }
            // Most uses of -l want only its scale.
            if lacks_library && text.windows(2).any(|pair| b"elascj".contains(&pair[0]) && b"( \t".contains(&pair[1])) {
                lacks_library = run(&mut machine, LIBRARY.as_bytes(), true, context).await.map(|_| false)?;
            }
            let taken = run(&mut machine, &text, length == 0, context).await?;
            text.value.drain(..taken);
            text.lease.shrink(taken);
            names.grow((machine.names.len() * NAME_BYTES).saturating_sub(names.bytes()))?;
            due = 2 * text.len();
            if length == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// Runs each line as it is compiled, and gives the length of those that were whole.
async fn run(machine: &mut Machine, text: &[u8], is_all: bool, context: &mut Context<'_>) -> Result<usize> {
    let mut rest = text;
    while !rest.is_empty() && !machine.halted {
        let mut compiler = Compiler::new(rest, &mut machine.names, context.meter());
        let item = compiler.item();
        let (quits, mut after) = (compiler.quits, &rest[rest.len() - compiler.rest.len()..]);
        context.meter().work(rest.len() - after.len())?;
        let outcome = match item {
            Err(Halt::Failed(..)) if after.is_empty() && !is_all => break,
            Err(halt) => {
                after = after.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
                Err(halt)
            }
            Ok((name, value)) => {
                let lease = Lease::of(value.steps.len() * size_of::<Step>() + 2 * (rest.len() - after.len()))?;
                let function = Rc::new(Held { value, lease });
                match name {
                    Some(name) => {
                        machine.functions.insert(name, function);
                        Ok(())
                    }
                    None => machine.run(function, context).await,
                }
            }
        };
        // As with GNU's, an error ends only its line, and leaves the status at 0.
        if let Err(Halt::Failed(_, message)) = &outcome {
            context.complain(0, message).await?;
        } else {
            outcome?;
        }
        machine.halted |= quits;
        rest = after;
    }
    Ok(text.len() - rest.len())
}
