//! `sed`, without the `e` that would run its data.

mod editor;
mod files;
mod script;
mod stream;
mod substitute;

use core::cell::RefCell;

use editor::{Editor, Options};
use files::Files;

use super::{Args, Context};
use crate::memory::Held;
use crate::prelude::*;
use crate::run::{Halt, Io, Output, Result, refuse_utf16};

pub(super) const FLAGS: &str = "n|quiet|silent E|r|regexp-extended e|expression= f|file= i|in-place? s|separate \
    z|null-data u|unbuffered l|line-length=";

pub(super) async fn sed(context: &mut Context<'_>, mut args: Args) -> Result<()> {
    let text = context.program(&mut args).await?.join("\n");
    let script = script::parse(&text, args.has("E"), context.world())?;
    if args.has("i") && (text.is_empty() || args.operands.is_empty()) {
        return Err(Halt::failed("write sed -i SCRIPT FILE, with nothing between -i and the script"));
    }
    let options = Options {
        quiet: args.has("n") || text.starts_with("#n\n"),
        end: if args.has("z") { 0 } else { b'\n' },
        width: args.number("l")?.unwrap_or(70),
        in_place: args.has("i"),
    };
    let mut editor = Editor::new(&script, options, Files::open(&script, context)?);
    let paths: Vec<_> = args.inputs().collect();
    if let Some(suffix) = args.value("i") {
        return edit_in_place(&mut editor, context, &paths, suffix).await;
    }
    for paths in paths.chunks(if args.has("s") { 1 } else { paths.len() }) {
        editor.edit(context, paths).await?;
    }
    Ok(())
}

async fn edit_in_place(editor: &mut Editor<'_>, context: &mut Context<'_>, paths: &[&str], suffix: &str) -> Result<()> {
    for &path in paths {
        let Some(input) = context.attempt(context.input(path).map_err(Halt::into_trouble)).await? else { continue };
        let start = input.read(context.world()).await?.unwrap_or_default();
        if context.attempt(refuse_utf16(path, &start)).await?.is_none() {
            continue;
        }
        let edited = Rc::new(RefCell::new(Held::default()));
        let io = Io { output: Output::Capture(edited.clone()), ..context.io.clone() };
        let mut inner = Context::new(context.shell, &io, context.name);
        let complete = editor.edit(&mut inner, &[path]).await?;
        inner.flush().await?;
        context.status = context.status.max(inner.status);
        if complete {
            context.shell.edit_in_place(path, edited.take().value.into(), suffix)?;
        }
    }
    Ok(())
}
