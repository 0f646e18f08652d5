//! `awk`: a program is compiled to instructions, and run by a machine that pauses whenever it must wait for a pipe.

mod code;
mod compile;
mod machine;
mod number;
mod reader;
mod record;
mod special;
mod splitter;
mod syntax;
mod table;
mod text;
mod value;

use machine::{Machine, Options};

use crate::commands::{Args, Context};
use crate::memory::Lease;
use crate::prelude::*;
use crate::run::{Halt, Result};
use crate::text::excerpt;

pub(crate) const FLAGS: &str =
    "+ F|field-separator= v|assign= f|file= e|source= i|include= k|csv V|version posix re-interval";
/// The status for a program that is wrong, or that fails.
const INVALID: u8 = 2;
const MAX_PROGRAM_BYTES: usize = 256 << 10;
/// About what a program's text becomes, for each of its bytes.
const COMPILED_BYTES: usize = 128;

pub(crate) async fn awk(context: &mut Context<'_>, mut args: Args) -> Result<()> {
    if args.has("V") {
        context.print_line("Sh's awk: POSIX awk, with most of gawk's additions");
        return Ok(());
    }
    if let Some(library) = args.values("i").find(|library| !["inplace", "inplace.awk"].contains(library)) {
        return Err(Halt::lacking(
            INVALID,
            format!("-i {} is not supported; there is only -i inplace", excerpt(library)),
        ));
    }
    let (pieces, world) = (context.program(&mut args).await.map_err(Halt::into_trouble)?, context.world().clone());
    let text = pieces.join("\n");
    if text.len() > MAX_PROGRAM_BYTES {
        return Err(Halt::lacking(INVALID, "a program is at most 256 KiB long; read the data from a file"));
    }
    let _lease = Lease::of(text.len() * COMPILED_BYTES)?;
    let mut program = compile::compile(&syntax::parse(&text, &world.meter)?)?;
    let slots = core::mem::take(&mut program.slots);
    let options = Options { pieces: &pieces, in_place: args.has("i"), is_csv: args.has("k") };
    let outcome = Machine::new(&program, slots, options, context, &world.meter)?.run(&args).await;
    // An error may only be the consequence of a limit.
    world.meter.pulse()?;
    outcome.map_err(Halt::into_trouble)
}
